/**
 * Runs every predicted entity ahead with the game's `simulate`, and replays when that was wrong.
 *
 * - The newest snapshot's tick is *confirmed*. If the state there is the one predicted, and the
 *   relayed inputs are those assumed, nothing is run again.
 * - An entity whose page is missing from that snapshot is taken to be as predicted, and so is a
 *   predicted spawn while any page is. Neither for longer than `TRUST_SECONDS`.
 * - What a replay changes on screen fades, except across a teleport or a change of parent.
 */

import type { Description } from "../schema/description.js";
import { same } from "../schema/values.js";
import { Blend, poseOf } from "./blend.js";
import { type Birth, type Bodies, bodiesOf, type Body, continues, partWay } from "./bodies.js";
import { nearest, pairUp } from "./guesses.js";
import { forgetBefore, type Input, InputHistory, type InputType } from "./input-type.js";
import { loadingIn, withPredicted } from "./large-values.js";
import { ABSENT, type Fields, TELEPORTS } from "./layout.js";
import { LONGEST_REPLAY, type Prediction, SMOOTHING_SECONDS } from "./prediction.js";
import type { Replica } from "./replica.js";
import type { Own } from "./snapshot.js";
import { removeOrphans } from "./track.js";
import { PredictedWorld, type Simulate, type World } from "./world.js";

const TRUST_SECONDS = 0.5;
/** A spawn that the server makes this much later or sooner can still be the predicted one. */
const SAME_BIRTH_SECONDS = 0.25;

/** In order of id. Null is the player's own input. */
type Relayed = [id: number, input: Input | null][];

/** The server's last word on an entity. `loading` if it had a placeholder for a large value. */
interface Told {
  tick: number;
  entity: Fields;
  loading: boolean;
}

export class Rollback implements Prediction {
  corrections = 0;
  private inputs: InputHistory;
  private readonly longest: number;
  private heard: Relayed = [];
  /** What `heard` was when `ticks` were run. */
  private assumed: Relayed = [];
  /** From the confirmed one to the newest input's. */
  private ticks = new Map<number, Bodies>();
  private confirmed = -1;
  private tick = -1;
  private unchecked = false;
  private told = new Map<number, Told>();
  private blends = new Map<number, { blend: Blend; body: Body }>();

  constructor(
    private readonly simulate: Simulate,
    private readonly type: InputType,
    private readonly replica: Replica,
    private readonly game: Description,
  ) {
    this.longest = Math.ceil(LONGEST_REPLAY * game.tickRate);
    this.inputs = new InputHistory(type, this.longest);
  }

  reset(): void {
    this.inputs = new InputHistory(this.type, this.longest);
    this.heard = [];
    this.stop();
  }

  stop(): void {
    this.unchecked = false;
    for (const map of [this.ticks, this.told, this.blends]) map.clear();
  }

  onOwn(_tick: number, { steered }: Own): void {
    this.heard = (steered ?? []).map(([id, data]) => [id, data && this.type.parseUntrusted(data)]);
    this.heard.sort(([a], [b]) => a - b);
  }

  onState(): void {
    this.unchecked = true;
  }

  submit(tick: number, input: Input, now: number): void {
    const shown = this.ticks.get(this.tick);
    if (this.inputs.skipTo(tick) && shown) {
      this.run();
      this.glideFrom(shown, new Map(), now);
    }
    this.inputs.add(tick, input);
    this.catchUp(now);
  }

  overlay(entities: Map<number, Fields>, share: number, now: number): void {
    this.catchUp(now);
    const bodies = this.ticks.get(this.tick);
    if (!bodies) return;
    for (const [id, track] of this.replica.tracks) {
      if (track.layout.type.predicted) entities.delete(id);
    }
    const earlier = this.tick === this.inputs.newest ? this.ticks.get(this.tick - 1) : undefined;
    for (const [id, body] of bodies) {
      const entity = partWay(earlier?.get(id), body, share);
      entities.set(id, asTold(body, this.blendOf(id, body, now)?.apply(entity, now) ?? entity));
    }
    removeOrphans(entities);
  }

  private catchUp(now: number): void {
    this.run();
    if (!this.unchecked) return;
    const tick = this.replica.newest;
    const predicted = this.ticks.get(tick);
    const truth = this.truth(tick, predicted);
    [this.unchecked, this.confirmed] = [false, tick];
    if (predicted && sameBodies(predicted, truth) && same(this.assumed, this.heard)) {
      forgetBefore(this.ticks, tick);
      return this.run();
    }
    const [old, shown] = [this.ticks, this.ticks.get(this.tick) ?? new Map<number, Body>()];
    [this.ticks, this.tick, this.assumed] = [new Map([[tick, truth]]), tick, this.heard];
    this.run();
    const fresh = where(this.ticks.get(this.tick)!, (body, id) => body.birth ?? !shown.has(id));
    const guesses = where(shown, (body) => body.birth);
    if (this.glideFrom(shown, this.pairUp(guesses, fresh, old), now)) this.corrections++;
  }

