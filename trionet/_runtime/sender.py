"""The one send path: flushes links when they ask, and transmits what they wrote."""

from collections.abc import Callable, Collection
from heapq import heapify, heappop, heappush
from math import inf

from trionet._io import Host, Socket
from trionet._link.link import Link

COARSE = 0.25
RUN = 128
"""Links flushed before any of their datagrams is transmitted, so that none waits long."""


class Sender:
    """Most deadlines only ever move later, and cost nothing here."""

    def __init__(self, host: Host, socket: Socket, on_ended: Callable[[Link], object]) -> None:
        """`on_ended` gets each link that has ended, once its last words have left."""
        self._now = host.now
        self._send = socket.send
        self._on_ended = on_ended
        self._signal = host.signal()
        self._heap: list[tuple[float, int, Link]] = []
        self._count = 0
        self._tidy_at = 64
        self._soon: dict[Link, None] = {}
        self._sleeping_until = -inf
        self.spent = 0.0
        """Seconds of work so far."""

    def soon(self, link: Link) -> None:
        """Flush once the running tasks have had their turn, so that messages share datagrams."""
        if link.ending is not None:
            self.flush((link,))  # now, as this task may be about to be cancelled
            return
        if not self._soon:
            self._wake()
        self._soon[link] = None

    def flush(self, links: Collection[Link]) -> None:
        """First seals, then transmits: a system call drives the interpreter out of the caches."""
        now, send = self._now(), self._send
        for link in links:
            link.flush(now)
        for link in links:
            for datagram, address in link.outgoing:
                try:
                    send(datagram, address)
                except OSError:
                    link.counters.drops["send_error"] += 1
            link.outgoing.clear()
        for link in links:
            if link.ending is None:
                deadline = link.deadline()
                if deadline < link.wake_at:
                    self._schedule(link, deadline, now)
            elif link.wake_at != -inf:
                link.wake_at = -inf
                self._on_ended(link)

    async def run(self) -> None:
        heap = self._heap
        while True:
            await self._signal.wait(self._sleeping_until)
            self._sleeping_until = -inf
            now = self._now()
            due, self._soon = self._soon, {}
            while heap and (heap[0][0] <= now or heap[0][0] != heap[0][2].wake_at):
                deadline, _, link = heappop(heap)
                if deadline == link.wake_at:
                    link.wake_at = inf
                    due[link] = None
            links = list(due)
            for first in range(0, len(links), RUN):
                self.flush(links[first : first + RUN])
            self.spent += self._now() - now
            self._sleeping_until = now if self._soon else heap[0][0] if heap else inf

    def _schedule(self, link: Link, deadline: float, now: float) -> None:
        if deadline > now + 2 * COARSE:
            # It will most likely have moved by then. Early, many links share one wake-up.
            deadline -= deadline % COARSE
        link.wake_at = deadline
        self._count += 1
        heappush(self._heap, (deadline, self._count, link))
        if len(self._heap) > self._tidy_at:
            self._heap[:] = [entry for entry in self._heap if entry[0] == entry[2].wake_at]
            heapify(self._heap)
            self._tidy_at = 2 * len(self._heap) + 64
        if deadline < self._sleeping_until:
            self._wake()

    def _wake(self) -> None:
        self._sleeping_until = -inf
        self._signal.notify()
