"""How the fields of messages, inputs and entities map to plain CBOR, by their annotations.

Names never travel: a model is an array of its fields, an enum is an index, and a union is the index
of a member and then its value. So a value comes back with exactly the type that it left with.
"""

import enum
import math
import numbers
import operator
import types
import typing
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel, PydanticUndefinedAnnotation, RootModel

from trionet._errors import UsageError

MAX_NESTING = 14
"""A level takes up to two of CBOR's, of which the decoder allows 32."""

SUPPORTED = (
    "bool, int, float, str, bytes, enums, literals, pydantic models, "
    "and tuples, lists, sets, dicts, optionals and unions of these"
)


class Shape(NamedTuple):
    """Both functions raise `TypeError` or `ValueError` for a value that does not fit."""

    layout: str
    pack: Callable[[Any], Any]
    unpack: Callable[[Any], Any]
    can_be_key: bool = False
    """Tuples and models cannot: a peer could choose thousands that hash alike."""


def check_message(cls: type[BaseModel]) -> str:
    """Raise `UsageError` if `cls` cannot travel. Returns its layout, as text fit to hash."""
    return shape_of(cls).layout


def shape_of(cls: type[BaseModel]) -> Shape:
    """A message's or input's shape. Raises `UsageError` naming a field that cannot travel."""
    return _model(cls, cls.__name__, 0, True)


def shape_of_state(hint: Any, where: str) -> Shape:
    """The shape of an entity's field. Its models come back as they were, with no validator run."""
    return _shape(hint, where, 0, True, False)


def _shape(hint: Any, where: str, depth: int, finite: bool, validate: bool) -> Shape:
    if depth > MAX_NESTING:
        field = ".".join(where.split(".")[:2])
        raise UsageError(f"{field} contains itself, or nests more than {MAX_NESTING} deep")
    origin, args = get_origin(hint), get_args(hint)

    def inner(hint: Any) -> Shape:
        return _shape(hint, where, depth + 1, finite, validate)

    def key(hint: Any) -> Shape:
        shape = inner(hint)
        if not shape.can_be_key:
            raise UsageError(
                f"{where}: keys and set members are numbers, strings, bytes or enums; use a list"
            )
        return shape

    if origin is Annotated:
        return _shape(args[0], where, depth, _must_be_finite(args[1:], finite), validate)
    if isinstance(hint, typing.NewType):
        return inner(hint.__supertype__)
    if type(hint).__name__ == "TypeAliasType":
        return inner(hint.__value__)
    if hint is None or hint is type(None):
        return _exactly(type(None))
    if hint in (bool, str, bytes):
        return _exactly(hint)
    if hint is int:
        return Shape("int", _pack_int, _exactly(int).unpack, True)
    if hint is float:
        return _float(finite)
    if origin is Literal:
        return _choice(list(args), [repr(arg) for arg in args])
    if origin in (typing.Union, types.UnionType):
        return _union(args, [inner(arg) for arg in args])
    if origin is tuple and args[-1:] != (...,):
        return _record([inner(arg) for arg in args], tuple)
    if origin in (tuple, list) and args:
        return _sequence(inner(args[0]), origin)
    if origin in (set, frozenset) and args:
        return _set(key(args[0]), origin)
    if origin is dict and args:
        return _dict(key(args[0]), inner(args[1]))
    if origin is None and isinstance(hint, type):
        if issubclass(hint, enum.Flag):
            return _flag(hint)
        if issubclass(hint, enum.Enum):
            return _choice(list(hint), [member.name for member in hint])
        if issubclass(hint, BaseModel):
            return _model(hint, where, depth, validate)
        if issubclass(hint, tuple) and (fields := typing.get_type_hints(hint)):
            return _record([inner(field) for field in fields.values()], lambda v: hint(*v))
    name = hint.__name__ if isinstance(hint, type) else hint
    raise UsageError(f"{where}: a message cannot carry {name}. It can carry {SUPPORTED}")


def _must_be_finite(metadata: Iterable[Any], default: bool) -> bool:
    for item in metadata:
        if getattr(item, "allow_inf_nan", None) is not None:
            default = not item.allow_inf_nan
    return default


