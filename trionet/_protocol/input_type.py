"""A game's input class: its wire form, and what stands in for an input that is missing."""

import math
from contextlib import suppress
from typing import Any

from trionet._errors import MalformedError, UsageError
from trionet._protocol.cbor import encode
from trionet._protocol.own import shortest
from trionet._schema.game import GameSchema
from trionet._schema.input import Input, Once
from trionet._schema.schema import first_problem
from trionet._schema.values import has_marker

HOLD_SECONDS = 0.25
LARGEST_INPUT = 256


class InputType:
    def __init__(self, game: GameSchema) -> None:
        assert game.input is not None
        cls = self.cls = game.input.cls
        self.default = cls()
        self.hold_ticks = math.ceil(HOLD_SECONDS * game.tick_rate)
        self._shape = game.input.shape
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
