/**
 * Tells which entity a predicted spawn has become, after a replay or in the server's state.
 *
 * Two are the same if they have one type, and either stand in one place or were born at about the
 * same tick of the same cause. The cause of a birth is the steered entity that was nearest to it.
 */

import type { Birth, Bodies } from "./bodies.js";
import { distance, type Vector } from "./rotation.js";

/** The id of the guess for each newcomer that has one. `birthOf` is for the server's. */
export function pairUp(
  guesses: Bodies,
  newcomers: Bodies,
  birthOf: (id: number) => Birth,
  causeOf: (birth: Birth) => number | null,
  mostTicks: number,
): Map<number, number> {
  const candidates = [];
  for (const [id, body] of newcomers) {
    for (const [old, guess] of guesses) {
      if (guess.layout.type !== body.layout.type) continue;
      const apart = distance(body.entity.position, guess.entity.position);
      const birth = body.birth ?? birthOf(id);
      const ticks = apart ? Math.abs(birth.tick - guess.birth!.tick) : -1;
      if (!apart || (ticks <= mostTicks && causeOf(birth) === causeOf(guess.birth!))) {
        candidates.push({ ticks, apart, id, old });
      }
    }
  }
  const [pairs, left] = [new Map<number, number>(), new Set(guesses.keys())];
  for (const { id, old } of candidates.sort((a, b) => a.ticks - b.ticks || a.apart - b.apart)) {
    if (!pairs.has(id) && left.delete(old)) pairs.set(id, old);
  }
  return pairs;
}

export function nearest(position: Vector, ids: Iterable<number>, bodies: Bodies): number | null {
  let [found, least]: [number | null, number] = [null, Infinity];
  for (const id of ids) {
    const place = bodies.get(id)?.entity.position;
    const apart = place?.length === position.length ? distance(position, place) : Infinity;
    if (apart < least) [found, least] = [id, apart];
  }
  return found;
}
