/**
 * What became of each datagram sent, after RFC 9002: the round trip, losses, and how many bytes of
 * messages may be in flight. Inputs, acks and time are small, and never wait.
 */

import { MalformedError } from "../errors.js";
import { ACK_BITS } from "./acks.js";
import type { Ack } from "./packets.js";

const MOST_REMEMBERED = 1024;
const ACK_DELAY = 0.025;
const LONGEST_PROBE_WAIT = 1;
const LOSS_SAMPLES = 200;
const LEAST_WINDOW = 6000;
const MOST_WINDOW = 48_000;

/** Told whether something in a datagram arrived. A late ack may follow a false. */
export type OnOutcome = (acked: boolean) => void;

interface Sent {
  at: number;
  /** Bytes that count against the window. */
  size: number;
  outcomes: OnOutcome[];
}

export class Recovery {
  jitter = 0;
  loss = 0;
  lost = 0;
  nextNumber = 0;
  private deviation: number;
  private latest: number | null = null;
  private readonly sent = new Map<number, Sent>();
  private inFlight = 0;
  private window = 2 * LEAST_WINDOW;
  private cutAt = -Infinity;
  private probes = 0;
  private waitingSince = 0;

  constructor(public rtt: number) {
    this.deviation = rtt / 2;
  }

  get hasRoom(): boolean {
    return this.inFlight < this.window;
  }

  /** When to call `probe`, if no ack comes first. */
  get probeAt(): number {
    if (!this.inFlight) return Infinity;
    const wait = this.rtt + 4 * this.deviation + ACK_DELAY;
    return (
      this.waitingSince + Math.min(wait * 2 ** this.probes, Math.max(wait, LONGEST_PROBE_WAIT))
    );
  }

  /** Note the datagram that had `nextNumber`. */
  onSent(size: number, outcomes: OnOutcome[], now: number): void {
    if (!this.inFlight) this.waitingSince = now;
    const sent = { at: now, size: outcomes.length ? size : 0, outcomes };
    this.inFlight += sent.size;
    this.settle(this.nextNumber - MOST_REMEMBERED, false);
    this.sent.set(this.nextNumber++, sent);
  }

  onAck([largest, delay, missing]: Ack, now: number): void {
    if (largest >= this.nextNumber)
      throw new MalformedError("an ack of a datagram that was never sent");
    const newest = this.sent.get(largest);
    if (newest) this.sample(Math.max(now - newest.at - delay / 1e6, 0));
    for (const [number, sent] of this.sent) {
      const behind = largest - number;
      if (behind < 0) break;
      if (behind > ACK_BITS) {
        this.settle(number, false); // no ack can tell of it now, so it is not counted as a loss
      } else if (behind === 0 || !((missing >> BigInt(behind - 1)) & 1n)) {
        this.loss -= this.loss / LOSS_SAMPLES;
        this.window = Math.min(this.window + sent.size / 4, MOST_WINDOW);
        if (sent.size) [this.probes, this.waitingSince] = [0, now];
        this.settle(number, true);
      } else if (now - sent.at > (9 / 8) * this.rtt + 2 * this.jitter) {
        this.lost++;
        this.loss += (1 - this.loss) / LOSS_SAMPLES;
        if (sent.size && sent.at > this.cutAt) {
          [this.window, this.cutAt] = [Math.max(0.7 * this.window, LEAST_WINDOW), now];
        }
        this.settle(number, false);
      }
    }
  }

  /** Acks are overdue: have the oldest messages sent again. */
  probe(now: number): void {
    this.probes++;
    this.waitingSince = now;
    for (const sent of this.sent.values()) {
      if (!sent.size) continue;
      this.inFlight -= sent.size;
      sent.size = 0;
      for (const tell of sent.outcomes) tell(false);
      return;
    }
  }

  private settle(number: number, acked: boolean): void {
    const sent = this.sent.get(number);
    if (!sent) return;
    this.sent.delete(number);
    this.inFlight -= sent.size;
    if (acked || sent.size) for (const tell of sent.outcomes) tell(acked);
  }

  private sample(trip: number): void {
    if (this.latest === null) [this.rtt, this.deviation] = [trip, trip / 2];
    this.jitter += (Math.abs(trip - (this.latest ?? trip)) - this.jitter) / 16;
    this.deviation += (Math.abs(trip - this.rtt) - this.deviation) / 4;
    this.rtt += (trip - this.rtt) / 8;
    this.latest = trip;
  }
}
