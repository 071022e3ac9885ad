"""A client's clock and a server's time service, joined by a path, with no I/O."""

import heapq
import itertools
from random import Random

from trionet._timing import ClockSync, TimeService, Timing

FRAME = 1 / 144


def queues(up=0.015, down=0.015, mean=0.004):
    return lambda random, _: (
        up + random.expovariate(1 / mean),
        down + random.expovariate(1 / mean),
    )


class Rig:
    """`path(random, time)` gives the delays up and down, or None for loss."""

    def __init__(self, path, timing=None, *, seed=0, server_at=0.0, local_at=5.0, drift_ppm=50):
        self.path = path
        self.server_at, self.local_at, self.rate = server_at, local_at, 1 + drift_ppm / 1e6
        self.time = 0.0
        self.clock = ClockSync(timing or Timing(), self.local)
        self.service = TimeService()
        self.requests = 0
        self._random = Random(seed)
        self._order = itertools.count()
        self._up, self._down = [], []

    @property
    def local(self):
        return self.local_at + self.time * self.rate

    @property
    def server(self):
        return self.server_at + self.time

    @property
    def error(self):
        return self.clock.now(self.local) - self.server

    def run(self, seconds, *, frozen=False, every=0.1):
        """Go on, and return (time, reading, error, bound) every so often once synced."""
        readings = []
        end, read_at = self.time + seconds, self.time + every
        while self.time < end:
            due = [end, self.service.wake_at - self.server_at]
            due += [self._up[0][0]] if self._up else []
            if not frozen:
                due += [read_at, (self.clock.wake_at - self.local_at) / self.rate + 1e-8]
                due += [self._down[0][0]] if self._down else []
            self.time = max(self.time, min(due))
            self._serve()
            if not frozen:
                self._play()
                if self.time >= read_at:
                    read_at += every
                    if self.clock.synced:
                        now, bound = self.clock.now(self.local), self.clock.error_bound(self.local)
                        readings.append((self.time, now, self.error, bound))
        return readings

    def worst(self, seconds):
        return max(abs(error) for _, _, error, _ in self.run(seconds))

    def _serve(self):
        while self._up and self._up[0][0] <= self.time:
            if reply := self.service.receive(heapq.heappop(self._up)[2], self.server, self.server):
                self._send(self._down, 1, reply)
        if frame := self.service.poll(self.server):
            self._send(self._down, 1, frame)

    def _play(self):
        while self._down and self._down[0][0] <= self.time:
            rtt = sum(self.path(self._random, self.time) or [1])
            self.clock.receive(heapq.heappop(self._down)[2], self.local, self.local, rtt)
        if frame := self.clock.poll(self.local):
            self.requests += 1
            self._send(self._up, 0, frame)

    def _send(self, queue, way, frame):
        if delays := self.path(self._random, self.time):
            heapq.heappush(queue, (self.time + delays[way], next(self._order), frame))
