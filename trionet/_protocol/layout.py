"""An entity type as one audience gets it: its integer columns and boxed fields, and the way back.

A type with owner-only fields has two layouts: one without them, and the owner's, with everything.
"""

import math
from collections.abc import Sequence
from typing import Any

from trionet._errors import MalformedError
from trionet._protocol import rotation
from trionet._schema.entity import assembler
from trionet._schema.schema import LARGEST_INT, LARGEST_STEPS, Boxed, Numeric, Schema
from trionet._schema.values import freeze

# Every entity's boxes start with three of trionet's own. A box is None until it is set.
ABSENT = 0  # True before the entity's spawn and after its despawn
TELEPORTS = 1  # changes at each teleport
OWNER = 2  # the owner's serial number, where the owner has a layout of its own
PARENT = 3  # the first declared field
OWN_BOXES = 3

_SLOW = 100  # steps of a rotation between frames: about four degrees

Row = tuple[int, ...]
Boxes = tuple[Any, ...]


class Layout:
    def __init__(self, index: int, schema: Schema, *, for_owner: bool) -> None:
        self.index = index
        self.schema = schema
        self.for_owner = for_owner
        self.entity = assembler(schema.cls)
        self.box_count = OWN_BOXES + len(schema.boxed)
        self.boxed: dict[int, Boxed] = {
            OWN_BOXES + number: boxed
            for number, boxed in enumerate(schema.boxed)
            if for_owner or not boxed.private
        }
        self._box_names = [(number, boxed.name) for number, boxed in self.boxed.items()]
        self.required = [number for number, boxed in self.boxed.items() if not boxed.optional]
        self.source_columns: list[int] = []  # where each column is in the store
        self.columns: list[Numeric] = []  # each column's field
        self.fields: list[tuple[Numeric, int]] = []  # with the first column of each
        source = 0
        for numeric in schema.numerics:
            if for_owner or not numeric.private:
                self.fields.append((numeric, len(self.columns)))
                self.source_columns += range(source, source + numeric.width)
                self.columns += [numeric] * numeric.width
            source += numeric.width
        self.smooth = [column.smooth for column in self.columns]
        if schema.axes == 3:
            self.smooth[3] = False  # which component of the rotation is largest
        self._is_3d = schema.axes == 3
        self._own_columns = list(enumerate(self.smooth))[7 if self._is_3d else 3 :]
        self.limits = [LARGEST_STEPS + 1 if c.smooth else LARGEST_INT for c in self.columns]
        self.floats = [
            numeric for numeric, _ in self.fields[2:] if numeric.smooth
        ]  # the game's own, after position and rotation
        self._blank = dict.fromkeys(schema.cls.model_fields) | schema.public_defaults
        self._position_scale = schema.numerics[0].scale
        self._own_fields = self.fields[2:]

    def values(self, entity_id: int, row: Row, boxes: Boxes) -> dict[str, Any]:
        """The entity's fields by name."""
        values = self._blank.copy()
        values["id"] = entity_id
        scale = self._position_scale
        if self._is_3d:
            values["position"] = (row[0] / scale, row[1] / scale, row[2] / scale)
            values["rotation"] = rotation.restore(row[3], row[4], row[5], row[6])
        else:
            values["position"] = (row[0] / scale, row[1] / scale)
            values["angle"] = row[2] / self.columns[2].scale
        for numeric, first in self._own_fields:
            if numeric.shape:
                numbers = row[first : first + numeric.width]
                values[numeric.name] = tuple([_restore(numeric, number) for number in numbers])
            else:
                values[numeric.name] = _restore(numeric, row[first])
        for number, name in self._box_names:
            values[name] = boxes[number]
        return values

    def check_untrusted_column(self, column: int, numbers: Sequence[int]) -> None:
        members, limit = self.columns[column].members, self.limits[column]
        if min(numbers) < -limit or max(numbers) > limit:
            raise MalformedError("a number is out of range")
        if members and not all(number in members for number in numbers):
            raise MalformedError("not a member of the enum")

    def parse_untrusted_box(self, number: int, plain: Any) -> Any:
        if number < OWN_BOXES:
            if plain is not None and not isinstance(plain, int):
                raise MalformedError("a built-in box must hold an integer")
            return plain
        if number not in self.boxed:
            raise MalformedError("no such field")
        try:
            return None if plain is None else freeze(self.boxed[number].shape.unpack(plain))
        except (TypeError, ValueError):
            raise MalformedError(f"invalid value for {self.boxed[number].name}") from None

    def between(self, entity_id: int, a: Row, b: Row, boxes: Boxes, share: float) -> dict[str, Any]:
        """As `mix`, for two frames. Unless it turns fast, one can mix the integers themselves."""
        row: Any
        if self._is_3d:
            x, y, z, which, i, j, k = a[:7]
            di, dj, dk = b[4] - i, b[5] - j, b[6] - k
            slow = which == b[3] and abs(di) + abs(dj) + abs(dk) < _SLOW
            row = [x + (b[0] - x) * share, y + (b[1] - y) * share, z + (b[2] - z) * share]
            row += which, i + di * share, j + dj * share, k + dk * share
        else:
            x, y, angle = a[:3]
            slow = abs(b[2] - angle) < self.columns[2].scale
            row = [x + (b[0] - x) * share, y + (b[1] - y) * share, angle + (b[2] - angle) * share]
        if not slow:
            return self.mix(
                self.values(entity_id, a, boxes), self.values(entity_id, b, boxes), share
            )
        for n, smooth in self._own_columns:
            row.append(a[n] + (b[n] - a[n]) * share if smooth else a[n])
        return self.values(entity_id, row, boxes)

    def mix(self, a: dict[str, Any], b: dict[str, Any], share: float) -> dict[str, Any]:
        """`share` of the way from a to b. Past b, only position and rotation go on."""
        values = (a if share <= 1 else b).copy()
        if self._is_3d:
            ax, ay, az = a["position"]
            bx, by, bz = b["position"]
            values["position"] = (
                ax + (bx - ax) * share,
                ay + (by - ay) * share,
                az + (bz - az) * share,
            )
            if a["rotation"] != b["rotation"]:
                values["rotation"] = mix_rotations(a["rotation"], b["rotation"], share)
        else:
            ax, ay = a["position"]
            bx, by = b["position"]
            values["position"] = (ax + (bx - ax) * share, ay + (by - ay) * share)
            values["angle"] = a["angle"] + math.remainder(b["angle"] - a["angle"], math.tau) * share
        if share < 1:
            for numeric in self.floats:
                start, end = a[numeric.name], b[numeric.name]
                if numeric.shape:
                    pairs = zip(start, end, strict=True)
                    values[numeric.name] = tuple([x + (y - x) * share for x, y in pairs])
                else:
                    values[numeric.name] = start + (end - start) * share
        return values


