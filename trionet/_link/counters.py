"""What a link counts."""

from collections import Counter
from typing import Any

_COUNTS = (
    "bytes_sent", "bytes_received", "datagrams_sent", "datagrams_received", "datagrams_lost",
    "largest_sent", "largest_received",
)  # fmt: skip


class Counters:
    def __init__(self) -> None:
        self.bytes_sent = self.datagrams_sent = self.largest_sent = self.datagrams_lost = 0
        self.bytes_received = self.datagrams_received = self.largest_received = 0
        self.drops = Counter[str]()

    def sent(self, size: int) -> None:
        self.bytes_sent += size
        self.datagrams_sent += 1
        if size > self.largest_sent:
            self.largest_sent = size

    def received(self, size: int) -> None:
        self.bytes_received += size
        self.datagrams_received += 1
        if size > self.largest_received:
            self.largest_received = size

    def add(self, other: "Counters") -> None:
        self.bytes_sent += other.bytes_sent
        self.bytes_received += other.bytes_received
        self.datagrams_sent += other.datagrams_sent
        self.datagrams_received += other.datagrams_received
        self.datagrams_lost += other.datagrams_lost
        self.largest_sent = max(self.largest_sent, other.largest_sent)
        self.largest_received = max(self.largest_received, other.largest_received)
        self.drops.update(other.drops)

    def as_fields(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in _COUNTS}
        return counts | {"drops": dict(sorted(self.drops.items()))}
