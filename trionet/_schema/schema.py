"""Reads an entity class: which fields are numeric columns, and which travel boxed, as CBOR."""

import math
from dataclasses import dataclass
from enum import Enum, Flag
from types import GenericAlias
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from trionet._errors import UsageError
from trionet._schema.entity import Entity, Entity2D, EntityBase, OwnerOnly, Precision, assembler
from trionet._schema.shapes import Shape, shape_of_state
from trionet._schema.values import describe, fields_of, freeze, has_marker

LARGEST_STEPS = 2**40
"""A float's range, in steps of its precision: a million kilometres at 1 mm."""

LARGEST_INT = 2**60
MOST_COLUMNS = 60
LONGEST_VECTOR = 16
ANGLE_STEP = 0.001

Kind = Literal["float", "angle", "rotation", "int", "bool", "enum"]


@dataclass(frozen=True, slots=True)
class Numeric:
    """A field held in numpy columns."""

    name: str
    kind: Kind
    shape: tuple[int, ...]  # () for a scalar
    scale: float  # steps per unit
    low: float
    high: float
    private: bool
    members: dict[int, Enum]  # of an enum
    step_range: tuple[int, int] | None  # where rounding alone could pass `low` or `high`

    @property
    def width(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def smooth(self) -> bool:
        return self.kind in ("float", "angle", "rotation")

    def fault(self, value: Any) -> str | None:
        """Why this value cannot be sent, if so."""
        for number in value if self.shape else (getattr(value, "value", value),):
            if not self.low <= number <= self.high:
                if not isinstance(number, int) and not math.isfinite(number):
                    return f"{number} is not a finite number"
                return f"{number} is outside {self.low:g} to {self.high:g}"
            if self.members and number not in self.members:
                return f"{number} is not a member of its enum"
        if self.kind == "rotation" and math.hypot(*value) < 1e-6:
            return "a rotation cannot be all zeros"
        return None


@dataclass(frozen=True, slots=True)
class Boxed:
    """A field held as a Python value, and sent whole when it changes."""

    name: str
    private: bool
    optional: bool
    shape: Shape


class Schema:
    def __init__(self, cls: type[EntityBase], precision: float) -> None:
        if not (isinstance(cls, type) and issubclass(cls, Entity | Entity2D)):
            raise UsageError(f"entities must be subclasses of Entity or Entity2D, not {cls!r}")
        fields_of(cls)
        if cls.model_config.get("frozen"):
            raise UsageError(
                f"{cls.__name__} cannot be frozen: the server changes it by assignment"
            )
        self.cls = cls
        self.writable = assembler(cls, sealed=False)
        self._precision = precision
        self.name = cls.__name__
        self.everywhere = cls._everywhere
        self.axes = 3 if issubclass(cls, Entity) else 2
        self.numerics: list[Numeric] = []
        self.boxed: list[Boxed] = []
        self.adapters: dict[str, TypeAdapter[Any]] = {}
        self.bare: dict[str, TypeAdapter[Any]] = {}  # of numeric fields, with no validator
        self.public_defaults: dict[str, Any] = {}
        self._words = [self.name, str(cls._everywhere)]
        base = Entity if self.axes == 3 else Entity2D
        self._check_built_in_fields(base)
        # The built-in fields come first, wherever a mixin has put them.
        for name in base.model_fields | cls.model_fields:
            if name != "id":
                try:
                    self._add(name, cls.model_fields[name])
                except ValueError as error:
                    raise UsageError(f"{self.name}.{name}: {error}") from None
        if sum(numeric.width for numeric in self.numerics) > MOST_COLUMNS:
            raise UsageError(f"{self.name} has more than {MOST_COLUMNS} numbers in its fields")
        decorators = cls.__pydantic_decorators__
        self.needs_whole_model = bool(
            decorators.field_validators
            or decorators.model_validators
            or any("'with-info'" in repr(a.core_schema) for a in self.adapters.values())
            or cls.model_config != base.model_config
            or any(field.frozen for field in cls.model_fields.values())
        )
        """Whether an assignment must go through pydantic's own, slower path."""
        self.description = " ".join(self._words)

    def _check_built_in_fields(self, base: type[EntityBase]) -> None:
        for name, original in base.model_fields.items():
            field = self.cls.model_fields[name]
            if field.annotation != original.annotation or has_marker(field, OwnerOnly):
                raise UsageError(
                    f"{self.name}.{name} comes with every entity: "
                    "it cannot change its type or be owner-only"
                )
        if "ids" in self.cls.model_fields:
            raise UsageError(f"{self.name}.ids: that name is taken by the entity's table")

    def _add(self, name: str, field: FieldInfo) -> None:
        annotation: Any = field.annotation
        shape = describe(annotation)
        # A subclass that only gives a new default must not give the secret away.
        private = any(
            has_marker(base.model_fields[name], OwnerOnly)
            for base in self.cls.__mro__
            if issubclass(base, BaseModel) and name in base.model_fields
        )
        if private:
            if field.is_required():
                raise ValueError("an owner-only field needs a default, for other players to read")
            self.public_defaults[name] = freeze(field.get_default(call_default_factory=True))
        checked: Any = Annotated[annotation, *field.metadata] if field.metadata else annotation
        self.adapters[name] = TypeAdapter(checked)
        item, size, metadata = _unwrap(annotation, field.metadata)
        stated = next((m.step for m in metadata if isinstance(m, Precision)), None)
        numeric = self._numeric(name, item, size, metadata, stated, private)
        if stated is not None and (numeric is None or numeric.kind not in ("float", "angle")):
            raise ValueError("Precision is for a float or a tuple of floats")
        if numeric is None:
            packing = shape_of_state(annotation, name)
            self.boxed.append(Boxed(name, private, _takes_none(packing), packing))
        else:
            self.numerics.append(numeric)
            bare: Any = GenericAlias(tuple, (item,) * size[0]) if size else item
            self.bare[name] = TypeAdapter(bare)
        self._words.append(f"{name}:{shape}:{numeric and numeric.scale}:{private}")

    def _numeric(
        self,
        name: str,
        item: Any,
        shape: tuple[int, ...],
        metadata: list[Any],
        stated: float | None,
        private: bool,
    ) -> Numeric | None:
        kind: Kind
        members: dict[int, Enum] = {}
        scale, limit = 1.0, LARGEST_INT
        if item is float:
            turns: dict[str, Kind] = (
                {"rotation": "rotation"} if self.axes == 3 else {"angle": "angle"}
            )
            kind = turns.get(name, "float")
            scale = round(1 / (stated or (ANGLE_STEP if kind == "angle" else self._precision)), 9)
            limit = LARGEST_STEPS
        elif item is int:
            kind = "int"
        elif item is bool:
            kind = "bool"
        elif not shape and _is_int_enum(item):
            kind, members = "enum", {member.value: member for member in item}
        else:
            return None
        low, high = _range(metadata, limit / scale, whole=item is not float)
        steps = _step_range(float(low), float(high), scale) if item is float else None
        return Numeric(name, kind, shape, scale, low, high, private, members, steps)


def first_problem(error: ValueError) -> str:
    """One line from a pydantic error, or from any other."""
    if isinstance(error, ValidationError):
        problem = error.errors(include_url=False)[0]
        if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
            return f"too few items (got {problem['input']!r:.80})"
        return f"{problem['msg']} (got {problem['input']!r:.80})"
    return str(error)


def _unwrap(hint: Any, metadata: list[Any]) -> tuple[Any, tuple[int, ...], list[Any]]:
    """A scalar's type, or that of a vector's items; its shape; and the options of either."""
    shape: tuple[int, ...] = ()
    args = get_args(hint)
    if get_origin(hint) is tuple and len(args) == args.count(args[0]) <= LONGEST_VECTOR:
        item = FieldInfo.from_annotation(args[0])
        hint, shape, metadata = item.annotation, (len(args),), metadata + item.metadata
    return getattr(hint, "__supertype__", hint), shape, metadata


def _takes_none(shape: Shape) -> bool:
    try:
        shape.pack(None)
    except (TypeError, ValueError):
        return False
    return True


def _is_int_enum(item: Any) -> bool:
    return (
        isinstance(item, type)
        and issubclass(item, Enum)
        and not issubclass(item, Flag)
        and all(type(member.value) is int and abs(member.value) < LARGEST_INT for member in item)
    )


def _range(metadata: list[Any], limit: float, *, whole: bool) -> tuple[float, float]:
    """The inclusive range that the wire and the field's own constraints allow."""
    low, high = (-int(limit), int(limit)) if whole else (-limit, limit)
    for rule in metadata:
        if (bound := getattr(rule, "ge", None)) is not None:
            low = max(low, bound)
        if (bound := getattr(rule, "gt", None)) is not None:
            low = max(low, math.floor(bound) + 1 if whole else math.nextafter(bound, math.inf))
        if (bound := getattr(rule, "le", None)) is not None:
            high = min(high, bound)
        if (bound := getattr(rule, "lt", None)) is not None:
            high = min(high, math.ceil(bound) - 1 if whole else math.nextafter(bound, -math.inf))
    return low, high


def _step_range(low: float, high: float, scale: float) -> tuple[int, int] | None:
    """The first and last whole steps within the range, if its ends round to outside it."""
    nearest = round(low * scale), round(high * scale)
    first, last = nearest[0] + (nearest[0] / scale < low), nearest[1] - (nearest[1] / scale > high)
    if first > last:
        raise ValueError("no step of its precision lies within its bounds")
    return None if (first, last) == nearest else (first, last)
