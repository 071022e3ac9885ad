/** Messages on their way from the game to datagrams. They outlive a link. */

import { encode } from "../cbor.js";
import type { Draft } from "../link/draft.js";
import type { Unordered } from "../link/packets.js";
import { SendStream, WINDOW } from "../link/streams.js";
import { malformed } from "../link/untrusted.js";
import { type Encoded, MESSAGE_SIZE, OVERFLOW } from "./codec.js";

const MOST_BACKLOG = MESSAGE_SIZE + (1 << 20);
const MOST_UNRELIABLE = 256;
/** Bytes of unreliable messages that may wait on the overflow stream. */
const MOST_OVERFLOW = 1 << 16;

interface Latest {
  item: Unordered;
  due: boolean;
}

export class Outbox {
  private readonly streams: Map<number, SendStream>;
  private unreliable: Uint8Array[] = [];
  /** By type: the newest latest-only message, until it is acked. */
  private readonly latest = new Map<string, Latest>();
  private serial = 0;
  private turn = 0;

  constructor(streams: readonly number[]) {
    this.streams = new Map(streams.map((number) => [number, new SendStream(number, WINDOW)]));
  }

  /** Whether every reliable and latest-only message has been acked. */
  get delivered(): boolean {
    return !this.latest.size && [...this.streams.values()].every((stream) => !stream.backlog);
  }

  get overfull(): boolean {
    return [...this.streams.values()].some((stream) => stream.backlog > MOST_BACKLOG);
  }

  add({ data, type, stream }: Encoded): void {
    if (type.delivery === "reliable") {
      this.stream(stream).write(data);
    } else if (type.delivery === "latest") {
      this.latest.set(type.name, { item: [++this.serial, data], due: true });
    } else if (this.unreliable.push(data) > MOST_UNRELIABLE) {
      this.unreliable.shift();
    }
  }

  /** Throws `MalformedError` if there is no such stream. */
  stream(number: number): SendStream {
    return this.streams.get(number) ?? malformed("a known stream");
  }

  fill(draft: Draft): void {
    this.fillLatest(draft);
    this.fillUnreliable(draft);
    // Streams take turns to go first, so that bulk on one channel holds up no other.
    const count = this.streams.size;
    for (let i = 0; i < count; i++) this.stream(OVERFLOW + ((this.turn + i) % count)).fill(draft);
    const first = draft.payload.segments.find(([number]) => number >= OVERFLOW);
    if (first) this.turn = first[0] - OVERFLOW + 1;
  }

  /** On a new link, all that was not acked goes again, and unreliable messages are stale. */
  resume(): void {
    for (const stream of this.streams.values()) stream.resume();
    for (const latest of this.latest.values()) latest.due = true;
    this.unreliable = [];
  }

  private fillLatest(draft: Draft): void {
    const overflow = this.stream(OVERFLOW);
    for (const [name, latest] of this.latest) {
      if (!latest.due) continue;
      const size = latest.item[1].length;
      const onOutcome = (acked: boolean): void => {
        latest.due = !acked;
        if (acked && this.latest.get(name) === latest) this.latest.delete(name);
      };
      if (draft.reserve(size, onOutcome)) {
        draft.payload.unordered.push(latest.item);
        latest.due = false;
      } else if (size > draft.capacity && !overflow.backlog) {
        overflow.write(encode(latest.item));
        this.latest.delete(name);
      }
    }
  }

  private fillUnreliable(draft: Draft): void {
    const overflow = this.stream(OVERFLOW);
    for (let data; (data = this.unreliable[0]); this.unreliable.shift()) {
      if (data.length > draft.capacity) {
        if (overflow.backlog < MOST_OVERFLOW) overflow.write(encode([0, data]));
      } else if (draft.reserve(data.length, () => undefined)) {
        draft.payload.unordered.push([0, data]);
      } else {
        return;
      }
    }
  }
}
