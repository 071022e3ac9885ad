/**
 * Messages on their way from datagrams to the game.
 *
 * While the game is behind with its reading, channels get no more credit and unreliable messages
 * are dropped. A latest-only message takes the place of an unread one of its type.
 */

import { decodeUntrusted } from "../cbor.js";
import type { Draft } from "../link/draft.js";
import { ReceiveStream, WINDOW } from "../link/streams.js";
import { array, bytes, count, malformed } from "../link/untrusted.js";
import type { Message } from "../schema/game.js";
import {
  ENVELOPE_SIZE,
  EVENT_STREAM,
  LARGE_STREAM,
  MESSAGE_SIZE,
  type MessageCodec,
  OVERFLOW,
} from "./codec.js";
import type { Requests } from "./requests.js";

export const UNREAD = 1 << 20;
/** About what a decoded message takes, beyond its content. */
export const MESSAGE_COST = 400;

interface Unread {
  message: Message;
  cost: number;
}

/** Takes each record of the streams that are not messages, at once. */
export interface Readers {
  onEvent(record: Uint8Array): void;
  onLarge(record: Uint8Array): void;
}

export class Inbox {
  private readonly streams: Map<number, ReceiveStream>;
  private readonly unread: Unread[] = [];
  private cost = 0;
  /** By type: the newest latest-only message's serial, and its place while it is unread. */
  private readonly serials = new Map<string, number>();
  private readonly latest = new Map<string, Unread>();
  private discarding = false;
  private turn = 0;

  constructor(
    private readonly codec: MessageCodec,
    private readonly requests: Requests,
    private readonly readers: Readers,
  ) {
    const numbers = [...codec.streams, EVENT_STREAM, LARGE_STREAM];
    this.streams = new Map(
      numbers.map((n) => [n, new ReceiveStream(n, WINDOW, MESSAGE_SIZE + ENVELOPE_SIZE)]),
    );
  }

  /** Whether whole messages may be waiting in their streams, for the game to make room. */
  get behind(): boolean {
    return this.cost >= UNREAD && !this.discarding;
  }

  /** False if the segment must come again. */
  addSegment(number: number, offset: number, data: Uint8Array): boolean {
    const kept = this.stream(number).add(offset, data);
    this.drain(number);
    return kept;
  }

  addUnordered(serial: number, data: Uint8Array): void {
    const message = this.codec.decodeUntrusted(data, OVERFLOW);
    const { name, delivery } = this.codec.game.typeOf(message);
    if (delivery === "unreliable") {
      if (this.cost < UNREAD) this.append(message, data.length);
    } else if (serial > (this.serials.get(name) ?? -1)) {
      this.serials.set(name, serial);
      const unread = this.latest.get(name);
      if (unread) unread.message = message;
      else this.latest.set(name, this.append(message, data.length));
    }
  }

  /** The oldest unread message. If the game was `behind`, follow with `refill`. */
  pop(): Message | undefined {
    const unread = this.unread.shift();
    if (!unread) return undefined;
    this.cost -= unread.cost;
    this.latest.delete(unread.message.$type);
    return unread.message;
  }

  /** Decode what was waiting for room. Streams take turns to go first. */
  refill(): void {
    const { length } = this.codec.streams;
    this.turn++;
    for (let i = 0; i < length; i++) this.drain(OVERFLOW + ((this.turn + i) % length));
  }

  /** Keep granting credit with nobody reading, so that two closing ends cannot deadlock. */
  discardFromNow(): void {
    this.discarding = true;
  }

  fill(draft: Draft): void {
    for (const stream of this.streams.values()) stream.fill(draft);
  }

  resume(): void {
    for (const stream of this.streams.values()) stream.resume();
  }

  private stream(number: number): ReceiveStream {
    return this.streams.get(number) ?? malformed("a known stream");
  }

  private append(message: Message, size: number): Unread {
    const unread = { message, cost: size + MESSAGE_COST };
    if (!this.discarding) {
      this.unread.push(unread);
      this.cost += unread.cost;
    }
    return unread;
  }

  private drain(number: number): void {
    const stream = this.stream(number);
    for (let record; (number >= EVENT_STREAM || !this.behind) && (record = stream.read());) {
      if (number === EVENT_STREAM) {
        this.readers.onEvent(record);
      } else if (number === LARGE_STREAM) {
        this.readers.onLarge(record);
      } else if (number === OVERFLOW) {
        const [serial, data] = array(decodeUntrusted(record));
        this.addUnordered(count(serial), bytes(data));
      } else {
        const message = this.requests.receiveUntrusted(record, number);
        if (message) this.append(message, record.length);
      }
    }
  }
}
