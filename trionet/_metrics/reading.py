"""A server's figures at one moment, in a form that sums over processes."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from pydantic import BaseModel

TICK_BOUNDS = (0.0005, 0.001, 0.002, 0.004, 0.008, 0.0167, 0.0333, 0.05, 0.1, 0.25, 1.0)
ROUND_TRIP_BOUNDS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)
RECENT_TICKS = 120


class Histogram(BaseModel):
    """`counts[n]` values were at most bound n and over the one before. The last has no bound."""

    counts: list[int]
    total: float = 0.0

    @classmethod
    def of(cls, bounds: tuple[float, ...], values: Iterable[float] = ()) -> "Histogram":
        histogram = cls(counts=[0] * (len(bounds) + 1))
        for value in values:
            histogram.counts[bisect_left(bounds, value)] += 1
            histogram.total += value
        return histogram

    def __add__(self, other: "Histogram") -> "Histogram":
        counts = [a + b for a, b in zip(self.counts, other.counts, strict=True)]
        return Histogram(counts=counts, total=self.total + other.total)


class TickTimes:
    """How long ticks have taken."""

    def __init__(self) -> None:
        self._counts = [0] * (len(TICK_BOUNDS) + 1)
        self._total = 0.0
        self.recent: deque[float] = deque([0.0], maxlen=RECENT_TICKS)

    def add(self, seconds: float) -> None:
        self._counts[bisect_left(TICK_BOUNDS, seconds)] += 1
        self._total += seconds
        self.recent.append(seconds)

    def histogram(self) -> Histogram:
        return Histogram(counts=self._counts, total=self._total)

    def recent_figures(self) -> dict[str, Any]:
        return {"tick_duration": fmean(self.recent), "tick_duration_max": max(self.recent)}


class Totals(BaseModel):
    """What only grows. A process that has gone leaves these behind."""

    ticks: Histogram = Histogram.of(TICK_BOUNDS)
    counts: Counter[str] = Counter()
    drops: Counter[str] = Counter()
    refusals: Counter[str] = Counter()

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: value + getattr(other, name) for name, value in self})


class Reading(BaseModel):
    totals: Totals = Totals()
    players: int = 0
    away: int = 0
    rooms: Counter[str] = Counter()
    round_trips: Histogram = Histogram.of(ROUND_TRIP_BOUNDS)
    """Of the players now online, as is the next."""
    loss_sum: float = 0.0

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(**{name: value + getattr(other, name) for name, value in self})
