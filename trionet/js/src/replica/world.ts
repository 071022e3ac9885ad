/** The world that `simulate` is given. It turns one tick's state into the next. */

import { UsageError } from "../errors.js";
import type { Description, Entity, EntityType, GameTypes } from "../schema/description.js";
import { ofType } from "./entities.js";
import type { Fields } from "./layout.js";

/** An entity that the server has yet to confirm has an id from here on, so it sorts last. */
const FIRST_GUESS = 2 ** 48;
const SPAWNS_PER_TICK = 2 ** 16;

/** Moves the player's own entity for one tick, by assigning to its fields. */
export type Step<T extends GameTypes = GameTypes> = {
  // A method, so that a function for one type of entity fits.
  step(entity: T["entity"], input: Readonly<T["input"]>, dt: number): void;
}["step"];

/** Moves all predicted entities for one tick. `inputs` is by steered entity, in order of id. */
export type Simulate<T extends GameTypes = GameTypes> = (
  world: World<T>,
  inputs: ReadonlyMap<number, Readonly<T["input"]>>,
  dt: number,
) => void;

/** The twins of the Python game's functions. Without its twin, a client does not predict. */
export interface Rules<T extends GameTypes = GameTypes> {
  step?: Step<T> | undefined;
  simulate?: Simulate<T> | undefined;
}

type Spawn<E> = E extends Entity ? Pick<E, "$type"> & Partial<Omit<E, "id">> : never;

/** The predicted entities, by id. */
export interface World<T extends GameTypes = GameTypes> extends ReadonlyMap<number, T["entity"]> {
  /** Those of this type and its subclasses, in order of id. Later spawns are not among them. */
  of<Name extends keyof T["entities"] & string>(
    name: Name,
  ): ReadonlyMap<number, T["entities"][Name]>;
  /** Fields that are left out have their defaults. Returns the live entity. */
  spawn<Name extends T["entity"]["$type"]>(
    fields: { $type: Name } & Spawn<Extract<T["entity"], { $type: Name }>>,
  ): Extract<T["entity"], { $type: Name }>;
  /** Removes an entity and its children. */
  despawn(entity: T["entity"]): void;
  teleport<E extends T["entity"]>(entity: E, position: E["position"]): void;
}

const teleports = new WeakMap<Entity, number>();

/** In `step` or `simulate`: moves an entity so that the player sees it jump, and never in between. */
export function teleport<E extends Entity>(entity: E, position: E["position"]): void {
  entity.position = position;
  teleports.set(entity, teleportsOf(entity) + 1);
}

export function teleportsOf(entity: Entity): number {
  return teleports.get(entity) ?? 0;
}

/** Lives for one tick. */
export class PredictedWorld extends Map<number, Fields> {
  readonly teleport = teleport;
  readonly #types: readonly EntityType[];
  readonly #selections: Map<number, unknown>[] = [];
  #nextId: number;

  constructor(game: Description, entities: Iterable<Fields>, tick: number) {
    super();
    for (const entity of entities) this.set(entity.id, { ...entity });
    this.#types = game.entities;
    this.#nextId = FIRST_GUESS + (tick % 2 ** 32) * SPAWNS_PER_TICK;
  }

  of(name: string): Map<number, unknown> {
    const selection = ofType(this.#types, this, name);
    this.#selections.push(selection);
    return selection;
  }

  spawn(fields: { $type: string }): Fields {
    const type = this.#types.find(({ name }) => name === fields.$type);
    if (!type) throw new UsageError(`${fields.$type} is not among the game's entities`);
    const entity = { ...type.defaults, ...fields, id: this.#nextId++ } as Fields;
    for (const { name } of [...type.numerics, ...type.boxed]) {
      if (entity[name] === undefined) throw new UsageError(`a new ${type.name} needs its ${name}`);
    }
    if (type.predicted) this.set(entity.id, entity);
    return entity;
  }

  despawn({ id }: Entity): void {
    if (!this.delete(id)) return;
    for (const selection of this.#selections) selection.delete(id);
    for (const child of this.values()) if (child.parent === id) this.despawn(child);
  }
}

/** Throws `UsageError` for a function that the Python game does not have. */
export function checkRules(game: Description, rules: Rules): void {
  for (const name of ["step", "simulate"] as const) {
    if (rules[name] && game.predicts !== name) {
      throw new UsageError(`the Python Game has no ${name}, so a client cannot predict with one`);
    }
  }
}
