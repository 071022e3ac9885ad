"""Field values that are not plain numbers: which are allowed, and how they are frozen."""

from enum import Enum
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NewType,
    NoReturn,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel, PydanticUndefinedAnnotation
from pydantic.fields import FieldInfo

from trionet._errors import UsageError
from trionet._schema.entity import OwnerOnly

DEEPEST = 5
_SCALARS = (bool, int, float, str, bytes)


class FrozenList(list[Any]):
    """A list field's value. A change in place would never reach the players, so it raises."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError("an entity's list cannot change in place; assign a new list to the field")

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __imul__ = _refuse

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)


def describe(annotation: Any, depth: int = 0) -> str:
    """The type's shape in words that are the same on any Python. Raises for an unsupported one."""
    if depth > DEEPEST:
        raise ValueError(f"it is nested more than {DEEPEST} deep")
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        _refuse_owner_only(annotation)
        return describe(args[0], depth)
    if isinstance(annotation, NewType):
        return describe(annotation.__supertype__, depth)
    if annotation in _SCALARS:
        return str(annotation.__name__)
    if origin in (Union, UnionType) and len(args) == 2 and NoneType in args:
        return describe(args[args[0] is NoneType], depth) + "?"
    if origin in (list, tuple) and args:
        items = ("..." if arg is ... else describe(arg, depth + 1) for arg in args)
        return f"{origin.__name__}[{','.join(items)}]"
    if origin is Literal:
        return _choices(args)
    if origin is None and isinstance(annotation, type):
        if issubclass(annotation, Enum):
            return _choices([member.value for member in annotation])
        if issubclass(annotation, tuple) and (hints := get_type_hints(annotation)):
            return describe(tuple[*hints.values()], depth)  # type: ignore[misc]
        if issubclass(annotation, BaseModel):
            if not annotation.model_config.get("frozen"):
                name = annotation.__name__
                raise ValueError(f"{name} must be frozen: class {name}(BaseModel, frozen=True)")
            fields = fields_of(annotation).items()
            for _, field in fields:
                _refuse_owner_only(field)
            inner = ",".join(f"{n}:{describe(f.annotation, depth + 1)}" for n, f in fields)
            return f"{{{inner}}}"
    raise ValueError(
        f"{getattr(annotation, '__name__', annotation)} cannot be sent. Use bool, int, float, str, "
        "bytes, an enum, a Literal, a frozen model, or a tuple, list or optional of these"
    )


def fields_of(cls: type[BaseModel]) -> dict[str, FieldInfo]:
    """With forward references resolved."""
    try:
        cls.model_rebuild()
    except PydanticUndefinedAnnotation as error:
        raise UsageError(f"{cls.__name__}: {error.message}") from None
    return cls.model_fields


def has_marker(field: Any, marker: type) -> bool:
    """Whether a field or an `Annotated` type carries the marker, with or without parentheses."""
    metadata = field.metadata if isinstance(field, FieldInfo) else field.__metadata__
    return any(item is marker or isinstance(item, marker) for item in metadata)


def _refuse_owner_only(part: Any) -> None:
    """Ignoring it on a part of a value would give the secret away."""
    if has_marker(part, OwnerOnly):
        raise ValueError("OwnerOnly goes on the whole field: Annotated[T | None, OwnerOnly()]")


def _choices(values: Any) -> str:
    if not all(value is None or isinstance(value, _SCALARS) for value in values):
        raise ValueError("the values of an enum or Literal must be numbers, str or bytes")
    return repr(list(values))


def freeze(value: Any) -> Any:
    """The same value, with no list in it that can change."""
    if isinstance(value, list):
        return FrozenList(map(freeze, value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(freeze, value))  # a named tuple stays one
    if isinstance(value, BaseModel):
        return value.model_copy(update={k: freeze(v) for k, v in value.__dict__.items()})
    return value
