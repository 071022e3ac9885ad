"""What a run measures: each metric's name and unit, and how samples become figures."""

import math
from array import array
from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Unit = Literal["time", "distance", "share", "bytes", "byte_rate", "number"]
Floats = NDArray[np.float64]

# Sampled 20 times a second. Each gives one metric per statistic, such as clock_error_p99.
SAMPLED: dict[str, Unit] = {
    "rtt": "time",
    "clock_error": "time",
    "tick_error": "number",
    "position_error": "distance",
    "buffer_depth": "time",
    "interpolation_delay": "time",
    "input_lead": "time",
    "entities_in_view": "number",
}
STATISTICS = ("mean", "min", "p50", "p95", "p99", "max", "last")
OWN_STATISTICS = (*STATISTICS, "count", "sum")

CLIENT_TOTALS: dict[str, Unit] = {
    "uptime": "share",
    "connect_time": "time",
    "seat_time": "time",
    "resume_time": "time",
    "resumes": "number",
    "disconnects": "number",
    "failed_joins": "number",
    "clock_steps": "number",
    "corrections": "number",
    "inputs_on_time": "share",
    "starved": "share",
    "ghosts": "share",
    "down_bytes": "bytes",
    "up_bytes": "bytes",
    "down_byte_rate": "byte_rate",
    "up_byte_rate": "byte_rate",
    "down_loss": "share",
    "up_loss": "share",
}
CLIENT_METRICS: dict[str, Unit] = CLIENT_TOTALS | {
    f"{name}_{statistic}": unit for name, unit in SAMPLED.items() for statistic in STATISTICS
}
SERVER_METRICS: dict[str, Unit] = {
    "ticks_skipped": "number",
    "peak_connections": "number",
    "sent_byte_rate": "byte_rate",
    "received_byte_rate": "byte_rate",
}

_SCALES: dict[Unit, list[tuple[float, str]]] = {
    "time": [(1, " s"), (1e-3, " ms")],
    "distance": [(1, " m"), (1e-3, " mm")],
    "share": [(0.01, "%")],
    "bytes": [(1e6, " MB"), (1e3, " kB"), (1, " B")],
    "byte_rate": [(1e6, " MB/s"), (1e3, " kB/s"), (1, " B/s")],
    "number": [(1, "")],
}


def unit_of(metric: str) -> Unit:
    """The unit of a metric; a game's own are plain numbers."""
    return CLIENT_METRICS.get(metric) or SERVER_METRICS.get(metric, "number")


def show(value: float | None, unit: Unit) -> str:
    """`value` as people read it, to three figures."""
    if value is None:
        return "-"
    scales = _SCALES[unit]
    scale, suffix = next((s for s in scales if abs(value) >= s[0]), scales[-1])
    scaled = value / scale
    if abs(scaled) >= 999.5:
        return f"{scaled:,.0f}{suffix}"
    digits = 5 if unit == "share" and 99.9 < scaled < 100 else 3  # nearly all is not all
    return f"{scaled:.{digits}g}{suffix}"


def describe(name: str, values: Floats) -> dict[str, float]:
    """Every statistic of `values`; nothing where there are none."""
    if not len(values):
        return {}
    p50, p95, p99 = np.percentile(values, [50, 95, 99])
    figures = (values.mean(), values.min(), p50, p95, p99, values.max(), values[-1])
    return {f"{name}_{s}": float(f) for s, f in zip(STATISTICS, figures, strict=True)}


def describe_own(measured: Mapping[str, "array[float]"]) -> dict[str, float]:
    """The metrics of what a game passed to `measure`."""
    metrics: dict[str, float] = {}
    for name in sorted(measured):
        values = np.array(measured[name], dtype=np.float64)
        metrics |= describe(name, values)
        metrics |= {f"{name}_count": len(values), f"{name}_sum": math.fsum(values)}
    return metrics


class Histogram:
    """Percentiles of any number of distances in fixed memory, at most 1% too high."""

    _FLOOR = 1e-7
    _GROWTH = 1.01
    _BINS = 3500  # up to 1e8
    _BATCH = 64

    def __init__(self) -> None:
        self._counts = np.zeros(self._BINS, dtype=np.int64)
        self._waiting: list[Floats] = []
        self._sum = 0.0
        self._min = math.inf
        self._max = 0.0

    def add(self, values: Floats) -> None:
        """Count `values`, of which there is at least one."""
        self._waiting.append(values)
        if len(self._waiting) >= self._BATCH:
            self._count_waiting()

    def _count_waiting(self) -> None:
        if not self._waiting:
            return
        values = np.concatenate(self._waiting)
        self._waiting.clear()
        self._sum += float(values.sum())
        self._min = min(self._min, float(values.min()))
        self._max = max(self._max, float(values.max()))
        steps = np.log(np.maximum(values, self._FLOOR) / self._FLOOR) / math.log(self._GROWTH)
        bins = np.minimum(np.ceil(steps), self._BINS - 1).astype(np.intp)
        self._counts += np.bincount(bins, minlength=self._BINS)

    def describe(self, name: str) -> dict[str, float]:
        """Every statistic but the last value."""
        self._count_waiting()
        running = np.cumsum(self._counts)
        total = int(running[-1])
        if not total:
            return {}
        figures = {"mean": self._sum / total, "min": self._min}
        for percent in (50, 95, 99):
            index = int(np.searchsorted(running, total * percent / 100))
            upper_edge = self._FLOOR * self._GROWTH**index if index else self._min
            figures[f"p{percent}"] = min(upper_edge, self._max)
        figures["max"] = self._max
        return {f"{name}_{statistic}": value for statistic, value in figures.items()}
