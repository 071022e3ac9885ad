"""The two tasks behind an endpoint: one reads its socket, one runs the timers of all its peers."""

import logging
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from heapq import heapify, heappop, heappush
from typing import Protocol

import trio

from trionet._io import Datagram, Host, Socket
from trionet._link.stats import Counters
from trionet._log import Throttle

logger = logging.getLogger("trionet")

ERRORS_BEFORE_PAUSE = 64


class Flushable(Protocol):
    wake_at: float
    """When `Timers` will next flush it. Only they write this."""

    def flush(self) -> None: ...


class Timers:
    """Flushes things when they ask. Most deadlines only ever move later, and cost nothing here."""

    def __init__(self, host: Host) -> None:
        self._now = host._now
        self._signal = host._signal()
        self._heap: list[tuple[float, int, Flushable]] = []
        self._count = 0
        self._tidy_at = 64
        self._soon: dict[Flushable, None] = {}
        self._sleeping_until = -math.inf

    def soon(self, item: Flushable) -> None:
        """Flush once the running task has had its turn, so that its messages share datagrams."""
        if not self._soon:
            self._sleeping_until = -math.inf
            self._signal.notify()
        self._soon[item] = None

    def at(self, deadline: float, item: Flushable) -> None:
        """Flush at `deadline`, which is earlier than `item.wake_at`."""
        item.wake_at = deadline
        self._count += 1
        heappush(self._heap, (deadline, self._count, item))
        if len(self._heap) > self._tidy_at:
            self._heap[:] = [entry for entry in self._heap if entry[0] == entry[2].wake_at]
            heapify(self._heap)
            self._tidy_at = 2 * len(self._heap) + 64
        if deadline < self._sleeping_until:
            self._sleeping_until = -math.inf
            self._signal.notify()

    async def run(self) -> None:
        heap = self._heap
        while True:
            await self._signal.wait(self._sleeping_until)
            self._sleeping_until = -math.inf
            now = self._now()
            due, self._soon = self._soon, {}
            while heap and (heap[0][0] <= now or heap[0][0] != heap[0][2].wake_at):
                deadline, _, item = heappop(heap)
                if deadline == item.wake_at:
                    item.wake_at = math.inf
                    due[item] = None
            for item in due:
                item.flush()
            self._sleeping_until = now if self._soon else heap[0][0] if heap else math.inf


async def take_turn(host: Host) -> None:
    """Let other tasks run. On a simulated host, they then go on in a fixed order."""
    await host._sleep_until(-math.inf)


async def read_forever(
    host: Host, socket: Socket, counters: Counters, on_batch: Callable[[list[Datagram]], object]
) -> None:
    """Windows reports a dead peer as an error on the shared socket, so errors end nothing."""
    log = Throttle(logger)
    errors = 0
    while True:
        try:
            batch = await socket.receive()
        except OSError as error:
            counters.drops["receive_error"] += 1
            log.info(host._now(), "receive", "ignoring an error from the socket: %s", error)
            errors += 1
            if errors % ERRORS_BEFORE_PAUSE == 0:
                await host._sleep_until(host._now() + 0.001)
        else:
            errors = 0
            on_batch(batch)


@asynccontextmanager
async def background() -> AsyncIterator[trio.Nursery]:
    """A nursery whose tasks end with the block, and which lets a lone exception out as itself."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
            nursery.cancel_scope.cancel()
    except BaseExceptionGroup as group:
        # A cancellation is not lost by this: it is raised again at the next checkpoint.
        errors = group.split(trio.Cancelled)[1] or group
        if len(errors.exceptions) > 1:
            raise
        error = errors.exceptions[0]
    else:
        return
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context
        del error, context
