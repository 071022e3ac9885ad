/**
 * The client's copy of its part of the world, built from snapshots in any order.
 *
 * - A snapshot is stored whole or declined. A declined one is not acknowledged, so the server never
 *   names a baseline that is not here.
 * - When every part of a block has arrived, the pages that it left out are known to be unchanged.
 * - An entity that leaves a page may have moved to another whose chunk was lost. It stays until a
 *   whole block, or the server's `settled` tick, shows that it is in none, or for `STRAY_SECONDS`.
 * - To its new owner and its former one, a handover is such a move, to a page of the other layout.
 */

import { concatBytes } from "@noble/hashes/utils.js";

import { MalformedError } from "../errors.js";
import type { Description } from "../schema/description.js";
import { type Chunk, PageCopy, parseUntrustedChunk, type Sent } from "./decode.js";
import { LargeValues } from "./large-values.js";
import { ABSENT, type Fields, type Layout, layoutsOf, OWNER } from "./layout.js";
import { UntrustedReader } from "./reader.js";
import * as snapshot from "./snapshot.js";
import { type Header, NEVER } from "./snapshot.js";
import { removeOrphans, Track } from "./track.js";

/** How much of the past is kept, besides what the view has yet to draw. */
const KEEP_SECONDS = 1;
const LONGEST_KEEP_SECONDS = 10;
const BASELINE_SECONDS = 1.6;
const FRAGMENT_BYTES = 4 << 20;
/** A piece's bookkeeping, so that empty pieces are bounded too. */
const PIECE_COST = 256;
/** Covers an entity that crosses two borders while one of its pages is behind. */
const SETTLE_SECONDS = 0.25;
const STRAY_SECONDS = 10;
const FEWEST_STRAY_BLOCKS = 4;

export class Replica {
  readonly tracks = new Map<number, Track>();
  readonly layouts: Layout[];
  readonly largeValues: LargeValues;
  /** The newest own section. */
  own = snapshot.NO_OWN;
  ownTick = NEVER;
  newest = NEVER;
  /** The blocks that brought every page in view up to date, in order. */
  wholeBlocks: Header[] = [];
  /** The tick that the view has reached. */
  drawn = Infinity;
  private horizon = NEVER;
  private blocksHeard = 0;
  private fragmentBytes = 0;
  private readonly pages = new Map<number, PageCopy>();
  /** By tick: the parts that have come of a block that lacks some. */
  private readonly blocks = new Map<number, Set<number>>();
  private readonly fragments = new Map<string, { tick: number; pieces: Map<number, Uint8Array> }>();
  /** Entities that have left their page: in which block, and how many had been heard by then. */
  private readonly strays = new Map<number, { left: Header; heard: number }>();

  constructor(
    private readonly game: Description,
    private readonly player: number,
  ) {
    this.layouts = layoutsOf(game.entities);
    this.largeValues = new LargeValues(game.entities);
  }

  /** Forgets everything, and declines snapshots from before this tick. */
  reset(floorTick: number): void {
    for (const map of [this.tracks, this.pages, this.blocks, this.fragments, this.strays]) {
      map.clear();
    }
    this.own = snapshot.NO_OWN;
    this.ownTick = this.newest = NEVER;
    this.wholeBlocks = [];
    this.drawn = Infinity;
    this.horizon = floorTick;
    this.fragmentBytes = 0;
  }

  latest(): Map<number, Fields> {
    const entities = new Map<number, Fields>();
    for (const [id, track] of this.tracks) {
      if (track.present) entities.set(id, track.entity(track.last));
    }
    removeOrphans(entities);
    return entities;
  }

  /** Returns whether it was stored. Throws only `MalformedError`. */
  receiveUntrusted(body: Uint8Array): boolean {
    let reader = new UntrustedReader(body);
    const header = snapshot.parseUntrustedHeader(reader);
    const { tick, flags } = header;
    if (tick < this.horizon) return false;
    if (flags & snapshot.FRAGMENT) {
      if (this.fragmentBytes + body.length > FRAGMENT_BYTES) return false;
      reader = new UntrustedReader(this.reassemble(header, reader.rest()));
    }
    const hasOwn = flags & snapshot.OWN && !reader.done;
    const own = hasOwn && snapshot.parseUntrustedOwn(reader.take(reader.varint(2 ** 16)));
    const chunks = [];
    while (!reader.done) {
      if (!this.layouts.length) throw new MalformedError("entities in a game that has none");
      const chunk = parseUntrustedChunk(reader, header.ticks, this.layouts, this.pages);
      if (!chunk) return false;
      chunks.push(chunk);
    }
    for (const chunk of chunks) this.store(chunk, header);
    this.countPart(header);
    if (own && tick > this.ownTick) [this.own, this.ownTick] = [own, tick];
    if (tick > this.newest) {
      this.newest = tick;
      this.blocksHeard++;
      this.largeValues.onBlock(this.tracks);
      this.forget();
    }
    return true;
  }

  /** The whole payload once this is its last piece, and until then nothing. */
  private reassemble(header: Header, piece: Uint8Array): Uint8Array {
    const { tick } = header;
    const key = `${tick} ${header.part - header.piece}`;
    const pieces = this.fragments.get(key)?.pieces ?? new Map<number, Uint8Array>();
    this.fragments.set(key, { tick, pieces });
    if (!pieces.has(header.piece)) {
      pieces.set(header.piece, piece.slice());
      this.fragmentBytes += piece.length + PIECE_COST;
    }
    if (pieces.size !== header.pieces) return new Uint8Array();
    return concatBytes(...[...pieces].sort(([a], [b]) => a - b).map(([, data]) => data));
  }

