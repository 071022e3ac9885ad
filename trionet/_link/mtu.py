"""Notices when large datagrams vanish, and finds a size that gets through.

A run of lost large datagrams could as well be an outage, so it only starts a search. Each round of
the search sends padded probes and then a small one, and counts only if the small one is acked.
"""

import math

from trionet._link.rtt import RoundTrip
from trionet._protocol.packets import MIN_MTU

STEPS = (1400, 1200, 1024, 880, 700, MIN_MTU)
SMALL = 128
SUSPICIOUS_RUN = 3
ROUNDS_AT_PRESENT_SIZE = 2
ROUNDS_TO_SETTLE = 5
ROUNDS_TO_GIVE_UP = 16
RETRY_LARGER = 15.0


class PathMtu:
    __slots__ = (
        "_best", "_ceiling", "_largest_lost", "_rounds", "_run", "_searching", "_sent_at", "_wait",
        "hopeless", "probe_at", "size", "smallest_lost",
    )  # fmt: skip

    def __init__(self, ceiling: int, rtt: RoundTrip) -> None:
        self.size = self._ceiling = ceiling
        self.probe_at = math.inf
        self.hopeless = False
        self.smallest_lost = math.inf
        """The smallest datagram in the present run of losses."""
        self._run = self._largest_lost = 0
        self._searching = False
        self._rounds = self._best = 0
        self._sent_at = self._wait = 0.0

    def limit(self, ceiling: int) -> None:
        self.size = self._ceiling = min(self._ceiling, ceiling)

    def on_lost(self, size: int, now: float) -> None:
        if size > SMALL and not self._searching:
            self._run += 1
            self.smallest_lost = min(self.smallest_lost, size)
            self._largest_lost = max(self._largest_lost, size)
            if self._run >= SUSPICIOUS_RUN:
                self._searching = True
                self._rounds = self._best = 0
                self.probe_at = now

    def on_large_acked(self, size: int, now: float) -> None:
        """A datagram of at least `smallest_lost` bytes got through."""
        if not self._searching:
            self._end_run()
        elif size >= self._largest_lost:
            self._settle(self.size, now)

    def _end_run(self) -> None:
        self._run = self._largest_lost = 0
        self.smallest_lost = math.inf

    def probes(self, now: float, patience: float) -> list[int]:
        """The sizes to send now, at `probe_at`. 0 stands for the small one."""
        if self._searching and self._best and self._rounds >= ROUNDS_TO_SETTLE:
            self._settle(self._best, now)
            return []
        self._sent_at, self._wait = now, patience
        ladder = [self._ceiling, *(step for step in STEPS if step < self._ceiling)]
        if not self._searching:
            self.probe_at = now + RETRY_LARGER
            return [size for size in ladder if size > self.size]
        self.hopeless = self._rounds >= ROUNDS_TO_GIVE_UP
        self.probe_at = now + max(1.0, patience)
        if self._rounds < ROUNDS_AT_PRESENT_SIZE:
            return [self.size, 0]
        # Smallest first, so that a full queue cannot take them all.
        return [size for size in reversed(ladder) if self._best < size <= self.size] + [0]

    def on_probe_acked(self, size: int) -> None:
        if size >= self.size:
            self._settle(size, self._sent_at)
        elif size:
            self._best = max(self._best, size)
        elif self._searching:
            self._rounds += 1
            self.probe_at = self._sent_at + self._wait

    def _settle(self, size: int, now: float) -> None:
        self.size = min(size, self._ceiling)
        self._searching = False
        self._end_run()
        self.probe_at = now + RETRY_LARGER if self.size < self._ceiling else math.inf
