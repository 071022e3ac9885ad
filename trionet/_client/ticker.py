"""The client's ticks: paced by the server's, and ahead of them by the time that an input takes."""

import math
from collections.abc import Callable

from trionet._client.clock import Clock
from trionet._replica.state import ClientState
from trionet._schema.input import Input
from trionet._ticks import PATIENCE, Ticker
from trionet._timing import Tick

_MOST_AT_ONCE = 16


class ClientTicker(Ticker):
    def __init__(self, state: ClientState, clock: Clock, ended: Callable[[], bool]) -> None:
        super().__init__(clock._host)
        self._state = state
        self._clock = clock
        self._ended = ended
        self._clock_steps = 0
        self.transmit: Callable[[bytes], None] = clock._peer.send_input

    async def run(self) -> None:
        """Keeps inputs going out while the game iterates no ticks."""
        wake_at = -math.inf
        while self._clock._peer.close_reason is None:
            await self._host._sleep_until(wake_at)
            with self._clock._lock:
                # All that are due, as a game that draws inside trio may leave little time.
                for _ in range(_MOST_AT_ONCE):
                    unattended = self.run_if_unattended()
                    if not unattended or self.wake_at() > self._host._now():
                        break
                wake_at = self.wake_at() if unattended else self._host._now() + PATIENCE / 2

    def begin(self) -> Tick | None:
        clock = self._clock
        with clock._lock:
            if self._clock_steps != clock.steps:
                self._clock_steps = clock.steps
                self._state.start(clock.latency)
            return self._state.begin_tick(self._host._now(), clock.now(), clock._peer.last_heard)

    def finish(self) -> None:
        with self._clock._lock:
            if body := self._state.finish_tick(self._host._now(), self._clock.now()):
                self.transmit(body)

    def submit(self, input: Input) -> None:
        with self._clock._lock:
            if body := self._state.submit(input, self._host._now(), self._clock.now()):
                self.transmit(body)

    def wake_at(self) -> float:
        return self._state.wake_at

    def ended(self) -> bool:
        return self._ended()
