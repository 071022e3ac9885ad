"""The server's live entity: the game's own class, with its fields kept in the world."""

from collections import deque
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from trionet._protocol.layout import OWN_BOXES
from trionet._schema.entity import EntityBase
from trionet._schema.schema import Schema
from trionet._world.record import Record

_set = object.__setattr__
_CONTAINERS = (list, dict, set, deque, bytearray, np.ndarray)
_CONSTRUCTORS = ("model_construct", "model_validate", "model_validate_json")


def values_of(record: Record) -> dict[str, Any]:
    """Every field as it is now, or as it was at despawn."""
    return {name: getattr(record.entity, name) for name in record.store.schema.cls.model_fields}


def copy_of(record: Record) -> EntityBase:
    entity = record.store.schema.writable(values_of(record))
    _set(entity, "__pydantic_private__", _private_copy(record.entity))
    return entity


def _private_copy(entity: EntityBase) -> dict[str, Any] | None:
    """Containers are copied, so that two spawns of one template do not share them."""
    private = entity.__pydantic_private__
    if private is None:
        return None
    return {k: copy(v) if isinstance(v, _CONTAINERS) else v for k, v in private.items()}


def record_of(entity: object) -> Record | None:
    record: Record | None = getattr(entity, "__record__", None)
    return record


def live_class(
    schema: Schema, assign: Callable[[Record, str, Any], None], teleport: Callable[[Any, Any], None]
) -> type[EntityBase]:
    """A subclass of the game's class, so that its methods and `isinstance` work."""
    cls = schema.cls
    fields = frozenset(cls.model_fields)

    def set_attribute(self: Any, name: str, value: Any) -> None:
        if name in fields:
            assign(self.__record__, name, value)
        else:
            cls.__setattr__(self, name, value)

    def equals(self: Any, other: object) -> bool:
        return self is other or (record_of(other) is None and copy_of(self.__record__) == other)

    namespace = {
        "__module__": cls.__module__,
        "__qualname__": cls.__qualname__,
        "__slots__": ("__record__",),
        # pydantic's repr and model_dump read this.
        "__dict__": property(lambda self: values_of(self.__record__)),
        # So that `type(entity)` makes what the game's class would.
        "__new__": lambda _, *args, **fields: cls(*args, **fields),
        **{name: staticmethod(getattr(cls, name)) for name in _CONSTRUCTORS},
        "__setattr__": set_attribute,
        "__teleport__": lambda self, position: teleport(self, position),
        "__eq__": equals,
        "__hash__": lambda self: hash(self.__record__.id),
        "__reduce_ex__": lambda self, protocol: (copy, (copy_of(self.__record__),)),
        "__copy__": lambda self: copy_of(self.__record__),
        "__deepcopy__": lambda self, memo=None: copy_of(self.__record__),
    }
    metaclass: Any = type(cls)
    live: type[EntityBase] = metaclass(cls.__name__, (cls,), namespace)
    type.__setattr__(live, "id", property(lambda self: self.__record__.id))
    for numeric in schema.numerics:
        type.__setattr__(live, numeric.name, _numeric_property(numeric.name))
    for number, boxed in enumerate(schema.boxed, OWN_BOXES):
        type.__setattr__(live, boxed.name, _boxed_property(number))
    return live


def bring_to_life(live: type[EntityBase], record: Record, original: EntityBase) -> EntityBase:
    entity = object.__new__(live)
    _set(entity, "__record__", record)
    _set(entity, "__pydantic_fields_set__", set(live.model_fields))
    _set(entity, "__pydantic_extra__", None)
    _set(entity, "__pydantic_private__", _private_copy(original))
    return entity


def _numeric_property(name: str) -> property:
    def read(self: Any) -> Any:
        record = self.__record__
        if record.last_values is not None:
            return record.last_values[name]
        return record.store.read(record.store.numerics[name], record.row)

    return property(read)


def _boxed_property(number: int) -> property:
    return property(lambda self: self.__record__.boxes[number])
