"""The client's ticks: paced by the server's, and ahead of them by the time that an input takes."""

import math
from collections.abc import Callable

from trionet._client.clock import Clock
from trionet._replica.pilot import Pilot
from trionet._schema.game import Game
from trionet._schema.input import Input
from trionet._ticks import PATIENCE, Ticker
from trionet._timing import ClientPacer, Tick

_MOST_LATENESS = 0.1
_MOST_AT_ONCE = 16


class ClientTicker(Ticker):
    def __init__(
        self, game: Game, clock: Clock, pacer: ClientPacer, ended: Callable[[], bool]
    ) -> None:
        super().__init__(clock._host)
        self._rate = game.tick_rate
        self._clock = clock
        self._ended = ended
        self.pacer = pacer
        self.pilot: Pilot | None = None
        self.last: Tick | None = None
        self._clock_steps = 0
        self._in_pass = False
        self._due = 0.0  # of the last tick, on the host's clock
        self._seen = (-math.inf, 0.0)  # when the view was last read, and the tick that it showed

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

    def target(self) -> float:
        """The server time whose tick is due now."""
        return self._clock.now() + (self.pilot.lead.seconds if self.pilot else 0.0)

    def begin(self) -> Tick | None:
        with self._clock._lock:
            if self.pilot is not None:
                if self._clock_steps != self._clock.steps:
                    self._clock_steps = self._clock.steps
                    self.pilot.lead.restart(self._clock.latency)
                if self.pilot.lead.must_jump:
                    self.pacer.jump()
            due, local = self.pacer.wake_at, self._host._now()
            tick = self.pacer.poll(local, self.target(), self._clock._peer.last_heard)
            if tick is not None:
                lateness = min(max(local - due, 0.0), _MOST_LATENESS) if self.last else 0.0
                self.last, self._in_pass, self._due = tick, True, local - lateness
                if self.pilot is not None:
                    self.pilot.begin(tick, self._clock.now() - lateness)
            return tick

    def finish(self) -> None:
        with self._clock._lock:
            self._in_pass = False
            if self.pilot is not None:
                self.pilot.finish(self._clock.now(), self._drawn())

    def submit(self, input: Input) -> None:
        assert self.pilot is not None
        with self._clock._lock:
            self.pilot.submit(input, self._clock.now(), self._drawn())

    def wake_at(self) -> float:
        return self.pacer.wake_at

    def ended(self) -> bool:
        return self._ended()

    def note_view(self, tick: float) -> float:
        """Returns how far through its newest tick the predicted entity should be drawn."""
        local = self._host._now()
        self._seen = (local, tick)
        # A loop that draws once a tick needs no in-between positions, nor their delay.
        return 1.0 if self._in_pass else min(max((local - self._due) * self._rate, 0.0), 1.0)

    def _drawn(self) -> float:
        local, tick = self._seen
        fresh = self._host._now() - local < PATIENCE
        return tick if fresh else self._clock.render_time() * self._rate
