"""What is kept of one machine over a run: its samples, its traffic and its game's own values."""

from array import array
from collections import defaultdict

import numpy as np

from trionet.sim._lab.metrics import SAMPLED, Floats

_COLUMNS = {name: index for index, name in enumerate(("time", "counts", *SAMPLED))}


class Samples:
    """Rows of 40 bytes: the time, whether the warm-up is over, and each of `SAMPLED` or NaN."""

    def __init__(self) -> None:
        self._values = array("f")

    def add(self, time: float, counts: bool, **values: float) -> int:
        """Append a row, and return its number."""
        self._values.extend((time, counts, *[values.get(name, np.nan) for name in SAMPLED]))
        return len(self._values) // len(_COLUMNS) - 1

    def fill(self, row: int, name: str, value: float) -> None:
        """Set a value that was not known when its row was added."""
        self._values[row * len(_COLUMNS) + _COLUMNS[name]] = value

    def column(self, name: str) -> Floats:
        rows = np.frombuffer(self._values, dtype=np.float32).reshape(-1, len(_COLUMNS))
        return rows[:, _COLUMNS[name]].astype(np.float64)

    def counted(self, name: str) -> Floats:
        """The values of a column that were measured after the warm-up."""
        values = self.column(name)
        return values[(self.column("counts") > 0) & ~np.isnan(values)]


class Traffic:
    """The datagrams sent one way. `per_second` holds their bytes in each second of the run."""

    def __init__(self, duration: float) -> None:
        self.per_second = array("q", bytes(8 * (int(duration) + 2)))
        self.sent = 0
        self.lost = 0

    def add(self, time: float, size: int, lost: bool) -> None:
        self.per_second[min(int(time), len(self.per_second) - 1)] += size
        self.sent += 1
        self.lost += lost

    @property
    def bytes(self) -> int:
        return sum(self.per_second)


class Series:
    def __init__(self, duration: float) -> None:
        self.samples = Samples()
        self.up = Traffic(duration)
        self.down = Traffic(duration)
        self.own: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
