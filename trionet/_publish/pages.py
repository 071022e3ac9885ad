"""Sorts entities into pages, and finds the pages that a player may see.

A page holds entities of one layout that touch the same zones and are hidden from the same players,
and no more of them than fit a datagram. So an entity is in one page however large it is, and a
page's bytes can go to everyone who sees it. An owner with fields of its own gets a second page.
"""

import itertools
import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trionet._protocol.chunk import MOST_ROWS, NEVER
from trionet._protocol.layout import Layout
from trionet._world.record import Record
from trionet._world.store import Ints, widened

PAGE_WEIGHT = 900
"""Bytes that a page may take with no baseline, by a generous estimate."""

_FIRST_FILL = 0.6
_PAGES_TRIED = 8
_MOST_ZONES_INDEXED = 64

Cell = tuple[int, ...]
Box = tuple[Cell, Cell]
"""The lowest and highest zone on each axis."""


class Place(NamedTuple):
    layout: Layout
    box: Box | None  # None is everywhere
    hidden_from: frozenset[int]
    owner: int | None  # the only player who sees it

    def admits(self, player: int) -> bool:
        return player not in self.hidden_from and self.owner in (None, player)

    def touches(self, view: Box) -> bool:
        return self.box is None or all(
            low <= top and bottom <= high
            for low, high, bottom, top in zip(*self.box, *view, strict=True)
        )

    def distance(self, cell: Cell) -> int:
        if self.box is None:
            return 0
        return max(max(low - c, c - high, 0) for low, high, c in zip(*self.box, cell, strict=True))


class Page:
    __slots__ = ("fill", "number", "place", "weight", "weights")

    def __init__(self, number: int, place: Place) -> None:
        self.number = number
        self.place = place
        self.weights: dict[int, int] = {}  # by entity id
        self.weight = 0
        self.fill = _FIRST_FILL  # its last chunk with no baseline, over its weight


class Directory:
    def __init__(self) -> None:
        self.pages: dict[int, Page] = {}
        # These four are by page number.
        self.layout: Ints = np.zeros(0, np.int64)
        self.changed: Ints = np.zeros(0, np.int64)  # the last block in which anything in it did
        self.entered: Ints = np.zeros(0, np.int64)  # the last in which one came from another page
        self.cost: NDArray[np.float64] = np.zeros(0)  # bytes of its last delta, with every frame
        self._stirred: set[Cell] = set()  # zones where a page came or went in this block
        self._wide_stirred = False
        self._by_place: dict[Place, dict[Page, None]] = {}  # the likeliest to have room last
        self._by_zone: dict[Cell, dict[int, Page]] = {}
        self._wide: dict[int, Page] = {}  # in too many zones to list them
        self._retired: deque[tuple[int, int]] = deque()  # (tick, number)
        self._free: list[int] = []
        self._numbers = itertools.count()

    def join(self, record: Record, place: Place) -> Page:
        weight = weight_of(record, place.layout)
        for page in itertools.islice(reversed(self._by_place.get(place, {})), _PAGES_TRIED):
            if page.weight + weight <= PAGE_WEIGHT and len(page.weights) < MOST_ROWS:
                break
        else:
            page = self._open(place)
        page.weights[record.id] = weight
        page.weight += weight
        return page

    def still_fits(self, record: Record, page: Page) -> bool:
        """Note the record's present weight. False if it has outgrown a page that it shares."""
        weight = weight_of(record, page.place.layout)
        page.weight += weight - page.weights[record.id]
        page.weights[record.id] = weight
        return page.weight <= PAGE_WEIGHT or len(page.weights) == 1

    def leave(self, record: Record, page: Page, tick: int) -> None:
        page.weight -= page.weights.pop(record.id)
        siblings = self._by_place[page.place]
        del siblings[page]
        if page.weights:
            siblings[page] = None
            return
        del self.pages[page.number]
        if not siblings:
            del self._by_place[page.place]
        self._wide_stirred |= self._wide.pop(page.number, None) is not None
        for cell in _indexed_cells(page.place.box):
            self._stirred.add(cell)
            del self._by_zone[cell][page.number]
            if not self._by_zone[cell]:
                del self._by_zone[cell]
        self._retired.append((tick, page.number))

    def begin_block(self, oldest: int) -> None:
        """Free the numbers of pages that closed before any baseline still in use."""
        while self._retired and self._retired[0][0] < oldest:
            self._free.append(self._retired.popleft()[1])
        self._stirred, self._wide_stirred = set(), False

    def stirred(self, view: Box) -> bool:
        """Whether a page may have come into `view`, or gone, in this block."""
        return self._wide_stirred or (
            bool(self._stirred) and not self._stirred.isdisjoint(_cells(view))
        )

    def visible(self, player: int, view: Box) -> dict[int, Page]:
        found = {number: page for number, page in self._wide.items() if page.place.touches(view)}
        for zone in filter(None, map(self._by_zone.get, _cells(view))):
            found.update(zone)
        return {number: page for number, page in found.items() if page.place.admits(player)}

    def _open(self, place: Place) -> Page:
        page = Page(self._free.pop() if self._free else next(self._numbers), place)
        number, self.pages[page.number] = page.number, page
        if number == len(self.layout):
            size = 2 * number + 16
            self.layout, self.changed = widened(self.layout, size), widened(self.changed, size)
            self.entered, self.cost = widened(self.entered, size), np.resize(self.cost, size)
        self.layout[number], self.cost[number] = place.layout.index, 0
        self.changed[number] = self.entered[number] = NEVER
        self._by_place.setdefault(place, {})[page] = None
        cells = _indexed_cells(place.box)
        for cell in cells:
            self._by_zone.setdefault(cell, {})[page.number] = page
        if not cells:
            self._wide[number], self._wide_stirred = page, True
        self._stirred.update(cells)
        return page


def layout_for(record: Record, player: int) -> Layout:
    """How this player gets the entity, once it is in a page."""
    page: Page = record.pages[-1 if player == record.owner else 0]
    return page.place.layout


def weight_of(record: Record, layout: Layout) -> int:
    return 6 + 3 * len(layout.columns) + sum([record.sizes[number] for number in layout.boxed])


def _cells(box: Box) -> Iterable[Cell]:
    return itertools.product(*[range(low, high + 1) for low, high in zip(*box, strict=True)])


def _indexed_cells(box: Box | None) -> list[Cell]:
    if box is None or math.prod(b - a + 1 for a, b in zip(*box, strict=True)) > _MOST_ZONES_INDEXED:
        return []
    return list(_cells(box))
