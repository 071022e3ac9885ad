"""One direction of an ordered stream of records, each a 4-byte length and then its bytes.

Streams count bytes, not fragments, so lost data can be cut again for a smaller MTU. A sender may
not pass the offset that the receiver has granted.
"""

from collections import deque
from heapq import heappop, heappush
from itertools import pairwise

from trionet._errors import MalformedError

CONTROL = 0
"""The stream of the join and the welcome. It belongs to a link, and the others to a session."""

WINDOW = 512 << 10
CONTROL_WINDOW = 16 << 10
LONGEST_WELCOME = 1 << 20
"""It may hold a list of rooms."""
HEADER = 4
PIECE_COST = 128
"""About what Python spends to keep a piece, so that tiny ones cannot outgrow the bound."""


class SendStream:
    __slots__ = ("_acked", "_acked_to", "_base", "_buffer", "_ends", "_lost", "_next", "granted")

    def __init__(self, window: int) -> None:
        self.granted = window
        self._buffer = bytearray()  # from _base on: every record that is not wholly acked
        self._ends: deque[int] = deque()  # of those records
        self._base = self._acked_to = 0
        self._next = 0  # the first byte never sent
        self._acked: list[tuple[int, int]] = []  # heaps of (start, end) above _acked_to
        self._lost: list[tuple[int, int]] = []

    @property
    def unacked(self) -> int:
        return self._base + len(self._buffer) - self._acked_to

    @property
    def unsent(self) -> int:
        return self._base + len(self._buffer) - self._next

    @property
    def ready(self) -> bool:
        lost = self._lost
        while lost and lost[0][1] <= self._acked_to:
            heappop(lost)
        return bool(lost) or (self.unsent > 0 and self._next < self.granted)

    def write(self, record: bytes) -> None:
        self._buffer += len(record).to_bytes(HEADER)
        self._buffer += record
        self._ends.append(self._base + len(self._buffer))

    def records(self) -> list[bytes]:
        """Those that are not wholly acked."""
        edges = [0, *(end - self._base for end in self._ends)]
        return [bytes(self._buffer[start + HEADER : end]) for start, end in pairwise(edges)]

    def rewind(self) -> None:
        """Send all that is not acked again, as the link that had it is gone."""
        self._next, self._lost = self._acked_to, []

    def restart(self, window: int) -> None:
        """Start again from offset 0, with the records that are not wholly acked."""
        self._ends = deque(end - self._base for end in self._ends)
        self._base = self._acked_to = self._next = 0
        self.granted, self._acked, self._lost = window, [], []

    def take(self, room: int) -> tuple[int, bytes]:
        """The offset and bytes to send next, lost ones first. Only when `ready`."""
        lost = self._lost
        if lost:
            start, end = heappop(lost)
            while lost and lost[0][0] <= end < start + room:
                end = max(end, heappop(lost)[1])
            start = max(start, self._acked_to)
            if end > start + room:
                heappush(lost, (start + room, end))
                end = start + room
        else:
            start = self._next
            end = self._next = min(start + room, start + self.unsent, self.granted)
        return start, bytes(self._buffer[start - self._base : end - self._base])

    def on_credit(self, offset: int) -> None:
        self.granted = max(self.granted, offset)

    def on_acked(self, start: int, end: int) -> None:
        heappush(self._acked, (start, end))
        while self._acked and self._acked[0][0] <= self._acked_to:
            self._acked_to = max(self._acked_to, heappop(self._acked)[1])
        self._next = max(self._next, self._acked_to)
        base = self._base
        while self._ends and self._ends[0] <= self._acked_to:
            self._base = self._ends.popleft()
        del self._buffer[: self._base - base]

    def on_lost(self, start: int, end: int) -> None:
        if end > self._acked_to:
            heappush(self._lost, (start, end))


class ReceiveStream:
    __slots__ = (
        "_buffer",
        "_early",
        "_early_cost",
        "_end",
        "_largest",
        "_slack",
        "_window",
        "granted",
    )

    def __init__(self, window: int, largest_record: int, slack: int = 0) -> None:
        """A record may be `slack` bytes over the limit, for what wraps its content."""
        self._slack = slack
        self.granted = self._window = window
        self._largest = largest_record
        self._buffer = bytearray()  # unread bytes, up to _end
        self._end = 0
        self._early: list[tuple[int, bytes]] = []  # a heap of pieces beyond a gap
        self._early_cost = 0

    @property
    def held(self) -> int:
        return len(self._buffer) + self._early_cost

    def add(self, offset: int, data: bytes) -> bool:
        """Take in a segment. False if there is no room, and it must come again."""
        if offset + len(data) > self.granted:
            raise MalformedError("data beyond the granted offset")
        if offset > self._end and self._early_cost > 2 * self._window:
            return False
        heappush(self._early, (offset, data))
        self._early_cost += len(data) + PIECE_COST
        while self._early and self._early[0][0] <= self._end:
            offset, data = heappop(self._early)
            self._early_cost -= len(data) + PIECE_COST
            fresh = data[self._end - offset :]
            self._buffer += fresh
            self._end += len(fresh)
        return True

    def read(self) -> bytes | None:
        """The next record, if it is whole."""
        buffer = self._buffer
        if len(buffer) < HEADER:
            return None
        size = int.from_bytes(buffer[:HEADER])
        if size > self._largest + self._slack:
            raise MalformedError(too_large(size, self._largest))
        if len(buffer) < HEADER + size:
            return None
        record = bytes(buffer[HEADER : HEADER + size])
        del buffer[: HEADER + size]
        return record

    def grant(self) -> bool:
        """Move the window up, if that is worth telling the sender."""
        if self._end + self._window - self.granted < self._window // 8:
            return False
        self.granted = self._end + self._window
        return True


def too_large(size: int, limit: int) -> str:
    return f"a message of {size:,} bytes is over the receiver's limit of {limit:,}"
