"""Reads a table's cells: numbers and times as people and spreadsheets write them."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from trionet._errors import UsageError
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.options import UNITS
from trionet.sim._traces.probes import Floats
from trionet.sim._traces.stamps import TIME_OF_DAY, Calendar

SAMPLE = 500
"""Rows looked at to tell what a table holds."""

LOST = {"timeout", "timedout", "timed out", "time out", "request timed out.", "lost", "dropped"}
BLANK = LOST | {"", "-", "--", "\u2013", "\u2014", "*", "x", "?", "nan", "na", "n/a", "#n/a"}
BLANK |= {"null", "none", "inf", "infinity", "loss", "drop", "fail", "failed"}

UNIT_NAMES = {
    name: unit
    for unit, names in {
        "ns": "ns nsec nanos nanoseconds",
        "us": "us \u00b5s \u03bcs usec micros microseconds",
        "ms": "ms msec msecs millis milliseconds",
        "s": "s sec secs seconds",
    }.items()
    for name in names.split()
}
_NUMBER = re.compile(
    r"(<)?\s*([-+]?(?:[0-9][0-9.,'\u2019\u00a0\u202f ]{0,40}|[.,][0-9]{1,40})(?:e[-+]?[0-9]{1,2})?)"
    rf"\s*({'|'.join(UNIT_NAMES)})?"
)
_PLAIN = re.compile(r"[0-9]{1,20}(?:\.[0-9]{1,20})?")
_ADDRESS = re.compile(r"(?:(?:[1-9][0-9]{0,2}|0)\.){3}(?:[1-9][0-9]{0,2}|0)")
_IN_DOUBT = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9][0-9]{{0,2}}(?:\{mark}[0-9]{{3}})+") for mark in ".,"}
_SPACES = re.compile(r"(?<=[0-9])['\u2019\u00a0\u202f ](?=[0-9]{3}(?![0-9]))")

Kind = Literal["number", "clock", "blank", "text"]


def kind(cell: str) -> Kind:
    if _NUMBER.fullmatch(cell.lower()) and not _ADDRESS.fullmatch(cell):
        return "number"
    if TIME_OF_DAY.search(cell[:40]):
        return "clock"
    return "blank" if cell.lower() in BLANK else "text"


def words(name: str) -> list[str]:
    """The lower-case words of a heading such as "avgRtt (ms)"."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@dataclass
class Column:
    number: int
    """Counted from 1."""
    name: str
    cells: Lines
    """In lower case."""
    lines: Sequence[int]
    """Where each row is in the file."""
    decimal_comma: bool
    """Whether the table's separator suggests that a comma is a decimal mark."""

    def __str__(self) -> str:
        return repr(self.name[:40]) if self.name else f"column {self.number}"

    @cached_property
    def is_clock(self) -> bool:
        return any(TIME_OF_DAY.search(cell) for cell in self.cells.first(SAMPLE))

    @cached_property
    def has_units(self) -> bool:
        """Whether the cells say their unit, in which case `values` are seconds."""
        return self.is_clock or any(
            (match := _NUMBER.fullmatch(cell)) and match[3] for cell in self.cells.first(SAMPLE)
        )

    @property
    def named_unit(self) -> str | None:
        return next((UNIT_NAMES[w] for w in reversed(words(self.name)) if w in UNIT_NAMES), None)

    @cached_property
    def values(self) -> Floats:
        """Each row's number, or NaN where it is blank or marked as lost."""
        read = self._reader()
        values = np.fromiter(map(read, self.cells), float, len(self.lines))
        if len(bad := np.flatnonzero(np.isinf(values))):
            cell = next(itertools.islice(self.cells, bad[0], None))
            wanted = "a number with a unit, like the rest" if self.has_units else "a number"
            wanted = "a time" if self.is_clock else wanted
            raise UsageError(f"line {self.lines[bad[0]]}: {cell[:40]!r} in {self} is not {wanted}")
        return values

    def _reader(self) -> Callable[[str], float]:
        """What reads a cell, as NaN if it is blank and infinity if it is bad."""
        calendar = Calendar()
        decimal = "." if self.is_clock else self._decimal_mark()
        plain = decimal == "." and not self.has_units

        def read(cell: str) -> float:
            if plain and _PLAIN.fullmatch(cell):
                return float(cell)
            if cell in BLANK:
                return math.nan
            if self.is_clock:
                return calendar.seconds(match) if (match := TIME_OF_DAY.search(cell)) else math.inf
            return math.inf if (value := self._number(cell, decimal)) is None else value

        return read if self.is_clock else functools.lru_cache(1 << 12)(read)

    def _number(self, cell: str, decimal: str) -> float | None:
        match = _NUMBER.fullmatch(cell)
        if not match or bool(match[3]) != self.has_units:
            return None
        whole, _, fraction = _SPACES.sub("", match[2]).strip().partition(decimal)
        grouping = "," if decimal == "." else "."
        if _GROUPED[grouping].fullmatch(whole):
            whole = whole.replace(grouping, "")
        if grouping in whole:
            return None
        try:
            value = float(f"{whole}.{fraction}" if fraction else whole)
        except ValueError:
            return None
        return value * (UNITS[UNIT_NAMES[match[3]]] if match[3] else 1) / (2 if match[1] else 1)

    def _decimal_mark(self) -> str:
        """What the first cell that leaves no doubt shows it to be. "1,500" leaves some."""
        first: tuple[int, str] | None = None
        doubtful = plain = 0
        for line, cell in zip(self.lines, self.cells, strict=True):
            digits = cell if cell.isdigit() or _IN_DOUBT.fullmatch(cell) else _digits(cell)
            if _IN_DOUBT.fullmatch(digits):
                first = first or (line, digits)
                doubtful += 1
            elif "." in digits or "," in digits:
                mark = max(".,", key=digits.rfind)
                return ".,".replace(mark, "") if _GROUPED[mark].fullmatch(digits) else mark
            elif digits:
                plain += 1
        if first is None:
            return "."
        line, digits = first
        mark = digits[-4]
        if doubtful > plain and (mark == "." or self.decimal_comma):
            return mark
        raise UsageError(
            f"line {line}: {digits!r} in {self} could be {digits.replace(mark, '')} or "
            f"{float(digits.replace(mark, '.')):g}; save it without thousands separators, or with "
            "more decimals"
        )


def _digits(cell: str) -> str:
    """A number without its unit and spaces, or nothing if the cell is not one."""
    match = _NUMBER.fullmatch(cell)
    return _SPACES.sub("", match[2]).strip() if match else ""
