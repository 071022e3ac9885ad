/**
 * A player's messages, over one link after another.
 *
 *     open ── link lost, seat held ──> absent ── resume ──> open
 *     open ── close ──> closing ── all acked, and the goodbye too ──> ended
 *     any  ── the server closes, or abort ──> ended
 */

import { ConnectionClosed, MalformedError, type Refused } from "../errors.js";
import type { Draft } from "../link/draft.js";
import type { Ending, Link, Traffic } from "../link/link.js";
import type { Message } from "../schema/game.js";
import { localTime, Signal } from "../timing/alarm.js";
import type { MessageCodec } from "./codec.js";
import { Inbox, type Readers } from "./inbox.js";
import { Outbox } from "./outbox.js";
import { Requests } from "./requests.js";

const OFFLINE_AFTER = 2;
const REQUEST_TIMEOUT = 30;

/** Takes all that is not a message. */
export interface Listener extends Readers, Pick<Traffic, "onBody" | "onTime" | "afterDatagram"> {
  onAbsent(ending: Ending): void;
  onEnded(): void;
}

export class Session implements Traffic {
  /** Seconds for which the server holds the seat of a lost link. */
  hold = 0;
  /** Set once it is closing, or has ended. */
  closeReason: string | null = null;
  ended = false;
  graceful = false;
  readonly changed = new Signal();
  private readonly outbox: Outbox;
  private readonly inbox: Inbox;
  private readonly requests: Requests;
  private flushing = false;

  constructor(
    readonly codec: MessageCodec,
    public link: Link,
    private readonly listener: Listener,
  ) {
    this.outbox = new Outbox(codec.streams);
    this.requests = new Requests(codec, (stream, record) => {
      this.outbox.stream(stream).write(record);
      this.flushSoon();
    });
    this.inbox = new Inbox(codec, this.requests, listener);
    this.attach(link);
  }

  get online(): boolean {
    return !this.link.ending && localTime() - this.link.lastHeard < OFFLINE_AFTER;
  }

  resume(link: Link): void {
    link.counters = this.link.counters;
    this.attach(link);
    this.outbox.resume();
    this.inbox.resume();
  }

  // The game's side

  send(message: Message): void {
    const encoded = this.codec.encode(message);
    this.checkOpen();
    this.outbox.add(encoded);
    this.flushSoon();
  }

  request(message: Message, timeout = REQUEST_TIMEOUT + this.hold): Promise<Message> {
    this.checkOpen();
    return this.requests.ask(message, timeout);
  }

  reply(request: Message, answer: Message | Refused): void {
    this.checkOpen();
    this.requests.answer(request, answer);
  }

  /** The oldest unread message. */
  pop(): Message | undefined {
    const behind = this.inbox.behind;
    const message = this.inbox.pop();
    if (behind) this.refill();
    return message;
  }

  close(reason: string): void {
    if (this.closeReason !== null) return;
    [this.closeReason, this.hold] = [reason, 0];
    if (this.link.ending) {
      this.endUnheard(reason);
    } else {
      this.inbox.discardFromNow();
      this.refill();
    }
  }

  abort(reason: string): void {
    this.link.abort(reason);
    this.end(reason, false);
  }

  // The link's side

  onBody(body: Uint8Array): boolean {
    return this.listener.onBody(body);
  }

  onTime(frame: number[], arrived: number): void {
    this.listener.onTime(frame, arrived);
  }

  onSegment(stream: number, offset: number, data: Uint8Array): boolean {
    return this.inbox.addSegment(stream, offset, data);
  }

  onUnordered(serial: number, message: Uint8Array): void {
    this.inbox.addUnordered(serial, message);
  }

  onCredit(stream: number, offset: number): void {
    this.outbox.stream(stream).allow(offset);
  }

  afterDatagram(): void {
    this.closeIfDelivered();
    this.changed.notify();
    this.listener.afterDatagram();
  }

  fill(draft: Draft): void {
    this.inbox.fill(draft);
    this.outbox.fill(draft);
  }

  private attach(link: Link): void {
    this.link = link;
    link.traffic = this;
    link.onEnd = (ending) => {
      if (ending.lost && this.hold) this.listener.onAbsent(ending);
      else if (ending.lost && this.closeReason !== null) this.endUnheard(this.closeReason);
      else this.end(ending.reason, ending.graceful);
    };
  }

  private checkOpen(): void {
    if (this.outbox.overfull)
      this.abort("the server fell too far behind with this client's messages");
    if (this.closeReason !== null) throw new ConnectionClosed(this.closeReason);
  }

  private refill(): void {
    try {
      this.inbox.refill();
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      this.abort(`protocol error: ${error.message}`);
    }
    this.flushSoon();
  }

  /** Messages sent together share datagrams. Unlike a timer, a microtask is never throttled. */
  private flushSoon(): void {
    if (this.flushing) return;
    this.flushing = true;
    queueMicrotask(() => {
      this.flushing = false;
      this.link.flush();
      this.closeIfDelivered();
    });
  }

  private closeIfDelivered(): void {
    if (this.closeReason !== null && this.outbox.delivered) this.link.close(this.closeReason);
  }

  private endUnheard(reason: string): void {
    const { delivered } = this.outbox;
    this.end(delivered ? reason : `${reason} (the last messages were not delivered)`, delivered);
  }

  private end(reason: string, graceful: boolean): void {
    if (this.ended) return;
    [this.ended, this.closeReason, this.graceful] = [true, reason, graceful];
    this.requests.failAll(new ConnectionClosed(reason));
    this.listener.onEnded();
    this.changed.notify();
  }
}
