"""Quantities as people type them: "40ms", "2%", "1.5 Mbit/s", "64kB".

A number that is not text is taken in the base unit: seconds, a fraction, bits per second, bytes.
"""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from trionet._errors import UsageError
from trionet.sim._link import Link
from trionet.sim._spelling import suggest

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_QUANTITY = re.compile(rf"([-+]?{_NUMBER})\s*(.*)")
_DURATION_PART = re.compile(rf"({_NUMBER})\s*([^\W\d_]+)\s*")
_LONGEST = 100

_SECONDS = {
    name: Decimal(seconds)
    for names, seconds in {
        "ns nanosecond nanoseconds": "1e-9",
        "us \u00b5s \u03bcs usec microsecond microseconds": "1e-6",
        "ms msec msecs millisecond milliseconds": "1e-3",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
    }.items()
    for name in names.split()
}
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def parse_duration(value: object) -> float:
    """Seconds, from "40ms", "1.5 s", "-3h" or "1m30s"."""
    example = 'a duration such as "40ms", "1.5s" or "2m30s"'
    number, unit = _split(value, example)
    if not unit:
        return _finite(number, value)
    text = _tidy(str(value))
    body = text.lstrip("+-")
    parts = _DURATION_PART.findall(body)
    if _DURATION_PART.sub("", body) or any(unit.lower() not in _SECONDS for _, unit in parts):
        raise UsageError(f"{value!r} is not {example}")
    total = sum((Decimal(digits) * _SECONDS[unit.lower()] for digits, unit in parts), Decimal())
    return _finite(-total if text.startswith("-") else total, value)


def parse_share(value: object) -> float:
    """A fraction from 0 to 1, from "2%" or 0.02."""
    example = 'a share such as "2%" or 0.02'
    number, unit = _split(value, example)
    if unit not in ("", "%"):
        raise UsageError(f"{value!r} is not {example}")
    share = number / 100 if unit else number
    if not 0 <= share <= 1:
        hint = f'; for a percentage write "{number}%"' if not unit and 1 < number <= 100 else ""
        raise UsageError(f"{value!r} is not between 0 and 100%{hint}")
    return float(share)


def parse_bandwidth(value: object) -> float:
    """Bits per second, from "256kbit/s", "1.5 Mbps" or "100kB/s". A capital B is a byte."""
    number, unit = _split(value, 'a bandwidth such as "256kbit/s" or "1.5Mbps"')
    match = re.fullmatch(r"(?:([kmg]i?)?(?:(bits?|bytes?|b)(?:/s|/sec|ps)?)?)", unit, re.I)
    if not match:
        raise UsageError(f'{value!r} is not a bandwidth such as "256kbit/s" or "1.5Mbps"')
    prefix, base = match.groups("")
    bits = 8 if base == "B" or base.lower().startswith("byte") else 1
    return _finite(number * _PREFIXES[prefix.lower()] * bits, value)


def parse_size(value: object) -> int:
    """Bytes, from 1200, "1200B", "64kB" or "1MiB"."""
    example = 'a size in bytes such as 1200, "64kB" or "1MiB"'
    number, unit = _split(value, example)
    match = re.fullmatch(r"([kmg]i?)?(?:bytes?|b)?", unit.lower())
    if not match:
        raise UsageError(f"{value!r} is not {example}")
    size = _finite(number * _PREFIXES[match[1] or ""], value)
    if size < 0 or (not match[1] and size % 1):
        raise UsageError(f"{value!r} is not {example}")
    return round(size)


def parse_number(value: object) -> float:
    """A number without a unit."""
    number, unit = _split(value, "a plain number")
    if unit:
        raise UsageError(f"{value!r} is not a plain number")
    return _finite(number, value)


def _tidy(text: str) -> str:
    return " ".join(text.replace("\u2212", "-").split())


def _split(value: object, example: str) -> tuple[Decimal, str]:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise UsageError(f"{value!r} is not {example}")
    text = _tidy(str(value))
    if len(text) > _LONGEST:
        raise UsageError(f"{text[:20]!r}... is too long to be {example}")
    # "1,500" is fifteen hundred to some and one and a half to others.
    if re.search(r"\d,\d{3}(?!\d)", text) and not re.match(r"[-+]?0,", text):
        raise UsageError(f"the comma in {value!r} is ambiguous; leave it out or write a point")
    if re.search(r"\d,\d", text):
        raise UsageError(f"write {value!r} with a point: {text.replace(',', '.')!r}")
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise UsageError(f"{value!r} is not {example}")
    return Decimal(match[1]), match[2]