def mix_rotations(a: Sequence[float], b: Sequence[float], share: float) -> tuple[float, ...]:
    """Along the shorter arc, at constant speed."""
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    cos = ax * bx + ay * by + az * bz + aw * bw
    keep, take = 1 - share, share
    if abs(cos) < 0.999:  # closer than this, a straight line is as good and much cheaper
        angle = math.acos(abs(cos))
        keep, take = math.sin(keep * angle), math.sin(take * angle)
    if cos < 0:
        take = -take
    x, y = ax * keep + bx * take, ay * keep + by * take
    z, w = az * keep + bz * take, aw * keep + bw * take
    norm = math.hypot(x, y, z, w) or 1.0
    return (x / norm, y / norm, z / norm, w / norm)


def is_jump(a: Boxes, b: Boxes) -> bool:
    """Whether the way from one state to the next must not be interpolated.

    That is so at a spawn, despawn, teleport or change of parent.
    """
    return a is not b and (a[:OWNER] != b[:OWNER] or a[PARENT] != b[PARENT])


def _restore(numeric: Numeric, number: int) -> Any:
    if numeric.kind == "float":
        return number / numeric.scale
    if numeric.kind == "bool":
        return bool(number)
    return numeric.members[number] if numeric.members else number


def layouts_of(schemas: Sequence[Schema]) -> list[Layout]:
    """Every layout of a game, in the order that numbers them on the wire."""
    layouts: list[Layout] = []
    for schema in schemas:
        for for_owner in (False, True) if schema.public_defaults else (False,):
            layouts.append(Layout(len(layouts), schema, for_owner=for_owner))
    return layouts
