"""The server's world: what game code spawns, changes and despawns, cut into frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from trionet._errors import UsageError
from trionet._protocol.cbor import encode
from trionet._protocol.chunk import NEVER
from trionet._protocol.layout import ABSENT, OWN_BOXES, OWNER, TELEPORTS
from trionet._schema.entity import EntityBase
from trionet._schema.pose import LONGEST_ANCESTRY
from trionet._schema.schema import Schema, first_problem
from trionet._schema.values import freeze
from trionet._world import live
from trionet._world.record import Change, Record
from trionet._world.store import Ints, Store
from trionet._world.table import Table

LARGEST_ENTITY = 4096
"""Bytes in one entity's boxed fields. It is sent in one burst, which a thin link must hold."""

OnBadValue = Callable[[str, str], None]
"""Takes the type and field, and the whole complaint."""

E = TypeVar("E", bound=EntityBase)


@dataclass(frozen=True, slots=True)
class WorldFrame:
    """The world at one tick, and what happened since the frame before."""

    tick: int
    numbers: dict[Store, Ints]
    born: list[Record]
    died: list[Record]
    boxes_changed: list[tuple[Record, list[int]]]


class WorldState:
    def __init__(self, schemas: Sequence[Schema], on_bad_value: OnBadValue) -> None:
        self.stores: dict[type, Store] = {schema.cls: Store(schema) for schema in schemas}
        self._live_classes = {
            store: live.live_class(store.schema, self._assign, self.teleport)
            for store in self.stores.values()
        }
        self.stores |= {cls: store for store, cls in self._live_classes.items()}
        self._on_bad_value = on_bad_value
        self.records: dict[int, Record] = {}
        self._last_id = 0
        self._born: dict[int, Record] = {}
        self.died: list[Record] = []
        self._unsaved: dict[int, Record] = {}

    def despawn(self, entity: EntityBase) -> None:
        """Remove a live entity and its children. Removing it again does nothing."""
        root = self.record(entity, alive=False)
        if not root.alive:
            return
        if root.parent is not None:
            del root.parent.children[root.id]
        for record in root.family():
            record.last_values = live.values_of(record)
            record.store.remove(record)
            del self.records[record.id]
            self._unsaved.pop(record.id, None)
            if self._born.pop(record.id, None):
                record.store.release(record)  # it was in no frame
            else:
                self.died.append(record)

    def teleport(self, entity: EntityBase, position: Sequence[float]) -> None:
        """Move a live entity so that players see it jump, and never in between."""
        record = self.record(entity)
        self._assign(record, "position", position)
        count = (record.boxes[TELEPORTS] or 0) + 1
        self._set_box(record, TELEPORTS, count, count)

    def table(self, cls: type[EntityBase]) -> Table:
        """Every entity of exactly this type, as writable numpy columns."""
        return self._store(cls).table()

    def spawn(self, entity: E, owner: int | None) -> E:
        if isinstance(entity, type):
            raise UsageError(f"spawn takes an instance, {entity.__name__}(), not the class")
        store = self._store(type(entity))
        schema, values = store.schema, entity.__dict__.copy()
        record = Record(self._last_id + 1, store, owner, OWN_BOXES + len(schema.boxed))
        name = ""
        try:
            for name, numeric in store.numerics.items():
                # Defaults and `model_copy` get past pydantic, so nothing here is taken on trust.
                values[name] = schema.bare[name].validate_python(values[name])
                if fault := numeric.fault(values[name]):
                    raise ValueError(fault)
            for number, boxed in enumerate(schema.boxed, OWN_BOXES):
                name = boxed.name
                record.set_box(number, *self._boxed(record, number, values[name]))
            name = "parent"
            self._adopt(record, values["parent"])
        except ValueError as error:
            raise UsageError(
                f"cannot spawn {schema.name}: {name}: {first_problem(error)}"
            ) from None
        if schema.public_defaults:
            record.set_box(OWNER, owner, owner)
        store.add(record, values)
        self._last_id = record.id
        self.records[record.id] = self._born[record.id] = self._unsaved[record.id] = record
        record.entity = live.bring_to_life(self._live_classes[store], record, entity)
        spawned: E = record.entity
        return spawned

    def _assign(self, record: Record, name: str, value: Any) -> None:
        schema = record.store.schema
        try:
            if not record.alive:
                raise ValueError("it has been despawned")
            if name == "id":
                raise ValueError("an id cannot change")
            if schema.needs_whole_model:
                trial = live.copy_of(record)
                before = trial.__dict__.copy()
                setattr(trial, name, value)
                # A model's validator may have changed other fields too.
                for field, new in trial.__dict__.items():
                    if before.get(field, new) is not new and field != "id":
                        self._write(record, field, new)
            else:
                self._write(record, name, schema.adapters[name].validate_python(value))
        except ValueError as error:
            raise UsageError(f"{record.name}: {name}: {first_problem(error)}") from None

    def _write(self, record: Record, name: str, value: Any) -> None:
        if numeric := record.store.numerics.get(name):
            if fault := numeric.fault(value):
                raise ValueError(fault)
            record.store.write(numeric, record.row, value)
            return
        number = OWN_BOXES + [boxed.name for boxed in record.store.schema.boxed].index(name)
        if name == "parent":
            self._adopt(record, value)
        self._set_box(record, number, *self._boxed(record, number, value))

    def _boxed(self, record: Record, number: int, value: Any) -> tuple[Any, Any]:
        boxed = record.store.schema.boxed[number - OWN_BOXES]
        try:
            plain = None if value is None and boxed.optional else boxed.shape.pack(value)
        except TypeError as error:
            raise ValueError(str(error)) from None
        size = 0 if plain is None else len(encode(plain))
        total = sum(record.sizes) - record.sizes[number] + size
        if total > LARGEST_ENTITY:
            raise ValueError(
                f"the entity would hold {total:,} bytes, and the limit is {LARGEST_ENTITY:,}; "
                "send large data as a message"
            )
        record.sizes[number] = size
        return freeze(value), plain

    def _set_box(self, record: Record, number: int, value: Any, plain: Any) -> None:
        record.set_box(number, value, plain)
        self._unsaved[record.id] = record

    def _adopt(self, child: Record, parent_id: int | None) -> None:
        parent = None
        if parent_id is not None:
            parent = self.records.get(parent_id)
            if parent is None:
                raise ValueError(f"there is no entity {parent_id}")
            if child in parent.ancestry():
                raise ValueError("an entity cannot be its own ancestor")
            if parent.store.schema.axes != child.store.schema.axes:
                raise ValueError("a parent and its child must both be 2D or both 3D")
            below = len(child.family()[-1].ancestry()) - len(child.ancestry())
            if len(parent.ancestry()) + below > LONGEST_ANCESTRY:
                raise ValueError(f"an entity can have at most {LONGEST_ANCESTRY} ancestors")
            parent.children[child.id] = child
        if child.parent is not None and child.parent is not parent:
            del child.parent.children[child.id]
        child.parent = parent

    def _store(self, cls: type) -> Store:
        if cls not in self.stores:
            raise UsageError(f"{getattr(cls, '__name__', cls)} is not among the Game's entities")
        return self.stores[cls]

    def record(self, entity: object, *, alive: bool = True) -> Record:
        record = live.record_of(entity)
        if record is None or record.store not in self._live_classes:
            raise UsageError(
                f"expected a live entity of this world, as spawn() returns; got {entity!r:.80}"
            )
        if alive and not record.alive:
            raise UsageError(f"{record.name} has been despawned")
        return record

    def commit(self, tick: int, forget_before: int) -> WorldFrame:
        """End the frame for `tick`. Boxes keep their history back to `forget_before`."""
        born, died = list(self._born.values()), self.died
        for record in born:
            record.past[ABSENT] = [Change(NEVER, True, True)]
            record.set_box(ABSENT, None, None)
        for record in died:
            record.unsaved.clear()
            record.set_box(ABSENT, True, True)
        changed = [
            (record, numbers)
            for record in (*self._unsaved.values(), *died)
            if (numbers := record.save_boxes(tick, forget_before))
        ]
        self._born, self.died, self._unsaved = {}, [], {}
        numbers_by_store = {store: store.commit(self._report) for store in self._live_classes}
        return WorldFrame(tick, numbers_by_store, born, died, changed)

    def _report(self, record: Record, name: str, fault: str) -> None:
        complaint = f"{record.name}: {name}: {fault}; it keeps its last good value"
        self._on_bad_value(f"{record.store.schema.name}.{name}", complaint)
