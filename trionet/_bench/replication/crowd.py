"""Hundreds of cheap clients in one plain loop, as a program that a measured server starts.

It reads the server's port from standard input, and plays until it reads the range of ticks that
was measured. Then it prints what arrived of those ticks.
"""

import heapq
import itertools
import json
import selectors
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from trionet._bench.replication.member import Member, parts_of
from trionet._bench.replication.workload import SEND_RATE, Case


class Timers:
    """Game time, which may run slower than real time."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._heap: list[tuple[float, int, Callable[[], object]]] = []
        self._count = itertools.count()

    def now(self) -> float:
        return time.perf_counter() * self._speed

    def at(self, moment: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._heap, (moment, next(self._count), action))

    def run_due(self) -> float:
        """Returns the real seconds until the next is due."""
        now = self.now()
        while self._heap[0][0] <= now:
            heapq.heappop(self._heap)[2]()
        return max(self._heap[0][0] - self.now(), 0) / self._speed


def play(
    case: Case, port: int, speed: float, decoded: int, done: Callable[[], bool]
) -> list[Member]:
    timers, parts, members = Timers(speed), parts_of(case.game()), []
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for number in range(case.clients):
            udp = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            udp.connect(("127.0.0.1", port))
            udp.setblocking(False)
            members.append(Member(case, number, parts, udp, timers))
            selector.register(udp, selectors.EVENT_READ, members[-1])
        for n in range(decoded):
            members[(2 * n + 1) * case.clients // (2 * decoded)].bodies = []
        while not done():
            for key, _ in selector.select(timers.run_due()):
                key.data.read()
    return members


def tally(case: Case, members: list[Member], ticks: range) -> dict[str, float]:
    blocks = [frames for m in members for tick, frames in m.blocks if tick in ticks]
    figures = {
        "frames_sent": sum(blocks) / len(ticks) / case.clients,
        "blocks_sent": len(blocks) / (len(ticks) * SEND_RATE / case.tick_rate) / case.clients,
    }
    if kept := [member for member in members if member.bodies is not None]:
        from trionet._bench.replication.encoding import count_updates

        updates = sum(count_updates(case, m.serial, m.bodies or (), ticks) for m in kept)
        size = sum(size for member in kept for tick, size in member.sizes if tick in ticks)
        figures["bits_per_update"] = 8 * size / max(updates, 1)
        figures["entities_per_frame"] = updates / len(ticks) / len(kept)
    return figures


def main() -> None:
    fields, speed, decoded = json.loads(sys.argv[1])
    case, port = Case(**fields), int(sys.stdin.readline())
    measured = ThreadPoolExecutor(1).submit(sys.stdin.read)
    members = play(case, port, speed, decoded, measured.done)
    if measured.result():
        print(json.dumps(tally(case, members, range(*json.loads(measured.result())))))


if __name__ == "__main__":
    main()
