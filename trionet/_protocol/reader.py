"""Reads what `bits` writes. Each code starts where the last ended, so this is plain Python."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from trionet._errors import MalformedError

_WINDOW = 12
"""Codes of up to this many bits are looked up in a table."""

_SHIFTS = 32 - _WINDOW - np.arange(8, dtype=np.uint32)[:, None]
_LONGEST_CODE = 17  # bytes
_TOO_SOON = "a snapshot ends too soon"
_TOO_LARGE = "a number in a snapshot is too large"

_Table = list[tuple[int, int]]
_ALL_CUT = [(0, 0)] * (1 << _WINDOW)


def _unzigzag(number: int) -> int:
    return ~(number >> 1) if number & 1 else number >> 1


@cache
def _table(order: int, signed: bool) -> _Table:
    """For each window, the number that it starts with and its length, which is 0 if it is cut."""
    table = _ALL_CUT.copy() if order < _WINDOW else _ALL_CUT
    for size in range(order + 1, _WINDOW + 1, 2):
        least, spare = 1 << (size + order) // 2, _WINDOW - size
        for code in range(least, 2 * least):
            number = code - (1 << order)
            entry = _unzigzag(number) if signed else number, size
            table[code << spare : code + 1 << spare] = [entry] * (1 << spare)
    return table


_UNSIGNED = [_table(order, False) for order in range(3)]


class UntrustedReader:
    """Reads codes and bytes. Raises only `MalformedError`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._end = 8 * len(data)
        self._at = 0
        self._windows: Sequence[int] = ()

    @property
    def done(self) -> bool:
        return self._at >= self._end

    def _make_windows(self) -> Sequence[int]:
        """The bits that follow each bit. Zeros after the end stop any code that runs over."""
        words = np.ndarray(len(self._data) + 3, ">u4", self._data + bytes(6), strides=(1,))
        windows = (words.astype(np.uint32) >> _SHIFTS & (1 << _WINDOW) - 1).T.astype("H", "C")
        self._windows = windows.ravel().data
        return self._windows

    def number(self, order: int, most: int) -> int:
        table = _UNSIGNED[order] if order < len(_UNSIGNED) else _table(order, False)
        number, size = table[(self._windows or self._make_windows())[self._at]]
        if not size:
            number, size = self._long_code(order, self._at)
        self._at += size
        if self._at > self._end:
            raise MalformedError(_TOO_SOON)
        if number > most:
            raise MalformedError(_TOO_LARGE)
        return number

    def numbers(self, count: int, order: int, most: int) -> list[int]:
        windows, at, table = self._windows or self._make_windows(), self._at, _table(order, False)
        numbers = []
        for _ in range(count):
            number, size = table[windows[at]]
            if not size:
                number, size = self._long_code(order, at)
            if number > most:
                raise MalformedError(_TOO_LARGE)
            at += size
            numbers.append(number)
        if at > self._end:
            raise MalformedError(_TOO_SOON)
        self._at = at
        return numbers

    def lane(self, order: int, start: Sequence[int], other: Sequence[int], slope: int) -> list[int]:
        """Zigzag residuals, each added to its prediction. The caller checks their range."""
        windows, at, table = self._windows or self._make_windows(), self._at, _table(order, True)
        values = []
        for a, b in zip(start, other):  # noqa: B905
            residual, size = table[windows[at]]
            if not size:
                residual, size = self._long_code(order, at)
                residual = _unzigzag(residual)
            at += size
            values.append(a + ((b - a) * slope + 32768 >> 16) + residual)  # chunk.along, inline
        if at > self._end:
            raise MalformedError(_TOO_SOON)
        self._at = at
        return values

    def _long_code(self, order: int, at: int) -> tuple[int, int]:
        piece = self._data[at >> 3 : (at >> 3) + _LONGEST_CODE]
        width = 8 * len(piece) - (at & 7)
        bits = int.from_bytes(piece) & (1 << max(width, 0)) - 1
        size = 2 * (width - bits.bit_length()) + order + 1
        if not bits or size > width:
            raise MalformedError(_TOO_LARGE if len(piece) == _LONGEST_CODE else _TOO_SOON)
        return (bits >> width - size) - (1 << order), size

    def take(self, size: int) -> bytes:
        """The next whole bytes, after any padding."""
        start = (self._at + 7) >> 3
        if start + size > len(self._data):
            raise MalformedError(_TOO_SOON)
        self._at = (start + size) << 3
        return self._data[start : start + size]

    def rest(self) -> bytes:
        return self.take(len(self._data) - ((self._at + 7) >> 3))

    def varint(self, most: int) -> int:
        number = 0
        for shift in range(0, 63, 7):
            byte = self.take(1)[0]
            number |= (byte & 127) << shift
            if number > most:
                break
            if byte < 128:
                return number
        raise MalformedError(_TOO_LARGE)
