"""Time stamps, in a table's cells or before the lines of a log."""

import datetime
import math
import re
from collections.abc import Iterable

from trionet._errors import UsageError
from trionet.sim._traces.options import UNITS

DAY = 86400

# The look-behind keeps the groups of an IPv6 address from passing for a time.
TIME_OF_DAY = re.compile(
    r"(?:(?P<date>\d{4}[-/]\d\d[-/]\d\d)[T _]+|(?<![\da-f:]))"
    r"(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:[.,]\d+)?)(?!\d)"
    r"(?:\s?(?P<half>[ap])\.?m\b\.?|\s?(?P<zone>[-+]\d\d):?(?P<zone_m>\d\d)(?![\d.]))?",
    re.IGNORECASE | re.ASCII,
)
_UNIX_TIME = re.compile(r"\[? ?([0-9]{10,19}(?:[.,][0-9]+)?)(?![0-9])")
_ELAPSED = re.compile(r"\[? ?([0-9]{1,9}\.[0-9]+)\]?:?\s")
_AFTER_STAMP = re.compile(r"^(?:[] |,;-]|:(?!:[0-9a-f]))+")  # but not the "::" of an IPv6 address

Stamped = tuple[float | None, str]
"""A line's time stamp in seconds, if it has one, and the rest of it."""
Probe = tuple[float | None, float | None]
"""A round trip, or None if the probe was lost, and the stamp of the line that told of it."""


class Calendar:
    """Reads successive dates and times as seconds.

    Only a date with the year first is read. Others leave day and month in doubt, so then the
    time of day alone counts, and a step back of half a day or more is taken as midnight.
    (dateutil guesses the order line by line, and so puts 12.01. eleven months after 13.01.)
    """

    def __init__(self) -> None:
        self._last: float | None = None

    def seconds(self, match: re.Match[str]) -> float:
        hours = int(match["h"])
        if match["half"]:
            hours = hours % 12 + (12 if match["half"] in "pP" else 0)
        seconds = hours * 3600 + int(match["m"]) * 60 + float(match["s"].replace(",", "."))
        if zone := match["zone"]:
            seconds -= int(zone) * 3600 + int(zone[0] + match["zone_m"]) * 60
        if match["date"]:
            try:
                day = datetime.date.fromisoformat(match["date"].replace("/", "-"))
            except ValueError:
                raise UsageError(f"{match['date']!r} is not a date") from None
            seconds += (day - datetime.date(1970, 1, 1)).days * DAY
        elif self._last is not None:
            seconds += round((self._last - seconds) / DAY) * DAY
        self._last = seconds
        return seconds


def epoch_unit(stamp: float) -> str | None:
    """The unit in which `stamp` is a Unix time between 2001 and 2096, if there is one."""
    scales = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
    return next((unit for unit, scale in scales.items() if 1e9 <= stamp / scale < 4e9), None)


def stamped(lines: Iterable[str]) -> list[Stamped]:
    """Each line of a log, tidied and parted from the time stamp at its start."""
    calendar = Calendar()
    return [_take_stamp(tidy(line), calendar) for line in lines]


def tidy(line: str) -> str:
    return re.sub(r"[ \t\u00a0]+", " ", line).strip(' "')


def _take_stamp(line: str, calendar: Calendar) -> Stamped:
    if (match := TIME_OF_DAY.search(line, 0, 60)) and "=" not in line[: match.start()]:
        seconds = calendar.seconds(match)
    elif match := _UNIX_TIME.match(line) or _ELAPSED.match(line):
        stamp = float(match[1].replace(",", "."))
        seconds = stamp * UNITS[epoch_unit(stamp) or "s"]
    else:
        return None, line
    return seconds, _AFTER_STAMP.sub("", line[match.end() :])


def send_times(probes: list[Probe]) -> list[float | None]:
    """When each answered probe left, given that a reply is stamped when it arrives."""
    # Against whole seconds, a short round trip is only noise.
    coarse = all(stamp is None or stamp % 1 == 0 for _, stamp in probes)
    return [
        None if rtt is None or stamp is None else stamp - (math.floor(rtt) if coarse else rtt)
        for rtt, stamp in probes
    ]
