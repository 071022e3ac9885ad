"""The task that drains a socket.

Waking for each datagram costs more than handling it. So while they come thick and fast, the task
rests between reads. Only a socket that stamps arrivals may be left waiting like
that, which keeps the wait out of round trips and clocks.
"""

import math
from collections.abc import Callable

from trionet._io import BATCH, Datagram, Host, Socket
from trionet._link.counters import Counters
from trionet._runtime.failures import Failures

MOST_UNREAD = 128
"""About how many datagrams may wait in the kernel, whose buffer can be as small as 200 kB."""

ERRORS_BEFORE_PAUSE = 64


class Receiver:
    def __init__(
        self,
        host: Host,
        socket: Socket,
        counters: Counters,
        failures: Failures,
        on_batch: Callable[[list[Datagram]], bool],
    ) -> None:
        self._host = host
        self._socket = socket
        self._counters = counters
        self._failures = failures
        self._on_batch = on_batch
        self._timer = host.signal()
        self._errors = 0
        self._read_at = self._rests_until = -math.inf
        self.rest = 0.0
        """The longest that a datagram may be left unread."""

    async def run(self) -> None:
        while True:
            if (until := self._rests_until) == -math.inf:
                await self._socket.wait_readable()
            else:
                await self._timer.wait(until)
            # `read` may have been called meanwhile, and begun another rest.
            if self._rests_until == until or self._rests_until <= self._host.now():
                self.read()

    def read(self) -> bool:
        """Take what has arrived. Returns what `on_batch` does."""
        now, self._rests_until = self._host.now(), -math.inf
        try:
            batch = self._socket.read()
        except OSError as error:
            # Windows reports a dead peer as an error on the shared socket, so errors end nothing.
            self._counters.drops["receive_error"] += 1
            self._failures.note("ignoring an error from the socket: %s", error)
            self._errors += 1
            if self._errors % ERRORS_BEFORE_PAUSE == 0:
                self._rests_until = now + 0.001
            return False
        if not batch:
            return False
        gap = abs(now - self._read_at) / len(batch)
        if 2 * gap < self.rest and self._socket.stamped and len(batch) < BATCH:
            self._rests_until = now + min(self.rest, gap * MOST_UNREAD)
            self._timer.postpone(self._rests_until)
        self._errors, self._read_at = 0, now
        return self._on_batch(batch)
