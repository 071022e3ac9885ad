/**
 * One encrypted path to the server, from the key exchange until it closes or is lost.
 *
 * Whatever is due goes out when a datagram arrives, as well as when the alarm rings. A hidden tab's
 * timers are throttled and its sockets are not, so the server's own datagrams keep it alive.
 */

import { equalBytes } from "@noble/ciphers/utils.js";

import { decodeUntrusted, encode } from "../cbor.js";
import { MalformedError, messageOf } from "../errors.js";
import { Alarm, hidden, localTime } from "../timing/alarm.js";
import type { Transport } from "../transport/index.js";
import { Received } from "./acks.js";
import { Draft } from "./draft.js";
import type { Keys } from "./handshake.js";
import { clipReason, encodePayload, Kind, parsePayload, type Payload, VERSION } from "./packets.js";
import { Recovery } from "./recovery.js";
import { CONTROL_WINDOW, ReceiveStream, SendStream } from "./streams.js";
import { array, bytes, count, orNull } from "./untrusted.js";

const CONTROL = 0;
const LARGEST_WELCOME = 1 << 20;
const PING_AFTER = 1;
const PING_GAP = 0.25;
const CLOSE_TRIES = 8;
/** How long a page that was frozen has to read what came meanwhile, before it times out. */
const THAW = 0.25;
const FORGOTTEN = "the server no longer knows this connection: it has restarted, or gave up on us";

export interface Ending {
  reason: string;
  graceful: boolean;
  /** Whether the path failed, so that the server may still hold the seat. */
  lost: boolean;
}

/** What a link carries, once the client is welcomed. Its methods may throw `MalformedError`. */
export interface Traffic {
  /** Returns whether the state was stored, and so may be acked. */
  onBody(body: Uint8Array): boolean;
  onTime(frame: number[], arrived: number): void;
  /** False if the segment must come again. */
  onSegment(stream: number, offset: number, data: Uint8Array): boolean;
  onUnordered(serial: number, message: Uint8Array): void;
  onCredit(stream: number, offset: number): void;
  /** A datagram has been read, and the answer is about to go. */
  afterDatagram(): void;
  fill(draft: Draft): void;
}

export class Counters {
  bytesSent = 0;
  bytesReceived = 0;
  datagramsSent = 0;
  datagramsReceived = 0;
}

export class Link {
  traffic: Traffic | null = null;
  onControl: (record: Uint8Array) => void = () => undefined;
  onEnd: (ending: Ending) => void = () => undefined;
  ending: Ending | null = null;
  counters = new Counters();
  resetToken: Uint8Array | null = null;
  /** How long the ack of state may wait for an input to ride on. */
  ackDelay = 0;
  mtu: number;
  lastHeard = localTime();
  readonly recovery: Recovery;
  private readonly received = new Received();
  private readonly controlOut = new SendStream(CONTROL, CONTROL_WINDOW);
  private readonly controlIn = new ReceiveStream(CONTROL, CONTROL_WINDOW, LARGEST_WELCOME);
  private readonly alarm = new Alarm(() => {
    this.flush();
  });
  private ackAt = Infinity;
  private pingAt = localTime() + PING_AFTER;
  private giveUpAt: number | null = null;
  private closing: { reason: string; tries: number; due: boolean } | null = null;

  constructor(
    readonly transport: Transport,
    private readonly keys: Keys,
    private readonly timeout: number,
  ) {
    this.mtu = transport.mtu;
    this.recovery = new Recovery(keys.rtt);
    transport.onDatagram = (datagram) => {
      this.receiveUntrusted(datagram);
    };
    transport.onClose = () => {
      this.lose("the connection to the server was cut");
    };
  }

  sendControl(item: unknown): void {
    this.controlOut.write(encode(item));
    this.flush();
  }

  /** Send an input or a time frame at once. Neither is ever sent again. */
  sendNow(
    content: Pick<Payload, "body"> | Pick<Payload, "time"> | Pick<Payload, "response">,
  ): void {
    const draft = new Draft(this.mtu);
    Object.assign(draft.payload, content);
    this.send(draft, localTime());
  }

  /** Say goodbye until the server acks it. */
  close(reason: string): void {
    this.closing ??= { reason, tries: 0, due: true };
    this.flush();
  }

  /** End now, and tell the server without waiting to hear that it knows. */
  abort(reason: string, graceful = false): void {
    const draft = new Draft(this.mtu);
    draft.payload.close = [graceful, clipReason(reason)];
    this.send(draft, localTime());
    this.send(draft, localTime());
    this.end({ reason, graceful, lost: false });
  }

