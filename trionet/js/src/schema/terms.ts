/** Numbers the members of unions and `Literal`s as the server does: "Comparing games" in the docs. */

import { MalformedError } from "../errors.js";
import type { Description, Model, Type } from "./description.js";
import { pick } from "./shapes.js";

const LARGEST_TERMS = 11_000;

export function reordered(game: Description, untrustedTerms: unknown): Description {
  const orders = readOrders(game, untrustedTerms);

  function inOrder<T>(type: Type, items: readonly T[]): readonly T[] {
    if (type.reorder === undefined) return items;
    return pick(orders, type.reorder).map((index) => pick(items, index));
  }

  function model(type: Model): Model {
    return { ...type, fields: type.fields.map((field) => ({ ...field, type: any(field.type) })) };
  }

  function any(type: Type): Type {
    if (type.kind === "model") return model(type);
    if (type.kind === "choice") return { ...type, members: inOrder(type, type.members) };
    if (type.kind === "dict") return { ...type, key: any(type.key), item: any(type.item) };
    if ("parts" in type) return { ...type, parts: inOrder(type, type.parts).map(any) };
    return "item" in type ? { ...type, item: any(type.item) } : type;
  }

  return {
    ...game,
    entities: game.entities.map((entity) => ({
      ...entity,
      boxed: entity.boxed.map((boxed) => ({ ...boxed, type: any(boxed.type) })),
    })),
    messages: game.messages.map((message) => ({ ...message, type: model(message.type) })),
    input: game.input && { ...game.input, type: model(game.input.type) },
  };
}

function readOrders(game: Description, terms: unknown): number[][] {
  if (!(terms instanceof Uint8Array) || terms.length > LARGEST_TERMS) {
    throw new MalformedError("the server's terms are invalid");
  }
  let number = terms.reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  const orders = game.reorderable.map((sorted) => {
    const unplaced = [...sorted];
    return sorted.flatMap(() => {
      const count = BigInt(unplaced.length);
      const digit = Number(number % count);
      number /= count;
      return unplaced.splice(digit, 1);
    });
  });
  if (number) throw new MalformedError("the server's terms are for another game");
  return orders;
}
