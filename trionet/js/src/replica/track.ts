/** What a client knows of one entity: its states in time order, and how long each is known true. */

import type { Entity } from "../schema/description.js";
import type { PageCopy } from "./decode.js";
import { ABSENT, type Boxes, type Fields, type Layout, type Row } from "./layout.js";

export const OUT_OF_VIEW: Boxes = [true, null, null, null];

/** An entity as it was from `tick` to `until`. */
export interface State {
  tick: number;
  until: number;
  row: Row;
  /** As they came, with references to large values. */
  boxes: Boxes;
  /** By box: what each reference shows. */
  large: ReadonlyMap<number, Shown> | null;
  /** Built when first asked for. */
  entity: Fields | null;
}

export interface Shown {
  value: unknown;
  /** Whether it is not the revision that the state names. */
  behind: boolean;
  /** Whether it is a placeholder. */
  loading: boolean;
}

export class Track {
  /** The one that holds it now. */
  page: PageCopy | null = null;
  /** Oldest first. */
  readonly states: State[] = [];
  private built: State | null = null;

  constructor(
    readonly id: number,
    public layout: Layout,
  ) {}

  get last(): State {
    return this.states[this.states.length - 1]!;
  }

  get present(): boolean {
    return !this.last.boxes[ABSENT];
  }

  /** The last tick at which the newest state is known to be true. */
  known(): number {
    const { last, page } = this;
    if (page && page.known > last.until) last.until = page.known;
    return last.until;
  }

  append(tick: number, row: Row, boxes: Boxes): void {
    this.states.push({ tick, until: tick, row, boxes, large: null, entity: null });
  }

  end(tick: number): void {
    this.append(Math.max(tick, this.known() + 1), this.last.row, OUT_OF_VIEW);
  }

  /** At a handover, the past loses its owner-only fields, or gains those of this newer state. */
  relayout(layout: Layout, row: Row, boxes: Boxes): void {
    const old = this.layout;
    const sources = layout.columns.map((name) => old.columns.indexOf(name));
    const isSecret = (box: number) => layout.boxed.has(box) !== old.boxed.has(box);
    for (const state of this.states) {
      state.row = sources.map((source, column) => state.row[source] ?? row[column]!);
      if (state.boxes !== OUT_OF_VIEW) {
        state.boxes = state.boxes.map((value, box) => (isSecret(box) ? boxes[box] : value));
      }
      state.entity = null;
    }
    [this.layout, this.built] = [layout, null];
  }

  forget(before: number): void {
    while ((this.states[2]?.tick ?? Infinity) <= before) this.states.shift();
  }

  /** Of the newest state no later than `tick`, or -1. */
  index(tick: number): number {
    let index = this.states.length - 1;
    while (index >= 0 && this.states[index]!.tick > tick) index--;
    return index;
  }

  /** The newest state no later than `tick`, unless the entity was absent. */
  at(tick: number): State | null {
    this.known();
    const state = this.states[this.index(tick)];
    return state && !state.boxes[ABSENT] ? state : null;
  }

  entity(state: State): Fields {
    if (state.entity) return state.entity;
    const { row, boxes, large } = state;
    const shown = large && boxes.map((value, box) => (large.get(box) ?? { value }).value);
    const { built } = this;
    const twin = built?.boxes === boxes && !large ? built.entity : null;
    this.built = state;
    return (state.entity = this.layout.entity(this.id, row, shown ?? boxes, twin));
  }
}

/** A child's position means nothing until its parent has arrived, so it waits for that. */
export function removeOrphans(entities: Map<number, Entity>): void {
  for (let size = -1; size !== entities.size; ) {
    size = entities.size;
    for (const { id, parent } of entities.values()) {
      if (parent !== null && !entities.has(parent)) entities.delete(id);
    }
  }
}
