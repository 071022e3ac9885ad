"""Keeps each entity in the pages for its zones, as it moves, grows, hides or changes parent."""

import numpy as np

from trionet._publish.history import History
from trionet._publish.pages import Box, Directory, Page, Place
from trionet._schema.zones import Grid
from trionet._world.record import Record
from trionet._world.store import Ints, Store, widened

_FARTHEST = 2**52


class Zoning:
    """The zones that each entity of one type touches."""

    def __init__(self, store: Store, grid: Grid) -> None:
        self._store = store
        self._scale = store.schema.numerics[0].scale
        self._everywhere = store.schema.everywhere or not any(grid.size)
        self._axes = grid.axes
        self._sizes = [size * self._scale or np.inf for size in grid.size]
        self._steps = np.array(self._sizes)[:, None]
        self._reach: Ints = np.zeros((2, grid.axes, 0), np.int64)  # less and plus the bounds
        self._boxes: Ints = np.zeros((2, grid.axes, 0), np.int64)
        self._bounded = False  # until an entity has bounds, a box's corners are the same
        self._zoned: Ints | None = None  # the frame that `_boxes` is of

    def reserve(self, slots: int) -> None:
        if slots > self._boxes.shape[2]:
            self._reach, self._boxes = widened(self._reach, slots), widened(self._boxes, slots)

    def note_bounds(self, record: Record) -> None:
        bounds = record.entity.bounds
        if not self._everywhere and (bounds or self._bounded):
            steps = [round(min(half * self._scale, _FARTHEST)) for half in bounds or (0,)]
            self._reach[1, :, record.slot] = steps
            self._reach[0, :, record.slot] = -self._reach[1, :, record.slot]
            self._bounded, self._zoned = True, None

    def update(self) -> list[Record]:
        """Returns the entities whose zones have changed."""
        frame, slots = self._store.frame, self._store.frame.shape[1]
        if self._everywhere or frame is self._zoned:
            return []
        self._zoned, corners = frame, frame[None, : self._axes]
        if self._bounded:
            corners = corners + self._reach[:, :, :slots]
        boxes = np.floor(corners / self._steps).astype(np.int64)
        differs = boxes != self._boxes[: len(boxes), :, :slots]
        moved = differs.reshape(len(boxes) * self._axes, slots).any(axis=0).nonzero()[0]
        self._boxes[:, :, moved] = boxes.take(moved, axis=2)
        return [record for slot in moved.tolist() if (record := self._store.by_slot[slot])]

    def where(self, record: Record) -> list[float]:
        """Its position in zones, as of the last frame and by the arithmetic that places it."""
        steps = self._store.frame[:, record.slot].tolist()
        return [x / size for x, size in zip(steps, self._sizes)]  # noqa: B905

    def box(self, record: Record) -> Box | None:
        if self._everywhere:
            return None
        low, high = self._boxes[:, :, record.slot].tolist()
        return tuple(low), tuple(high)


class Placement:
    def __init__(self, histories: list[History], grid: Grid) -> None:
        self.directory = Directory()
        self._histories = histories
        self.zonings = {history.store: Zoning(history.store, grid) for history in histories}
        self.by_store = {
            store: [history for history in histories if history.store is store]
            for store in self.zonings
        }

    def place(self, record: Record, tick: int) -> None:
        """A child is wherever its root is, and hidden from whomever its ancestors are."""
        line = record.ancestry()
        if record.pages and not record.alive:
            box = record.pages[0].place.box  # those who saw it last are told of its end
        else:
            box = self.zonings[line[-1].store].box(line[-1])
        hidden = record.veil
        for ancestor in line[1:]:
            hidden |= ancestor.veil
        pages = []
        for number, history in enumerate(self.by_store[record.store]):
            owner = record.owner if history.layout.for_owner else None
            if history.layout.for_owner and owner is None:
                break
            place = Place(history.layout, box, hidden, owner)
            page = record.pages[number] if record.pages else None
            if page is None or page.place != place or not self.directory.still_fits(record, page):
                if page is not None:
                    self._leave(record, page, tick)
                page = self.directory.join(record, place)
                history.join(record.slot, record.id, page.number, tick)
                self.directory.changed[page.number] = tick
                if record.pages:
                    self.directory.entered[page.number] = tick
            pages.append(page)
        record.pages = pages

    def remove(self, record: Record, tick: int) -> None:
        for page in record.pages:
            self._leave(record, page, tick)
        record.store.release(record)

    def _leave(self, record: Record, page: Page, tick: int) -> None:
        self._histories[page.place.layout.index].leave(record.slot, tick)
        self.directory.leave(record, page, tick)
        self.directory.changed[page.number] = tick
