/** Ordered streams of records, each a 4-byte length and that many bytes. */

import { concatBytes } from "@noble/hashes/utils.js";

import { MalformedError } from "../errors.js";
import type { Draft } from "./draft.js";

export const WINDOW = 524_288;
export const CONTROL_WINDOW = 16_384;

const HEADER_SIZE = 4;
/** Fits the smallest MTU, so a piece never has to be split, whichever link carries it. */
const PIECE_SIZE = 400;
const MOST_EARLY = 2048;
const CREDIT_SIZE = 4;

interface Piece {
  offset: number;
  data: Uint8Array;
}

export class SendStream {
  /** Bytes written and not yet acked. */
  backlog = 0;
  private end = 0;
  private readonly unsent = new Set<Piece>();
  private readonly unacked = new Set<Piece>();
  private lost = new Set<Piece>();

  constructor(
    private readonly number: number,
    private credit: number,
  ) {}

  write(record: Uint8Array): void {
    const framed = concatBytes(new Uint8Array(HEADER_SIZE), record);
    new DataView(framed.buffer).setUint32(0, record.length);
    for (let at = 0; at < framed.length; at += PIECE_SIZE) {
      this.unsent.add({ offset: this.end + at, data: framed.subarray(at, at + PIECE_SIZE) });
    }
    this.end += framed.length;
    this.backlog += framed.length;
  }

  allow(offset: number): void {
    this.credit = Math.max(this.credit, offset);
  }

  fill(draft: Draft): void {
    for (const queue of [this.lost, this.unsent]) {
      for (const piece of queue) {
        if (piece.offset + piece.data.length > this.credit) return;
        if (
          !draft.reserve(piece.data.length, (acked) => {
            this.settle(piece, acked);
          })
        )
          return;
        draft.payload.segments.push([this.number, piece.offset, piece.data]);
        queue.delete(piece);
        this.unacked.add(piece);
      }
    }
  }

  /** On a new link, all that was not acked goes again. */
  resume(): void {
    this.lost = new Set(this.unacked);
  }

  private settle(piece: Piece, acked: boolean): void {
    if (!this.unacked.has(piece)) return;
    if (acked) {
      this.unacked.delete(piece);
      this.lost.delete(piece);
      this.backlog -= piece.data.length;
    } else {
      this.lost.add(piece);
    }
  }
}

export class ReceiveStream {
  private granted: number;
  private creditDue = false;
  /** Pieces past a gap, in order of offset. */
  private readonly early: Piece[] = [];
  private earlyBytes = 0;
  // The bytes from `start` to `stop` of the buffer are unread, and the last is at offset `end`.
  private buffer = new Uint8Array();
  private start = 0;
  private stop = 0;
  private end = 0;

  constructor(
    private readonly number: number,
    private readonly window: number,
    private readonly largestRecord: number,
  ) {
    this.granted = window;
  }

  /** False if the segment must come again. Throws only `MalformedError`, as does `read`. */
  add(offset: number, data: Uint8Array): boolean {
    if (offset + data.length > this.granted)
      throw new MalformedError("a stream went past its credit");
    if (offset > this.end && (this.early.length >= MOST_EARLY || this.earlyBytes > 2 * this.window))
      return false;
    let place = this.early.length;
    while (place > 0 && (this.early[place - 1]?.offset ?? 0) > offset) place--;
    this.early.splice(place, 0, { offset, data });
    this.earlyBytes += data.length;
    for (let next = this.early[0]; next && next.offset <= this.end; next = this.early[0]) {
      this.early.shift();
      this.earlyBytes -= next.data.length;
      this.append(next.data.subarray(this.end - next.offset));
    }
    return true;
  }

  /** The next whole record. Only a reader that finds none lets the sender go further. */
  read(): Uint8Array | null {
    if (this.stop - this.start >= HEADER_SIZE) {
      const size = new DataView(this.buffer.buffer).getUint32(this.start);
      if (size > this.largestRecord)
        throw new MalformedError(`a record of ${String(size)} bytes is too large`);
      const from = this.start + HEADER_SIZE;
      if (from + size <= this.stop) {
        this.start = from + size;
        return this.buffer.slice(from, this.start);
      }
    }
    if (this.granted - this.end < this.window / 2) {
      this.granted = this.end + this.window;
      this.creditDue = true;
    }
    return null;
  }

  fill(draft: Draft): void {
    if (
      this.creditDue &&
      draft.reserve(CREDIT_SIZE, (acked) => {
        this.creditDue ||= !acked;
      })
    ) {
      draft.payload.credits.push([this.number, this.granted]);
      this.creditDue = false;
    }
  }

  /** The last credit may have been lost with its link. */
  resume(): void {
    this.creditDue = this.granted > this.window;
  }

  private append(data: Uint8Array): void {
    if (this.stop + data.length > this.buffer.length) {
      const unread = this.buffer.subarray(this.start, this.stop);
      this.buffer = new Uint8Array(2 * (unread.length + data.length));
      this.buffer.set(unread);
      [this.start, this.stop] = [0, unread.length];
    }
    this.buffer.set(data, this.stop);
    this.stop += data.length;
    this.end += data.length;
  }
}
