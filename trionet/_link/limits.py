"""The bounds on what other people can make this end spend, and the settings of a link."""

import math
from dataclasses import dataclass, fields

from trionet._errors import UsageError
from trionet._protocol.packets import MAX_MTU, MIN_MTU

MIN_BANDWIDTH = 16_000


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on what peers can use. Sizes are bytes, and rates are per second.

    A client uses `message_size`, `message_items`, `unread` and `backlog`; the rest are a server's.
    """

    clients: int = 1024
    """Connections at once. The next client is told that the server is full."""
    address_clients: int = 512
    """Connections at once from one IP address, or one IPv6 /64."""
    pending_handshakes: int = 512
    """Clients between key exchange and admission. The longest silent one makes room."""
    handshake_rate: float = 500
    """Key exchanges for the whole server. Clients over this retry, and are told why."""
    address_handshake_rate: float = 100
    """Key exchanges for one IP address, or one IPv6 /64."""
    address_packet_rate: float = 5000
    """Datagrams from one connection, and hellos from one address and port. More are dropped."""
    message_size: int = 4 << 20
    """One encoded message. Sending more raises, and receiving more ends that connection."""
    message_items: int = 250_000
    """Values in one message, which bounds the time to validate it. A string counts as one."""
    unread: int = 1 << 20
    """Messages that one connection has received and the game not read. Then the sender waits."""
    backlog: int = 1 << 20
    """How far, beyond `message_size`, a peer may fall behind on a channel before it is dropped."""
    reassembly_memory: int = 256 << 20
    """Partial and unread messages on all connections. Then the largest holder is dropped."""
    rooms: int = 4096
    """Rooms open at once, besides the server's own."""
    address_rooms: int = 256
    """Open rooms that were made for clients from one IP address, or one IPv6 /64."""
    address_wrong_codes: int = 20
    """Wrong room codes a minute from one address. Then it may try none, until it has waited."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not _is_number(value) or not value > 0:
                raise UsageError(f"Limits.{field.name} must be above 0, not {value!r}")
            if field.type is int and not isinstance(value, int):
                raise UsageError(f"Limits.{field.name} must be a whole number, not {value!r}")
        if self.message_size >= 1 << 31:
            raise UsageError("Limits.message_size must be under 2 GiB")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `serve` and `connect` that concern the link, checked."""

    timeout: float = 10.0
    mtu: int = 1200
    limits: Limits = Limits()
    bandwidth: float | None = None

    def __post_init__(self) -> None:
        if not _is_number(self.timeout) or not 0 < self.timeout < math.inf:
            raise UsageError(f"timeout must be a number of seconds above 0, not {self.timeout!r}")
        if not isinstance(self.mtu, int) or not MIN_MTU <= self.mtu <= MAX_MTU:
            raise UsageError(f"mtu must be from {MIN_MTU} to {MAX_MTU} bytes, not {self.mtu!r}")
        if not isinstance(self.limits, Limits):
            raise UsageError(f"limits must be a trionet.Limits, not {self.limits!r}")
        if self.bandwidth is not None and not (
            _is_number(self.bandwidth) and self.bandwidth >= MIN_BANDWIDTH
        ):
            raise UsageError(
                f"bandwidth must be at least {MIN_BANDWIDTH} bit/s, not {self.bandwidth!r}"
            )
