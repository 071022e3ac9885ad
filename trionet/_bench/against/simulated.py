"""Runs on the simulated network: how fast they go, and how well the game is served in them."""

import math
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import trio

import trionet
from trionet._bench.meter import Meter
from trionet._bench.replication.server import WARM_UP, Arena
from trionet._bench.replication.workload import Case, Stick
from trionet.sim import Result, Rig, measure, run_scenario

WATCHED = Case("watched", entities=50, size=128, zoned=False)
PLAYED = Case("played", inputs=True).scaled(0.1)

COUNTED_SECONDS = 4
"""Reading every frame is slow, and bits per update settle quickly."""

SCENARIO = """
game = "{game}"
duration = {seconds}
[[clients]]
name = "player"
count = {clients}
link = {link}
clock = {{ offset = "1h", drift_ppm = 50 }}
[expect]
disconnects = 0
entities_in_view_p50 = ">= {entities}"
"""
ROUGH_LINK = '{ delay = "75ms", jitter = "10ms", loss = "2.5%" }'


def speed(clients: int, seconds: float, meter: Meter) -> dict[str, Any]:
    """As `trionet bench sim`: 50 moving entities in view, on wifi. CPU is per simulated second."""
    _play("watched", clients, '"wifi"', WATCHED.entities, seconds=2)  # imports and caches
    with meter:
        _play("watched", clients, '"wifi"', WATCHED.entities, seconds)
    return {"cpu": meter.cpu / seconds, "counts": True}


def quality(seconds: float, seed: int) -> dict[str, Any]:
    """Means over eight players who send inputs, in a world as dense as the reference one."""
    players = _play("played", 8, ROUGH_LINK, 10, WARM_UP + seconds, seed).clients.values()
    names = ("inputs_on_time", "input_lead_mean", "clock_error_p99", "bits_mean", "updates_mean")
    means = {name: mean(player[name] for player in players) for name in names}
    bits = means.pop("bits_mean") / means.pop("updates_mean")
    return means | {"bits_per_update": bits, "counts": True}


def _play(
    rig: str, clients: int, link: str, entities: int, seconds: float, seed: int = 0
) -> Result:
    text = SCENARIO.format(
        game=f"{__name__}:{rig}", seconds=seconds, clients=clients, link=link, entities=entities
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bench.toml")
        path.write_text(text)
        result = run_scenario(path, seed=seed)
    if not result.passed:
        raise RuntimeError(f"the benchmark's run failed: {result.failures}")
    return result


def watched() -> Rig:
    return _rig(WATCHED, _keep_time)


def played() -> Rig:
    return _rig(PLAYED, _steer_and_count)


def _rig(case: Case, bot: Any) -> Rig:
    arenas: list[Arena] = []

    async def loop(server: trionet.Server) -> None:
        arenas.append(Arena(case, server))
        await arenas[0].run()

    async def player(conn: trionet.Connection) -> None:
        # Chosen by the client's name, so that the order of joining changes nothing.
        conn.follow(arenas[0].bodies[int(conn.address[0].partition("-")[2] or 1)])
        async for _ in conn:
            pass

    return Rig(case.game(), player, loop=loop, bot=bot)


async def _keep_time(client: trionet.Client) -> None:
    async for _ in client.ticks():
        pass


async def _steer_and_count(client: trionet.Client) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_count_updates, client)
        async for tick in client.ticks():
            angle = tick.number // 20
            client.submit(Stick(x=math.cos(angle), z=math.sin(angle)))


async def _count_updates(client: trionet.Client) -> None:
    await client.clock.sleep(WARM_UP)
    received = client.stats.bytes_received
    end = client.clock.now() + COUNTED_SECONDS
    async for frame in client.frames():
        if frame.time > end:
            return
        before, received = received, client.stats.bytes_received
        measure("bits", 8 * (received - before))
        measure("updates", sum(frame.tick_of(key) == frame.tick for key in frame.entities))
