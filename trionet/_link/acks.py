"""Which packet numbers have arrived: to refuse replays, and to tell the sender."""

from math import inf

from trionet._protocol.packets import Ack

REPLAY_WINDOW = 1024
ACK_SPAN = 64
"""An ack describes this many numbers below its largest."""
ACK_EVERY = 16
"""So that each packet is described by several acks, however fast they come."""


class Window:
    """A set of numbers: the largest, and bit n set if `largest - 1 - n` is missing."""

    def __init__(self, span: int) -> None:
        self._span = span
        self._mask = (1 << span) - 1
        self.largest = -1
        self.missing = 0

    def add(self, number: int) -> bool:
        """False if `number` is already in, or is too old to tell."""
        if number == self.largest + 1 and not self.missing:
            self.largest = number
            return True
        ahead = number - self.largest
        if ahead > 0:
            if ahead > self._span:
                self.missing = self._mask
            else:
                self.missing = (self.missing << ahead | (1 << ahead - 1) - 1) & self._mask
            self.largest = number
            return True
        if ahead == 0 or -ahead > self._span or not self.missing >> (-ahead - 1) & 1:
            return False
        self.missing ^= 1 << (-ahead - 1)
        return True


class Acks:
    """The packets that were accepted, and when the sender must next hear of them."""

    def __init__(self) -> None:
        self._window = Window(ACK_SPAN)
        self._arrived = 0.0
        self._owed = 0
        self.due = inf

    def accept(self, number: int, arrived: float, due: float) -> None:
        """Note a packet that needs an ack by `due`, which is infinity if it needs none."""
        window = self._window
        window.add(number)
        if number == window.largest:
            self._arrived = arrived
        if due != inf:
            self._owed += 1
            if due < self.due:
                self.due = due

    def overdue(self) -> bool:
        return self._owed >= ACK_EVERY

    def take(self, now: float) -> Ack | None:
        self._owed = 0
        self.due = inf
        window = self._window
        if window.largest < 0:
            return None
        return window.largest, max(0, int((now - self._arrived) * 1e6)), window.missing
