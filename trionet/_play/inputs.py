"""Inputs on their way from player to server: their format, and the rule for a missing one.

Each datagram repeats the last few inputs, so one loss costs nothing. A tick that still has none
repeats the newest earlier input, even one that came too late for its own tick, with its `Once`
fields reset. After `HOLD_SECONDS` with no news it is `Input()`.
"""

import math
from collections import deque
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StrictInt, TypeAdapter

from trionet._errors import MalformedError, UsageError
from trionet._game.input import Input, Once
from trionet._game.schema import first_problem
from trionet._game.values import has_marker
from trionet._play.own import shortest
from trionet._wire.cbor import decode_untrusted, encode
from trionet._wire.shapes import shape_of

COPIES = 6
HOLD_SECONDS = 0.25
LARGEST_INPUT = 256
LARGEST_BODY = 400

FURTHEST_AHEAD = 2.0
"""Seconds. The server keeps no input for a tick further ahead than this."""

LAG_STEPS = 256
"""Parts of a tick in which a player says how far in the past its view was."""

LONGEST_LAG = 2**24

_Tick = Annotated[StrictInt, Field(ge=0, le=2**53)]
_Lag = Annotated[StrictInt, Field(ge=0, le=LONGEST_LAG)]
_BODY = TypeAdapter(
    tuple[
        _Tick,
        Annotated[tuple[_Lag, ...], Field(min_length=1, max_length=COPIES)],
        Annotated[tuple[tuple[Any, ...] | None, ...], Field(min_length=1, max_length=COPIES)],
    ]
).validator


class InputType:
    def __init__(self, cls: type[Input], tick_rate: float) -> None:
        self.cls = cls
        self.default = cls()
        self.hold_ticks = math.ceil(HOLD_SECONDS * tick_rate)
        self._shape = shape_of(cls)
        self._last_sent: tuple[Input, list[Any], Input] | None = None
        self._last_parsed = "", self.default
        self._once = {
            name: getattr(self.default, name)
            for name, field in cls.model_fields.items()
            if has_marker(field, Once)
        }

    def repeated(self, last: Input, ticks: int = 1) -> Input:
        """What stands in, this many ticks after the last real input."""
        if ticks > self.hold_ticks:
            return self.default
        if all(getattr(last, name) == blank for name, blank in self._once.items()):
            return last
        return last.model_copy(update=self._once)

    def merged(self, waiting: Input, newer: Input) -> Input:
        """The newer of two inputs for one tick, keeping any action that the other asked for."""
        actions = {
            name: getattr(waiting, name)
            for name, blank in self._once.items()
            if getattr(newer, name) == blank != getattr(waiting, name)
        }
        return newer.model_copy(update=actions) if actions else newer

    def as_sent(self, input: Input) -> tuple[list[Any], Input]:
        """The input's wire form, and what the server will make of that."""
        if type(input) is not self.cls:
            raise UsageError(f"this Game's input is {self.cls.__name__}, not {input!r:.80}")
        if self._last_sent is None or self._last_sent[0] is not input:
            try:
                plain = shortest(self._shape.pack(input))
                if len(data := encode(plain)) > LARGEST_INPUT:
                    raise ValueError(
                        f"it takes {len(data)} bytes, and the limit is {LARGEST_INPUT}"
                    )
                self._last_sent = (input, plain, self._shape.unpack(plain))
            except ValueError as error:
                problem = first_problem(error)
                raise UsageError(f"cannot submit this {self.cls.__name__}: {problem}") from None
        return self._last_sent[1:]

    def parse_untrusted(self, plain: tuple[Any, ...]) -> Input:
        spelling = repr(plain)  # unlike equality, this tells 0 from -0.0 and False
        if spelling == self._last_parsed[0]:
            return self._last_parsed[1]
        try:
            input: Input = self._shape.unpack(plain)
        except Exception:  # a game's own validator may raise anything
            raise MalformedError(f"not a valid {self.cls.__name__}") from None
        with suppress(TypeError):
            hash(input)  # one with a list in it can be changed, so ticks must not share it
            self._last_parsed = spelling, input
        return input


class InputSender:
    def __init__(self) -> None:
        self._recent: deque[tuple[int, list[Any]]] = deque(maxlen=COPIES)  # newest first
        self._tick = -1

    def body(self, tick: int, plain: list[Any], lag: float, copies: int = COPIES) -> bytes:
        """[tick, lags, inputs], newest first. None is an input equal to the one before it."""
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


class Applied(NamedTuple):
    input: Input
    lag: float  # ticks by which the player's view trailed this input's tick


class InputBuffer:
    """One player's inputs on the server. Each tick takes one, so sending more gains nothing."""

    def __init__(self, kind: InputType, tick_rate: float) -> None:
        self._kind = kind
        self._rate = tick_rate
        self._waiting: dict[int, Applied] = {}
        self._tick = -1  # the last one applied
        self._newest = -1  # the last one heard of
        self._held: Applied | None = None  # the newest input whose tick has come
        self._held_since = -1
        self._tightest: tuple[int, int] | None = None
        self.current = Applied(kind.default, 0.0)
        self.applied = self.missed = 0

    def receive_untrusted(self, body: bytes, now: float) -> None:
        """`now` is server time. Raises only `MalformedError`."""
        if len(body) > LARGEST_BODY:
            raise MalformedError("an input packet is too long")
        try:
            newest, lags, plains = _BODY.validate_python(decode_untrusted(body))
        except ValueError:
            raise MalformedError("not an input packet") from None
        if len(lags) != len(plains) or plains[0] is None:
            raise MalformedError("not an input packet")
        if newest / self._rate - now > FURTHEST_AHEAD:
            return
        plain = plains[0]
        for tick, lag, changed in zip(range(newest, -1, -1), lags, plains, strict=False):
            plain = plain if changed is None else changed
            if tick in self._waiting:
                continue
            if tick <= self._tick and tick <= self._newest:
                break
            arrived = Applied(self._kind.parse_untrusted(plain), lag / LAG_STEPS)
            if tick <= self._tick:  # too late, but the best guess at what is held down now
                self._held, self._held_since = arrived, self._tick
                break
            self._waiting[tick] = arrived
        if newest > self._newest:
            # The oldest that is news, so that loss counts as the delay that it causes.
            first = max(self._newest + 1, newest - COPIES + 1) if self._newest >= 0 else newest
            self._newest = newest
            report = (round(max(first / self._rate - now, -60.0) * 1000), first)
            self._tightest = min(self._tightest or report, report)

    def advance(self, tick: int) -> None:
        due = [tick] if tick == self._tick + 1 else sorted(self._waiting)
        self._tick = tick
        for number in due:
            if number <= tick and number in self._waiting:
                self._held, self._held_since = self._waiting.pop(number), number
        if self._held is None:
            return
        if self._held_since == tick:
            self.current = self._held
            self.applied += 1
        else:
            stand_in = self._kind.repeated(self._held.input, tick - self._held_since)
            self.current = Applied(stand_in, self._held.lag)
            self.missed += 1

    def take_report(self) -> tuple[int, int] | None:
        """Of the inputs since last time, the one with least time to spare: (ms, its tick)."""
        report, self._tightest = self._tightest, None
        return report
