/** The client's side of play: one input for every tick, sent ahead of time with spare copies. */

import { encode } from "../cbor.js";
import { same } from "../schema/values.js";
import type { Input, InputType } from "./input-type.js";
import type { Lead } from "./lead.js";

/** Inputs that wait for a tick. Further actions share the last one's. */
const MOST_WAITING = 4;
const COPIES = 6;
const LARGEST_BODY = 400;
/** Parts of a tick in which a player says how far in the past its view was. */
const LAG_STEPS = 256;
const LONGEST_LAG = 2 ** 24;

interface Submitted {
  input: Input;
  /** The fields that the game gave. */
  given: string[];
  /** The tick that was on screen. */
  drawn: number;
}

export class ClientInputs {
  /** For the next ticks, one each. */
  private waiting: Submitted[] = [];
  /** For a tick that is given none. */
  private held: Input;
  /** Newest first. */
  private recent: { tick: number; lag: number; plain: unknown }[] = [];

  constructor(
    private readonly type: InputType,
    private readonly lead: Lead,
  ) {
    this.held = type.default;
  }

  reset(): void {
    [this.waiting, this.held, this.recent] = [[], this.type.default, []];
  }

  /**
   * The newest input for a tick wins, unless it would replace an action. An action means little
   * without the aim and the view of its moment, so it keeps its tick.
   */
  submit(fields: object, drawn: number): void {
    let input = this.type.asSent(fields);
    const last = this.waiting.at(-1);
    const merged = last && this.type.merged(last.input, input);
    if (merged && (same(merged, input) || this.waiting.length === MOST_WAITING)) {
      this.waiting.pop();
      input = merged;
    }
    this.waiting.push({ input, given: Object.keys(fields), drawn });
  }

  /** This tick's input, and the body that carries it. `drawn` is the tick on screen. */
  take(tick: number, drawn: number): [Input, Uint8Array] {
    const next = this.waiting.shift() ?? { input: this.held, given: [], drawn };
    let { input } = next;
    const [newer] = this.waiting;
    if (newer) {
      // The keys that an action does not mention are held as in the input after it.
      const given = Object.fromEntries(next.given.map((name) => [name, input[name]]));
      input = this.type.merged(input, { ...this.type.repeated(newer.input), ...given });
    }
    this.held = this.type.repeated(input);
    return [input, this.body(tick, this.type.pack(input), tick - next.drawn)];
  }

  private body(tick: number, plain: unknown, behind: number): Uint8Array {
    // Rounded up, so that the server never rewinds to a frame that the view had not reached.
    const lag = Math.min(Math.max(Math.ceil(behind * LAG_STEPS), 0), LONGEST_LAG);
    const earlier = this.recent[0]?.tick === tick - 1 ? this.recent.slice(0, COPIES - 1) : [];
    const recent = (this.recent = [{ tick, lag, plain }, ...earlier]);
    const lags = recent.map((copy) => copy.lag);
    const plains = recent.map((copy, n) =>
      same(copy.plain, recent[n - 1]?.plain) ? null : copy.plain,
    );
    for (let count = Math.min(recent.length, this.lead.usefulCopies); ; count--) {
      const body = encode([tick, lags.slice(0, count), plains.slice(0, count)]);
      if (body.length <= LARGEST_BODY) return body;
    }
  }
}
