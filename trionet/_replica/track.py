"""What a client knows of one entity: its states in time order, and how long each is known true."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from trionet._protocol.chunk import NEVER
from trionet._protocol.layout import ABSENT, Boxes, Layout, Row
from trionet._replica.decode import Version
from trionet._schema.entity import EntityBase

_PRUNE_BATCH = 16
OUT_OF_VIEW: Boxes = (True, None, None, None)


class PageCopy:
    """The versions of one page that the server may still name as baselines."""

    __slots__ = ("floor", "known", "versions")

    def __init__(self) -> None:
        self.versions: list[Version] = []  # oldest first
        self.floor = NEVER  # older versions have been forgotten
        self.known = NEVER  # the newest version was still true at this tick


class State(NamedTuple):
    """An entity as it was from `tick` to `until`."""

    tick: int
    until: int
    row: Row
    boxes: Boxes


class Track:
    """Parallel lists, oldest first: an object for each frame would cost more than decoding it."""

    __slots__ = ("_built", "boxes", "id", "layout", "page", "rows", "ticks", "untils")

    def __init__(self, entity_id: int, layout: Layout) -> None:
        self.id = entity_id
        self.layout = layout
        self.page: PageCopy | None = None  # the one that holds it now
        self.ticks: list[int] = []
        self.untils: list[int] = []
        self.rows: list[Row] = []
        self.boxes: list[Boxes] = []
        self._built: tuple[Row, Boxes, EntityBase] | None = None

    @property
    def present(self) -> bool:
        return not self.boxes[-1][ABSENT]

    def known(self) -> int:
        """The last tick at which the newest state is known to be true."""
        if self.page is not None and self.page.known > self.untils[-1]:
            self.untils[-1] = self.page.known
        return self.untils[-1]

    def extend(self, ticks: list[int], rows: Sequence[Row], boxes: Sequence[Boxes]) -> None:
        self.ticks += ticks
        self.untils += ticks
        self.rows += rows
        self.boxes += boxes

    def end(self, tick: int) -> None:
        self.extend([max(tick, self.known() + 1)], self.rows[-1:], [OUT_OF_VIEW])

    def forget(self, before: int) -> None:
        while len(self.ticks) > _PRUNE_BATCH + 1 and self.ticks[_PRUNE_BATCH + 1] <= before:
            for history in (self.ticks, self.untils, self.rows, self.boxes):
                del history[:_PRUNE_BATCH]

    def state(self, index: int) -> State:
        self.known()
        return State(self.ticks[index], self.untils[index], self.rows[index], self.boxes[index])

    def at(self, tick: float) -> State | None:
        """The newest state no later than `tick`, unless the entity was absent."""
        index = bisect_right(self.ticks, tick) - 1
        return self.state(index) if index >= 0 and not self.boxes[index][ABSENT] else None

    def values(self, state: State) -> dict[str, Any]:
        return self.layout.values(self.id, state.row, state.boxes)

    def entity(self, row: Row, boxes: Boxes) -> EntityBase:
        """Built once for as long as the entity stands still."""
        built = self._built
        if built is None or built[0] != row or built[1] is not boxes:
            entity = self.layout.entity(self.layout.values(self.id, row, boxes))
            built = self._built = (row, boxes, entity)
        return built[2]


def without_orphans(entities: dict[int, Any]) -> dict[int, Any]:
    """A child's position means nothing until its parent has arrived, so it waits for that."""
    children = [entity for entity in entities.values() if entity.parent is not None]
    while orphans := [child for child in children if child.parent not in entities]:
        for orphan in orphans:
            del entities[orphan.id]
        children = [child for child in children if child.id in entities]
    return entities
