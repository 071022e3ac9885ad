"""A world, as game code sees it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from trionet._schema.entity import EntityBase
from trionet._schema.message import Message
from trionet._world import live
from trionet._world.of_type import OfType
from trionet._world.recording import Path, Recording
from trionet._world.save.dump import dump
from trionet._world.save.load import LoadReport, load
from trionet._world.state import WorldState
from trionet._world.table import Table

E = TypeVar("E", bound=EntityBase)


class World(Mapping[int, Any]):
    """The server's entities, as a mapping of id to live entity. `spawn` gives no id out twice."""

    def __init__(self, state: WorldState) -> None:
        self._state = state
        self._records = state.records

    def __getitem__(self, entity_id: int) -> Any:
        return self._records[entity_id].entity

    def __contains__(self, item: object) -> bool:
        """Takes an id or a live entity."""
        record = live.record_of(item)
        return self._records.get(record.id) is record if record else item in self._records

    def __iter__(self) -> Iterator[int]:
        # Over a copy, so that a loop may spawn and despawn.
        return (entity_id for entity_id in list(self._records) if entity_id in self._records)

    def __len__(self) -> int:
        return len(self._records)

    def of(self, cls: type[E]) -> Mapping[int, E]:
        """The live entities of this type and its subclasses, in order of id. It stays current."""
        return OfType(self._state, cls)

    def spawn(self, entity: E) -> E:
        """Add a copy of `entity`, and return the live one: assign to its fields to change it."""
        return self._state.spawn(entity, None)

    def despawn(self, entity: EntityBase) -> None:
        """Remove a live entity and its children. Removing it again does nothing."""
        self._state.despawn(self._state.record(entity, alive=False))

    def teleport(self, entity: EntityBase, position: Sequence[float]) -> None:
        """Move a live entity so that players see it jump, and never in between."""
        self._state.teleport(self._state.record(entity), position)

    def set_owner(self, entity: EntityBase, conn: object) -> None:
        """Give a live entity to a `Connection` in this room, or with None to the server.

        Its owner gets its owner-only fields, and steers it while following it. When that player
        leaves, the entity passes to the server.
        """
        record = self._state.record(entity)
        self._state.hand_over(record, None if conn is None else self._state.player(conn))

    def owner(self, entity: EntityBase) -> Any:
        """The `Connection` that owns a live entity, or None if the server does."""
        owner = self._state.record(entity).owner
        return None if owner is None else self._state.players[owner].public

    def emit(self, message: Message, *, at: EntityBase | Sequence[float] | None = None) -> None:
        """Send an event, which players get from `client.events()` when they draw this tick.

        It goes reliably to those who see `at`, an entity or a position, or to all in this world.
        """
        self._state.emit(message, at)

    def record(self, path: Path, *, secrets: bool = False) -> AbstractContextManager[Recording]:
        """Write every tick and event to a file for `open_replay`, until the `with` block ends.

        Owner-only fields are left out, unless `secrets` is true. If writing fails, the match goes
        on: the error is logged, and kept as the recording's `error`.
        """
        return self._state.worlds.record(self._state, path, secrets)

    def table(self, cls: type[EntityBase]) -> Table:
        """Every entity of exactly this type, as writable numpy columns."""
        return self._state.store(cls).table()

    def dump(self) -> bytes:
        """A save: every entity with its id, parent and exact values, owner-only ones too."""
        return dump(self._state)

    def load(
        self, data: bytes, *, max_bytes: int = 32 << 20, max_entities: int = 100_000
    ) -> LoadReport:
        """Replace every entity with those of a save. Raises `LoadError`, and then nothing changed.

        A live entity that has the id and type of a saved one takes its values, and stays live.
        """
        return load(self._state, data, max_bytes, max_entities)


def state_of(world: World) -> WorldState:
    return world._state
