"""A home router's address translation, after RFC 4787. The router has its host's name."""

import itertools
from dataclasses import dataclass, field
from typing import Literal, get_args

from trionet._errors import UsageError
from trionet._io import Address

NatKind = Literal["full-cone", "port-restricted", "symmetric"]

MAPPING_SECONDS = 30.0
"""How long a mapping outlives the last datagram that left through it. Linux's default."""
PUBLIC_PORTS = range(16_384, 49_152)
TIDY_EVERY = 4096


@dataclass(slots=True)
class _Mapping:
    inner_port: int
    public_port: int
    expires: float = 0.0
    sent_to: dict[Address, float] = field(default_factory=dict)
    """Who may answer, and until when."""


class Nat:
    def __init__(self, kind: NatKind) -> None:
        if kind not in get_args(NatKind):
            kinds = ", ".join(map(repr, get_args(NatKind)))
            raise UsageError(f"nat: must be one of {kinds}, not {kind!r}")
        self._kind = kind
        self._by_inner: dict[tuple[int, Address | None], _Mapping] = {}
        self._by_public: dict[int, _Mapping] = {}
        self._ports = itertools.cycle(PUBLIC_PORTS)
        self._sent = 0

    def outward(self, port: int, destination: Address, now: float) -> int:
        """The public port from which a datagram leaves."""
        self._sent += 1
        if self._sent % TIDY_EVERY == 0:
            self._tidy(now)
        key = port, destination if self._kind == "symmetric" else None
        mapping = self._by_inner.get(key)
        if mapping is None or mapping.expires <= now:
            mapping = self._by_inner[key] = _Mapping(port, self._free_port(now))
            self._by_public[mapping.public_port] = mapping
        mapping.expires = mapping.sent_to[destination] = now + MAPPING_SECONDS
        return mapping.public_port

    def inward(self, source: Address, public_port: int, now: float) -> int | None:
        """The host's port that gets a datagram, or None if the router drops it."""
        mapping = self._by_public.get(public_port)
        if mapping is None:
            return None
        until = mapping.expires if self._kind == "full-cone" else mapping.sent_to.get(source, now)
        return mapping.inner_port if now < until else None

    def forget(self) -> None:
        self._by_inner.clear()
        self._by_public.clear()

    def _free_port(self, now: float) -> int:
        for port in itertools.islice(self._ports, len(PUBLIC_PORTS)):
            if port not in self._by_public or self._by_public[port].expires <= now:
                return port
        raise UsageError(f"a simulated NAT holds at most {len(PUBLIC_PORTS):,} mappings at once")

    def _tidy(self, now: float) -> None:
        self._by_inner = {key: kept for key, kept in self._by_inner.items() if now < kept.expires}
        self._by_public = {kept.public_port: kept for kept in self._by_inner.values()}
        for mapping in self._by_inner.values():
            mapping.sent_to = {to: until for to, until in mapping.sent_to.items() if now < until}
