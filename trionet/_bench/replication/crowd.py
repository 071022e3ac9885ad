"""Hundreds of clients in one plain loop. They decrypt, acknowledge and probe, but do not decode.

Loopback has no delay, so each holds what it sends for its whole round trip.
"""

import contextlib
import heapq
import itertools
import math
import os
import random
import selectors
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from trionet._bench.replication.workload import Case
from trionet._link.codec import MessageCodec
from trionet._link.dialer import Application, Dialer
from trionet._link.limits import Limits, Settings
from trionet._protocol.inputs import InputSender
from trionet._schema.game import schema_of
from trionet._timing import Timing

_HOUSEKEEPING = 0.1
_PROBE_INTERVAL = Timing().probe_interval


class Crowd:
    def __init__(self, case: Case, port: int, speed: float) -> None:
        self._speed = speed
        self.case, self.address = case, ("127.0.0.1", port)
        self.description = schema_of(case.game()).parts
        self.random = random.Random(1)
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._count = itertools.count()

    def now(self) -> float:
        return time.perf_counter() * self._speed

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self.now() + seconds, next(self._count), action))

    def run(self, done: Callable[[], bool]) -> None:
        with contextlib.ExitStack() as stack:
            selector = stack.enter_context(selectors.DefaultSelector())
            for number in range(self.case.clients):
                udp = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
                udp.bind(("127.0.0.1", 0))
                udp.setblocking(False)
                selector.register(udp, selectors.EVENT_READ, _Member(self, number, udp))
            check_at = 0.0
            while (now := self.now()) < check_at or not done():
                check_at = check_at if now < check_at else now + _HOUSEKEEPING
                for key, _ in selector.select(max(self._timers[0][0] - now, 0) / self._speed):
                    key.data.read()
                now = self.now()
                while self._timers[0][0] <= now:
                    heapq.heappop(self._timers)[2]()


class _Member:
    def __init__(self, crowd: Crowd, number: int, udp: socket.socket) -> None:
        self._crowd, self._socket, self._rtt = crowd, udp, crowd.case.rtt(number)
        self._dialer = Dialer(
            address=crowd.address,
            transmit=self._transmit,
            secret=os.urandom,
            codec=MessageCodec([], Limits()),
            settings=Settings(timeout=30),
            application=Application(description=crowd.description, token=str(number).encode()),
            now=crowd.now(),
        )
        self._end: Any = self._dialer
        self._probes = itertools.count(1)
        self._inputs = InputSender()
        self._epoch = -math.inf  # local time at server time zero
        crowd.after(crowd.random.random(), self._keep_up)

    def read(self) -> None:
        now = self._crowd.now()
        with contextlib.suppress(OSError):
            while True:
                data = self._socket.recv(2048)
                if self._crowd.random.random() >= self._crowd.case.loss:
                    self._end.receive_datagram(data, now)
        self._end.flush(now)
        if self._end is self._dialer and self._dialer.serial is not None:
            self._end = self._dialer.session
            self._end.on_body = lambda *_: True
            self._end.on_time = self._on_time

    def _transmit(self, data: bytes, address: Any) -> None:
        if self._crowd.random.random() >= self._crowd.case.loss:
            self._crowd.after(self._rtt, partial(self._send, data))

    def _send(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self._socket.sendto(data, self._crowd.address)

    def _keep_up(self) -> None:
        now = self._crowd.now()
        if self._end is not self._dialer:
            self._end.send_time((next(self._probes),), now)
        self._end.flush(now)
        self._crowd.after(_PROBE_INTERVAL, self._keep_up)

    def _on_time(self, reply: tuple[int, ...], now: float) -> None:
        if self._crowd.case.inputs and self._epoch == -math.inf:
            self._epoch = now - reply[1] / 1e6
            self._end.ack_delay = 0.02
            self._send_input(
                round((reply[1] / 1e6 + self._rtt + 0.05) * self._crowd.case.tick_rate)
            )

    def _send_input(self, tick: int) -> None:
        angle = tick // 20  # a stick that moves three times a second
        self._end.send_body(self._inputs.body(tick, [math.cos(angle), math.sin(angle)], 15))
        self._end.flush(self._crowd.now())
        due = self._epoch + (tick + 1) / self._crowd.case.tick_rate - self._rtt - 0.05
        self._crowd.after(due - self._crowd.now(), partial(self._send_input, tick + 1))
