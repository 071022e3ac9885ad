/** Holds a client's events until the view shows their tick, and the entities of that tick. */

import type { Message } from "../schema/description.js";
import type { Replica } from "./replica.js";

/** How much newer state, none of it whole, an event waits through. A thin link may send no other. */
const PARTIAL_SECONDS = 0.5;
/** How long after its moment an event waits, if no state comes at all. */
const SILENT_SECONDS = 3;
const VIEW_FRESH_SECONDS = 0.25;

/** How far a view had got: its tick, and the last one whose entities it had. */
export interface Reach {
  drawn: number;
  known: number;
}

export const EVERYTHING: Reach = { drawn: Infinity, known: Infinity };

export class EventQueue<M extends Message = Message> {
  /** In order of tick. */
  private held: { tick: number; withState: boolean; message: M; cost: number }[] = [];
  private cost = 0;
  private askedAt = -Infinity;
  private viewed: { at: number; reach: Reach } | null = null;

  constructor(
    private readonly replica: Replica,
    private readonly rate: number,
  ) {}

  reset(): void {
    [this.held, this.cost, this.viewed] = [[], 0, null];
  }

  /** Returns how many of the oldest were dropped to make room. */
  add(tick: number, withState: boolean, message: M, cost: number, capacity: number): number {
    const count = this.held.push({ tick, withState, message, cost });
    this.cost += cost;
    while (this.cost > capacity && this.held.length > 1) this.cost -= this.held.shift()!.cost;
    return count - this.held.length;
  }

  noteView(local: number, tick: number): void {
    this.viewed = { at: local, reach: this.reachAt(tick) };
  }

  /** That of this frame's view. A view belongs to the nearer call: this one, or the one before. */
  reach(local: number, tick: number): Reach {
    const { askedAt, viewed } = this;
    this.askedAt = local;
    const ours = viewed && local - viewed.at < Math.min(viewed.at - askedAt, VIEW_FRESH_SECONDS);
    return ours ? viewed.reach : this.reachAt(tick);
  }

  pop(reach: Reach): M | null {
    const [event] = this.held;
    if (!event || event.tick > (event.withState ? reach.known : reach.drawn)) return null;
    this.cost -= this.held.shift()!.cost;
    return event.message;
  }

  private reachAt(tick: number): Reach {
    const { replica, rate } = this;
    let known = Math.max(replica.newest - PARTIAL_SECONDS * rate, tick - SILENT_SECONDS * rate);
    // What a lost block would have brought shows from the first tick of the next whole one.
    for (const block of replica.wholeBlocks) {
      if (block.first <= tick) known = Math.max(known, block.tick);
    }
    return { drawn: tick, known: Math.min(tick, known) };
  }
}