def _finite(number: Decimal, value: object) -> float:
    if not math.isfinite(float(number)):
        raise UsageError(f"{value!r} is too large")
    return float(number)


def _link_time(value: object) -> float:
    # Whoever types `delay = 40` means milliseconds, and would wait a long time to find out.
    seconds = parse_duration(value)
    if seconds >= 1 and not _split(value, "")[1]:
        raise UsageError(f'{value!r} needs a unit: "{value}ms" or "{value}s"')
    return seconds


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UsageError(f"expected text, not {value!r}")
    return value.strip()


def _word(value: object) -> str:
    return _text(value).lower()


def _column(value: object) -> str | int:
    return value if isinstance(value, int) and not isinstance(value, bool) else _text(value)


def _switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "false"):
        raise UsageError(f"expected true or false, not {value!r}")
    return word == "true"


def _or_unlimited(parse: Callable[[object], object]) -> Callable[[object], object]:
    return lambda value: None if str(value).lower() in ("none", "unlimited") else parse(value)


_FIELDS: dict[str, Callable[[object], object]] = {
    "delay": _link_time,
    "jitter": _link_time,
    "distribution": _word,
    "correlation": parse_share,
    "loss": parse_share,
    "burst_length": parse_number,
    "burst_loss": parse_share,
    "gap_loss": parse_share,
    "duplicate": parse_share,
    "reorder": parse_share,
    "reorder_delay": _link_time,
    "corrupt": parse_share,
    "bandwidth": _or_unlimited(parse_bandwidth),
    "queue": parse_size,
    "mtu": _or_unlimited(parse_size),
    "trace_start": parse_duration,
}
_READING: dict[str, Callable[[object], object]] = {
    "format": _word,
    "unit": _word,
    "column": _column,
    "time_column": _column,
    "time_unit": _word,
    "interval": _link_time,
    "one_way": _switch,
}
TRACE_KEYS = ("trace", *_READING)
"""The settings that name a recording and say how to read it."""
_PARSERS = {"preset": _word, "trace": _text, **_FIELDS, **_READING}
_OTHER_NAMES = {
    "latency": "delay",
    "lag": "delay",
    "rtt": "delay",
    "ping": "delay",
    "drop": "loss",
    "packet_loss": "loss",
    "rate": "bandwidth",
    "speed": "bandwidth",
    "buffer": "queue",
    "limit": "queue",
    "recording": "trace",
    "file": "trace",
}


def parse_setting(key: str, value: object) -> Any:
    """The value of one of a link's settings."""
    if key not in _PARSERS:
        hint = suggest(_OTHER_NAMES.get(key.lower(), key), _PARSERS)
        raise UsageError(f"{key}: a link has no such setting.{hint}")
    try:
        return _PARSERS[key](value)
    except UsageError as error:
        raise UsageError(f"{key}: {error}") from None


def parse_link(
    settings: Mapping[str, object] | str, *, base: Link | None = None, folder: Path | None = None
) -> Link:
    """A link from a preset's name, or from settings such as {"delay": "40ms", "loss": "2%"}.

    The settings override `base`, or the "preset" among them. A relative "trace" is looked for in
    `folder`. An error's message begins with the key at fault.
    """
    if isinstance(settings, str):
        settings = {"preset": settings}
    values = {key: parse_setting(key, value) for key, value in settings.items()}
    link = Link.preset(values.pop("preset")) if "preset" in values else base or Link()
    reading = {key: values.pop(key) for key in _READING if key in values}
    if "trace" in values:
        path = (folder or Path()) / Path(values["trace"]).expanduser()
        try:
            values["trace"] = Link.from_trace(path, **reading).trace
        except UsageError as error:
            raise UsageError(f"trace: {error}") from None
    elif reading:
        raise UsageError(f"{next(iter(reading))}: says how to read a trace, but none is given")
    return link.replace(**values)
