/** Quaternions and angles: from the wire, to its precision, and in between two. */

import { roundEven } from "../schema/values.js";

export type Vector = readonly number[];
type Four = [number, number, number, number];

const SCALE = 2047 * Math.SQRT2;

/** `which` is the largest component's index, plus 4 if it is negative. `w` came in its place. */
export function restore(which: number, i: number, j: number, k: number): Vector {
  const a = i / SCALE;
  const b = j / SCALE;
  const c = k / SCALE;
  const rest = Math.sqrt(Math.max(1 - a * a - b * b - c * c, 0)) * (which & 4 ? -1 : 1);
  if (which & 2) return which & 1 ? [a, b, c, rest] : [a, b, rest, c];
  return which & 1 ? [a, rest, c, b] : [rest, b, c, a];
}

/** What a snapshot would give for it, to the last bit. */
export function roundedRotation(quaternion: Vector): Vector {
  const parts = [...quaternion] as Four;
  const squares = parts.map((part) => part * part) as Four;
  const which = squares.lastIndexOf(Math.max(...squares));
  const sign = parts[which]! < 0 ? 4 : 0;
  parts[which] = parts[3];
  const scale = SCALE / Math.sqrt(squares[0] + squares[1] + (squares[2] + squares[3]));
  const [i, j, k] = parts.map((part) => roundEven(part * scale)) as Four;
  return restore(which + sign, i, j, k);
}

export function normalised(parts: Vector): Vector {
  const norm = Math.sqrt(dot(parts, parts)) || 1;
  return parts.map((part) => part / norm);
}

/** Along the shorter arc, at constant speed. */
export function mixRotations(a: Vector, b: Vector, share: number): Vector {
  const cos = dot(a, b);
  let keep = 1 - share;
  let take = share;
  if (Math.abs(cos) < 0.999) {
    const angle = Math.acos(Math.abs(cos));
    keep = Math.sin(keep * angle);
    take = Math.sin(take * angle);
  }
  if (cos < 0) take = -take;
  const x = a[0]! * keep + b[0]! * take;
  const y = a[1]! * keep + b[1]! * take;
  const z = a[2]! * keep + b[2]! * take;
  const w = a[3]! * keep + b[3]! * take;
  const norm = Math.sqrt(x * x + y * y + z * z + w * w) || 1;
  return [x / norm, y / norm, z / norm, w / norm];
}

/** The shorter way round from one angle to another. */
export function turnBetween(from: number, to: number): number {
  return to - from - 2 * Math.PI * roundEven((to - from) / (2 * Math.PI));
}

export function distance(a: Vector, b: Vector): number {
  return Math.hypot(...a.map((x, n) => x - b[n]!));
}

function dot(a: Vector, b: Vector): number {
  return a[0]! * b[0]! + a[1]! * b[1]! + a[2]! * b[2]! + a[3]! * b[3]!;
}
