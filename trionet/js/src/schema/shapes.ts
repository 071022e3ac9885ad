/** How a value of each `Type` maps to plain CBOR, and back. Both ways throw `Misfit`. */

import type { Model, Type, Values } from "./description.js";
import { keyOf, roundEven, same } from "./values.js";

/** A value is not of its type. Callers say whose fault that is. */
export class Misfit extends Error {}

function expect(fits: boolean, what: string, value: unknown): void {
  if (!fits) throw new Misfit(`expected ${what}, not ${keyOf(value).slice(0, 80)}`);
}

export function array(value: unknown, length?: number): unknown[] {
  expect(Array.isArray(value), "an array", value);
  const items = value as unknown[];
  if (length !== undefined) expect(items.length === length, `${length} items`, value);
  return items;
}

export function pick<T>(items: readonly T[], index: unknown): T {
  const fits = Number.isInteger(index) && (index as number) >= 0;
  expect(fits && (index as number) < items.length, `an index below ${items.length}`, index);
  return items[index as number] as T;
}

function scalar(type: Type, value: unknown): unknown {
  switch (type.kind) {
    case "none":
      expect(value === null, "null", value);
      break;
    case "bool":
      expect(typeof value === "boolean", "a boolean", value);
      break;
    case "str":
      expect(typeof value === "string", "a string", value);
      break;
    case "bytes":
      expect(value instanceof Uint8Array, "a Uint8Array", value);
      break;
    case "float":
      if (typeof value === "bigint") return Number(value);
      expect(typeof value === "number", "a number", value);
      expect(type.infinite === true || Number.isFinite(value), "a finite number", value);
      break;
    default:
      expect(Number.isSafeInteger(value) || typeof value === "bigint", "an integer", value);
  }
  return value;
}

/** The other end closes a connection that breaks a constraint, so the sender must hear of it. */
function checkLimits({ low, high, shortest, longest }: Type, value: unknown): void {
  if (typeof value === "number" || typeof value === "bigint") {
    if (low !== undefined) expect(value >= low, `at least ${low}`, value);
    if (high !== undefined) expect(value <= high, `at most ${high}`, value);
  } else if ((shortest ?? longest) !== undefined && Symbol.iterator in Object(value)) {
    const { length } = [...(value as Iterable<unknown>)];
    expect(length >= (shortest ?? 0), `a length of at least ${shortest}`, length);
    expect(length <= (longest ?? Infinity), `a length of at most ${longest}`, length);
  }
}

/** The nearest step within the field's bounds, if there is one. */
function rounded({ low = -Infinity, high = Infinity }: Type, scale: number, value: number): number {
  const steps = value * scale;
  if (!(Math.abs(steps) < 2 ** 53)) return value;
  const near = [roundEven(steps), Math.floor(steps), Math.ceil(steps)].map((n) => n / scale);
  return near.find((number) => low <= number && number <= high) ?? value;
}

export function pack(type: Type, value: unknown): unknown {
  checkLimits(type, value);
  switch (type.kind) {
    case "float": {
      const number = (scalar(type, value) as number) + 0; // -0 would go as 0
      return type.scale ? rounded(type, type.scale, number) : number;
    }
    case "choice": {
      const index = type.members.findIndex((member) => same(member, value));
      if (index < 0) expect(false, `one of ${type.members.map(keyOf).join(", ")}`, value);
      return index;
    }
    case "flag": {
      const stray = BigInt(scalar(type, value) as number) & ~BigInt(type.bits);
      expect(!stray, "only the flag's own bits", value);
      return value;
    }
    case "union":
      return packUnion(type.parts, value);
    case "tuple":
      return array(value, type.parts.length).map((item, n) => pack(pick(type.parts, n), item));
    case "list":
      return array(value).map((item) => pack(type.item, item));
    case "set":
      expect(value instanceof Set, "a Set", value);
      return [...(value as Set<unknown>)].map((item) => pack(type.item, item));
    case "dict":
      expect(value instanceof Map, "a Map", value);
      return [...(value as Map<unknown, unknown>)].map(([key, item]) => [
        pack(type.key, key),
        pack(type.item, item),
      ]);
    case "model":
      return packModel(type, value);
    default:
      return scalar(type, value);
  }
}

function packUnion(parts: readonly Type[], value: unknown): unknown {
  const problems = [];
  // A float takes any number, so it is the last to be offered one.
  const isFloat = (index: number) => Number(pick(parts, index).kind === "float");
  for (const index of [...parts.keys()].sort((a, b) => isFloat(a) - isFloat(b))) {
    try {
      return [index, pack(pick(parts, index), value)];
    } catch (error) {
      if (!(error instanceof Misfit)) throw error;
      problems.push(error.message);
    }
  }
  throw new Misfit(problems.join("; "));
}

function packModel(type: Model, value: unknown): unknown[] {
  expect(typeof value === "object" && value !== null, `a ${type.name}`, value);
  const values = value as Values;
  if (type.tagged) expect(values.$type === type.name, `$type "${type.name}"`, values.$type);
  for (const name of Object.keys(values)) {
    if (name !== "$type" && !type.fields.some((field) => field.name === name)) {
      throw new Misfit(`${type.name} has no field ${name}`);
    }
  }
  return type.fields.map((field) => {
    try {
      const given = values[field.name];
      return pack(field.type, given === undefined ? field.default : given);
    } catch (error) {
      throw error instanceof Misfit ? new Misfit(`${field.name}: ${error.message}`) : error;
    }
  });
}

export function unpack(type: Type, plain: unknown): unknown {
  switch (type.kind) {
    case "choice":
      return pick(type.members, plain);
    case "union": {
      const [index, item] = array(plain, 2);
      return unpack(pick(type.parts, index), item);
    }
    case "tuple":
      return array(plain, type.parts.length).map((item, n) => unpack(pick(type.parts, n), item));
    case "list":
      return array(plain).map((item) => unpack(type.item, item));
    case "set":
      return new Set(array(plain).map((item) => unpack(type.item, item)));
    case "dict":
      return new Map(
        array(plain).map((pair) => {
          const [key, item] = array(pair, 2);
          return [unpack(type.key, key), unpack(type.item, item)];
        }),
      );
    case "model": {
      const items = array(plain, type.fields.length);
      const values: Values = type.tagged ? { $type: type.name } : {};
      type.fields.forEach((field, n) => (values[field.name] = unpack(field.type, items[n])));
      return values;
    }
    default:
      return scalar(type, plain);
  }
}
