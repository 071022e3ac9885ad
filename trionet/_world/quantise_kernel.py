# cython: boundscheck=False, wraparound=False, initializedcheck=False, cdivision=True
# cython: overflowcheck=False, nonecheck=False
"""`quantise`, one number at a time. It is used only when compiled, and as the tests' oracle."""

import math
from typing import Any

FLOAT, ROTATION, INT, BOOL, ENUM = range(5)
KINDS = {
    "float": FLOAT,
    "angle": FLOAT,
    "rotation": ROTATION,
    "int": INT,
    "bool": BOOL,
    "enum": ENUM,
}


def _nearest(number: float) -> int:
    """`round`, for numbers under 2**51: adding this much leaves no bits for a fraction."""
    return int((number + 6755399441055744.0) - 6755399441055744.0)


class Quantiser:
    def __init__(
        self, firsts: Any, wholes: Any, floats: Any, members: Any, rotation_scale: float
    ) -> None:
        self._firsts = firsts  # (types + 1,): where each one's fields start in the next two
        self._wholes = wholes  # (fields, 6): kind, width, lowest, highest, first member, members
        self._floats = floats  # (fields, 3): scale, lowest, highest
        self._members = members
        self._rotation_scale = rotation_scale

    def quantise(self, ints: Any, reals: Any, frame: Any) -> bool:
        """Takes stores' buffers, joined, as both kinds of cell. False at the first bad value."""
        self._ints, self._reals, self._frame = ints, reals, frame
        cell = 0
        while cell < len(ints):
            number, self._count, capacity = ints[cell], ints[cell + 1], ints[cell + 2]
            self._places, column = cell + 3, 0
            cell += 3 + capacity
            for field in range(self._firsts[number], self._firsts[number + 1]):
                kind, width = self._wholes[field, 0], self._wholes[field, 1]
                if kind == FLOAT:
                    good = self._round(field, width, cell, column)
                elif kind == ROTATION:
                    good = self._turn(field, cell, column)
                else:
                    good = self._copy(field, width, cell, column)
                if not good:
                    return False
                cell += width * capacity
                column += width
        return True

    def _round(self, field: int, width: int, cell: int, column: int) -> bool:
        ints, reals, frame = self._ints, self._reals, self._frame
        scale, low, high = self._floats[field, 0], self._floats[field, 1], self._floats[field, 2]
        first_step, last_step = self._wholes[field, 2], self._wholes[field, 3]
        for row in range(self._count):
            place = ints[self._places + row] + column
            for item in range(width):
                value = reals[cell + row * width + item]
                if not low <= value <= high:
                    return False
                frame[place + item] = min(max(_nearest(value * scale), first_step), last_step)
        return True

    def _turn(self, field: int, cell: int, column: int) -> bool:
        ints, reals, frame = self._ints, self._reals, self._frame
        low, high = self._floats[field, 1], self._floats[field, 2]
        for row in range(self._count):
            at, place = cell + 4 * row, ints[self._places + row] + column
            x, y, z, w = reals[at], reals[at + 1], reals[at + 2], reals[at + 3]
            xx, yy, zz, ww = x * x, y * y, z * z, w * w
            squares = (xx + yy) + (zz + ww)
            if not (squares >= 1e-12 and low <= min(x, y, z, w) and max(x, y, z, w) <= high):
                return False
            late = max(zz, ww) >= max(xx, yy)
            which = 2 * late + (late & (ww >= zz) | (late ^ 1) & (yy >= xx))
            scale = self._rotation_scale / math.sqrt(squares)
            frame[place + 1] = _nearest(x * scale)
            frame[place + 2] = _nearest(y * scale)
            frame[place + 3] = _nearest(z * scale)
            frame[place + ((which + 1) & 3)] = _nearest(w * scale)  # if w is largest, in vain
            frame[place] = which + 4 * (reals[at + which] < 0)
        return True

    def _copy(self, field: int, width: int, cell: int, column: int) -> bool:
        ints, frame = self._ints, self._frame
        kind, low, high = self._wholes[field, 0], self._wholes[field, 2], self._wholes[field, 3]
        for row in range(self._count):
            place = ints[self._places + row] + column
            for item in range(width):
                value = ints[cell + row * width + item]
                if kind == BOOL:
                    value = int(value != 0)
                elif not (self._is_member(field, value) if kind == ENUM else low <= value <= high):
                    return False
                frame[place + item] = value
        return True

    def _is_member(self, field: int, value: int) -> bool:
        first = self._wholes[field, 4]
        for index in range(first, first + self._wholes[field, 5]):
            if self._members[index] == value:
                return True
        return False
