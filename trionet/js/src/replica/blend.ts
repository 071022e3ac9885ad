/** Hides a jump in an entity's position and rotation, by letting the difference fade. */

import type { Fields } from "./layout.js";
import { mixRotations, normalised, turnBetween, type Vector } from "./rotation.js";

/** Starts by showing `shown` where the truth is `actual`, and shows the truth after `length`. */
export class Blend {
  private readonly end: number;
  private readonly offset: Vector;
  private readonly turn: number | Vector;

  constructor(
    shown: Fields,
    actual: Fields,
    start: number,
    private readonly length: number,
  ) {
    this.end = start + length;
    this.offset = along(shown.position, actual.position, -1);
    if (this.offset.length === 2) {
      this.turn = turnBetween(actual.angle as number, shown.angle as number);
    } else {
      const rotation = actual.rotation as Vector;
      this.turn = along(mixRotations(rotation, shown.rotation as Vector, 1), rotation, -1);
    }
  }

  over(now: number): boolean {
    return now >= this.end;
  }

  apply(actual: Fields, now: number): Fields {
    if (this.over(now)) return actual;
    const left = Math.min((this.end - now) / this.length, 1);
    const shown: Fields = { ...actual, position: along(actual.position, this.offset, left) };
    if (typeof this.turn === "number") shown.angle = (actual.angle as number) + this.turn * left;
    else shown.rotation = normalised(along(actual.rotation as Vector, this.turn, left));
    return shown;
  }
}

export function poseOf(entity: Fields): unknown[] {
  return [entity.position, entity.position.length === 2 ? entity.angle : entity.rotation];
}

function along(from: Vector, way: Vector, share: number): Vector {
  return from.map((x, n) => x + way[n]! * share);
}
