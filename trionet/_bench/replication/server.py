"""The measured server, on real sockets. It uses only the public API, so any version can run it."""

import gc
import json
import logging
import os
import subprocess
from dataclasses import asdict
from typing import Any

import trio
import trio.testing

import trionet
from trionet._bench.child import CODE_FOR_LOAD, child
from trionet._bench.memory import peak_memory
from trionet._bench.meter import Meter, collector_pauses
from trionet._bench.replication.workload import Case, populate, write

WARM_UP = 3.0
COOL_DOWN = 0.5
LONGEST_JOINING = 60.0
COMPLETE = 0.999
"""The share of frames that must be sent for a run to count."""
MOST_INPUTS = 0.95


class Arena:
    """One world of the case: a server's own, or a room's."""

    def __init__(self, case: Case, place: Any) -> None:
        self.case, self.place, self.movement = case, place, case.movement()
        self.bodies = populate(place.world, self.movement, case.types)

    async def run(self) -> None:
        async for tick in self.place.ticks():
            self.movement.step(tick.dt)
            write(self.place.world, self.movement, self.case.types)

    async def play(self, conn: trionet.Connection) -> None:
        if self.case.crowded:
            conn.watch((self.case.size / 2, 0, self.case.size / 2))
        else:
            conn.follow(self.bodies[conn.identity % len(self.bodies)])
        for row in self.case.hidden_from(conn.identity):
            conn.hide(self.bodies[row])
        async for _ in conn:
            pass


def clock_at(speed: float) -> trio.abc.Clock | None:
    return None if speed == 1 else trio.testing.MockClock(rate=speed)


def measure(
    case: Case, seconds: float, speed: float = 1, decoded: int = 0, meter: Meter | None = None
) -> dict[str, Any]:
    """Serve a crowd in this process, on a clock that runs at `speed`. Rates are of game time.

    Updates are counted by decoding what `decoded` of the clients got, and only if there are any.
    """
    logging.disable(logging.WARNING)  # overload shows in the figures
    clock = clock_at(speed)
    settings = asdict(case), speed, decoded
    with child(f"{__package__}.crowd", *settings, folder=os.environ.get(CODE_FOR_LOAD)) as crowd:
        result, ticks = trio.run(_serve, case, seconds, crowd, meter or Meter(), clock=clock)
        result |= json.loads(crowd.communicate(json.dumps(ticks))[0])
    if case.bandwidth is None:
        result["counts"] = result["frames_sent"] >= COMPLETE
    else:
        result["counts"] = result["ticks_run"] >= COMPLETE
    result["counts"] &= not case.inputs or result["inputs_applied"] >= MOST_INPUTS
    return result


async def _serve(
    case: Case, seconds: float, crowd: subprocess.Popen[str], meter: Meter
) -> tuple[dict[str, Any], tuple[int, int]]:
    arenas: list[Arena] = []
    players: list[trionet.Connection] = []

    async def play(conn: Any) -> None:
        players.append(conn)
        await next(a for a in arenas if not case.rooms or a.place is conn.room).play(conn)

    options: dict[str, Any] = {"port": 0, "authenticate": int, "bandwidth": case.bandwidth}
    options |= {"limits": trionet.Limits(address_handshake_rate=1000), "timeout": 5}
    if case.rooms:
        seats = case.clients // case.rooms
        options["rooms"] = [vars(trionet)["RoomType"]("arena", play, capacity=seats)]
    server: Any
    async with (
        trionet.serve(case.game(), play, **options) as server,
        trio.open_nursery() as nursery,
    ):
        for place in [await server.create_room("arena") for _ in range(case.rooms)] or [server]:
            arenas.append(Arena(case, place))
            nursery.start_soon(arenas[-1].run)
        with collector_pauses() as pauses:
            print(server.port, file=crowd.stdin, flush=True)
            while len(players) < case.clients:
                if crowd.poll() is not None or server.clock.now() > LONGEST_JOINING:
                    raise RuntimeError(f"only {len(players)} of {case.clients} clients joined")
                await server.clock.sleep(0.1)
            await server.clock.sleep(WARM_UP)
            result, ticks = await _sample(case, server, players, seconds, meter)
            await server.clock.sleep(COOL_DOWN)
        with collector_pauses() as forced:
            gc.collect()
        nursery.cancel_scope.cancel()
    return result | {"gc_pause": max(pauses, default=0.0), "gc_full": forced[0]}, ticks


async def _sample(
    case: Case,
    server: trionet.Server,
    players: list[trionet.Connection],
    seconds: float,
    meter: Meter,
) -> tuple[dict[str, Any], tuple[int, int]]:
    def inputs() -> int:
        return sum(conn.stats.inputs_applied for conn in players)

    inputs_before, before, start = inputs(), server.stats, server.clock.now()
    with meter:
        await server.clock.sleep(seconds)
    length, after = server.clock.now() - start, server.stats
    due, first = length * case.tick_rate, round(start * case.tick_rate)
    figures = {
        "cpu": meter.cpu / length,
        "bytes_per_second": (after.bytes_sent - before.bytes_sent) / length / case.clients,
        "ticks_run": 1 - (after.ticks_skipped - before.ticks_skipped) / due,
        "inputs_applied": (inputs() - inputs_before) / due / case.clients,
        "peak_memory": peak_memory(),
    }
    return figures, (first, first + round(seconds * case.tick_rate))
