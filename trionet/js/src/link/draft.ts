import { emptyPayload } from "./packets.js";
import type { OnOutcome } from "./recovery.js";

/** The most that the header, the tag, an ack and a payload's own brackets take. */
const OVERHEAD = 80;
/** The most that wraps one item. */
const ITEM_OVERHEAD = 16;

/** A datagram that is being filled. */
export class Draft {
  readonly payload = emptyPayload();
  readonly outcomes: OnOutcome[] = [];
  /** The largest item that a datagram can hold. */
  readonly capacity: number;
  private room: number;

  constructor(mtu: number) {
    this.capacity = this.room = mtu - OVERHEAD - ITEM_OVERHEAD;
  }

  get empty(): boolean {
    return this.room === this.capacity;
  }

  /** Make room for an item of this size, if there is any. */
  reserve(size: number, onOutcome?: OnOutcome): boolean {
    if (size > this.room) return false;
    this.room -= size + ITEM_OVERHEAD;
    if (onOutcome) this.outcomes.push(onOutcome);
    return true;
  }
}
