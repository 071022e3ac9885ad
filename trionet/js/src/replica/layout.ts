/** An entity type as one audience gets it: its columns and boxes, and the way back to an entity. */

import { MalformedError } from "../errors.js";
import type { Boxed, Entity, EntityType, Numeric, Values } from "../schema/description.js";
import { blamingPeer } from "../schema/game.js";
import { array, unpack } from "../schema/shapes.js";
import { mixRotations, restore, turnBetween, type Vector } from "./rotation.js";

// Every entity's boxes start with these. A box is null until it is set.
export const [ABSENT, TELEPORTS, OWNER, PARENT, BOUNDS] = [0, 1, 2, 3, 4] as const;
export const OWN_BOXES = 3;

/** An entity of any type. Once it has been handed on, nobody changes it. */
export type Fields = Entity & Values;
export type Boxes = readonly unknown[];
/** Only a column that is not smooth can hold a `bigint`. */
export type Row = (number | bigint)[];

/** Stands in a box for a large value. */
export class Reference {
  constructor(
    readonly key: number,
    readonly revision: number,
  ) {}
}

export class Layout {
  readonly numerics: readonly Numeric[];
  readonly floats: readonly Numeric[];
  /** By the number of the box. */
  readonly boxed = new Map<number, Boxed>();
  /** For each column, whether it is predicted along a line. */
  readonly smooth: boolean[] = [];
  /** For each column, a name that is the same in both of the type's layouts. */
  readonly columns: string[] = [];
  /** The defaults of owner-only fields, which this audience reads in their place. */
  readonly hidden: Values = {};
  readonly hasSecrets: boolean;
  readonly emptyBoxes: Boxes;
  private readonly blank: Fields;

  constructor(
    readonly type: EntityType,
    readonly forOwner: boolean,
  ) {
    const fields = [...type.numerics, ...type.boxed];
    this.hasSecrets = fields.some((field) => field.ownerOnly);
    for (const { name, ownerOnly } of fields) {
      if (ownerOnly && !forOwner) this.hidden[name] = type.defaults[name];
    }
    this.numerics = type.numerics.filter((numeric) => forOwner || !numeric.ownerOnly);
    this.floats = this.numerics.filter(isSmooth);
    for (const numeric of this.numerics) {
      for (let n = 0; n < (numeric.length || 1); n++) {
        this.smooth.push(isSmooth(numeric) && (numeric.kind !== "rotation" || n > 0));
        this.columns.push(`${numeric.name}.${n}`);
      }
    }
    type.boxed.forEach((boxed, n) => {
      if (forOwner || !boxed.ownerOnly) this.boxed.set(OWN_BOXES + n, boxed);
    });
    this.emptyBoxes = Array<null>(OWN_BOXES + type.boxed.length).fill(null);
    const blanks = Object.fromEntries(fields.map((field) => [field.name, null]));
    // Parsed, so that the engine lays it out as a literal, which is far quicker to copy.
    const blank = JSON.parse(JSON.stringify({ $type: type.name, id: 0, ...blanks })) as Fields;
    this.blank = Object.assign(blank, this.hidden);
  }

  /** `twin` is an entity with the same boxes, which spares setting them one by one. */
  entity(id: number, row: Row, boxes: Boxes, twin?: Fields | null): Fields {
    const entity: Values = { ...(twin ?? this.blank) };
    entity.id = id;
    let at = 0;
    for (const numeric of this.numerics) {
      if (numeric.kind === "rotation") {
        const cells = row as number[];
        entity.rotation = restore(cells[at]!, cells[at + 1]!, cells[at + 2]!, cells[at + 3]!);
      } else if (numeric.length) {
        const items = [];
        for (let n = 0; n < numeric.length; n++) items.push(read(numeric, row[at + n]!));
        entity[numeric.name] = items;
      } else {
        entity[numeric.name] = read(numeric, row[at]!);
      }
      at += numeric.length || 1;
    }
    if (!twin) for (const [number, boxed] of this.boxed) entity[boxed.name] = boxes[number];
    return entity as Fields;
  }

  /** `rest`, with its floats `share` of the way from a to b. Past b, only the pose goes on. */
  mix(a: Fields, b: Fields, share: number, rest = share <= 1 ? a : b): Fields {
    const mixed = { ...rest };
    for (const { name, kind, length } of this.floats) {
      if (kind === "rotation") {
        mixed[name] = mixRotations(a[name] as Vector, b[name] as Vector, share);
      } else if (share > 1 && kind !== "angle" && name !== "position") {
        continue;
      } else if (length) {
        const to = b[name] as Vector;
        mixed[name] = (a[name] as Vector).map((x, n) => x + (to[n]! - x) * share);
      } else {
        const from = a[name] as number;
        const to = b[name] as number;
        mixed[name] = from + (kind === "angle" ? turnBetween(from, to) : to - from) * share;
      }
    }
    return mixed;
  }

  /** Null unless these are as many floats as the layout has. */
  withExactFloats(entity: Fields, floats: Vector): Fields | null {
    const exact = { ...entity };
    let at = 0;
    for (const { name, length } of this.floats) {
      exact[name] = length ? floats.slice(at, at + length) : floats[at];
      at += length || 1;
    }
    return at === floats.length ? exact : null;
  }

  parseUntrustedBox(number: number, plain: unknown): unknown {
    if (number < OWN_BOXES) {
      if (plain === null || typeof plain === "boolean" || Number.isInteger(plain)) return plain;
      throw new MalformedError("a built-in box must hold an integer");
    }
    const boxed = this.boxed.get(number);
    if (!boxed) throw new MalformedError("no such field");
    if (plain === null) return null;
    return blamingPeer(boxed.name, () => {
      if (number <= BOUNDS || typeof plain !== "object" || !("" in plain)) {
        return unpack(boxed.type, plain);
      }
      const [key, revision] = array(plain[""], 2);
      return new Reference(Number(key), Number(revision));
    });
  }
}

function isSmooth({ kind }: Numeric): boolean {
  return kind === "float" || kind === "angle" || kind === "rotation";
}

function read({ kind, scale }: Numeric, cell: number | bigint): unknown {
  if (kind === "float" || kind === "angle") return (cell as number) / scale;
  return kind === "bool" ? cell !== 0 : cell;
}

/** At a spawn, despawn, teleport or change of parent, the way is not drawn as motion. */
export function isJump(a: Boxes, b: Boxes): boolean {
  return a[ABSENT] !== b[ABSENT] || a[TELEPORTS] !== b[TELEPORTS] || a[PARENT] !== b[PARENT];
}

/** Every layout of a game, in the order that numbers them on the wire. */
export function layoutsOf(types: readonly EntityType[]): Layout[] {
  return types.flatMap((type) => {
    const everyones = new Layout(type, false);
    return everyones.hasSecrets ? [everyones, new Layout(type, true)] : [everyones];
  });
}
