"""The network paths of the clock benchmark: what delay a probe and its reply each meet."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from trionet._errors import UsageError
from trionet.sim._traces import Recording

DURATION = 300.0

Delays = Callable[[Random, float], tuple[float, float] | None]
"""From the time a probe leaves to its delays up and down in ms, or None if it is lost."""


@dataclass(frozen=True)
class Path:
    name: str
    delays: Delays
    loss: float = 0.0
    """In each direction."""
    drift_ppm: float = 50.0
    duration: float = DURATION
    symmetric: bool = True
    """Whether the least delay is the same both ways, without which no filter can be right."""


def _queues(up: float, down: float, mean: float) -> Delays:
    return lambda random, _: (
        up + random.expovariate(1 / mean),
        down + random.expovariate(1 / mean),
    )


def _mobile(random: Random, _: float) -> tuple[float, float]:
    return 40 + 15 * random.lognormvariate(0, 1), 40 + 10 * random.lognormvariate(0, 1)


def _normal(random: Random, _: float) -> tuple[float, float]:
    return max(0, random.gauss(50, 10)), max(0, random.gauss(50, 10))


def _spikes(random: Random, time: float) -> tuple[float, float] | None:
    return _queues(430 if time % 30 >= 26 else 30, 30, 5)(random, time)


def _bufferbloat(random: Random, time: float) -> tuple[float, float] | None:
    return _queues(20, 20 + 30 * max(0, time % 20 - 10), 3)(random, time)


def _route_change(random: Random, time: float) -> tuple[float, float] | None:
    floor = 20 if time < 150 else 60
    return _queues(floor, floor, 5)(random, time)


_WIFI = Path("wifi", _queues(15, 15, 8), loss=0.02)

PROFILES = {
    path.name: path
    for path in [
        Path("lan", _queues(0.5, 0.5, 0.2)),
        _WIFI,
        Path("mobile", _mobile, loss=0.02),
        Path("normal", _normal),
        Path("spikes", _spikes),
        Path("bufferbloat", _bufferbloat),
        Path("route-change", _route_change),
        replace(_WIFI, name="lossy", loss=0.2),
        replace(_WIFI, name="drifting", drift_ppm=200),
        Path("asymmetric", _queues(10, 50, 5), symmetric=False),
    ]
}


def recorded(name: str, recording: Recording | None) -> Path:
    """A recording's first 300 s: the floor is split evenly, and the rest at a random point."""
    if recording is None or recording.rtts is None:
        raise UsageError(f"{name} records capacity, and the clock benchmark needs round trips")
    if recording.one_way:
        raise UsageError(f"{name} has one-way delays, and the clock benchmark needs round trips")
    duration = min(DURATION, recording.duration)
    times = [time for time in recording.times if time <= duration]
    rtts = recording.rtts[: len(times)]
    answered = sorted(rtt for rtt in rtts if rtt is not None)
    if not answered:
        raise UsageError(f"{name} has no answered probe in its first {duration:g} s")
    floor = answered[math.ceil(len(answered) / 100) - 1]

    def delays(random: Random, time: float) -> tuple[float, float] | None:
        rtt = rtts[max(0, bisect_right(times, time) - 1)]
        if rtt is None:
            return None
        up = min(rtt, max(0.0, floor / 2 + random.random() * (rtt - floor)))
        return up * 1000, (rtt - up) * 1000

    return Path(name, delays, duration=duration)
