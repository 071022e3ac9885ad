"""Hands ticks to the game's loop, and runs them itself while there is none. Both sides use it."""

import dataclasses
import math
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

import trio

from trionet._errors import UsageError
from trionet._io import Host
from trionet._timing import Tick

PATIENCE = 0.25
"""Seconds that a loop may stay away before its pass is ended and ticks go on without it."""


class Ticker(ABC):
    def __init__(self, host: Host) -> None:
        self._host = host
        self._loop: weakref.ref[_Loop] | None = None
        self._waiting = False
        self.asked_at = -math.inf

    @abstractmethod
    def begin(self) -> Tick | None:
        """Start a pass, if one is due."""

    @abstractmethod
    def finish(self) -> None:
        """End the pass in progress, if there is one."""

    @abstractmethod
    def wake_at(self) -> float:
        """When, on the host's clock, the next pass is due."""

    @abstractmethod
    def ended(self) -> bool:
        """Whether there will be no more ticks. May raise to say why."""

    def read_network(self) -> bool:
        """Called as a loop's pass falls due. Returns whether that woke other tasks."""
        return False

    def loop(self) -> AsyncIterator[Tick]:
        return _Loop(self)

    def unattended(self) -> bool:
        if self._waiting:
            return False
        abandoned = self._loop is not None and self._loop() is None
        return abandoned or self._host._now() - self.asked_at >= PATIENCE

    def run_if_unattended(self) -> bool:
        """Run a due pass that no loop will ask for. Returns whether ticks are unattended."""
        if not self.unattended():
            return False
        self.finish()
        self.begin()
        self.finish()
        return True

    async def _next(self, loop: "_Loop") -> Tick:
        other = self._loop and self._loop()
        task = trio.lowlevel.current_task()
        if self._waiting or (
            other and other is not loop and other.task is not task and not self.unattended()
        ):
            raise UsageError("two loops are iterating ticks() at once; there can be only one")
        self._loop, loop.task = weakref.ref(loop), task
        self._waiting = True
        try:
            self.finish()
            while True:
                # Even when the tick is overdue, so that catching up never starves the network.
                await self._host._sleep_until(self.wake_at())
                if self.read_network():
                    # Handlers act, then their answers leave. One more turn, as trio shuffles.
                    for _ in range(3):
                        await trio.lowlevel.checkpoint()
                if self.ended():
                    raise StopAsyncIteration
                if tick := self.begin():
                    self.asked_at = self._host._now()
                    return tick
        except BaseException:
            self.asked_at = -math.inf
            raise
        finally:
            self._waiting = False


def after(previous: Tick | None, tick: Tick) -> Tick:
    """`tick`, also counting as skipped any that ran while its loop was away."""
    if previous is None or tick.number - previous.number - 1 == tick.skipped:
        return tick
    return dataclasses.replace(tick, skipped=tick.number - previous.number - 1)


class _Loop:
    """Not a generator, so that `break` leaves nothing to clean up."""

    def __init__(self, ticker: Ticker) -> None:
        self._ticker = ticker
        self._last: Tick | None = None
        self.task: trio.lowlevel.Task | None = None

    def __aiter__(self) -> "_Loop":
        return self

    async def __anext__(self) -> Tick:
        self._last = after(self._last, await self._ticker._next(self))
        return self._last
