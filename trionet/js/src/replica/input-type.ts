/** A game's input: its wire form, its `Once` actions, and what stands in for a missing one. */

import { decodeUntrusted, encode } from "../cbor.js";
import { UsageError } from "../errors.js";
import type { Actions, Description, Values } from "../schema/description.js";
import { blamingPeer } from "../schema/game.js";
import { Misfit, pack, unpack } from "../schema/shapes.js";
import { same } from "../schema/values.js";

const HOLD_SECONDS = 0.25;
const LARGEST_INPUT = 256;

export type Input = Readonly<Values>;

export class InputType {
  readonly default: Input;
  private readonly holdTicks: number;

  constructor(
    private readonly input: NonNullable<Description["input"]>,
    tickRate: number,
  ) {
    this.default = input.default;
    this.holdTicks = Math.ceil(HOLD_SECONDS * tickRate);
  }

  pack(input: Input): unknown {
    return pack(this.input.type, input);
  }

  /** What the server will make of it: rounded, and with its defaults. Throws `UsageError`. */
  asSent(given: object): Input {
    try {
      const plain = pack(this.input.type, given);
      const { length } = encode(plain);
      if (length > LARGEST_INPUT) {
        throw new Misfit(`it takes ${length} bytes, and the limit is ${LARGEST_INPUT}`);
      }
      return unpack(this.input.type, plain) as Input;
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      throw new UsageError(`cannot submit this ${this.input.type.name}: ${error.message}`);
    }
  }

  parseUntrusted(data: Uint8Array): Input {
    return blamingPeer("an input", () => unpack(this.input.type, decodeUntrusted(data)) as Input);
  }

  /** What stands in, this many ticks after the last real input. */
  repeated(last: Input, ticks = 1): Input {
    return ticks > this.holdTicks ? this.default : (cleared(this.input.actions, last) as Input);
  }

  /** The newer of two inputs for one tick, keeping the other's actions. */
  merged(waiting: Input, newer: Input): Input {
    return merged(this.input.actions, waiting, newer) as Input;
  }
}

function partsOf(actions: Actions, value: unknown): [string, Actions][] {
  if (value === null || "blank" in actions) return [];
  if ("parts" in actions) return Object.entries(actions.parts);
  return Object.keys(value as unknown[]).map((index) => [index, actions.each]);
}

function edited(
  value: unknown,
  parts: [string, Actions][],
  edit: (part: Actions, key: string) => unknown,
): unknown {
  if (!parts.length) return value;
  const copy = Array.isArray(value) ? [...(value as unknown[])] : { ...(value as Values) };
  return Object.assign(copy, Object.fromEntries(parts.map(([key, part]) => [key, edit(part, key)])));
}

function cleared(actions: Actions, value: unknown): unknown {
  if ("blank" in actions) return actions.blank;
  return edited(value, partsOf(actions, value), (part, key) =>
    cleared(part, (value as Values)[key]),
  );
}

function merged(actions: Actions, older: unknown, newer: unknown): unknown {
  const isIdle = (value: unknown) => same(cleared(actions, value), value);
  if (isIdle(older)) return newer;
  const parts = partsOf(actions, newer);
  if ("blank" in actions || parts.length !== partsOf(actions, older).length) {
    return isIdle(newer) ? older : newer;
  }
  return edited(newer, parts, (part, key) =>
    merged(part, (older as Values)[key], (newer as Values)[key]),
  );
}

/** The player's own inputs by tick, for as long as they may be replayed. */
export class InputHistory {
  newest = -1;
  private readonly inputs = new Map<number, Input>();

  constructor(
    private readonly type: InputType,
    private readonly longest: number,
  ) {}

  at(tick: number): Input {
    return this.inputs.get(tick) ?? this.type.default;
  }

  /** Fills the ticks skipped before this one, by the server's rule. Returns whether any were. */
  skipTo(tick: number): boolean {
    const { newest } = this;
    if (!this.inputs.size || tick <= newest + 1) return false;
    for (let missing = Math.max(newest + 1, tick - this.longest); missing < tick; missing++) {
      this.inputs.set(missing, this.type.repeated(this.at(newest), missing - newest));
    }
    this.newest = tick - 1;
    return true;
  }

  add(tick: number, input: Input): void {
    this.inputs.set((this.newest = tick), input);
    forgetBefore(this.inputs, tick - this.longest);
  }
}

export function forgetBefore(byTick: Map<number, unknown>, tick: number): void {
  for (const old of byTick.keys()) {
    if (old >= tick) break;
    byTick.delete(old);
  }
}
