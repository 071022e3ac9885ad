"""Inputs on their way from player to server: their format, and the rule for a missing one.

Each datagram repeats the last few inputs, so one loss costs nothing. A tick that still has none
repeats the newest earlier input, even one that came too late for its own tick, with its `Once`
fields reset. After `HOLD_SECONDS` with no news it is `Input()`.
"""

import math
from collections import deque
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StrictInt, TypeAdapter

from trionet._errors import MalformedError
from trionet._protocol.cbor import decode_untrusted, encode

COPIES = 6
LARGEST_BODY = 400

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


_validate = TypeAdapter(InputBody).validator.validate_python


def parse_untrusted_body(data: bytes) -> InputBody:
    """Raises only `MalformedError`. The inputs' fields are left for whoever needs them."""
    if len(data) > LARGEST_BODY:
        raise MalformedError("an input packet is too long")
    items = decode_untrusted(data)
    try:
        if type(items) is tuple:  # pydantic would take a map too
            body: InputBody = _validate(items)
            if len(body.lags) == len(body.inputs) and body.inputs[0] is not None:
                return body
    except ValueError:
        pass
    raise MalformedError("not an input packet")


class InputSender:
    def __init__(self) -> None:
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
        while len(body := encode([tick, lags[:count], inputs[:count]])) > LARGEST_BODY:
            count -= 1
        return body
