"""What a client knows of one entity: its states in time order, and how long each is known true."""

from typing import Any

from trionet._protocol.layout import ABSENT, Boxes, Layout, Rows
from trionet._replica.decode import PageCopy
from trionet._schema.entity import EntityBase

_PRUNE_BATCH = 16
OUT_OF_VIEW: Boxes = (True, None, None, None)


class State:
    """An entity as it was from `tick` to `until`."""

    __slots__ = ("boxes", "row", "table", "tick", "until")

    def __init__(self, tick: int, table: Rows, row: int, boxes: Boxes) -> None:
        self.tick = self.until = tick
        self.table = table  # shared with the entities that came in the same chunk
        self.row = row
        self.boxes = boxes

    def same_numbers(self, other: "State") -> bool:
        return self is other or self.table.same(self.row, other.table, other.row)


class Track:
    def __init__(self, entity_id: int, layout: Layout) -> None:
        self.id = entity_id
        self.layout = layout
        self.page: PageCopy | None = None  # the one that holds it now
        self.states: list[State] = []  # oldest first
        self._built: EntityBase | None = None
        self._built_from: State | None = None

    @property
    def present(self) -> bool:
        return not self.states[-1].boxes[ABSENT]

    def known(self) -> int:
        """The last tick at which the newest state is known to be true."""
        last = self.states[-1]
        if self.page is not None and self.page.known > last.until:
            last.until = self.page.known
        return last.until

    def end(self, tick: int) -> None:
        last = self.states[-1]
        self.states.append(State(max(tick, self.known() + 1), last.table, last.row, OUT_OF_VIEW))

    def forget(self, before: int) -> None:
        while len(self.states) > _PRUNE_BATCH + 1:
            state = self.states[_PRUNE_BATCH + 1]
            if state.tick > before:
                return
            del self.states[:_PRUNE_BATCH]

    def index(self, tick: int) -> int:
        """Of the newest state no later than `tick`, or -1."""
        last, state = len(self.states) - 1, self.states[-1]
        # States are at least a tick apart, and a moving entity's are exactly that.
        index = min(max(last - (state.tick - tick), -1), last)
        while index < last:
            state = self.states[index + 1]
            if state.tick > tick:
                break
            index += 1
        return index

    def at(self, tick: int) -> State | None:
        """The newest state no later than `tick`, unless the entity was absent."""
        self.known()
        index = self.index(tick)
        return None if index < 0 or self.states[index].boxes[ABSENT] else self.states[index]

    def between(self, a: State, b: State, share: float) -> dict[str, Any]:
        return self.layout.between(self.id, a.table, a.row, b.table, b.row, a.boxes, share)

    def values(self, state: State) -> dict[str, Any]:
        return self.between(state, state, 0.0)

    def entity(self, state: State) -> Any:
        """Built once for as long as the entity stands still."""
        old = self._built_from
        if old is None or old.boxes is not state.boxes or not old.same_numbers(state):
            self._built, self._built_from = self.layout.entity(self.values(state)), state
        return self._built


def remove_orphans(entities: dict[int, Any], parents: dict[int, int]) -> None:
    """A child's position means nothing until its parent has arrived, so it waits for that."""
    while orphans := [child for child, parent in parents.items() if parent not in entities]:
        for orphan in orphans:
            del entities[orphan], parents[orphan]


def without_orphans(entities: dict[int, Any]) -> dict[int, Any]:
    remove_orphans(entities, {k: e.parent for k, e in entities.items() if e.parent is not None})
    return entities
