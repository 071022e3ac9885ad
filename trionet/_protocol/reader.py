"""Reads what `bits` writes. Each code starts where the last ended, so numpy is no use."""

from functools import cache

from trionet._errors import MalformedError
from trionet._protocol.layout import Rows

_WINDOW = 12
"""Codes of up to this many bits are looked up in a table."""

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


class UntrustedReader:
    """Reads codes and bytes. Raises only `MalformedError`."""

    def __init__(self, data: bytes) -> None:
        self._data = data + bytes(3)  # zeros, which stop any code that runs over
        self._end = 8 * len(data)
        self._at = 0

    @property
    def done(self) -> bool:
        return self._at >= self._end

    def number(self, order: int, most: int) -> int:
        data, at = self._data, self._at
        byte = at >> 3
        window = (data[byte] << 16 | data[byte + 1] << 8 | data[byte + 2]) >> 12 - (at & 7) & 4095
        number, size = _table(order, False)[window]
        if not size:
            number, size = self._long_code(order, at)
        self._at = at + size
        if self._at > self._end:
            raise MalformedError(_TOO_SOON)
        if number > most:
            raise MalformedError(_TOO_LARGE)
        return number

    def lane(self, rows: Rows, first: int, count: int, order: int, slope: int, limit: int) -> None:
        """Fill one column of `count` rows, from the number at `first` on.

        Each is a zigzag residual plus its prediction, from the rows `count` and `2 * count` further
        on. Those must be within `limit` either way, as the results are. With no order, below 0, the
        residuals are 0.
        """
        data, at, end = self._data, self._at, self._end
        table = _table(order, True) if order >= 0 else _ALL_CUT
        numbers, width, frame, residual = rows.view, rows.width, count * rows.width, 0
        for row in range(count):
            if order >= 0:
                byte = at >> 3
                window = data[byte] << 16 | data[byte + 1] << 8 | data[byte + 2]
                residual, size = table[window >> 12 - (at & 7) & 4095]
                if not size:
                    number, size = self._long_code(order, at)
                    if number >> 63:
                        raise MalformedError(_TOO_LARGE)
                    residual = _unzigzag(number)
                at += size
                if at > end:
                    raise MalformedError(_TOO_SOON)
            n = first + row * width
            a, b = numbers[n + frame], numbers[n + frame + frame]
            value = a + ((b - a) * slope + 32768 >> 16) + residual  # chunk.along, inline
            if not -limit <= value <= limit:
                raise MalformedError(_TOO_LARGE)
            numbers[n] = value
        self._at = at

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
        if start + size > self._end >> 3:
            raise MalformedError(_TOO_SOON)
        self._at = (start + size) << 3
        return self._data[start : start + size]

    def rest(self) -> bytes:
        return self.take((self._end >> 3) - ((self._at + 7) >> 3))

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
