"""Notices when large datagrams vanish, and finds a size that gets through.

A run of lost large datagrams could as well be an outage or a full queue, so it only starts a
search. Each round of the search is one burst of padded probes, largest first, then a small one.

- The search ends as soon as the present size is acked.
- If that is lost, but more bytes than it had get through right behind it, no queue was full. The
  largest size that got through is taken at once.
- Chance may have lost the larger ones, so they are tried again: a few times soon, then rarely.
"""

import math

from trionet._link.rtt import RoundTrip
from trionet._protocol.packets import MIN_MTU

STEPS = (1400, 1200, 1024, 880, 700, MIN_MTU)
SMALL = 128
SMALL_PROBE = 32
SMALL_PROBES = 12
"""Enough to prove, when no size gets through, that a queue had room for `MIN_MTU`."""
IP_HEADERS = 28
SUSPICIOUS_RUN = 3
CONGESTED = 0.3
"""With so many seconds of queue, a loss needs no other cause, and probes would add to it."""
ROUNDS_TO_SETTLE = 10
"""Without proof, which a queue with room for only one probe never gives."""
PROOFS_TO_GIVE_UP = 6
QUICK_RETRIES = 3
RETRY_LARGER = 15.0


class PathMtu:
    __slots__ = (
        "_answered", "_best", "_ceiling", "_largest_acked", "_lost", "_passed", "_proofs",
        "_retries", "_rounds", "_rtt", "_searching", "_sent_at", "_wait", "hopeless", "probe_at",
        "size", "smallest_lost",
    )  # fmt: skip

    def __init__(self, ceiling: int, rtt: RoundTrip) -> None:
        self._rtt = rtt
        self.size = self._ceiling = ceiling
        self.probe_at = math.inf
        self.hopeless = False
        self.smallest_lost = SMALL
        """The smallest size in doubt: lost in the present run, or never yet acked."""
        self._lost: list[int] = []  # the run: sizes lost, with none as large acked since
        self._largest_acked = 0
        self._searching = self._answered = False
        self._rounds = self._proofs = self._retries = self._best = 0
        self._passed = 0  # bytes of this round's probes that were acked
        self._sent_at = self._wait = 0.0

    def limit(self, ceiling: int) -> None:
        self.size = self._ceiling = min(self._ceiling, ceiling)

    def on_lost(self, size: int, now: float) -> None:
        if SMALL < size <= self.size and not self._searching and not self._congested():
            self._lost.append(size)
            self.smallest_lost = min(self.smallest_lost, size)
            if len(self._lost) >= SUSPICIOUS_RUN:
                self._searching = True
                self._rounds = self._proofs = self._best = self._passed = 0
                self.probe_at = now

    def on_large_acked(self, size: int, now: float) -> None:
        """A datagram of at least `smallest_lost` bytes got through."""
        self._largest_acked = max(self._largest_acked, size)
        if not self._searching:
            self._set_run([lost for lost in self._lost if lost > size])
        elif size >= max(self._lost):
            self._settle(self.size, now)

    def probes(self, now: float, patience: float) -> list[int]:
        """The sizes to send now, at `probe_at`. 0 stands for a small one."""
        self._sent_at, self._wait, self._passed = now, patience, 0
        self._answered = False
        if self._searching and self._best and (self._proofs or self._rounds >= ROUNDS_TO_SETTLE):
            self._retries = QUICK_RETRIES
            self._settle(self._best, now)
            return []
        if self._congested():
            self.probe_at = now + patience
            return []
        ladder = [self._ceiling, *(step for step in STEPS if step < self._ceiling)]
        if not self._searching:
            self._retries = max(self._retries - 1, 0)
            self._settle(self.size, now)
            return [size for size in ladder if size > self.size]
        self.hopeless = self._proofs >= PROOFS_TO_GIVE_UP
        self.probe_at = now + max(1.0, patience)
        # One probe will most likely do if the size has worked before, and a thin path has no room.
        lone_rounds = 3 if self._rtt.serialization else max(self._lost) <= self._largest_acked
        if self._rounds < lone_rounds:
            return [self.size, 0]
        # The present size goes twice, against chance, and the least often enough to be a proof.
        least = self._best or MIN_MTU
        sizes = [self.size, *(size for size in ladder if least < size <= self.size)]
        sizes += [least] * (self.size // least + 1)
        return sizes + [0] * (SMALL_PROBES if self._rounds > 2 and not self._best else 1)

    def on_probe_acked(self, size: int) -> None:
        if size >= self.size:
            self._largest_acked = max(self._largest_acked, size)
            self._settle(size, self._sent_at)
        elif self._searching and self._passed >= 0:
            self._best = max(self._best, size)
            self._passed += (size or SMALL_PROBE) + IP_HEADERS
            if self._passed >= (self.size if self._best else MIN_MTU) + IP_HEADERS:
                self._proofs += 1
                self._passed = -1  # one proof a round
                self.probe_at = self._sent_at + (0.0 if self._best else self._wait)
            elif not size and not self._answered:
                self._answered = True
                self._rounds += 1
                self.probe_at = self._sent_at + self._wait

    def _congested(self) -> bool:
        return self._rtt.raw > self._rtt.minimum + CONGESTED

    def _set_run(self, lost: list[int]) -> None:
        self._lost = lost
        self.smallest_lost = min([self._largest_acked + 1, *lost])

    def _settle(self, size: int, now: float) -> None:
        self.size = min(size, self._ceiling)
        self._searching = False
        self._set_run([])
        wait = max(1.0, self._wait) if self._retries else RETRY_LARGER
        self.probe_at = now + wait if self.size < self._ceiling else math.inf
