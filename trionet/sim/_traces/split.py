"""Splits recorded round trips and losses between the two directions.

- The floor (the first percentile) is shared evenly.
- Each probe's excess is cut at a random point, as far as that keeps the probes in order.
- The way back is indexed by when a probe reached the far end, so an echo meets the other part
  of the same probe and the two add up to what was recorded.
- An outage takes both directions. Any other lost probe is lost in one of them.

One-way delays are not split: whichever direction plays them gets them whole.
"""

import functools
import math
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from trionet.sim._traces.probes import Floats
from trionet.sim._traces.recording import Recording

OUTAGE_PROBES = 3
OUTAGE_SECONDS = 1.0


@dataclass(frozen=True)
class OneWay:
    times: Sequence[float]
    delays: Sequence[float]
    """NaN where a datagram is lost."""
    period: float

    def delay_at(self, time: float) -> float | None:
        """The delay of a datagram that sets out at `time`, or None if it is lost."""
        first = self.times[0]
        # The nudge keeps rounding from giving a datagram sent on the dot the probe before.
        place = (time + 1e-9 - first) % self.period + first
        delay = self.delays[bisect_right(self.times, place) - 1]
        return None if math.isnan(delay) else delay


@functools.lru_cache(maxsize=8)
def split(recording: Recording, seed: int) -> dict[str, OneWay]:
    """The "up" and "down" parts of a recording of probes."""
    rtts = np.array(recording.rtts, dtype=float)
    times = np.fromiter(recording.times, dtype=float)
    answered = ~np.isnan(rtts)
    if recording.one_way or not answered.any():
        whole = OneWay(_packed(times), _packed(rtts), recording.duration)
        return {"up": whole, "down": whole}
    random = Random(f"{seed}/split")
    sent, rtts = times[answered], rtts[answered]

    # A lost probe that gets across one way takes about as long as its neighbours.
    up = np.interp(times, sent, _outward(sent, rtts, random))
    down = np.maximum(np.interp(times, sent, rtts) - up, 0)
    turned = np.maximum.accumulate(up + times)
    for start, stop, seconds in recording.lost_runs():
        if stop - start >= OUTAGE_PROBES and seconds >= OUTAGE_SECONDS:
            up[start:stop] = down[start:stop] = np.nan
        else:
            (up if random.random() < 0.5 else down)[start:stop] = np.nan
    return {
        "up": OneWay(_packed(times), _packed(up), recording.duration),
        "down": OneWay(_packed(turned), _packed(down), recording.duration),
    }


def _outward(sent: Floats, rtts: Floats, random: Random) -> Sequence[float]:
    """How long each answered probe took to reach the far end."""
    floor = float(np.sort(rtts)[len(rtts) // 100])
    ups = array("d")
    sent_before = rtt_before = 0.0
    for time, rtt in zip(sent.data, rtts.data, strict=True):
        half = min(floor, rtt) / 2
        up = half + random.random() * (rtt - 2 * half)
        if ups:
            apart = time - sent_before
            room = max(0.0, min(apart, apart + rtt - rtt_before)) / 2
            up = min(max(up, ups[-1] - apart + room), rtt - half)
        ups.append(up)
        sent_before, rtt_before = time, rtt
    return ups


def _packed(values: Floats) -> Sequence[float]:
    """A view that gives plain floats, which are quicker one at a time than numpy's."""
    return values.data
