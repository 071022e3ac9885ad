"""What a link counts, and the snapshots of it that users read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Stats:
    """A connection's figures at one moment. Sizes are whole UDP payloads, in bytes."""

    rtt: float
    """The smoothed round trip, in seconds."""
    jitter: float
    """The mean change from one round trip to the next, in seconds."""
    loss: float
    """The share of sent datagrams that were lost, over about the last 200."""
    bandwidth: float
    """The rate at which this end lets itself send, in bits per second."""
    mtu: int
    """The largest datagram that this end will send now."""
    bytes_sent: int
    bytes_received: int
    datagrams_sent: int
    datagrams_received: int
    datagrams_lost: int
    largest_sent: int
    largest_received: int
    drops: Mapping[str, int]
    """How many datagrams or messages this end discarded, by reason."""

    @property
    def mean_sent(self) -> float:
        """The mean size of the datagrams sent."""
        return self.bytes_sent / max(self.datagrams_sent, 1)

    @property
    def mean_received(self) -> float:
        """The mean size of the datagrams received."""
        return self.bytes_received / max(self.datagrams_received, 1)


@dataclass(slots=True)
class Counters:
    bytes_sent: int = 0
    bytes_received: int = 0
    datagrams_sent: int = 0
    datagrams_received: int = 0
    datagrams_lost: int = 0
    largest_sent: int = 0
    largest_received: int = 0
    drops: Counter[str] = field(default_factory=Counter)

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
        counts = {name: getattr(self, name) for name in self.__slots__}
        return counts | {"drops": dict(sorted(self.drops.items()))}
