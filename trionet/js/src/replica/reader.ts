/** Reads the codes and bytes of a state body. Throws only `MalformedError`. */

import { MalformedError } from "../errors.js";
import { narrow } from "../schema/values.js";

const TOO_SOON = "a snapshot ends too soon";
export const TOO_LARGE = "a number in a snapshot is too large";
const MOST_DIGITS = 66;
const EXACT_DIGITS = 52;

export class UntrustedReader {
  private at = 0; // in bits

  constructor(private readonly data: Uint8Array) {}

  get done(): boolean {
    return this.at >= 8 * this.data.length;
  }

  /** An Exp-Golomb code. */
  code(order: number): number | bigint {
    let digits = order;
    while (!this.bit()) if (++digits > MOST_DIGITS) throw new MalformedError(TOO_LARGE);
    if (digits <= EXACT_DIGITS) {
      let number = 1;
      while (digits--) number = 2 * number + this.bit();
      return number - (order < 31 ? 1 << order : 2 ** order);
    }
    let number = 1n;
    while (digits--) number = 2n * number + BigInt(this.bit());
    return narrow(number - (1n << BigInt(order)));
  }

  number(order: number, most: number): number {
    const number = this.code(order);
    if (typeof number === "bigint" || number > most) throw new MalformedError(TOO_LARGE);
    return number;
  }

  signed(order: number): number | bigint {
    const code = this.code(order);
    if (typeof code === "bigint") return narrow((code >> 1n) ^ -(code & 1n));
    return code % 2 ? -(code + 1) / 2 : code / 2;
  }

  /** The next whole bytes, after any padding. */
  take(size: number): Uint8Array {
    const start = (this.at + 7) >> 3;
    if (start + size > this.data.length) throw new MalformedError(TOO_SOON);
    this.at = 8 * (start + size);
    return this.data.subarray(start, start + size);
  }

  rest(): Uint8Array {
    return this.take(this.data.length - ((this.at + 7) >> 3));
  }

  byte(): number {
    return this.take(1)[0]!;
  }

  varint(most: number): number {
    let number = 0;
    for (let weight = 1; weight < 2 ** 63; weight *= 128) {
      const byte = this.byte();
      number += (byte & 127) * weight;
      if (number > most) break;
      if (byte < 128) return number;
    }
    throw new MalformedError(TOO_LARGE);
  }

  private bit(): number {
    const byte = this.data[this.at >> 3];
    if (byte === undefined) throw new MalformedError(TOO_SOON);
    return (byte >> (7 - (this.at++ & 7))) & 1;
  }
}
