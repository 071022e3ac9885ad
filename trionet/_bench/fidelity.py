"""One scenario twice: simulated, and in real time on loopback through `trionet proxy`."""

import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import trio

import trionet
from trionet._bench.proxied import proxy_process
from trionet._client.client import core_of as client_core
from trionet._runtime.nursery import background
from trionet._server.api import core_of as server_core
from trionet.sim._lab.metrics import Histogram, describe
from trionet.sim._lab.run import SAMPLE_RATE, play
from trionet.sim._lab.scenario import Scenario, prepare
from trionet.sim._lab.source import Source
from trionet.sim._lab.truth import Truth, picture_of

METRICS = (
    "rtt_p50",
    "rtt_p99",
    "clock_error_p50",
    "clock_error_p99",
    "interpolation_delay_p50",
    "starved",
    "position_error_p50",
    "position_error_p99",
    "down_byte_rate",
    "up_byte_rate",
)


def compare(preset: str, seconds: int) -> dict[str, tuple[float, float]]:
    """Each metric, simulated and real."""
    table = {
        "duration": seconds,
        "world": {"entities": 50, "size": 64, "zone_size": 0},
        "clients": [{"name": "player", "link": preset}],
    }
    scenario = prepare(Source("fidelity", Path(), table))
    simulated = play(scenario).result.clients["player"]
    real = trio.run(_play_for_real, scenario, preset)
    return {name: (simulated[name], real[name]) for name in METRICS}


async def _play_for_real(scenario: Scenario, preset: str) -> dict[str, float]:
    """Server and client share this process, so that the true clock and positions can be read."""
    rig = scenario.make_rig()
    assert rig.loop is not None
    async with trionet.serve(rig.game, rig.handler, port=0) as server, background() as nursery:
        truth = Truth(server.world)
        server_core(server).collector.frame_hooks.append(truth.capture)
        with proxy_process(server.port, ["--preset", preset], scenario.duration + 30) as port:
            nursery.start_soon(rig.loop, server)
            async with trionet.connect(rig.game, "127.0.0.1", port) as client:
                await trio.sleep(scenario.warmup)
                return await _sample(server, client, truth, scenario.duration - scenario.warmup)


async def _sample(
    server: trionet.Server, client: trionet.Client, truth: Truth, seconds: float
) -> dict[str, float]:
    series: dict[str, list[float]] = defaultdict(list)
    errors, clock, before = Histogram(), client.clock, client.stats
    start = trio.current_time()
    for slot in range(round(seconds * SAMPLE_RATE)):
        await trio.sleep_until(start + (slot + random.random()) / SAMPLE_RATE)
        series["clock_error"].append(abs(clock.now() - server.clock.now()))
        series["rtt"].append(clock.rtt)
        series["interpolation_delay"].append(clock.interpolation_delay)
        series["buffer_depth"].append(clock.buffer_depth)
        # Not `view()`: here it would take a later reading of the clock than the one compared.
        time = clock.render_time()
        if picture := picture_of(client_core(client).state.peek(time), time):
            errors.add(truth.errors(picture))
    metrics = errors.describe("position_error")
    for name, values in series.items():
        metrics |= describe(name, np.array(values))
    return metrics | {
        "starved": float(np.mean(np.array(series["buffer_depth"]) < 0)),
        "down_byte_rate": (client.stats.bytes_received - before.bytes_received) / seconds,
        "up_byte_rate": (client.stats.bytes_sent - before.bytes_sent) / seconds,
    }
