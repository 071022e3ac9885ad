"""Turns the world's frames into blocks, and encodes what the players' feeds ask of each block."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from trionet._protocol.chunk import (
    LONGEST_AGE,
    MOST_PAGES,
    NEVER,
    Block,
    Jobs,
    history_depth,
)
from trionet._protocol.layout import ABSENT, OWN_BOXES, PARENT, layouts_of
from trionet._protocol.snapshot import timeline
from trionet._publish.encode import encode_chunks
from trionet._publish.history import History
from trionet._publish.placement import Placement
from trionet._publish.subscriptions import Subscriptions
from trionet._schema.game import GameSchema
from trionet._world.record import Record
from trionet._world.state import OnBadValue, WorldFrame, WorldState
from trionet._world.store import Ints, Store, widened

LEAN_SHARE = 0.55
"""About how much of a chunk is left without its in-between frames."""

FEWEST_ACKS = 10
"""A second. While that many are left, every other block goes without an ack of its own."""


class Blocks:
    def __init__(self, game: GameSchema, on_bad_value: OnBadValue, rewind_ticks: float) -> None:
        # Once glibc has freed a block this large, it stops handing the encoder's temporary arrays
        # back to the kernel after each pass. Faulting them in again doubled the encoder's time.
        np.empty(16 << 20, np.uint8)
        self.rewind_ticks = rewind_ticks
        self.world = WorldState(game.entities, on_bad_value)
        self._depth = history_depth(game.send_rate)
        self._histories = [
            History(layout, self.world.stores[layout.schema.cls], self._depth)
            for layout in layouts_of(game.entities)
        ]
        self._placement = Placement(self._histories, game.grid)
        self.directory = self._placement.directory
        self.subscriptions = Subscriptions()
        self.recent: deque[WorldFrame] = deque(maxlen=math.ceil(rewind_ticks) + 2)
        self.pending: list[WorldFrame] = []
        self.tick = NEVER  # of the newest frame
        self._ring_of: dict[int, int] = {}
        self._blocks = 0
        self._frequent = game.send_rate >= 2 * FEWEST_ACKS
        self._veiling: dict[int, Record] = {}  # whose veil may have to change
        self._dead: list[Record] = []  # in their pages for one last block

    def commit(self, tick: int) -> None:
        """End the frame for `tick`, which is later than any before."""
        needed = [frames[0].tick for frames in (self.recent, self.pending) if frames]
        frame = self.world.commit(tick, min(needed, default=tick))
        for record in self._veiling.values():
            # A block has one page for an entity, so hidden in one frame is hidden in them all.
            record.veil = record.veil | record.hidden if self.pending else record.hidden
        self.recent.append(frame)
        self.pending.append(frame)
        self.tick = tick

    def set_hidden(self, record: Record, hidden: frozenset[int]) -> None:
        record.hidden = hidden
        self._veiling[record.id] = record

    def where(self, record: Record) -> list[float]:
        """In zones. Call it straight after `cut`."""
        root = record if record.parent is None else record.ancestry()[-1]
        return self._placement.zonings[root.store].where(root)

    def cut(self) -> Block:
        """Make a block of the pending frames.

        Call it straight after a commit: pages follow parents and bounds as they are now.
        """
        frames, self.pending = self.pending, []
        tick, previous = frames[-1].tick, next(reversed(self._ring_of), NEVER)
        ring, self._blocks = self._blocks % self._depth, self._blocks + 1
        self._ring_of = {
            old: place
            for old, place in self._ring_of.items()
            if place != ring and tick - old < LONGEST_AGE
        } | {tick: ring}
        oldest = next(iter(self._ring_of))
        self.directory.begin_block(oldest)
        self._place(frames, tick)
        for store, histories in self._placement.by_store.items():
            arrays = _frames_of(store, frames)
            for history in histories:
                self.directory.changed[history.add_block(arrays, tick, ring, oldest)] = tick
        ticks = [frame.tick for frame in frames]
        return Block(
            number=self._blocks,
            ticks=ticks,
            tick=tick,
            previous=previous,
            oldest=oldest,
            baselines=np.array([NEVER, *self._ring_of]),
            rings=np.array([0, *self._ring_of.values()]),
            start=timeline(ticks),
            lean_start=timeline([tick]),
            lean_share=LEAN_SHARE if len(ticks) > 1 else 1,
            defer_ack=self._frequent and self._blocks % 2 == 1,
        )

    def encode(
        self, block: Block, pages: Ints, acked: Ints, older: Ints, lean: NDArray[np.bool_]
    ) -> list[bytes]:
        """The chunk of the newest block for each page, given the two blocks that a client has."""
        if not len(pages):
            return []
        # One number for each job, which sorts by layout. There are at most 129 baselines.
        keys = self.directory.layout.take(pages) * MOST_PAGES + pages
        for ticks in (acked, older):
            keys = keys << 8 | block.baselines[1:].searchsorted(ticks, "right")
        keys = keys << 1 | lean
        ranked = np.sort(keys)
        distinct = ranked[np.concatenate([[True], ranked[1:] != ranked[:-1]])]
        layouts, numbers = np.divmod(distinct >> 17, MOST_PAGES)
        jobs = Jobs(numbers, distinct >> 9 & 255, distinct >> 1 & 255, distinct & 1)

        chunks: list[bytes] = []
        while (first := len(chunks)) < len(distinct):
            layout = layouts.item(first)
            some = slice(first, layouts.searchsorted(layout, "right"))
            chunks += encode_chunks(self._histories[layout], block, Jobs(*[c[some] for c in jobs]))
        self._note_costs(block, jobs, np.fromiter(map(len, chunks), np.float64, len(chunks)))
        return list(map(chunks.__getitem__, distinct.searchsorted(keys).tolist()))

    def _note_costs(self, block: Block, jobs: Jobs, sizes: NDArray[np.float64]) -> None:
        delta = jobs.baseline > 0
        for job in (~delta).nonzero()[0].tolist():
            page = self.directory.pages[jobs.page.item(job)]
            page.fill = sizes.item(job) / page.weight
        costs = np.where(jobs.lean, sizes / block.lean_share, sizes)
        self.directory.cost[jobs.page[delta]] = costs[delta]

    def _place(self, frames: list[WorldFrame], tick: int) -> None:
        placement, to_place = self._placement, self._veiling
        self._veiling = {key: r for key, r in to_place.items() if r.veil != r.hidden}
        for record in self._dead:
            placement.remove(record, tick)
        self._dead = [record for frame in frames for record in frame.died]
        for store, zoning in placement.zonings.items():
            zoning.reserve(len(store.by_slot))
        for history in self._histories:
            history.reserve(len(history.store.by_slot))
        for frame in frames:
            for record in frame.born:
                for history in placement.by_store[record.store]:
                    history.forget(record.slot)
            for record, numbers in frame.boxes_changed:
                to_place[record.id] = record
                self._note_boxes(record, numbers, tick, at_start=frame is frames[0])
        for zoning in placement.zonings.values():
            to_place.update({record.id: record for record in zoning.update()})
        dying = {record.id for record in self._dead}
        moving = {
            member.id: member
            for record in to_place.values()
            for member in record.family()
            if member.alive or member.id in dying
        }
        for record in moving.values():
            placement.place(record, tick)

    def _note_boxes(self, record: Record, numbers: list[int], tick: int, *, at_start: bool) -> None:
        self._placement.zonings[record.store].note_bounds(record)
        if PARENT in numbers and record.pages:
            # Its earlier frames may be from under a hidden parent.
            record.veil |= record.pages[0].place.hidden_from
            self._veiling[record.id] = record
        bare_birth = at_start and numbers == [ABSENT] and not record.pages and record.alive
        for history in self._placement.by_store[record.store]:
            if any(number < OWN_BOXES or number in history.layout.boxed for number in numbers):
                history.touched[record.slot] = tick
                if not bare_birth:
                    history.boxes_touched[record.slot] = tick


def _frames_of(store: Store, frames: list[WorldFrame]) -> list[Ints]:
    """(columns, slots) for each. Before its spawn, an entity holds its first values."""
    arrays = [frame.numbers[store] for frame in frames]
    for index, frame in enumerate(frames[1:], 1):
        if born := [record.slot for record in frame.born if record.store is store]:
            for earlier in range(index):
                if arrays[earlier] is frames[earlier].numbers[store]:
                    arrays[earlier] = widened(arrays[earlier], store.frame.shape[1])
                arrays[earlier][:, born] = arrays[index][:, born]
    slots = store.frame.shape[1]
    return [array if array.shape[1] == slots else widened(array, slots) for array in arrays]
