"""A recording, whatever file it came from."""

import itertools
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from trionet._errors import UsageError

MOST_SAMPLES = 2_000_000
LONGEST = 1e9
"""Seconds that a recording, or one of its round trips, may last."""
SLOT_BYTES = 1500


class Times(Sequence[float]):
    """Acts as a tuple of floats, in a fifth of the memory."""

    def __init__(self, doubles: memoryview) -> None:
        self._values = array("d")
        self._values.frombytes(doubles.cast("B"))

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        return np.array(self._values, dtype=float, copy=copy)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[float]:
        return iter(self._values)

    def __getitem__(self, index: int | slice) -> Any:
        return tuple(self._values[index]) if isinstance(index, slice) else self._values[index]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Times):
            return self._values == other._values
        return tuple(self) == other

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


@dataclass(frozen=True, repr=False)
class Recording:
    """Either probes with their round trips, or the moments at which a link could carry data."""

    format: str
    times: Sequence[float]
    """Seconds from the start, in order: when each probe left, or SLOT_BYTES could cross."""
    rtts: tuple[float | None, ...] | None
    """Each probe's round trip in seconds, or None for a lost one. None for a capacity trace."""
    duration: float
    """The length of one loop."""
    duplicates: int = 0
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What the reader had to assume."""
    one_way: bool = False
    """Whether `rtts` are the delays of a single direction, and not round trips."""

    def __repr__(self) -> str:
        return f"<{self.format} recording: {len(self.times)} samples, {self.duration:.6g} s>"

    def __hash__(self) -> int:
        return hash((self.format, len(self.times), self.duration))

    @property
    def bandwidth(self) -> float:
        """The mean bits per second of a capacity trace."""
        return len(self.times) * SLOT_BYTES * 8 / self.duration

    def lost_runs(self) -> list[tuple[int, int, float]]:
        """Each run of lost probes: its first index, the index after its last, and its seconds."""
        runs, start = [], 0
        for lost, run in itertools.groupby(rtt is None for rtt in self.rtts or ()):
            stop = start + sum(1 for _ in run)
            if lost:
                end = self.times[stop] if stop < len(self.times) else self.duration
                runs.append((start, stop, end - self.times[start]))
            start = stop
        return runs

    def describe(self) -> dict[str, Any]:
        """Summary figures in seconds, fractions and bits per second."""
        facts: dict[str, Any] = {
            "format": self.format,
            "samples": len(self.times),
            "duration": self.duration,
        }
        if self.rtts is None:
            pairs = itertools.pairwise((0.0, *self.times))
            gap, at = max((after - before, -before) for before, after in pairs)
            facts.update(bandwidth=self.bandwidth, longest_gap=gap, longest_gap_at=-at)
        else:
            rtts = sorted(rtt for rtt in self.rtts if rtt is not None)
            facts.update(replies=len(rtts), duplicates=self.duplicates)
            facts["loss"] = (len(self.rtts) - len(rtts)) / len(self.rtts)
            if rtts:
                median = (rtts[len(rtts) // 2] + rtts[(len(rtts) - 1) // 2]) / 2
                p99 = rtts[math.ceil(0.99 * len(rtts)) - 1]
                figures = {"min": rtts[0], "median": median, "p99": p99, "max": rtts[-1]}
                what = "delay" if self.one_way else "rtt"
                facts.update({f"{what}_{name}": value for name, value in figures.items()})
            if runs := self.lost_runs():
                start, _, seconds = max(runs, key=lambda run: run[2])
                facts.update(longest_gap=seconds, longest_gap_at=self.times[start])
                facts["most_lost_in_a_row"] = max(stop - start for start, stop, _ in runs)
        return {**facts, "notes": list(self.notes)}

    def to_data(self) -> dict[str, Any]:
        # Version 1 has no one-way delays, so that its readers never take them for round trips.
        return {
            **({"version": 2, "one_way": True} if self.one_way else {"version": 1}),
            "format": self.format,
            "times": list(self.times),
            "rtts": None if self.rtts is None else list(self.rtts),
            "duration": self.duration,
            "duplicates": self.duplicates,
        }

    @classmethod
    def from_data(cls, data: object) -> "Recording":
        try:
            stored = _Stored.model_validate(data)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = ".".join(["trace", *map(str, first["loc"])])
            raise UsageError(f"{where}: {first['msg']}") from None
        return cls(**stored.model_dump(exclude={"version"}))


_Seconds = Annotated[float, pydantic.Field(ge=0, le=LONGEST)]


class _Stored(pydantic.BaseModel, defer_build=True):
    version: Literal[1, 2]
    format: str
    times: Annotated[tuple[_Seconds, ...], pydantic.Field(min_length=1, max_length=MOST_SAMPLES)]
    rtts: tuple[_Seconds | None, ...] | None
    duration: Annotated[float, pydantic.Field(ge=1e-6, le=LONGEST)]
    duplicates: int
    one_way: bool = False

    @pydantic.model_validator(mode="after")
    def _consistent(self) -> "_Stored":
        if any(a > b for a, b in itertools.pairwise((*self.times, self.duration))):
            raise ValueError("times must rise, and end within the duration")
        if self.rtts is not None and len(self.rtts) != len(self.times):
            raise ValueError("there must be one round trip for each time")
        return self
