/** Comparing the values that fields hold. */

/** By content. Numbers may differ by `tolerance`. */
export function same(a: unknown, b: unknown, tolerance = 0): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a === "number" && typeof b === "number") return Math.abs(a - b) <= tolerance;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (a.constructor !== b.constructor) return false;
  if (a instanceof Set || a instanceof Map) {
    const [ours, theirs] = [a, b as typeof a].map((items) => [...items].map(keyOf).sort());
    return same(ours, theirs);
  }
  if (Array.isArray(a) || a instanceof Uint8Array) {
    const other = b as unknown[];
    if (a.length !== other.length) return false;
    for (let n = 0; n < a.length; n++) if (!same(a[n], other[n], tolerance)) return false;
    return true;
  }
  const [ours, theirs] = [a, b] as [Record<string, unknown>, Record<string, unknown>];
  const names = Object.keys(a);
  return (
    names.length === Object.keys(b).length &&
    names.every((name) => same(ours[name], theirs[name], tolerance))
  );
}

/** Text that is equal for equal values. */
export function keyOf(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value !== "object" || !value) return String(value);
  if (value instanceof Uint8Array) return `bytes(${value.join()})`;
  if (Array.isArray(value)) return `[${value.map(keyOf).join()}]`;
  const items = value instanceof Set || value instanceof Map ? [...value] : Object.entries(value);
  return `{${items.map(keyOf).sort().join()}}`;
}

/** As Python's `round`: halves go to the even number, and there is no -0. */
export function roundEven(number: number): number {
  const nearest = Math.round(number);
  return (nearest - number === 0.5 && nearest % 2 ? nearest - 1 : nearest) + 0;
}

/** An integer is a `number` wherever that is exact. */
export function narrow(integer: bigint): number | bigint {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}