def _expect(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise TypeError(f"expected {kinds[0].__name__}, not {type(value).__name__}")
    return value


def _array(value: Any, length: int | None = None) -> Any:
    _expect(value, tuple, list)
    if length is not None and len(value) != length:
        raise ValueError(f"expected {length} items, not {len(value)}")
    return value


def _exactly(kind: type) -> Shape:
    def check(value: Any) -> Any:
        return value if type(value) is kind else _expect(value, kind)

    def unpack(value: Any) -> Any:
        if type(value) is not kind:
            raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
        return value

    return Shape(kind.__name__, check, unpack, True)


def _pack_int(value: Any) -> int:
    number = operator.index(value)
    if not -(1 << 64) <= number < 1 << 64:
        raise ValueError("an integer does not fit in 64 bits")
    return int(number)


def _float(finite: bool) -> Shape:
    def unpack(value: Any) -> Any:
        if type(value) is int:  # the short form of a whole number
            return float(value)
        if not math.isfinite(_expect(value, float)) and finite:
            raise ValueError(f"{value} is not a finite number")
        return value

    return Shape("float", lambda v: unpack(float(_expect(v, float, numbers.Real))), unpack, True)


def _index(value: Any, count: int) -> int:
    if type(value) is not int or not 0 <= value < count:
        raise ValueError(f"expected an index below {count}")
    return value


def _choice(members: list[Any], names: list[str]) -> Shape:
    indexes = {(type(member), member): i for i, member in enumerate(members)}
    for i, member in enumerate(members):
        if isinstance(member, enum.Enum) and isinstance(member.value, int | str):
            indexes[type(member.value), member.value] = i  # for `use_enum_values`

    def pack(value: Any) -> int:
        if (index := indexes.get((type(value), value))) is None:
            raise ValueError(f"{value!r} is not one of {', '.join(names)}")
        return index

    return Shape(f"<{','.join(names)}>", pack, lambda v: members[_index(v, len(members))], True)


def _flag(cls: type[enum.Flag]) -> Shape:
    known = 0
    for member in cls.__members__.values():
        known |= member.value

    def check(value: Any) -> int:
        # Python keeps every flag value that it is ever shown, so unknown bits must not reach it.
        if type(value) is not int or value & ~known:
            raise ValueError(f"not a {cls.__name__}: only its members' bits can be sent")
        return value

    def pack(value: Any) -> int:
        return check(_pack_int(value.value if isinstance(value, cls) else value))

    names = ",".join(f"{name}={member.value}" for name, member in cls.__members__.items())
    return Shape(f"<{names}>", pack, lambda value: cls(check(value)), True)


def _union(hints: tuple[Any, ...], members: list[Shape]) -> Shape:
    def fit(hint: Any, value: Any) -> int:
        """Lower is better: the value's own class, then anything that takes it."""
        while get_origin(hint) is Annotated:
            hint = get_args(hint)[0]
        return 0 if (get_origin(hint) or hint) is type(value) else 1

    def pack(value: Any) -> Any:
        problems = []
        for i in sorted(range(len(members)), key=lambda i: fit(hints[i], value)):
            try:
                return i, members[i].pack(value)
            except (TypeError, ValueError) as error:
                problems.append(str(error))
        raise ValueError("; ".join(problems))

    def unpack(value: Any) -> Any:
        index, item = _array(value, 2)
        return members[_index(index, len(members))].unpack(item)

    layout = "(" + "|".join(member.layout for member in members) + ")"
    return Shape(layout, pack, unpack, all(member.can_be_key for member in members))


def _record(items: list[Shape], build: Callable[[list[Any]], Any]) -> Shape:
    size = len(items)
    return Shape(
        "(" + ",".join(item.layout for item in items) + ")",
        lambda value: [s.pack(v) for s, v in zip(items, _array(value, size), strict=True)],
        lambda value: build([s.unpack(v) for s, v in zip(items, _array(value, size), strict=True)]),
    )


def _sequence(item: Shape, kind: Any) -> Shape:
    return Shape(
        f"[{item.layout}]",
        lambda value: list(map(item.pack, _array(value))),
        lambda value: kind(map(item.unpack, _array(value))),
    )


def _set(item: Shape, kind: Any) -> Shape:
    # Sorted, because a set's order changes from one process to the next.
    return _sequence(item, kind)._replace(
        pack=lambda value: sorted(map(item.pack, _expect(value, set, frozenset)), key=repr)
    )


def _dict(key: Shape, item: Shape) -> Shape:
    pairs = _sequence(_record([key, item], tuple), dict)
    return pairs._replace(pack=lambda value: pairs.pack(list(_expect(value, dict).items())))


def _model(cls: type[BaseModel], where: str, depth: int, validate: bool) -> Shape:
    try:
        cls.model_rebuild()
    except PydanticUndefinedAnnotation as error:
        raise UsageError(f"{where}: {error.message}") from None
    if cls.model_config.get("extra") == "allow":
        raise UsageError(f"{where}: only declared fields travel, so extra='allow' cannot work")
    # Unlike pydantic, refuse NaN unless asked not to: one from a cheat spreads through a world.
    finite = not cls.model_config.get("allow_inf_nan", False)
    fields = {
        name: _shape(
            info.annotation,
            f"{where}.{name}",
            depth + 1,
            _must_be_finite(info.metadata, finite),
            validate,
        )
        for name, info in cls.model_fields.items()
    }
    is_root = issubclass(cls, RootModel)

    def pack(value: Any) -> list[Any]:
        _expect(value, cls)
        packed = []
        for name, shape in fields.items():
            try:
                packed.append(shape.pack(getattr(value, name)))
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name}: {error}") from None
        return packed

    def unpack(value: Any) -> BaseModel:
        items = zip(fields.items(), _array(value, len(fields)), strict=True)
        values = {name: shape.unpack(item) for (name, shape), item in items}
        if not validate:
            return cls.model_construct(**values)
        return cls.model_validate(
            values["root"] if is_root else values, by_alias=False, by_name=True
        )

    layout = ",".join(f"{name}:{shape.layout}" for name, shape in fields.items())
    return Shape("{" + layout + "}", pack, unpack)
