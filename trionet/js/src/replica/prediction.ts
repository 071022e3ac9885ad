/** Runs the player's own entity ahead with the game's `step`, and corrects it when wrong. */

import { MalformedError } from "../errors.js";
import { same } from "../schema/values.js";
import { Blend, poseOf } from "./blend.js";
import { type Body, continues, partWay } from "./bodies.js";
import { forgetBefore, type Input, InputHistory, type InputType } from "./input-type.js";
import { loadingIn, withPredicted } from "./large-values.js";
import { type Fields, TELEPORTS } from "./layout.js";
import type { Replica } from "./replica.js";
import type { Own } from "./snapshot.js";
import { removeOrphans, type State, type Track } from "./track.js";
import { type Step, teleportsOf } from "./world.js";

/** Seconds of inputs kept. With no word from the server for longer, prediction waits for it. */
export const LONGEST_REPLAY = 3;
export const SMOOTHING_SECONDS = 0.15;
/** Two machines' sines differ in the last digits, which is no misprediction. */
export const TOLERANCE = 1e-7;
/** How long to wait for proof that the entity's other fields are up to date, before assuming it. */
const STALE_SECONDS = 0.5;

/** The game's function runs only in `submit` and `overlay`, so a burst of state costs one replay. */
export interface Prediction {
  /** Mispredictions that moved something on screen. */
  corrections: number;
  /** Forgets the entities and every input so far. */
  reset(): void;
  /** Forgets what was predicted. */
  stop(): void;
  /** Throws only `MalformedError`. */
  onOwn(tick: number, own: Own): void;
  onState(): void;
  submit(tick: number, input: Input, now: number): void;
  /** Puts the predicted entities, `share` of the way through the newest tick, in the view. */
  overlay(entities: Map<number, Fields>, share: number, now: number): void;
}

export class Predictor implements Prediction {
  corrections = 0;
  private inputs: InputHistory;
  private readonly longest: number;
  private id: number | null = null;
  /** From the server's last word to the newest input. */
  private states = new Map<number, Body>();
  private confirmed = -1;
  private tick = -1;
  private unchecked: { tick: number; truth: Body; loading: boolean } | null = null;
  private blend: Blend | null = null;
  /** The server's last word. */
  private told: Fields | undefined;
  private onPlaceholder = false;
  /** An own section whose entity's page is yet to arrive. */
  private unmatched: { tick: number; id: number; exact: number[] } | null = null;
  private matched = -1;
  private waitingSince = -1;
  /** Entities in view that have been drawn ahead. */
  private readonly drawnAhead = new Set<number>();

  constructor(
    private readonly step: Step,
    private readonly type: InputType,
    private readonly replica: Replica,
    private readonly rate: number,
  ) {
    this.longest = Math.ceil(LONGEST_REPLAY * rate);
    this.inputs = new InputHistory(type, this.longest);
  }

  reset(): void {
    this.inputs = new InputHistory(this.type, this.longest);
    this.unmatched = null;
    this.drawnAhead.clear();
    this.stop();
  }

  stop(): void {
    this.id = this.unchecked = this.blend = null;
    this.states.clear();
  }

  onOwn(tick: number, { id, exact }: Own): void {
    if (!this.unmatched) this.waitingSince = tick;
    this.unmatched = id !== null && exact ? { tick, id, exact } : null;
    if (!this.unmatched || id !== this.id) this.stop();
  }

  /** Joins the exact floats to the other fields, which may come in another datagram. */
  onState(): void {
    if (!this.unmatched) return;
    const { tick, id, exact } = this.unmatched;
    const track = this.replica.tracks.get(id);
    const state = track?.at(tick);
    if (!track || !state) return;
    const { layout } = track;
    const entity = layout.withExactFloats(track.entity(state), exact);
    if (!entity) {
      // It may have changed hands, or a load may have given its id to another type.
      if (layout.hasSecrets || state.until < tick) return;
      throw new MalformedError("an entity's exact state has the wrong length");
    }
    const handedOver = layout.hasSecrets && !layout.forOwner;
    const since = handedOver ? Math.max(this.matched, this.waitingSince) : this.matched;
    if (state.until < tick && tick - since <= STALE_SECONDS * this.rate) return;
    [this.unmatched, this.matched] = [null, tick];
    this.confirm(tick, track, state, entity);
  }

  submit(tick: number, input: Input, now: number): void {
    const shown = this.states.get(this.tick);
    if (this.inputs.skipTo(tick) && shown) {
      this.run();
      this.glideFrom(shown, now);
    }
    this.inputs.add(tick, input);
    this.catchUp(now);
  }

  overlay(entities: Map<number, Fields>, share: number, now: number): void {
    this.catchUp(now);
    const body = this.states.get(this.tick);
    if (body) {
      const entity = partWay(this.states.get(this.tick - 1), body, share);
      entities.set(entity.id, this.blend?.apply(entity, now) ?? entity);
      this.drawnAhead.add(entity.id);
    }
    for (const id of this.drawnAhead) {
      if (!entities.has(id)) this.drawnAhead.delete(id);
      // Despawned. It must not spend its last moments back where it was at render time.
      else if (!this.replica.tracks.get(id)?.present) entities.delete(id);
    }
    removeOrphans(entities);
  }

  private confirm(tick: number, track: Track, state: State, told: Fields): void {
    if (told.id !== this.id || told.$type !== this.told?.$type) this.stop();
    const entity = withPredicted(track, state, told, this.told, this.states.get(tick)?.entity);
    const truth = { entity, teleports: Number(state.boxes[TELEPORTS]), layout: track.layout };
    [this.id, this.told] = [told.id, told];
    this.unchecked = { tick, truth, loading: loadingIn(track, state).length > 0 };
  }

  private catchUp(now: number): void {
    const last = this.states.get(this.tick);
    this.run();
    if (last && !continues(last, this.states.get(this.tick)!)) this.blend = null;
    if (!this.unchecked) return;
    const { tick, truth, loading } = this.unchecked;
    const [predicted, shown] = [this.states.get(tick), this.states.get(this.tick)];
    const foreseen = !predicted || continues(truth, predicted);
    [this.unchecked, this.confirmed, this.onPlaceholder] = [null, tick, loading];
    if (predicted && foreseen && same(predicted.entity, truth.entity, TOLERANCE)) {
      forgetBefore(this.states, tick);
    } else {
      [this.states, this.tick] = [new Map([[tick, truth]]), tick];
    }
    this.run();
    const actual = this.states.get(this.tick)!;
    if (!shown || !foreseen || !continues(actual, shown)) {
      this.blend = null;
    } else if (!same(poseOf(shown.entity), poseOf(actual.entity), TOLERANCE)) {
      this.corrections++;
      this.glideFrom(shown, now);
    }
  }

  private glideFrom(shown: Body, now: number): void {
    const actual = this.states.get(this.tick)!;
    const from = this.blend?.apply(shown.entity, now) ?? shown.entity;
    const glides = continues(actual, shown);
    this.blend = glides ? new Blend(from, actual.entity, now, SMOOTHING_SECONDS) : null;
  }

  private run(): void {
    const last = Math.min(this.inputs.newest, this.confirmed + this.longest);
    while (this.states.size && this.tick < last) {
      const body = this.states.get(this.tick)!;
      const entity = { ...body.entity };
      try {
        this.step(entity, this.inputs.at(this.tick + 1), 1 / this.rate);
      } catch (error) {
        if (!this.onPlaceholder) throw error; // a placeholder may lack what the game looks up
      }
      const teleports = body.teleports + teleportsOf(entity);
      this.states.set(++this.tick, { ...body, entity, teleports });
    }
  }
}
