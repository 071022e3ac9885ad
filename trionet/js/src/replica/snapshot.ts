/** What comes before the chunks in a state body: its header, and the player's own section. */

import { decodeUntrusted } from "../cbor.js";
import { MalformedError } from "../errors.js";
import type { UntrustedReader } from "./reader.js";

/** Earlier than any tick. */
export const NEVER = -1;
export const LONGEST_AGE = 2 ** 20;
export const [SPLIT, PARTIAL, OWN, FRAGMENT, IDLE] = [4, 8, 16, 32, 64];

const LAST_TICK = 2 ** 53;
const MOST_FRAMES = 32;
const MOST_PARTS = 2 ** 16;

export interface Header {
  flags: number;
  ticks: number[];
  first: number;
  tick: number;
  part: number;
  parts: number;
  /** The client knows of every move into a page in view, up to this tick. */
  settled: number;
  piece: number;
  pieces: number;
}

export function parseUntrustedHeader(reader: UntrustedReader): Header {
  const flags = reader.byte();
  const tick = reader.varint(LAST_TICK);
  const ticks = [tick];
  let first = tick;
  for (let left = flags & 3 ? (flags & 3) - 1 : reader.varint(MOST_FRAMES - 1); left; left--) {
    ticks.unshift((first -= flags & 3 ? 1 : reader.varint(LAST_TICK)));
  }
  let [part, parts, settled, piece, pieces] = [0, 1, NEVER, 0, 1];
  if (flags & SPLIT) {
    [part, parts] = [reader.varint(MOST_PARTS), reader.varint(MOST_PARTS)];
    const age = reader.varint(LONGEST_AGE);
    if (age < LONGEST_AGE) settled = tick - age;
  }
  if (flags & FRAGMENT) [piece, pieces] = [reader.varint(part), reader.varint(parts)];
  const repeats = new Set(ticks).size < ticks.length;
  if (flags > 127 || repeats || first < 0 || part >= parts || piece >= pieces) {
    throw new MalformedError("a snapshot's header contradicts itself");
  }
  return { flags, ticks, first, tick, part, parts, settled, piece, pieces };
}

/** An entity, and the CBOR of the input that steers it. Null is the player's own input. */
export type Steered = [id: number, input: Uint8Array | null];

export interface Own {
  id: number | null;
  /** A steered entity's floats before quantisation, so that prediction replays from the truth. */
  exact: number[] | null;
  report: [milliseconds: number, tick: number] | null;
  steered: Steered[] | null;
}

export const NO_OWN: Own = { id: null, exact: null, report: null, steered: null };

export function parseUntrustedOwn(data: Uint8Array): Own {
  const items = decodeUntrusted(data);
  if (Array.isArray(items)) {
    const [id, exact, report, steered = null] = items as unknown[];
    if (
      (id === null || Number.isInteger(id)) &&
      isNullOrEach(exact, Number.isFinite) &&
      isNullOrEach(report, Number.isInteger, 2) &&
      isNullOrEach(steered, isSteered)
    ) {
      return { id, exact, report, steered } as Own;
    }
  }
  throw new MalformedError("a snapshot's own section is invalid");
}

function isNullOrEach(items: unknown, fits: (item: unknown) => boolean, length?: number): boolean {
  if (!Array.isArray(items)) return items === null;
  return items.length === (length ?? items.length) && items.every(fits);
}

function isSteered(item: unknown): boolean {
  const [id, input] = Array.isArray(item) ? (item as unknown[]) : [];
  return Number.isInteger(id) && (input === null || input instanceof Uint8Array);
}
