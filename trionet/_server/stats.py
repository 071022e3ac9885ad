"""The figures that a server, a room and a connection give."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from trionet._link.stats import Stats


@dataclass(frozen=True, kw_only=True)
class ConnectionStats(Stats):
    inputs_applied: int
    """Ticks whose own input arrived in time."""
    inputs_missed: int
    """Ticks, since the first input, for which one had to stand in."""


@dataclass(frozen=True, kw_only=True)
class RoomStats(Stats):
    """Over the players now in a room. Counts are since each of them connected.

    `rtt`, `jitter` and `loss` are means, `bandwidth` is their sum, and `mtu` their least.
    """

    clients: int
    entities: int
    ticks_skipped: int
    """Ticks that the server was too slow to run, in all its rooms alike."""
    tick_duration: float
    """As the server's: all rooms tick together."""
    tick_duration_max: float


@dataclass(frozen=True, kw_only=True)
class ServerStats(Stats):
    """A server's figures. Counts are since it started, and include strangers and past clients.

    `rtt`, `jitter` and `loss` are means over the present clients, `bandwidth` is their sum, and
    `mtu` their least.
    """

    clients: int
    pending_handshakes: int
    reassembly_memory: int
    """Bytes of partial and unread messages, on all connections."""
    ticks_skipped: int
    """Ticks that the server was too slow to run."""
    tick_duration: float
    """The mean of the last 120 ticks, from the start of each until its frame is encoded."""
    tick_duration_max: float
    bad_values: int
    """Values written to a table that could not be sent, and were replaced by the last good one."""


def path_figures(each: Sequence[Stats], largest_mtu: int) -> dict[str, Any]:
    return {
        "rtt": fmean([s.rtt for s in each] or [0]),
        "jitter": fmean([s.jitter for s in each] or [0]),
        "loss": fmean([s.loss for s in each] or [0]),
        "bandwidth": sum(s.bandwidth for s in each),
        "mtu": min((s.mtu for s in each), default=largest_mtu),
        "clients": len(each),
    }
