/** Which of the server's datagrams have come: to refuse repeats, and to ack the rest. */

import type { Ack } from "./packets.js";

const REPLAY_WINDOW = 1024;
export const ACK_BITS = 64;

export class Received {
  // Each number is kept at its place in a ring, until a later one takes that place.
  private readonly seen = new Float64Array(REPLAY_WINDOW).fill(-1);
  private readonly accepted = new Float64Array(REPLAY_WINDOW).fill(-1);
  private largest = -1;
  private largestAt = 0;

  /** Note an authentic datagram. False if it has come before, or is too old to tell. */
  see(number: number): boolean {
    const place = number % REPLAY_WINDOW;
    if (number <= this.largest - REPLAY_WINDOW || number <= (this.seen[place] ?? -1)) return false;
    this.seen[place] = number;
    return true;
  }

  /** All that it held was kept, so it may be acked. */
  accept(number: number, now: number): void {
    this.accepted[number % REPLAY_WINDOW] = number;
    if (number > this.largest) [this.largest, this.largestAt] = [number, now];
  }

  ack(now: number): Ack | null {
    if (this.largest < 0) return null;
    let missing = 0n;
    for (let bit = 0; bit < Math.min(ACK_BITS, this.largest); bit++) {
      const number = this.largest - 1 - bit;
      if (this.accepted[number % REPLAY_WINDOW] !== number) missing |= 1n << BigInt(bit);
    }
    return [this.largest, Math.max(Math.round((now - this.largestAt) * 1e6), 0), missing];
  }
}
