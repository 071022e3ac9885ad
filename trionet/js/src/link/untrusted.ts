/** Checks on decoded CBOR. Each gives its argument a type, or throws `MalformedError`. */

import { MalformedError } from "../errors.js";

export function malformed(expected: string): never {
  throw new MalformedError(`expected ${expected}`);
}

export function array(item: unknown): unknown[] {
  return Array.isArray(item) ? (item as unknown[]) : malformed("an array");
}

export function map(item: unknown): Record<string, unknown> {
  const plain =
    typeof item === "object" && item !== null && Object.getPrototypeOf(item) === Object.prototype;
  return plain ? (item as Record<string, unknown>) : malformed("a map");
}

export function bytes(item: unknown): Uint8Array {
  return item instanceof Uint8Array ? item : malformed("bytes");
}

export function text(item: unknown): string {
  return typeof item === "string" ? item : malformed("text");
}

export function flag(item: unknown): boolean {
  return typeof item === "boolean" ? item : malformed("true or false");
}

export function real(item: unknown): number {
  return Number.isFinite(item) ? (item as number) : malformed("a number");
}

export function count(item: unknown): number {
  return Number.isSafeInteger(item) && (item as number) >= 0
    ? (item as number)
    : malformed("a count");
}

/** An unsigned number of up to 64 bits. */
export function wide(item: unknown): bigint {
  return typeof item === "bigint" && item >= 0n ? item : BigInt(count(item));
}

export function optional<T>(item: unknown, check: (item: unknown) => T): T | null {
  return item === null || item === undefined ? null : check(item);
}

/** What `parse` returns, or null if it finds its input malformed. */
export function orNull<T>(parse: () => T): T | null {
  try {
    return parse();
  } catch (error) {
    if (error instanceof MalformedError) return null;
    throw error;
  }
}
