"""What each player has of each page in its view: one table, so that a block is planned in one pass.

A row is one player and one page. Every column holds the ticks of blocks.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from trionet._protocol.chunk import NEVER
from trionet._world.store import Ints, widened

Rows = bytes
"""Row numbers, packed. Unlike arrays, these are cheap to slice and join by the hundred."""

ROW_SIZE = 8
_FIRST_CAPACITY = 64


class Subscriptions:
    page: Ints
    since: Ints
    """The last block before the page came into view."""
    sent: Ints
    acked: Ints
    older: Ints
    """`acked` and `older` are the two newest blocks that the client has of the page."""

    def __init__(self) -> None:
        self._table: Ints = np.zeros((5, 0), np.int64)
        self._free: list[int] = []
        self._acked_ticks: list[int] = []
        self._acked_rows: list[Rows] = []
        self._grow()

    def open(self, page: int, since: int) -> int:
        if not self._free:
            self._grow()
        row = self._free.pop()
        self._table[:, row] = page, since, NEVER, NEVER, NEVER
        return row

    def close(self, row: int) -> None:
        self._free.append(row)

    def note_ack(self, tick: int, rows: Rows) -> None:
        """The block at `tick` arrived for these rows. It counts from the next `settle`."""
        self._acked_ticks.append(tick)
        self._acked_rows.append(rows)

    def settle(self) -> None:
        if not self._acked_ticks:
            return
        rows, counts = joined(self._acked_rows)
        ticks = np.array(self._acked_ticks).repeat(counts)
        self._acked_ticks, self._acked_rows = [], []
        before = self.acked.take(rows)
        # An ack from before `since` was for the row's last use.
        news = ticks > np.maximum(before, self.since.take(rows))
        rows, ticks, before = rows[news], ticks[news], before[news]
        np.maximum.at(self.acked, rows, ticks)
        np.maximum.at(self.older, rows, np.where(ticks < self.acked.take(rows), ticks, before))

    def _grow(self) -> None:
        size = self._table.shape[1]
        self._table = widened(self._table, max(2 * size, _FIRST_CAPACITY))
        self.page, self.since, self.sent, self.acked, self.older = self._table
        self._free += reversed(range(size, self._table.shape[1]))


def packed(rows: Iterable[int]) -> Rows:
    return np.fromiter(rows, np.int64).tobytes()


def unpacked(rows: Rows) -> Ints:
    return np.frombuffer(rows, np.int64)


def joined(groups: Sequence[Rows]) -> tuple[Ints, Ints]:
    """All their rows, and how many each has."""
    sizes = np.fromiter(map(len, groups), np.int64, len(groups))
    return unpacked(b"".join(groups)), sizes // ROW_SIZE
