"""What a client knows of one entity: its states in time order, and how long each is known true."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from trionet._protocol.layout import ABSENT, Boxes, Layout, Rows
from trionet._replica.decode import PageCopy
from trionet._schema.entity import EntityBase

_PRUNE_BATCH = 16
OUT_OF_VIEW: Boxes = (True, None, None, None)


class State(NamedTuple):
    """An entity as it was from `tick` to `until`."""

    tick: int
    until: int
    row: Sequence[int]
    boxes: Boxes
    layout: Layout


class Track:
    """Parallel lists with an item for each state, oldest first."""

    def __init__(self, entity_id: int, layout: Layout) -> None:
        self.id = entity_id
        self.layout = layout
        self.page: PageCopy | None = None  # the one that holds it now
        self.ticks: list[int] = []
        self.untils: list[int] = []
        self.tables: list[Rows] = []  # shared with the entities that came in the same chunk
        self.rows: list[int] = []  # in those tables
        self.boxes: list[Boxes] = []
        self._built: tuple[Rows, int, Boxes, EntityBase] | None = None

    @property
    def present(self) -> bool:
        return not self.boxes[-1][ABSENT]

    def known(self) -> int:
        """The last tick at which the newest state is known to be true."""
        until = self.untils[-1]
        if self.page is not None and self.page.known > until:
            until = self.untils[-1] = self.page.known
        return until

    def append(self, tick: int, table: Rows, row: int, boxes: Boxes) -> None:
        self.ticks.append(tick)
        self.untils.append(tick)
        self.tables.append(table)
        self.rows.append(row)
        self.boxes.append(boxes)

    def end(self, tick: int) -> None:
        self.append(max(tick, self.known() + 1), self.tables[-1], self.rows[-1], OUT_OF_VIEW)

    def relayout(self, layout: Layout, news: Sequence[int], boxes: Boxes) -> None:
        """Take the type's other layout, at a handover. `news` and `boxes` are a state in that one.

        The past loses its owner-only fields, or gains those of the new state.
        """
        had = {source: column for column, source in enumerate(self.layout.source_columns)}
        secret = layout.boxed.keys() ^ self.layout.boxed.keys()
        numbers = array("q")
        for index in range(len(self.ticks)):
            row = self.tables[index].row(self.rows[index])
            for column, source in enumerate(layout.source_columns):
                numbers.append(row[had[source]] if source in had else news[column])
            if (old := self.boxes[index]) is not OUT_OF_VIEW:
                self.boxes[index] = tuple(
                    [(boxes if n in secret else old)[n] for n in range(len(old))]
                )
        self.tables = [Rows(numbers, len(news))] * len(self.ticks)
        self.rows, self.layout, self._built = list(range(len(self.ticks))), layout, None

    def forget(self, before: int) -> None:
        while len(self.ticks) > _PRUNE_BATCH + 1 and self.ticks[_PRUNE_BATCH + 1] <= before:
            for history in (self.ticks, self.untils, self.tables, self.rows, self.boxes):
                del history[:_PRUNE_BATCH]

    def index(self, tick: int) -> int:
        """Of the newest state no later than `tick`, or -1."""
        return bisect_right(self.ticks, tick) - 1

    def state(self, index: int) -> State:
        self.known()
        row = self.tables[index].row(self.rows[index])
        return State(self.ticks[index], self.untils[index], row, self.boxes[index], self.layout)

    def at(self, tick: int) -> State | None:
        """The newest state no later than `tick`, unless the entity was absent."""
        index = self.index(tick)
        return self.state(index) if index >= 0 and not self.boxes[index][ABSENT] else None

    def values(self, state: State) -> dict[str, Any]:
        return state.layout.values(self.id, state.row, state.boxes)

    def entity(self, index: int) -> EntityBase:
        """Built once for as long as the entity stands still."""
        table, row, boxes = self.tables[index], self.rows[index], self.boxes[index]
        built = self._built
        if built is None or built[2] is not boxes or not table.same(row, built[0], built[1]):
            values = self.layout.between(self.id, table, row, table, row, boxes, 0.0)
            built = self._built = (table, row, boxes, self.layout.entity(values))
        return built[3]


def remove_orphans(entities: dict[int, Any], parents: dict[int, int]) -> None:
    """A child's position means nothing until its parent has arrived, so it waits for that."""
    while orphans := [child for child, parent in parents.items() if parent not in entities]:
        for orphan in orphans:
            del entities[orphan], parents[orphan]


def without_orphans(entities: dict[int, Any]) -> dict[int, Any]:
    remove_orphans(entities, {k: e.parent for k, e in entities.items() if e.parent is not None})
    return entities