  private run(): void {
    const last = Math.min(this.inputs.newest, this.confirmed + this.longest);
    while (this.ticks.size && this.tick < last) {
      const tick = this.tick + 1;
      let bodies = this.ticks.get(this.tick)!;
      const inputs = new Map<number, Input>();
      for (const [id, input] of this.assumed) {
        if (bodies.has(id)) inputs.set(id, input ?? this.inputs.at(tick));
      }
      const entities = Array.from(bodies.values(), (body) => body.entity);
      const world = new PredictedWorld(this.game, entities, tick);
      try {
        this.simulate(world as unknown as World, inputs, 1 / this.game.tickRate);
        bodies = bodiesOf(world, bodies, this.replica.layouts, tick);
      } catch (error) {
        // A placeholder may lack what the game looks up.
        if (![...this.told.values()].some((told) => told.loading)) throw error;
      }
      this.ticks.set((this.tick = tick), bodies);
    }
  }

  /** The server's state at this tick, as far as it has arrived, and otherwise our own. */
  private truth(tick: number, predicted: Bodies | undefined): Bodies {
    const truth: Bodies = new Map();
    const before = this.told;
    this.told = new Map();
    const trusted = tick - TRUST_SECONDS * this.game.tickRate;
    const tracks = [...this.replica.tracks.values()].filter(({ layout }) => layout.type.predicted);
    for (const track of tracks.sort((a, b) => a.id - b.id)) {
      const { id, layout } = track;
      const [state, told, ours] = [track.at(tick), before.get(id), predicted?.get(id)];
      if (!state) continue;
      if (state.until < tick && predicted && told && told.tick > trusted) {
        this.told.set(id, told);
        if (ours) truth.set(id, ours);
      } else {
        const news = track.entity(state);
        this.told.set(id, { tick, entity: news, loading: loadingIn(track, state).length > 0 });
        const entity = withPredicted(track, state, news, told?.entity, ours?.entity);
        truth.set(id, { entity, teleports: Number(state.boxes[TELEPORTS]), layout });
      }
    }
    if (predicted && this.replica.wholeBlocks.at(-1)?.tick !== tick) {
      const guesses = where(predicted, ({ birth }) => birth && birth.tick > trusted);
      const fresh = where(truth, (_, id) => !predicted.has(id));
      for (const met of this.pairUp(guesses, fresh, this.ticks).values()) guesses.delete(met);
      for (const [id, body] of guesses) truth.set(id, body);
    }
    return truth;
  }

  private pairUp(guesses: Bodies, fresh: Bodies, ticks: Map<number, Bodies>): Map<number, number> {
    const birthOf = (id: number): Birth => {
      const track = this.replica.tracks.get(id)!;
      const first = track.states.find((state) => !state.boxes[ABSENT])!;
      return { tick: first.tick, position: track.entity(first).position };
    };
    const steered = this.heard.map(([id]) => id);
    const causeOf = ({ tick, position }: Birth) =>
      nearest(position, steered, ticks.get(tick) ?? ticks.values().next().value!);
    return pairUp(guesses, fresh, birthOf, causeOf, SAME_BIRTH_SECONDS * this.game.tickRate);
  }

  /** Has each entity drawn from where it was. Returns whether any had to be moved. */
  private glideFrom(shown: Bodies, guessOf: Map<number, number>, now: number): boolean {
    const blends: typeof this.blends = new Map();
    let moved = false;
    for (const [id, body] of this.ticks.get(this.tick)!) {
      const oldId = guessOf.get(id) ?? id;
      const old = shown.get(oldId);
      if (old?.layout.type !== body.layout.type || !continues(old, body)) continue;
      // Another spawn may have taken its id.
      if (old.birth && !guessOf.has(id) && !same(old.birth, body.birth)) continue;
      let blend = this.blendOf(oldId, old, now);
      if (!same(poseOf(old.entity), poseOf(body.entity))) {
        const from = blend?.apply(old.entity, now) ?? old.entity;
        [blend, moved] = [new Blend(from, body.entity, now, SMOOTHING_SECONDS), true];
      }
      if (blend) blends.set(id, { blend, body });
    }
    this.blends = blends;
    return moved;
  }

  private blendOf(id: number, body: Body, now: number): Blend | null {
    const found = this.blends.get(id);
    return found && continues(found.body, body) && !found.blend.over(now) ? found.blend : null;
  }
}

function where(bodies: Bodies, wanted: (body: Body, id: number) => unknown): Bodies {
  return new Map([...bodies].filter(([id, body]) => wanted(body, id)));
}

/** Another player's owner-only fields read as their defaults, whatever was guessed of them. */
function asTold({ layout }: Body, entity: Fields): Fields {
  return layout.hasSecrets ? { ...entity, ...layout.hidden } : entity;
}

function sameBodies(predicted: Bodies, truth: Bodies): boolean {
  return (
    predicted.size === truth.size &&
    [...predicted].every(([id, body]) => {
      const real = truth.get(id);
      if (real?.teleports !== body.teleports || real.layout !== body.layout) return false;
      return real === body || same(asTold(body, body.entity), real.entity);
    })
  );
}
