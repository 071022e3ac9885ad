"""The measured server: the public API on real sockets, in a process of its own."""

import logging
import time
from multiprocessing.connection import Connection as Pipe
from typing import Any

import numpy as np
import trio
import trio.testing

import trionet
from trionet._bench.memory import peak_memory
from trionet._bench.replication.workload import Case, populate, write
from trionet._protocol.snapshot import PARTIAL
from trionet._publish.feed import PlayerSnapshot
from trionet._publish.subscriptions import joined

WARM_UP = 3.0
LONGEST_JOINING = 60.0


def run_server(case: Case, seconds: float, speed: float, pipe: Pipe) -> None:
    """Sends its port, then its figures."""
    clock = None if speed == 1 else trio.testing.MockClock(rate=speed)
    pipe.send(trio.run(_serve, case, seconds, pipe, clock=clock))


class _Tally:
    """Counts what the listeners really sent."""

    def __init__(self, server: trionet.Server) -> None:
        self.updates = self.frames = self.blocks = 0
        self._publisher = server._publisher.blocks
        self._sent: list[PlayerSnapshot] = []
        server._delivery_hooks.append(self._sent.append)

    def count(self) -> None:
        """Call it in each tick, before pages change."""
        if not self._sent:
            return
        rows, repeats = [], []
        for delivery in self._sent:
            frames = 1 if delivery.lean else len(delivery.block.ticks)
            partial = delivery.flags & PARTIAL
            rows.append(delivery.rows if partial else delivery.feed.rows)
            repeats.append(frames)
            self.frames += 0 if partial else frames
        directory = self._publisher.directory
        sizes = np.zeros(len(directory.layout), np.int64)
        sizes[list(directory.pages)] = [len(page.weights) for page in directory.pages.values()]
        every_row, counts = joined(rows)
        entities = sizes.take(self._publisher.subscriptions.page.take(every_row))
        self.updates += int(entities @ np.repeat(repeats, counts))
        self.blocks += len(self._sent)
        self._sent.clear()


async def _serve(case: Case, seconds: float, pipe: Pipe) -> dict[str, Any]:
    logging.disable(logging.WARNING)  # overload shows in the figures
    movement, game = case.movement(), case.game()

    async def player(conn: trionet.Connection) -> None:
        if case.crowded:
            conn.watch((case.size / 2, 0, case.size / 2))
        else:
            conn.follow(bodies[conn.identity])
        for row in case.hidden_from(conn.identity):
            conn.hide(bodies[row])
        async for _ in conn:
            pass

    limits = trionet.Limits(address_handshake_rate=1000)
    async with trionet.serve(
        game, player, port=0, authenticate=int, limits=limits, bandwidth=case.bandwidth, timeout=5
    ) as server:
        bodies = populate(server.world, movement)
        pipe.send(server.port)
        begin, start = LONGEST_JOINING, None
        async for tick in server.ticks():
            movement.step(tick.dt)
            write(server.world, movement)
            if begin == LONGEST_JOINING and len(server.connections) == case.clients:
                begin = tick.time + WARM_UP
            elif start is None and tick.time >= begin:
                tally = _Tally(server)
                start = server.stats, tick, time.process_time()
            elif start is not None:
                tally.count()
                if tick.time >= start[1].time + seconds - 1e-6:
                    break
        assert start is not None
        cpu, stats = time.process_time() - start[2], server.stats
        ticks = tick.number - start[1].number
        length = ticks / case.tick_rate
        size = stats.bytes_sent - start[0].bytes_sent
        return {
            "cpu": cpu / length,
            "bytes_per_second": size / length / case.clients,
            "bits_per_update": 8 * size / max(tally.updates, 1),
            "entities_per_frame": tally.updates / ticks / case.clients,
            "frames_sent": tally.frames / ticks / case.clients,
            "blocks_sent": tally.blocks / (length * game.send_rate) / case.clients,
            "ticks_run": 1 - (stats.ticks_skipped - start[0].ticks_skipped) / ticks,
            "peak_memory": peak_memory(),
        }
