"""Inputs on their way from player to server: their format, and the rule for a missing one.

Each datagram repeats the last few inputs, so one loss costs nothing. A tick that still has none
repeats the newest earlier input, even one that came too late for its own tick, with its `Once`
fields reset. After `HOLD_SECONDS` with no news it is `Input()`.
"""

import math
from collections import deque
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StrictInt

from trionet._errors import MalformedError
from trionet._protocol.cbor import decode_untrusted, encode
from trionet._protocol.packed_inputs import InputPacker
from trionet._protocol.packets import named, validator

COPIES = 6
LARGEST_BODY = 400

SURE_COPIES, SPARE_BITS = 4, 160
"""A packed body holds more than four inputs only within 160 bits: they are rarely of use."""

FURTHEST_AHEAD = 2.0
"""Seconds. The server keeps no input for a tick further ahead than this."""

LAG_STEPS = 256
"""Parts of a tick in which a player says how far in the past its view was."""

LONGEST_LAG = 2**24

_Tick = Annotated[StrictInt, Field(ge=0, le=2**53)]
_Lag = Annotated[StrictInt, Field(ge=0, le=LONGEST_LAG)]
_Copies = Field(min_length=1, max_length=COPIES)


class InputBody(NamedTuple):
    tick: _Tick
    lags: Annotated[tuple[_Lag, ...], _Copies]
    """For `tick` and those before it, newest first, in `LAG_STEPS`."""
    inputs: Annotated[tuple[tuple[Any, ...] | None, ...], _Copies]
    """The fields of each. None is an input equal to the one listed before it."""


_validate = validator(InputBody)


def parse_untrusted_body(data: bytes) -> InputBody:
    """Raises only `MalformedError`. The inputs' fields are left for whoever needs them."""
    if len(data) > LARGEST_BODY:
        raise MalformedError("an input packet is too long")
    items = decode_untrusted(data)
    try:
        _, lags, inputs = checked = _validate(items)
        if len(lags) == len(inputs) and inputs[0] is not None:
            return named(InputBody, checked)
    except ValueError:
        pass
    raise MalformedError("not an input packet")


def is_packed(data: bytes) -> bool:
    return data[:1] < b"\x80"  # where CBOR's arrays start


def parse_untrusted_packed(data: bytes, packer: InputPacker, tick: int, most: int) -> InputBody:
    """As `parse_untrusted_body`, for the `most` newest inputs of a packed body for `tick`."""
    if len(data) > LARGEST_BODY:
        raise MalformedError("an input packet is too long")
    lags, inputs = packer.read_untrusted(data, most)
    if any(len(encode(plain)) > LARGEST_BODY for plain in inputs):
        raise MalformedError("an input is too long")
    try:
        return named(InputBody, _validate((tick, tuple(lags), tuple(inputs))))
    except ValueError:
        raise MalformedError("not an input packet") from None


class InputSender:
    def __init__(self, packer: InputPacker | None = None) -> None:
        self._packer = packer
        self._copies: list[str] = []  # the bits of those in `_recent`, as far as they have any
        self._recent: deque[tuple[int, list[Any]]] = deque(maxlen=COPIES)  # newest first
        self._tick = -1

    def body(self, tick: int, plain: list[Any], lag: float, copies: int = COPIES) -> bytes:
        """An `InputBody`, with this input and as many before it as `copies` allows."""
        if tick != self._tick + 1:
            self._recent.clear()
        self._tick = tick
        if self._recent and repr(plain) == repr(last := self._recent[0][1]):  # 0 is not -0.0
            plain = last
        # Rounded up, so that the server never rewinds to a frame that the view had not reached.
        self._recent.appendleft((min(max(math.ceil(lag * LAG_STEPS), 0), LONGEST_LAG), plain))
        lags, plains = zip(*self._recent, strict=True)
        inputs = [None if n and p is plains[n - 1] else p for n, p in enumerate(plains)]
        count = min(len(inputs), copies)
        if self._packer and (packed := self._packed(self._packer, lags[:count], plains)):
            return packed
        while len(body := encode([tick, lags[:count], inputs[:count]])) > LARGEST_BODY:
            count -= 1
        return body

    def _packed(
        self, packer: InputPacker, lags: tuple[int, ...], plains: tuple[Any, ...]
    ) -> bytes | None:
        """None if an input can only go as CBOR, as infinity does."""
        older, self._copies = self._copies, []
        with suppress(ValueError):
            self._copies.append(packer.copy(plains[0]))
            if len(plains) > 1:
                self._copies += [packer.copy(plains[1], plains[0]), *older[1 : len(plains) - 1]]
        if len(self._copies) < len(lags):
            return None
        copies = self._copies[: len(lags)]
        while len(copies) > SURE_COPIES and sum(map(len, copies)) > SPARE_BITS:
            copies.pop()
        body = packer.body(self._tick, lags[: len(copies)], copies)
        return body if len(body) <= LARGEST_BODY else None
