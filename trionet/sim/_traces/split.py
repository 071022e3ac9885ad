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
from bisect import bisect_right
from collections.abc import Iterator, Sequence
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
    times = np.asarray(recording.times, dtype=float)
    if recording.one_way or np.isnan(rtts).all():
        whole = OneWay(_packed(times), _packed(rtts), recording.duration)
        return {"up": whole, "down": whole}
    random = Random(f"{seed}/split")
    up, down = _halves(times, rtts, random)
    turned = up + times
    np.maximum.accumulate(turned, out=turned)
    for start, stop, seconds in recording.lost_runs():
        if stop - start >= OUTAGE_PROBES and seconds >= OUTAGE_SECONDS:
            up[start:stop] = down[start:stop] = np.nan
        else:
            (up if random.random() < 0.5 else down)[start:stop] = np.nan
    return {
        "up": OneWay(_packed(times), _packed(up), recording.duration),
        "down": OneWay(_packed(turned), _packed(down), recording.duration),
    }


def _halves(times: Floats, rtts: Floats, random: Random) -> tuple[Floats, Floats]:
    """Each probe's delay on the way up and on the way down. The second overwrites `rtts`."""
    lost = np.isnan(rtts)
    floor = float(np.sort(rtts)[np.count_nonzero(~lost) // 100])  # NaN sorts last
    up = np.fromiter(_outward(times, rtts, floor, random), float, len(rtts))
    # A lost probe that gets across one way takes about as long as its neighbours, and of probes
    # that share a time, the last counts.
    borrows = lost | np.append(times[:-1] == times[1:], False)
    if borrows.any():
        for delays in (up, rtts):
            delays[borrows] = np.interp(times[borrows], times[~lost], delays[~lost])
    rtts -= up
    return up, np.maximum(rtts, 0, out=rtts)


def _outward(times: Floats, rtts: Floats, floor: float, random: Random) -> Iterator[float]:
    """How long each probe took to reach the far end. Avoids min and max, which are slow."""
    draw = random.random
    time_before = rtt_before = 0.0
    up_before = None
    for time, rtt in zip(times.data, rtts.data, strict=True):
        if math.isnan(rtt):
            yield rtt
            continue
        half = (floor if floor < rtt else rtt) / 2
        up = half + draw() * (rtt - 2 * half)
        if up_before is not None:
            apart = time - time_before
            back_apart = apart + rtt - rtt_before
            room = apart if apart < back_apart else back_apart
            least = up_before - apart + (room / 2 if room > 0 else 0.0)
            up = least if up < least else up
            up = rtt - half if up > rtt - half else up
        yield up
        time_before, rtt_before, up_before = time, rtt, up


def _packed(values: Floats) -> Sequence[float]:
    """A view that gives plain floats, which are quicker one at a time than numpy's."""
    return values.data
