"""Which zones a player sees, from where it is."""

import math
from collections.abc import Sequence

from trionet._publish.pages import Box, Cell
from trionet._schema.zones import Grid

LINGER = 2.0
"""Seconds for which a player near a border keeps the zones of the other side."""


class Interest:
    __slots__ = ("_behind", "_grid", "_holds_until", "_limits", "_radius", "_view", "cell")

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.cell: Cell = ()
        self._behind: dict[int, tuple[int, float]] = {}  # by axis: the zone left, and when
        self._view: Box = ((), ())
        self._limits: list[tuple[int, float, float]] = []  # the view holds within these, by axis
        self.set_radius(grid.radius)

    def set_radius(self, radius: Cell) -> None:
        self._radius = radius
        self._holds_until = -math.inf

    @property
    def settled(self) -> bool:
        """Whether the last view holds for as long as the player stays in its zone."""
        return self._holds_until == math.inf

    def view(self, position: Sequence[float], now: float) -> Box:
        """`position` is in zones."""
        if now <= self._holds_until:
            for axis, low, high in self._limits:
                if not low <= position[axis] < high:
                    break
            else:
                return self._view
        cell, lows, highs = [], [], []
        self._limits, self._holds_until = [], math.inf
        for axis, size in enumerate(self._grid.size):
            zone = first = last = math.floor(position[axis])
            if self.cell and zone != self.cell[axis]:
                self._behind[axis] = (self.cell[axis], now)
            low, high = float(zone), zone + 1.0
            if axis in self._behind:
                old, since = self._behind[axis]
                near = (old - self._grid.hysteresis, old + 1 + self._grid.hysteresis)
                if near[0] < position[axis] < near[1] and now <= since + LINGER:
                    first, last = min(zone, old), max(zone, old)
                    low, high = max(low, near[0]), min(high, near[1])
                    self._holds_until = min(self._holds_until, since + LINGER)
                else:
                    del self._behind[axis]
            if size:
                self._limits.append((axis, low, high))
            cell.append(zone)
            lows.append(first - self._radius[axis])
            highs.append(last + self._radius[axis])
        self.cell, self._view = tuple(cell), (tuple(lows), tuple(highs))
        return self._view
