"""Turns the probes that a parser found into a recording, placing each in time."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trionet._errors import UsageError
from trionet.sim._traces.options import Options, option
from trionet.sim._traces.recording import LONGEST, MOST_SAMPLES, Recording, Times

Floats = NDArray[np.float64]
"""One number for each probe, and NaN where it is not known."""


def check_count(count: int) -> None:
    if count > MOST_SAMPLES:
        raise UsageError(f"it has more than the limit of {MOST_SAMPLES:,} samples")


@dataclass
class Probes:
    """What a parser found. Times are seconds, and None or NaN is a loss or an unknown time."""

    format: str
    rtts: Sequence[float | None] | Floats
    sent: Sequence[float | None] | Floats
    interval: float
    """How far apart the probes are if fewer than two have a time in `sent`."""
    notes: Sequence[str] = ()
    duplicates: int = 0
    last_wait: float = 0.0
    """How long the last probe lasts at least."""
    one_way: bool = False

    def recording(self) -> Recording:
        rtts = np.asarray(self.rtts, dtype=float)
        if not len(rtts):
            raise UsageError("it holds no samples")
        check_count(len(rtts))
        with np.errstate(all="ignore"):  # what overflows is refused below
            times, interval = _placed(len(rtts), np.asarray(self.sent, dtype=float), self.interval)
        duration = max(1e-6, round(float(times[-1]) + max(interval, self.last_wait), 6))
        if not times[-1] + interval <= LONGEST or (rtts < 0).any() or (rtts > LONGEST).any():
            raise UsageError("it holds a time that is negative or longer than 30 years")
        starts = Times(times.round(6, out=times).data)
        del times
        # Round trips repeat, and the cache lets equal ones share an object.
        rounded = functools.lru_cache(1 << 16)(lambda rtt: round(rtt, 9))
        delays = tuple(None if math.isnan(rtt) else rounded(rtt) for rtt in rtts.data)
        notes = tuple(self.notes)
        return Recording(
            self.format, starts, delays, duration, self.duplicates, notes, self.one_way
        )


def once_a_second(
    format: str, rtts: list[float | None], sent: list[float | None], options: Options
) -> Probes:
    """The probes of a tool that sends one a second unless told otherwise."""
    if options.interval is not None:
        return Probes(format, rtts, [], options.interval)
    if len(set(sent) - {None}) < 2:
        note = f"no time stamps: took probes as 1 s apart; {option('interval')} sets that"
        return Probes(format, rtts, [], 1.0, [note])
    return Probes(format, rtts, sent, 1.0)


def _placed(count: int, sent: Floats, interval: float) -> tuple[Floats, float]:
    """Each probe's time from the first, and the usual time between two."""
    indexes = np.flatnonzero(~np.isnan(sent))
    # Of probes that share a coarse stamp keep the first, so that the rest are spaced out.
    indexes = indexes[np.diff(sent[indexes], prepend=np.nan) != 0]
    every = np.arange(count, dtype=float)
    if len(indexes) < 2:
        return np.multiply(every, interval, out=every), interval
    stamps = sent[indexes] - sent[indexes[0]]
    interval = float(np.median(np.diff(stamps) / np.diff(indexes)))
    if not interval > 0:
        raise UsageError("its time stamps do not advance")
    times: Floats = np.interp(every, indexes, stamps)
    times += (every - np.clip(every, indexes[0], indexes[-1])) * interval
    np.maximum.accumulate(times, out=times)
    return times - times[0], interval
