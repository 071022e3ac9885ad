"""Runs the cases one after another, and sets the figures beside their targets."""

import math
import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from trionet._bench.replication import encoding, peers, server
from trionet._bench.replication.workload import CASES, Case

DECODED_CLIENTS = 20
SPEEDS = (1.0, 0.2)
ROUNDS = 5


def measure_server(case: Case, seconds: float) -> dict[str, Any]:
    """A server that cannot send everything in real time is run again on a slower clock."""
    for speed in SPEEDS:
        # A process for each run, so that its memory is its own.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            result = pool.submit(server.measure, case, seconds, speed, DECODED_CLIENTS).result()
        if result["counts"] or case.bandwidth is not None:
            break
    return {"name": case.name, "speed": speed, **result}


def run(
    names: Sequence[str], seconds: float, scale: float, folder: Path, say: Callable[[str], None]
) -> dict[str, Any]:
    cases = {name: case.scaled(scale) for name, case in CASES.items()}
    say("encoding alone")
    # In turns, keeping the least of each, since a shared machine's speed drifts.
    rounds = [_encode_alone(cases, seconds / ROUNDS, folder) for _ in range(ROUNDS)]
    others = [
        min(tries, key=lambda row: row["cpu"])
        for tries in zip(*(r[0] for r in rounds), strict=True)
    ]
    alone = {name: min(r[1][name] for r in rounds) for name in rounds[0][1]}
    client_cpu, in_view = min(r[2] for r in rounds)
    others.insert(2, peers.plain_cbor_paced(cases["20hz"], seconds))
    rows = []
    for name in names:
        say(name)
        rows.append(measure_server(cases[name], seconds))
        rows[-1]["updates_verified"] = encoding.verify(cases[name], min(seconds, 2))
    servers = []
    if "20hz" in names:  # Colyseus sends one frame in each patch, so that is the like case
        say("Colyseus")
        servers = peers.colyseus_server(cases["20hz"], seconds, folder)
    result = {
        "version": 1,
        "seconds": seconds,
        "scale": scale,
        "cases": rows,
        "peers": others,
        "peer_servers": servers,
        "encoding_cpu": alone,
        "client": {"cpu_per_frame": client_cpu, "entities_in_view": in_view},
    }
    return result | {"targets": _targets(result)}


def _encode_alone(
    cases: dict[str, Case], seconds: float, folder: Path
) -> tuple[list[dict[str, Any]], dict[str, float], tuple[float, float]]:
    seconds, slow = math.ceil(seconds), cases["20hz"]
    alone = {name: encoding.encoding_cpu(cases[name], seconds) for name in ("reference", "20hz")}
    others = [peers.plain_cbor(slow, seconds), peers.plain_struct(slow, seconds)]
    others += peers.colyseus(slow, seconds, folder)
    return others, alone, encoding.client_cpu(cases["reference"], seconds)


def _targets(result: dict[str, Any]) -> list[dict[str, Any]]:
    rows = {row["name"]: row for row in result["cases"]}
    cbor = result["peers"][2]["cpu"]
    targets = []

    def add(what: str, most: float, value: Callable[..., float], *needs: str) -> None:
        if all(name in rows for name in needs):
            figure = value(*(rows[name] for name in needs))
            met = figure <= most and all(rows[name]["counts"] for name in needs)
            targets.append({"target": what, "most": most, "value": figure, "met": met})

    add("bits per update, 60 Hz frames", 24, lambda r: r["bits_per_update"], "reference")
    add("bits per update, 20 Hz frames", 45, lambda r: r["bits_per_update"], "20hz")
    add("B/s per client, a tenth moving", 3000, lambda r: r["bytes_per_second"], "tenth-moving")
    if fastest := min((peer["cpu"] for peer in result["peers"][3:]), default=None):
        share = result["encoding_cpu"]["20hz"] / fastest
        add("encoding alone over Colyseus's fastest", 0.6, lambda: share)
    add("whole server over plain cbor2 in real time", 0.75, lambda r: r["cpu"] / cbor, "reference")
    add("spread over reference", 1.5, lambda a, b: a["cpu"] / b["cpu"], "spread", "reference")
    add("large over reference", 5.5, lambda a, b: a["cpu"] / b["cpu"], "large", "reference")
    if rows.get("large", {}).get("peak_memory"):
        add("large, MB", 400, lambda r: r["peak_memory"] / 1e6, "large")
    budget = (CASES["crowded"].bandwidth or 0) / 8
    add("crowded, share of budget", 1.01, lambda r: r["bytes_per_second"] / budget, "crowded")
    add("client, ms a frame", 1, lambda: result["client"]["cpu_per_frame"] * 1000)
    return targets
