"""The clock benchmark: trionet's clock and three peers' filters, on the same probes.

It drives the client's and the server's own time state machines in simulated time, and compares
each reading with the server's true clock.
"""

import heapq
import math
import statistics
from collections.abc import Iterable
from random import Random
from typing import Any, NamedTuple

import numpy as np

from trionet._bench.clock_paths import Path
from trionet._bench.clock_peers import PEERS, Array, Exchanges
from trionet._errors import UsageError
from trionet._timing import ClockSync, TimeFrame, TimeService, Timing

SETTLE = 10.0
"""Errors count from this long after the first probe."""
EARLY = 2.0
READ_EVERY = 0.1
RESOLUTION = 1e-4
"""Errors under this count as this in ratios."""

_LOCAL_START = 86_400.0


class Run(NamedTuple):
    """The clock, read at intervals from when it was synced. Each array is (instants,)."""

    server: Array
    local: Array
    reading: Array
    bound: Array
    exchanges: Exchanges


def simulate(path: Path, seed: int) -> Run:
    """Sync one client over `path`."""
    random = Random(f"{path.name}/{seed}")
    rate = 1 + path.drift_ppm / 1e6
    clock, service = ClockSync(Timing(), _LOCAL_START), TimeService()
    in_flight: list[tuple[float, float, float, TimeFrame]] = []
    exchanges, readings = [], []
    end, reads = _LOCAL_START + path.duration * rate, 1
    while True:
        read_at = _LOCAL_START + reads * READ_EVERY
        arrival = in_flight[0][0] if in_flight else math.inf
        local = min(read_at, arrival, clock.wake_at)
        if local > end:
            break
        server = (local - _LOCAL_START) / rate
        if local == arrival:
            _, sent, stamp, frame = heapq.heappop(in_flight)
            clock.receive(frame, local, local, 0.0)
            exchanges.append((sent, stamp, local))
        elif local == read_at:
            reads += 1
            if clock.synced:
                readings.append((server, local, clock.now(local), clock.error_bound(local)))
        elif (probe := clock.poll(local)) and (delays := path.delays(random, server)):
            stamp = server + delays[0] / 1000
            reply = service.receive(probe, stamp, stamp)
            if reply and random.random() < (1 - path.loss) ** 2:
                heapq.heappush(in_flight, (local + sum(delays) / 1000 * rate, local, stamp, reply))
    if not readings or readings[-1][0] < SETTLE:
        raise UsageError(
            f"{path.name} is too short: it needs answered probes and over {SETTLE:g} s"
        )
    true, local_times, reading, bound = np.array(readings).T
    return Run(true, local_times, reading, bound, Exchanges(*np.array(exchanges).T))


def measure(path: Path, seeds: Iterable[int]) -> dict[str, Any]:
    """One row of the table, in seconds. Percentiles are over all seeds' readings together."""
    runs = [simulate(path, seed) for seed in seeds]
    errors = [np.abs(run.reading - run.server)[run.server >= SETTLE] for run in runs]
    covered = np.concatenate([np.abs(run.reading - run.server) <= run.bound for run in runs])
    p99 = float(np.quantile(np.concatenate(errors), 0.99))

    peers: dict[str, dict[str, Any]] = {}
    for peer in PEERS:
        theirs = []
        for run in runs:
            settled = run.server >= SETTLE
            error = peer.read(run.exchanges, run.local[settled]) - run.server[settled, None]
            # Hindsight picks the lag to remove, which is more than a real client could do.
            theirs.append(np.abs(error - np.median(error, axis=0) if peer.lags else error))
        by_tuning = np.quantile(np.concatenate(theirs), 0.99, axis=0)
        best = int(by_tuning.argmin())
        peers[peer.name] = {"p99": float(by_tuning[best]), "tuning": peer.tunings[best]}
    best_peer = min(by["p99"] for by in peers.values())

    return {
        "name": path.name,
        "p99": p99,
        "worst_seed_p99": max(float(np.quantile(error, 0.99)) for error in errors),
        "worst_from_2s": max(
            float(np.abs(run.reading - run.server)[run.server >= EARLY].max()) for run in runs
        ),
        "bound_median": float(np.median(np.concatenate([run.bound for run in runs]))),
        "bound_covers": float(covered.mean()),
        "peers": peers,
        "ratio": max(best_peer, RESOLUTION) / max(p99, RESOLUTION) if path.symmetric else None,
    }


def compare(paths: Iterable[Path], seeds: range) -> dict[str, Any]:
    """The whole table. A ratio is the best peer's p99 error over trionet's."""
    rows = [measure(path, seeds) for path in paths]
    ratios = [row["ratio"] for row in rows if row["ratio"] is not None]
    return {
        "version": 1,
        "seeds": list(seeds),
        "paths": rows,
        "median_ratio": statistics.median(ratios) if ratios else None,
        "least_ratio": min(ratios, default=None),
    }
