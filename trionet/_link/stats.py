"""The snapshot of a link's figures that users read."""

from collections.abc import Mapping
from dataclasses import dataclass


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