  /** Send all that is due. */
  flush(): void {
    if (this.ending) return;
    const now = localTime();
    if (now >= this.lastHeard + this.timeout && now >= (this.giveUpAt ??= now + THAW)) {
      this.lose(`timed out: nothing heard for ${String(this.timeout)} s`);
      return;
    }
    let probing = now >= this.recovery.probeAt;
    if (probing) this.recovery.probe(now);
    while (!this.ending) {
      const draft = new Draft(this.mtu);
      if (probing || this.recovery.hasRoom) this.fill(draft);
      if (probing || now >= this.pingAt) {
        draft.payload.ping = new Uint8Array();
        this.pingAt = now + PING_GAP;
      } else if (draft.empty && now < this.ackAt) {
        break;
      }
      this.send(draft, now);
      probing = false;
    }
    if (!this.ending) this.alarm.set(Math.min(this.ackAt, this.pingAt, this.recovery.probeAt));
  }

  private fill(draft: Draft): void {
    const closing = this.closing;
    if (!closing) {
      this.controlIn.fill(draft);
      this.controlOut.fill(draft);
      this.traffic?.fill(draft);
    } else if (closing.due) {
      closing.due = false;
      draft.payload.close = [true, clipReason(closing.reason)];
      draft.reserve(0, (acked) => {
        closing.due = !acked;
        if (acked || ++closing.tries >= CLOSE_TRIES)
          this.end({ reason: closing.reason, graceful: true, lost: false });
      });
    }
  }

  private send(draft: Draft, now: number): void {
    if (this.ending) return;
    if (this.ackAt < Infinity) draft.payload.ack = this.received.ack(now);
    this.ackAt = Infinity;
    const number = this.recovery.nextNumber;
    const sealed = this.keys.sending.seal(number, encodePayload(draft.payload));
    const datagram = encode([VERSION, Kind.toServer, this.keys.connectionId, number, sealed]);
    this.recovery.onSent(datagram.length, draft.outcomes, now);
    this.counters.datagramsSent++;
    this.counters.bytesSent += datagram.length;
    this.transport.send(datagram);
  }

  private receiveUntrusted(datagram: Uint8Array): void {
    const now = localTime();
    const opened = this.ending ? null : orNull(() => this.open(datagram));
    if (!opened || !this.received.see(opened.number)) return;
    [this.lastHeard, this.giveUpAt] = [now, null];
    this.counters.datagramsReceived++;
    this.counters.bytesReceived += datagram.length;
    try {
      this.take(opened.number, parsePayload(opened.plaintext), now);
    } catch (error) {
      if (error instanceof MalformedError) {
        this.abort(`protocol error: ${error.message}`);
      } else {
        this.abort(`the client stopped on an error: ${messageOf(error)}`);
        throw error;
      }
    }
    this.traffic?.afterDatagram();
    this.flush();
  }

  private open(datagram: Uint8Array): { number: number; plaintext: Uint8Array } | null {
    const [version, kind, first, second] = array(decodeUntrusted(datagram));
    if (version !== VERSION) return null;
    if (kind === Kind.reset && this.resetToken && equalBytes(bytes(first), this.resetToken))
      this.lose(FORGOTTEN);
    if (kind !== Kind.toClient) return null;
    return {
      number: count(first),
      plaintext: this.keys.receiving.open(count(first), bytes(second)),
    };
  }

  private take(number: number, payload: Payload | Uint8Array, now: number): void {
    if (payload instanceof Uint8Array) {
      if (this.traffic?.onBody(payload)) this.received.accept(number, now);
      return;
    }
    const { body, ack, time, segments, unordered, credits, ping, close, challenge } = payload;
    if (ack) {
      this.pingAt = now + PING_AFTER;
      this.recovery.onAck(ack, now);
    }
    // Control comes first, as a welcome or a move decides what the rest means.
    let kept = true;
    for (const [stream, offset, data] of segments) {
      if (stream === CONTROL && !this.controlIn.add(offset, data)) kept = false;
    }
    for (let record; !this.ending && (record = this.controlIn.read());) this.onControl(record);
    if (this.ending) return;
    const traffic = this.traffic;
    for (const [stream, offset, data] of segments) {
      if (stream !== CONTROL && !traffic?.onSegment(stream, offset, data)) kept = false;
    }
    for (const [stream, offset] of credits) {
      if (stream === CONTROL) this.controlOut.allow(offset);
      else if (traffic) traffic.onCredit(stream, offset);
      else kept = false;
    }
    if (unordered.length && !traffic) kept = false;
    for (const [serial, message] of unordered) traffic?.onUnordered(serial, message);
    if (body && !traffic?.onBody(body)) kept = false;
    if (time) traffic?.onTime(time, now);
    if (kept) this.received.accept(number, now);

    if (body) this.ackAt = Math.min(this.ackAt, now + (hidden() ? 0 : this.ackDelay));
    if (segments.length || unordered.length || credits.length || ping || close) this.ackAt = now;
    if (challenge) this.sendNow({ response: challenge });
    if (close) {
      this.send(new Draft(this.mtu), now);
      this.end({ graceful: close[0], reason: close[1], lost: false });
    }
  }

  private lose(reason: string): void {
    const closing = this.closing;
    this.end(
      closing
        ? { reason: closing.reason, graceful: true, lost: false }
        : { reason, graceful: false, lost: true },
    );
  }

  private end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    this.alarm.clear();
    this.transport.close();
    this.onEnd(ending);
  }
}
