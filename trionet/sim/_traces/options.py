"""The options that settle an ambiguous recording."""

import numbers
from dataclasses import dataclass

from trionet._errors import UsageError

FORMATS = ("ping", "fping", "table", "mahimahi", "irtt")
UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}


def option(name: str) -> str:
    """How a message names an option, for readers in Python, in a scenario and in a shell alike."""
    return f"the option {name} (--{name.replace('_', '-')})"


@dataclass(frozen=True)
class Options:
    format: str | None = None
    unit: str | None = None
    column: str | int | None = None
    time_column: str | int | None = None
    time_unit: str | None = None
    interval: float | None = None
    one_way: bool | None = None

    def __post_init__(self) -> None:
        for name, choices in (("format", FORMATS), ("unit", UNITS), ("time_unit", UNITS)):
            value = getattr(self, name)
            if value is not None and value not in tuple(choices):
                raise UsageError(f"{name}: {value!r} is not one of {', '.join(choices)}")
        if self.interval is not None and not (
            isinstance(self.interval, numbers.Real) and 1e-6 <= self.interval <= 86400
        ):
            raise UsageError(f"interval: must be from 1e-6 to 86400 seconds, not {self.interval!r}")
        if not isinstance(self.one_way, bool | None):
            raise UsageError(f"one_way: must be true or false, not {self.one_way!r}")
