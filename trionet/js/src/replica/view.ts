/** The replica at any moment between ticks: interpolated, or guessed where nothing has arrived. */

import { same } from "../schema/values.js";
import { Blend } from "./blend.js";
import { ABSENT, type Boxes, type Fields, isJump } from "./layout.js";
import type { Replica } from "./replica.js";
import { OUT_OF_VIEW, removeOrphans, type State, type Track } from "./track.js";

/** How long a wrong guess takes to fade. */
const BLEND_SECONDS = 0.2;

/** The two states along which an entity is carried on. With only the last, it stands still. */
interface Guess {
  before: State | null;
  last: State;
}

interface Fading {
  blend: Blend;
  /** A jump from these ends it. */
  boxes: Boxes;
}

export class View {
  private drawn = 0;
  private guesses = new Map<Track, Guess>();
  private blends = new Map<Track, Fading>();
  private readonly reach: number;
  private readonly blendTicks: number;

  constructor(
    private readonly replica: Replica,
    tickRate: number,
    maxExtrapolation: number,
  ) {
    this.reach = maxExtrapolation * tickRate;
    this.blendTicks = BLEND_SECONDS * tickRate;
  }

  at(tick: number): Map<number, Fields> {
    const { guesses, blends } = this;
    if (tick - this.drawn > 2 * this.blendTicks) {
      guesses.clear(); // nobody saw them lately, so there is nothing to continue
      blends.clear();
    }
    [this.drawn, this.guesses, this.blends] = [tick, new Map(), new Map()];
    const entities = new Map<number, Fields>();
    for (const track of this.replica.tracks.values()) {
      const index = track.index(tick);
      const state = track.states[index];
      if (!state || state.boxes[ABSENT]) continue;
      const entity = this.draw(track, state, index);
      entities.set(track.id, this.fade(track, state, entity, guesses.get(track), blends.get(track)));
    }
    this.addOwn(entities);
    removeOrphans(entities);
    return entities;
  }

  private draw(track: Track, state: State, index: number): Fields {
    const next = track.states[index + 1];
    track.known();
    if (this.drawn <= state.until) return track.entity(state);
    if (!next || next.boxes === OUT_OF_VIEW) {
      const before = track.states[index - 1];
      const moving = before && state.until === state.tick && moves(before, state);
      const guess = { before: moving ? before : null, last: state };
      this.guesses.set(track, guess);
      return this.carryOn(track, guess);
    }
    if (!moves(state, next)) return track.entity(state);
    const share = (this.drawn - state.until) / (next.tick - state.until);
    return track.layout.mix(track.entity(state), track.entity(next), share);
  }

  private carryOn(track: Track, { before, last }: Guess): Fields {
    if (!before) return track.entity(last);
    const share = 1 + Math.min(this.drawn - last.tick, this.reach) / (last.tick - before.until);
    return track.layout.mix(track.entity(before), track.entity(last), share);
  }

  /** When news replaces a guess, starts from where the guess would have been drawn. */
  private fade(track: Track, state: State, actual: Fields, guess?: Guess, fading?: Fading): Fields {
    if (!guess && !fading) return actual;
    const [tick, { boxes }] = [this.drawn, state];
    if (fading && isJump(fading.boxes, boxes)) return actual;
    if (guess && !isJump(guess.last.boxes, boxes)) {
      const now = this.guesses.get(track);
      const stands = now?.last === guess.last && now.before === guess.before;
      const right = !guess.before && actual === state.entity && same(guess.last.row, state.row);
      if (!stands && !right) {
        const guessed = this.carryOn(track, guess);
        const shown = fading?.blend.apply(guessed, tick) ?? guessed;
        fading = { blend: new Blend(shown, actual, tick, this.blendTicks), boxes };
      }
    }
    if (!fading || fading.blend.over(tick)) return actual;
    this.blends.set(track, fading);
    return fading.blend.apply(actual, tick);
  }

  /** The player's entity and its parents do not wait for render time to reach their spawn. */
  private addOwn(entities: Map<number, Fields>): void {
    let track = this.replica.tracks.get(this.replica.own.id ?? 0);
    while (track?.present) {
      if (!entities.has(track.id)) {
        const first = track.states.find((state) => state.tick > this.drawn && !state.boxes[ABSENT]);
        entities.set(track.id, track.entity(first ?? track.last));
      }
      const { parent } = entities.get(track.id)!;
      track = parent === null || entities.has(parent) ? undefined : this.replica.tracks.get(parent);
    }
  }
}

function moves(from: State, to: State): boolean {
  return !isJump(from.boxes, to.boxes) && from.row.some((cell, n) => cell !== to.row[n]);
}
