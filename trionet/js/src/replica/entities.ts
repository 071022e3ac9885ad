/** What `view()` and `latest()` hand to the game. */

import { UsageError } from "../errors.js";
import type { Entity, EntityType, GameTypes } from "../schema/description.js";

/** Entities of every type, by id. */
export class Entities<T extends GameTypes = GameTypes> extends Map<number, Readonly<T["entity"]>> {
  readonly #types: readonly EntityType[];

  constructor(types: readonly EntityType[], entities: Iterable<readonly [number, Entity]>) {
    super(entities as Iterable<[number, T["entity"]]>);
    this.#types = types;
  }

  /** Those of this type and its subclasses, in order of id. */
  of<Name extends keyof T["entities"] & string>(
    name: Name,
  ): Map<number, Readonly<T["entities"][Name]>> {
    return ofType(this.#types, this, name) as Map<number, never>;
  }
}

export function ofType(
  types: readonly EntityType[],
  entities: ReadonlyMap<number, Entity>,
  name: string,
): Map<number, unknown> {
  const names = types.filter((type) => type.is.includes(name)).map((type) => type.name);
  if (!names.length) throw new UsageError(`${name} is not among the game's entities`);
  const found = [...entities.values()].filter((entity) => names.includes(entity.$type));
  return new Map(found.sort((a, b) => a.id - b.id).map((entity) => [entity.id, entity]));
}
