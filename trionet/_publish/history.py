"""One layout's recent blocks: every baseline that a client may name, and who was in which page."""

import numpy as np

from trionet._protocol.chunk import FOREVER, NEVER
from trionet._protocol.layout import Layout
from trionet._world.store import Ints, Store, widened

PAGE, SLOT, ID, SINCE, UNTIL = range(5)
"""The rows of `History.members`."""


class History:
    def __init__(self, layout: Layout, store: Store, depth: int) -> None:
        self.layout = layout
        self.store = store
        columns = len(layout.columns)
        self.frames: list[Ints] = []
        """(columns, slots) for each frame of the newest block."""
        self.baselines: Ints = np.zeros((depth, columns, 0), np.int64)
        """(ring, columns, slots): the last frame of each block."""
        self.page_at: Ints = np.zeros((depth, 0), np.int64)
        """(ring, slots): the page that each entity was in."""
        self.members: Ints = np.zeros((5, 0), np.int64)
        """Each stay of an entity in a page, by page, then in the order of joining."""
        self.touched: Ints = np.zeros(0, np.int64)  # by slot: the last block with a change
        self.boxes_touched: Ints = np.zeros(0, np.int64)  # the same, for boxes alone
        self.used_columns: Ints = np.zeros(0, np.int64)  # those that were ever not zero
        self._unused: Ints = np.arange(columns)
        self._page_now: Ints = np.zeros(0, np.int64)  # by slot
        self._stay: Ints = np.zeros(0, np.int64)  # by slot: its place in `members`
        self._joined: list[tuple[int, int, int, int, int]] = []
        self._left = False
        self._newest = 0

    def reserve(self, slots: int) -> None:
        if slots > len(self.touched):
            slots += slots // 4
            self.baselines = widened(self.baselines, slots)
            self.page_at = widened(self.page_at, slots, NEVER)
            self.touched = widened(self.touched, slots, NEVER)
            self.boxes_touched = widened(self.boxes_touched, slots, NEVER)
            self._page_now = widened(self._page_now, slots, NEVER)
            self._stay = widened(self._stay, slots)

    def forget(self, slot: int) -> None:
        """The slot has a new entity, which must not inherit the last one's past."""
        self.page_at[:, slot] = self.boxes_touched[slot] = NEVER

    def join(self, slot: int, entity_id: int, page: int, tick: int) -> None:
        self._joined.append((page, slot, entity_id, tick, FOREVER))
        self._page_now[slot] = page

    def leave(self, slot: int, tick: int) -> None:
        self.members[UNTIL, self._stay[slot]] = tick
        self._page_now[slot] = NEVER
        self._left = True

    def add_block(self, frames: list[Ints], tick: int, ring: int, oldest: int) -> Ints:
        """Take each frame's (store's columns, slots). Returns the page of each changed entity."""
        if len(frames[0]) != len(self.layout.columns):
            frames = [frame[self.layout.source_columns] for frame in frames]
        slots = frames[0].shape[1]
        before = self.baselines[self._newest, :, :slots]
        differs = frames[-1] != before
        for frame in frames[:-1]:
            differs |= frame != before
        self.touched[:slots][differs.any(axis=0)] = tick
        if len(self._unused) and differs[self._unused].any():
            self._unused = self._unused[~differs[self._unused].any(axis=1)]
            self.used_columns = np.setdiff1d(np.arange(len(before)), self._unused)
        self.frames, self._newest = frames, ring
        self.baselines[ring, :, :slots] = frames[-1]
        self.page_at[ring] = self._page_now
        if self._joined or self._left:
            self._sort_members(oldest)
        pages: Ints = self._page_now[(self.touched == tick) & (self._page_now != NEVER)]
        return pages

    def _sort_members(self, oldest: int) -> None:
        members = self.members
        if self._joined:
            members = np.concatenate([members, np.array(self._joined, np.int64).T], axis=1)
        wanted = (members[UNTIL] > oldest).nonzero()[0]
        order = wanted.take(members[PAGE].take(wanted).argsort(kind="stable"))
        members = members.take(order, axis=1)
        present = (members[UNTIL] == FOREVER).nonzero()[0]
        self._stay[members[SLOT].take(present)] = present
        self.members, self._joined, self._left = members, [], False