  private store(chunk: Chunk, header: Header): void {
    const page = this.pages.get(chunk.page) ?? new PageCopy();
    this.pages.set(chunk.page, page);
    const [{ version }, { versions }] = [chunk, page];
    const last = versions.at(-1);
    if (!last || version.tick > last.tick) {
      if (last && chunk.baseline >= last.tick) page.known = Math.max(page.known, chunk.baseline);
      for (const sent of chunk.sent) this.updateTrack(page, version.layout, sent, header);
      last?.members.forEach(({ id }, place) => {
        if (version.members[place]?.id === id) return;
        if (!version.members.some((member) => member.id === id)) this.stray(id, page, header);
      });
      page.known = Math.max(page.known, version.tick);
      versions.push(version);
    } else if (version.tick > page.floor) {
      versions.splice(page.countUntil(version.tick), 0, version);
    }
    // The server's next pair of baselines is no older than this one's.
    const depth = Math.min(Math.max(Math.ceil(BASELINE_SECONDS * this.game.sendRate), 4), 128);
    const surplus = Math.max(page.countUntil(chunk.older) - 1, versions.length - 2 * depth);
    if (surplus > 0) {
      versions.splice(0, surplus);
      page.floor = versions[0]!.tick;
    }
  }

  private updateTrack(page: PageCopy, layout: Layout, sent: Sent, header: Header): void {
    const { id, rows, boxes } = sent;
    if (!layout.forOwner && boxes.at(-1)![OWNER] === this.player) {
      return this.stray(id, page, header); // the owner has a fuller copy in a page of its own
    }
    let track = this.tracks.get(id);
    if (track && track.known() >= header.first) return; // another page brought newer word of it
    if (track?.layout.type !== layout.type) {
      this.tracks.set(id, (track = new Track(id, layout))); // a load can give an id to another type
    } else if (track.layout !== layout) {
      track.relayout(layout, rows[0]!, boxes[0]![ABSENT] ? boxes.at(-1)! : boxes[0]!);
      for (const state of track.states) this.largeValues.resolve(track, state, state);
    }
    track.forget(this.horizon);
    for (let frame = 0; frame < rows.length; frame++) {
      const before = track.states.at(-1);
      track.append(header.ticks[frame]!, rows[frame]!, boxes[frame]!);
      this.largeValues.resolve(track, track.last, before);
    }
    track.page = page;
    this.strays.delete(id);
  }

  private stray(id: number, page: PageCopy, left: Header): void {
    const track = this.tracks.get(id);
    if (track?.page !== page) return;
    track.known();
    track.page = null;
    if (track.present) this.strays.set(id, { left, heard: this.blocksHeard });
  }

  private countPart(header: Header): void {
    const { tick } = header;
    let settled = header.settled - SETTLE_SECONDS * this.game.tickRate;
    const parts = (this.blocks.get(tick) ?? new Set<number>()).add(header.part);
    const whole = parts.size === header.parts;
    if (whole) this.blocks.delete(tick);
    else this.blocks.set(tick, parts);
    if (whole && !(header.flags & snapshot.PARTIAL)) {
      settled = tick;
      if ((this.wholeBlocks.at(-1)?.tick ?? NEVER) < tick) this.wholeBlocks.push(header);
      for (const page of this.pages.values()) page.known = Math.max(page.known, tick);
    }
    const patience = Math.max(STRAY_SECONDS * this.game.sendRate, FEWEST_STRAY_BLOCKS);
    for (const [id, { left, heard }] of this.strays) {
      // Not while its own block could still be stored: the removal would hide that.
      const overdue = this.blocksHeard - heard > patience && left.tick < this.horizon;
      if (left.tick > settled && !overdue) continue;
      this.strays.delete(id);
      // If only a later block shows that it is gone, it may have been in sight until then.
      this.tracks.get(id)?.end(left.tick < settled && settled === tick ? header.first : left.first);
    }
  }

  private forget(): void {
    const ago = (seconds: number) => this.newest - seconds * this.game.tickRate;
    const needed = Math.max(Math.min(this.drawn, ago(KEEP_SECONDS)), ago(LONGEST_KEEP_SECONDS));
    const horizon = (this.horizon = Math.max(this.horizon, Math.trunc(needed) - 1));
    while ((this.wholeBlocks[1]?.first ?? Infinity) < horizon) this.wholeBlocks.shift();
    for (const tick of this.blocks.keys()) if (tick < horizon) this.blocks.delete(tick);
    for (const [key, { tick, pieces }] of this.fragments) {
      if (tick >= horizon) continue;
      this.fragments.delete(key);
      for (const piece of pieces.values()) this.fragmentBytes -= piece.length + PIECE_COST;
    }
    for (const track of this.tracks.values()) {
      if (!track.present && track.last.tick < horizon) this.tracks.delete(track.id);
    }
    for (const [number, page] of this.pages) {
      const last = page.versions.at(-1)!;
      if (!last.members.length && last.tick < horizon) this.pages.delete(number);
    }
  }
}
