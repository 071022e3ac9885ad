"""The measured client, which draws 60 frames a second. Run as a program, this is its server."""

import json
import sys
from dataclasses import asdict
from typing import Any

import trio

import trionet
from trionet._bench.child import child
from trionet._bench.meter import Meter
from trionet._bench.replication.server import WARM_UP, Arena, clock_at
from trionet._bench.replication.workload import Case

FPS = 60


def measure(case: Case, seconds: float, speed: float, meter: Meter) -> dict[str, Any]:
    """A run counts only if the server kept up, since fewer frames cost a client less."""
    with child(__name__, asdict(case), speed) as server:
        assert server.stdout is not None
        port = int(server.stdout.readline())
        figures = trio.run(_watch, case, port, seconds, meter, clock=clock_at(speed))
        figures["counts"] &= int(server.communicate()[0]) == 0
    return figures


async def _watch(case: Case, port: int, seconds: float, meter: Meter) -> dict[str, Any]:
    async with trionet.connect(case.game(), "127.0.0.1", port, token=b"0") as client:
        await _draw(client, WARM_UP)
        start = trio.current_time()
        with meter:
            drawn = await _draw(client, seconds)
        return {"cpu": meter.cpu / (trio.current_time() - start), "counts": drawn == case.entities}


async def _draw(client: trionet.Client, seconds: float) -> float:
    """Reads every position, as a renderer would. Returns the mean number in a frame."""
    start, frames, drawn = trio.current_time(), round(seconds * FPS), 0
    for frame in range(frames):
        await trio.sleep_until(start + (frame + 1) / FPS)
        drawn += len([entity.position for entity in client.view().values()])
    return drawn / frames


async def _serve(case: Case) -> None:
    skipped_early = 0

    async def play(conn: trionet.Connection) -> None:
        nonlocal skipped_early
        skipped_early = server.stats.ticks_skipped
        await arena.play(conn)

    async with (
        trionet.serve(case.game(), play, port=0, authenticate=int) as server,
        trio.open_nursery() as nursery,
    ):
        arena = Arena(case, server)
        nursery.start_soon(arena.run)
        print(server.port, flush=True)
        await trio.to_thread.run_sync(sys.stdin.read)
        print(server.stats.ticks_skipped - skipped_early)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    fields, speed = json.loads(sys.argv[1])
    trio.run(_serve, Case(**fields), clock=clock_at(speed))
