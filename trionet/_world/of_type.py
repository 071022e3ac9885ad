"""What `world.of(cls)` gives: the part of a world that is of one type."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from trionet._schema.entity import EntityBase, checked_class
from trionet._world.state import WorldState

E = TypeVar("E", bound=EntityBase)


class OfType(Mapping[int, E]):
    """It follows the world, and costs nothing for entities of other types."""

    def __init__(self, state: WorldState, cls: type[E]) -> None:
        self._state = state
        self._cls = checked_class(cls)

    def __getitem__(self, entity_id: int) -> E:
        entity = self._state.records[entity_id].entity
        if not isinstance(entity, self._cls):
            raise KeyError(entity_id)
        return entity

    def __iter__(self) -> Iterator[int]:
        # Over a copy, so that a loop may spawn and despawn.
        records, ids = self._state.records, sorted([id for ids in self._ids() for id in ids])
        return (id for id in ids if id in records)

    def __len__(self) -> int:
        return sum(map(len, self._ids()))

    def __repr__(self) -> str:
        return repr(dict(self))

    def _ids(self) -> list[list[int]]:
        stores = self._state.stores
        return [store.ids for cls, store in stores.items() if issubclass(cls, self._cls)]
