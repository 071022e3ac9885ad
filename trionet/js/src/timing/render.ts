/**
 * Render time: the clock's reading less a delay that keeps a frame ahead of it in the buffer.
 *
 * The delay that a snapshot needed is how old the one before it had become when it arrived. The goal
 * is the worst need in the second-worst half second of the last ten seconds, so one stall does not
 * raise it. The delay glides to its goal, so render time neither jumps nor runs backwards.
 */

import type { Timing } from "./settings.js";

const LEAST_DELAY = 0.1;
const MARGIN = 0.005;
/** Lateness beyond the best of the window by more than this is an outage, not worth waiting for. */
const MOST_JITTER = 0.5;
const SPAN = 0.5;
const SPANS = 20;
const GROWTH = 0.25;
const SHRINKAGE = 0.1;

/** All times are estimated server time. */
export class RenderClock {
  private readonly interval: number;
  private adaptive = LEAST_DELAY;
  private delay = LEAST_DELAY;
  private needs: number[] = [];
  private spanEnds = -Infinity;
  private newest = -Infinity;
  private readAt = -Infinity;

  constructor(
    private readonly timing: Timing,
    sendRate: number,
  ) {
    this.interval = 1 / sendRate;
  }

  /** Guess the delay from the one-way latency, before any snapshot. */
  expect(latency: number): void {
    if (!this.needs.length)
      this.adaptive = Math.max(LEAST_DELAY, latency + 1.5 * this.interval + MARGIN);
  }

  /** Note a snapshot's newest frame. Repeats and stragglers are ignored. */
  onSnapshot(frameTime: number, arrived: number): void {
    if (frameTime <= this.newest) return;
    // A gap of more than one lost snapshot is an outage or an idle world, not jitter.
    const gap = this.needs.length
      ? Math.min(frameTime - this.newest, 2 * this.interval)
      : 1.5 * this.interval;
    const need = arrived - frameTime + gap;
    this.newest = frameTime;
    if (arrived >= this.spanEnds) {
      this.spanEnds = arrived + SPAN;
      this.needs = [...this.needs.slice(1 - SPANS), need];
    } else {
      this.needs.push(Math.max(this.needs.pop() ?? need, need));
    }
    const ranked = [...this.needs].sort((a, b) => a - b);
    const worst = ranked.at(ranked.length > 3 ? -2 : -1) ?? need;
    this.adaptive = Math.max(
      LEAST_DELAY,
      Math.min(worst, (ranked[0] ?? need) + MOST_JITTER) + MARGIN,
    );
  }

  /** The server time to draw. */
  time(now: number): number {
    const elapsed = now - this.readAt;
    if (elapsed > 0) {
      const goal = this.timing.interpolationDelay ?? this.adaptive;
      this.delay = Math.min(
        Math.max(goal, this.delay - SHRINKAGE * elapsed),
        this.delay + GROWTH * elapsed,
      );
      this.readAt = now;
    }
    return this.readAt - this.delay;
  }
}
