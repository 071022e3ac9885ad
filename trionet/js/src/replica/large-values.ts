/**
 * The client's large values, and the step from a box's reference to what a state shows.
 *
 * A state shows the revision that it names. Until that has arrived, it shows the newest earlier
 * one, or else what the state before it showed, or else the field's placeholder.
 */

import { concatBytes } from "@noble/hashes/utils.js";

import { decodeUntrusted } from "../cbor.js";
import type { Boxed, EntityType } from "../schema/description.js";
import { blamingPeer } from "../schema/game.js";
import { patched } from "../schema/patches.js";
import { array, Misfit, pick, unpack } from "../schema/shapes.js";
import { ABSENT, type Fields, OWN_BOXES, Reference } from "./layout.js";
import type { Shown, State, Track } from "./track.js";

const LARGEST_UPDATE = 262_208;
/** Of one value, while no snapshot has named them. */
const MOST_REVISIONS = 128;

class Value {
  boxed: Boxed | null = null;
  pieces: Uint8Array[] = [];
  size = 0;
  /** The newest revision as CBOR has it, which is what patches apply to. */
  plain: unknown = null;
  revisions: { number: number; value: unknown }[] = [];
}

/** Keys are the server's and not a room's, so this outlives a move. */
export class LargeValues {
  private readonly values = new Map<unknown, Value>();
  /** By key: the track with states that are behind. */
  private readonly waiting = new Map<unknown, Track>();

  constructor(private readonly types: readonly EntityType[]) {}

  /** Throws only `MalformedError`. */
  receiveUntrusted(record: Uint8Array): void {
    blamingPeer("a large value", () => {
      const [key, data, last] = array(decodeUntrusted(record), 3);
      if (data === null) return void this.values.delete(key);
      if (!(data instanceof Uint8Array)) throw new Misfit("a piece is not bytes");
      const value = this.values.get(key) ?? new Value();
      this.values.set(key, value);
      if (data.length) value.pieces.push(data.slice());
      if ((value.size += data.length) > LARGEST_UPDATE) throw new Misfit("it is too large");
      if (!last) return;
      this.apply(value, concatBytes(...value.pieces.splice(0)));
      value.size = 0;
      const track = this.waiting.get(key);
      this.waiting.delete(key);
      for (const state of track?.states ?? []) {
        if (isBehind(state)) this.resolve(track!, state, state);
      }
    });
  }

  /** Decides what a state's references show. `before` has what has been shown so far. */
  resolve(track: Track, state: State, before: State | undefined): void {
    if (before !== state && before?.boxes === state.boxes) {
      state.large = before.large;
      return;
    }
    let large: Map<number, Shown> | null = null;
    for (const [box, reference] of state.boxes.entries()) {
      if (!(reference instanceof Reference)) continue;
      const boxed = track.layout.boxed.get(box)!;
      const found = this.newest(reference, boxed);
      const shown = found ?? fallback(before, box, reference, boxed);
      if (shown.behind) this.waiting.set(reference.key, track);
      (large ??= new Map()).set(box, shown);
    }
    state.large = large;
    state.entity = null;
  }

  onBlock(tracks: ReadonlyMap<number, Track>): void {
    for (const [key, track] of this.waiting) {
      if (tracks.get(track.id) !== track) this.waiting.delete(key);
    }
  }

  private apply(value: Value, update: Uint8Array): void {
    const [type, box, number, patch] = array(decodeUntrusted(update), 4);
    const boxed = pick(pick(this.types, type).boxed, Number(box) - OWN_BOXES);
    if (value.boxed ? value.boxed !== boxed : array(patch).length !== 1) {
      throw new Misfit("an update is for another value");
    }
    if (patch !== null) value.plain = patched(boxed.type, value.plain, patch);
    value.boxed = boxed;
    value.revisions.push({ number: Number(number), value: unpack(boxed.type, value.plain) });
    if (value.revisions.length > MOST_REVISIONS) value.revisions.shift();
  }

  /** Up to the one named. Those before it are let go: states never name them again. */
  private newest({ key, revision }: Reference, boxed: Boxed): Shown | null {
    const value = this.values.get(key);
    if (value?.boxed !== boxed) return null;
    while ((value.revisions[1]?.number ?? Infinity) <= revision) value.revisions.shift();
    const found = value.revisions[0]!;
    if (found.number > revision) return null;
    return { value: found.value, behind: found.number < revision, loading: false };
  }
}

function fallback(before: State | undefined, box: number, named: Reference, boxed: Boxed): Shown {
  const placeholder = { value: boxed.placeholder, behind: true, loading: true };
  if (!before || before.boxes[ABSENT]) return placeholder;
  const [was, shown] = [before.boxes[box], before.large?.get(box)];
  if (!(was instanceof Reference)) return { value: was, behind: true, loading: false };
  if (!shown) return placeholder; // the box was gained at a handover
  return was.key === named.key && was.revision === named.revision
    ? shown
    : { ...shown, behind: true };
}

function isBehind(state: State): boolean {
  return [...(state.large?.values() ?? [])].some((shown) => shown.behind);
}

/** The fields of a state that show a placeholder. */
export function loadingIn(track: Track, state: State): string[] {
  const boxes = [...(state.large ?? [])].filter(([, shown]) => shown.loading);
  return boxes.map(([box]) => track.layout.boxed.get(box)!.name);
}

/** `entity`, with the predicted value where a large one is behind and no news since `told`. */
export function withPredicted(
  track: Track,
  state: State,
  entity: Fields,
  told: Fields | undefined,
  predicted: Fields | undefined,
): Fields {
  if (!state.large || !told || !predicted) return entity;
  const merged = { ...entity };
  for (const [box, { behind }] of state.large) {
    const { name } = track.layout.boxed.get(box)!;
    if (behind && entity[name] === told[name]) merged[name] = predicted[name];
  }
  return merged;
}
