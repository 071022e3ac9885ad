/** Predicted entities at the end of a tick, rounded as the server rounds them. */

import { UsageError } from "../errors.js";
import type { Numeric, Type } from "../schema/description.js";
import { Misfit, pack, unpack } from "../schema/shapes.js";
import { roundEven } from "../schema/values.js";
import type { Fields, Layout } from "./layout.js";
import { roundedRotation, type Vector } from "./rotation.js";
import { type PredictedWorld, teleportsOf } from "./world.js";

export interface Birth {
  tick: number;
  position: Vector;
}

/** It never changes. */
export interface Body {
  entity: Fields;
  /** Counted as the server counts them. */
  teleports: number;
  layout: Layout;
  /** Of a guess: one that was spawned here. */
  birth?: Birth;
}

/** In order of id. */
export type Bodies = Map<number, Body>;

/** Whether the way between the two may be drawn as motion. */
export function continues(a: Body, b: Body): boolean {
  return a.teleports === b.teleports && a.entity.parent === b.entity.parent;
}

/** `share` of the way through the tick that led to `body`. */
export function partWay(before: Body | undefined, body: Body, share: number): Fields {
  if (share >= 1 || !before || !continues(before, body)) return body.entity;
  return body.layout.mix(before.entity, body.entity, share, body.entity);
}

/** What `simulate` has made of the world. */
export function bodiesOf(
  world: PredictedWorld,
  before: Bodies,
  layouts: Layout[],
  tick: number,
): Bodies {
  const after: Bodies = new Map();
  for (const [id, entity] of world) {
    const old = before.get(id);
    const body = old ?? {
      teleports: 0,
      layout: layouts.find(({ type }) => type.name === entity.$type)!,
      birth: { tick, position: entity.position },
    };
    round(body.layout, entity, old?.entity);
    after.set(id, { ...body, entity, teleports: body.teleports + teleportsOf(entity) });
  }
  return after;
}

function round({ type }: Layout, entity: Fields, before: Fields | undefined): void {
  let name = "";
  try {
    for (const numeric of type.numerics) {
      const value = entity[(name = numeric.name)];
      // Rounding a rotation twice can differ from rounding it once, so both ends do it every tick.
      if (numeric.kind === "rotation") entity[name] = roundedRotation(value as Vector);
      else if (numeric.kind !== "float" && numeric.kind !== "angle") continue;
      else if (numeric.length) entity[name] = (value as Vector).map((x) => stepped(numeric, x));
      else entity[name] = stepped(numeric, value as number);
    }
    for (const boxed of type.boxed) {
      const value = entity[(name = boxed.name)];
      if (value !== before?.[name]) entity[name] = asReceived(boxed.type, value);
    }
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    throw new UsageError(`${type.name} ${entity.id}: ${name}: ${error.message}`);
  }
}

export function asReceived(type: Type, value: unknown): unknown {
  return unpack(type, pack(type, value));
}

function stepped({ scale, steps }: Numeric, value: number): number {
  if (!Number.isFinite(value)) throw new Misfit(`it cannot hold ${value}`);
  const whole = roundEven(value * scale);
  return (steps ? Math.min(Math.max(whole, steps[0]), steps[1]) : whole) / scale;
}
