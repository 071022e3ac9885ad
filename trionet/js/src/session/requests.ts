/**
 * The requests under way in one session, in both directions.
 *
 * - The asker keeps an entry until it has an outcome or gives up. Then it tells the other end.
 * - An outcome that nobody waits for is ignored, and so is an answer to one who has given up.
 * - Numbers start at random, as a reloaded page may be sent outcomes for the page before it.
 */

import { bytesToHex, randomBytes, utf8ToBytes } from "@noble/hashes/utils.js";

import { decodeUntrusted, encode } from "../cbor.js";
import { MalformedError, Refused, Unanswered, UsageError } from "../errors.js";
import { clipReason } from "../link/packets.js";
import { array, bytes, count, malformed } from "../link/untrusted.js";
import type { Message, MessageType } from "../schema/game.js";
import { Alarm, localTime } from "../timing/alarm.js";
import type { MessageCodec } from "./codec.js";

const Verb = { request: -1, reply: -2, refusal: -3, noAnswer: -4, cancel: -5 } as const;
const MOST_PENDING = 256;

/** A request from this end. */
interface Asked {
  type: MessageType;
  settle(outcome: Message | Error): void;
}

/** A request from the server. */
interface Ticket {
  number: number;
  stream: number;
}

export class Requests {
  private readonly asked = new Map<number, Asked>();
  private lastNumber = parseInt(bytesToHex(randomBytes(6)), 16);
  /** The numbers of those that the server waits for. */
  private readonly open = new Set<number>();
  private readonly tickets = new WeakMap<Message, Ticket>();

  constructor(
    private readonly codec: MessageCodec,
    private readonly write: (stream: number, record: Uint8Array) => void,
  ) {}

  ask(message: Message, timeout: number): Promise<Message> {
    const { data, type, stream } = this.codec.encode(message, true);
    if (this.asked.size >= MOST_PENDING)
      throw new UsageError(`${MOST_PENDING} requests are under way already`);
    const number = ++this.lastNumber;
    return new Promise((resolve, reject) => {
      const settle = (outcome: Message | Error): void => {
        alarm.clear();
        this.asked.delete(number);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const alarm = new Alarm(() => {
        settle(new Unanswered(`${type.name} got no answer in ${timeout} s`));
        this.send(stream, Verb.cancel, number, new Uint8Array());
      });
      alarm.set(localTime() + timeout);
      this.asked.set(number, { type, settle });
      this.send(stream, Verb.request, number, data);
    });
  }

  /** Throws `UsageError`. */
  answer(request: Message, answer: Message | Refused): void {
    const { name, reply } = this.codec.game.typeOf(request);
    const ticket = this.tickets.get(request);
    if (!ticket)
      throw new UsageError(
        `this ${name} has been answered, or is not the very request that was received`,
      );
    if (!(answer instanceof Refused) && answer.$type !== reply) {
      throw new UsageError(
        `the answer to ${name} is a ${reply} or a Refused, not a ${answer.$type}`,
      );
    }
    const { verb, stream, data } =
      answer instanceof Refused
        ? {
            verb: Verb.refusal,
            stream: ticket.stream,
            data: utf8ToBytes(clipReason(answer.message)),
          }
        : { verb: Verb.reply, ...this.codec.encode(answer) };
    this.tickets.delete(request);
    if (this.open.delete(ticket.number)) this.send(stream, verb, ticket.number, data);
  }

  /** Take a channel's record. Returns the message, if it is one for the game to read. */
  receiveUntrusted(record: Uint8Array, stream: number): Message | null {
    // A plain message starts with the number of its type, and an envelope with a negative one.
    if (record[0] !== 0x83 || (record[1] ?? 0) >> 5 !== 1)
      return this.codec.decodeUntrusted(record, stream);
    const [verb, second, third] = array(decodeUntrusted(record));
    const [number, content] = [count(second), bytes(third)];
    if (verb === Verb.request) {
      const request = this.codec.decodeUntrusted(content, stream, true);
      if (this.open.size >= MOST_PENDING * this.codec.streams.length || this.open.has(number)) {
        throw new MalformedError("too many requests are under way, or one came twice");
      }
      this.open.add(number);
      this.tickets.set(request, { number, stream });
      return request;
    }
    const asked = this.asked.get(number);
    if (verb === Verb.cancel) this.open.delete(number);
    else asked?.settle(this.outcome(asked.type, verb, content, stream));
    return null;
  }

  failAll(error: Error): void {
    for (const asked of this.asked.values()) asked.settle(error);
  }

  private outcome(
    type: MessageType,
    verb: unknown,
    content: Uint8Array,
    stream: number,
  ): Message | Error {
    if (verb === Verb.reply) {
      const reply = this.codec.decodeUntrusted(content, stream);
      return reply.$type === type.reply
        ? reply
        : malformed(`a ${type.reply} in reply to ${type.name}`);
    }
    const reason = clipReason(new TextDecoder().decode(content));
    if (verb === Verb.refusal) return new Refused(reason);
    return verb === Verb.noAnswer
      ? new Unanswered(`${type.name} got no answer: ${reason}`)
      : malformed("a verb");
  }

  private send(stream: number, verb: number, number: number, content: Uint8Array): void {
    this.write(stream, encode([verb, number, content]));
  }
}
