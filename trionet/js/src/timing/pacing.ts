/**
 * When each tick happens. Numbers only rise, and the client aims at a target time:
 *
 *     server silent too long    no ticks; snap to the target when it is heard again
 *     far behind                snap to the target
 *     behind                    a shorter period, down to the fast one
 *     ahead                     a longer period, up to the slow one
 *     far ahead                 wait
 *
 * Each tick is scheduled from when the last was due, so a late timer changes nothing.
 */

import type { Timing } from "./settings.js";

/** Seconds of missed ticks that are run late rather than skipped. */
const CATCH_UP = 0.2;
const FAST = 0.85;
const SLOW = 1.1;
/** A tick aims to be this share of a period after its time. */
const AIM = 0.02;

export interface Tick {
  /** The server's tick number. It always rises. */
  readonly number: number;
  /** The server time of that tick. */
  readonly time: number;
  readonly dt: number;
  /** How many numbers were passed over just before this one. */
  readonly skipped: number;
}

export class ClientPacer {
  /** Every tick skipped so far. */
  skipped = 0;
  /** The local time at which to poll again. */
  wakeAt = -Infinity;
  private readonly limit: number;
  private next: number | null = null;
  private stopped = true;

  constructor(
    private readonly timing: Timing,
    private readonly rate: number,
  ) {
    this.limit = Math.max(4, Math.round(CATCH_UP * rate));
  }

  /** The next tick, if it is due. `target` is the server time to be at, and `heard` is local. */
  poll(local: number, target: number, heard: number): Tick | null {
    const dt = 1 / this.rate;
    const present = Math.floor(target * this.rate);
    const next = this.next ?? present;
    if (local - heard > this.timing.maxSilence || next - present > this.limit + 1) {
      this.stopped = true;
      this.wakeAt = local + dt;
      return null;
    }
    const snaps = present - next > (this.stopped ? -1 : this.limit);
    const number = snaps ? present : next;
    const due = snaps ? local - (target - number * dt) : this.stopped ? local : this.wakeAt;
    if (!snaps && local < due) return null;

    const lateness = target - number * dt - (local - due);
    this.wakeAt = due + Math.min(Math.max((1 + AIM) * dt - lateness, FAST * dt), SLOW * dt);
    this.stopped = false;
    this.next = number + 1;
    this.skipped += number - next;
    return { number, time: number / this.rate, dt, skipped: number - next };
  }

  /** Have the next poll go straight to the target, if that is ahead. */
  jump(): void {
    this.stopped = true;
  }
}
