"""What a relay gives to strangers, and what it has given."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from trionet._errors import UsageError


@dataclass(frozen=True, kw_only=True)
class RelayLimits:
    """Bounds on what a relay's users can take. An address is one IP address, or one IPv6 /64."""

    hosts: int = 4096
    """Hosts at once."""
    address_hosts: int = 16
    """Hosts at once from one address."""
    guests: int = 32_768
    """Guests at once, relayed or not."""
    host_guests: int = 256
    """Guests at once for one host."""
    address_guests: int = 64
    """Guests at once from one address."""
    address_wrong_codes: int = 20
    """Wrong join codes a minute from one address. Then it may try none, until it has waited."""
    bandwidth: float = 200e6
    """Bit/s forwarded in all."""
    host_bandwidth: float = 20e6
    """Bit/s forwarded to and from one host."""
    guest_bandwidth: float = 2e6
    """Bit/s forwarded to one guest, and as much from it."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kind, words = (int, "whole number") if field.type is int else (int | float, "number")
            if isinstance(value, bool) or not isinstance(value, kind) or not value > 0:
                raise UsageError(
                    f"RelayLimits.{field.name} must be a {words} above 0, not {value!r}"
                )


@dataclass(frozen=True, kw_only=True)
class RelayStats:
    """A relay's figures at one moment."""

    hosts: int
    guests: int
    """Those too who play directly, as they may need the relay again."""
    datagrams_forwarded: int
    bytes_forwarded: int
    drops: Mapping[str, int]
    """Datagrams dropped and requests refused, by reason."""
