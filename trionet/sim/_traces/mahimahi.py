"""Mahimahi traces: each line is a millisecond at which 1,500 bytes may cross."""

import functools
from array import array
from collections.abc import Sequence

from trionet._errors import UsageError
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.options import option
from trionet.sim._traces.probes import check_count
from trionet.sim._traces.recording import LONGEST, Recording

SURE_AT = 4
"""With fewer lines than this, round trips could well be in rising order by chance."""


def recognised(lines: Lines) -> Recording | None:
    """The trace, if that is what these lines are."""
    try:
        values = _milliseconds(lines)
    except UsageError:
        return None
    if values and values[0] > 1 and (len(values) < SURE_AT or values[0] == values[-1]):
        raise UsageError(
            "it could be a mahimahi trace or a list of round trips; "
            f"set {option('format')} to mahimahi or table"
        )
    return _recording(values) if values else None


def parse_untrusted(lines: Lines) -> Recording:
    return _recording(_milliseconds(lines))


def _milliseconds(lines: Lines) -> Sequence[int]:
    values, latest = array("Q"), 0
    for number, line in enumerate(lines, 1):
        text = line.strip().strip('",;')
        if text.isdigit() and text.isascii() and len(text) < 20:
            if (value := int(text)) < latest:
                raise UsageError(f"line {number}: {text} is earlier than the line before")
            values.append(latest := value)
        elif text and not text.startswith("#"):
            raise UsageError(f"line {number}: {text[:40]!r} is not a whole number of milliseconds")
    return values


def _recording(values: Sequence[int]) -> Recording:
    check_count(len(values))
    if not values or not 0 < values[-1] <= LONGEST * 1000:
        raise UsageError("a mahimahi trace must end after 0 ms, and within 30 years")
    seconds = functools.lru_cache(1)(lambda ms: ms / 1000)  # repeats share an object
    return Recording("mahimahi", tuple(map(seconds, values)), None, values[-1] / 1000)
