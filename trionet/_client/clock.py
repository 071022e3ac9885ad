"""The client's estimate of server time, and the task that keeps it true."""

import math
import threading

from trionet._io import Host
from trionet._replica.state import ClientState
from trionet._timing import ClockSync, TimeFrame, Timing
from trionet._transport import Peer


class Clock:
    """Server time as a client estimates it. Safe to read from any thread."""

    def __init__(self, host: Host, peer: Peer, state: ClientState, timing: Timing) -> None:
        self._host = host
        self._peer = peer
        # Each reading of the host's clock is used under this, so that none is used out of order.
        self._lock = threading.RLock()
        self._sync = ClockSync(timing, host._now())
        self._render = state.render
        self._state = state
        self._changed = host._signal()
        self._synced = host._signal()
        peer.on_time = self._on_time

    def now(self) -> float:
        """Estimated server time, in seconds. Never decreases."""
        with self._lock:
            return self._sync.now(self._host._now())

    def render_time(self) -> float:
        """The server time that `view()` shows: `now()` less the interpolation delay."""
        with self._lock:
            return self._render.time(self.now())

    @property
    def rtt(self) -> float:
        """The round trip to the server, in seconds."""
        return self._sync.rtt

    @property
    def latency(self) -> float:
        """Half the round trip."""
        return self._sync.rtt / 2

    @property
    def offset(self) -> float:
        """This machine's clock less server time."""
        with self._lock:
            return self._sync.offset(self._host._now())

    @property
    def error_bound(self) -> float:
        """How far `now()` may be from the server's clock, even on a lopsided route."""
        with self._lock:
            return self._sync.error_bound(self._host._now())

    @property
    def steps(self) -> int:
        """How many times `now()` has jumped forward, as after a suspend."""
        return self._sync.steps

    @property
    def interpolation_delay(self) -> float:
        """How far render time trails `now()`. Set a number to fix it, or None to let it adapt."""
        with self._lock:
            return self._render.delay(self.now())

    @interpolation_delay.setter
    def interpolation_delay(self, seconds: float | None) -> None:
        with self._lock:
            self._render.setting = seconds

    @property
    def buffer_depth(self) -> float:
        """How far the newest frame is ahead of render time. Below zero, the view is guessing."""
        newest = self._state.newest_frame
        return newest - self.render_time() if newest > -math.inf else 0.0

    async def sleep(self, seconds: float) -> None:
        """Wait on this clock. Unlike `trio.sleep`, this keeps a simulated run repeatable."""
        end = self.now() + seconds
        while True:
            with self._lock:
                local = self._sync.local_at(end) if end < math.inf else end
            await self._host._sleep_until(local)
            if self.now() >= end - 1e-6:
                return

    async def _run(self) -> None:
        """The time-sync task."""
        while self._peer.close_reason is None:
            with self._lock:
                if frame := self._sync.poll(self._host._now()):
                    self._peer.send_time(*frame)
            await self._changed.wait(self._sync.wake_at)

    def _on_time(self, frame: TimeFrame, arrived: float) -> None:
        with self._lock:
            sync = self._sync
            was_synced, wake_at = sync.synced, sync.wake_at
            sync.receive(frame, arrived, self._host._now(), self._peer.session.rtt.latest)
            if sync.synced and not was_synced:
                self._state.start(sync.rtt / 2)
                self._synced.notify()
            if sync.wake_at < wake_at:
                self._changed.notify()
