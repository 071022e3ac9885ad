"""Who is connected to a server, who is asking to be, and whether they may."""

import inspect
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import trio

from trionet._errors import MalformedError, Refused
from trionet._io import Address, Host
from trionet._link.gate import BUSY, FULL, site_of
from trionet._link.limits import Settings
from trionet._link.stats import Counters
from trionet._log import Throttle
from trionet._protocol.cbor import encode
from trionet._protocol.packets import parse_join
from trionet._transport.peer import Peer
from trionet._transport.pump import Timers, logger, take_turn

Authenticate = Callable[[bytes], Any]
"""Takes a token and returns an identity, or an awaitable of one. Raises `Refused` to say no."""

REPLACED = "replaced by a new connection from the same address"
CROWDED = "too many clients from this address"
OUT_OF_MEMORY = "the server's memory for unread and partial messages is full"


@dataclass(eq=False)
class _Joining:
    """A client between key exchange and admission. The timers flush it when its time is up."""

    peer: Peer
    came: float
    wake_at: float = math.inf
    authenticating: trio.CancelScope | None = None

    def flush(self) -> None:
        self.peer.abort("refused: not admitted in time")


@dataclass(slots=True)
class _Member:
    site: bytes
    held: int = 0
    """Its messages in memory, when last counted."""


class Roster:
    def __init__(
        self,
        host: Host,
        nursery: trio.Nursery,
        timers: Timers,
        counters: Counters,
        settings: Settings,
        description: Mapping[str, str],
        authenticate: Authenticate | None,
        on_peer: Callable[[Peer], object],
    ) -> None:
        self.peers: dict[int, Peer] = {}
        """By connection id, admitted or not."""
        self.admitted: dict[Peer, _Member] = {}
        self._joining: dict[Peer, _Joining] = {}
        self._host = host
        self._nursery = nursery
        self._timers = timers
        self._counters = counters
        self._timeout = settings.timeout
        self._limits = settings.limits
        self._description = description
        self._authenticate = authenticate
        self._on_peer = on_peer
        self._log = Throttle(logger)
        self._by_site: Counter[bytes] = Counter()
        self._held = 0
        self._serial = 0

    # What the gate asks

    @property
    def joining(self) -> int:
        return len(self._joining)

    def has_id(self, connection_id: int) -> bool:
        return connection_id in self.peers

    def is_full(self, address: Address) -> bool:
        """Whether there is no place for a client at `address`, even that of its former self."""
        limit = self._limits.clients
        if len(self.admitted) < limit or self._at(address):
            return False
        self._log.warning(self._host._now(), "full", "full: Limits.clients is %d", limit)
        return True

    def evict_idler(self, older_than: float) -> bool:
        for peer, joining in self._joining.items():
            if joining.came > older_than:
                break
            if joining.authenticating is None or peer.close_reason is not None:
                peer.abort(BUSY)
                return True
        return False

    # Coming and going

    def add(self, connection_id: int, peer: Peer, now: float) -> None:
        self.peers[connection_id] = peer
        self._joining[peer] = joining = _Joining(peer, now)
        self._timers.at(now + self._timeout, joining)

    def remove(self, connection_id: int, peer: Peer) -> None:
        del self.peers[connection_id]
        self._counters.add(peer.session.counters)
        if (joining := self._joining.pop(peer, None)) is not None:
            joining.wake_at = math.inf
            if joining.authenticating is not None:
                joining.authenticating.cancel()
            return
        member = self.admitted.pop(peer)
        self._held -= member.held
        self._by_site[member.site] -= 1
        if not self._by_site[member.site]:
            del self._by_site[member.site]
        if not peer.graceful:
            invalid = "invalid" in peer.session.counters.drops
            log = self._log.warning if invalid else self._log.info
            log(self._host._now(), invalid, "lost %s: %s", peer.address, peer.close_reason)

    def on_messages(self, peer: Peer) -> None:
        """`peer` may have received a join, or more to hold in memory."""
        if (member := self.admitted.get(peer)) is not None:
            self._count_memory(peer, member)
        elif peer.close_reason is None and peer.session.inbox.greeting is not None:
            joining = self._joining[peer]
            if joining.authenticating is None:
                self._consider(joining, peer.session.inbox.greeting)

    def _consider(self, joining: _Joining, join: bytes) -> None:
        peer = joining.peer
        peer.session.inbox.greeting = b""  # The token is not ours to keep.
        try:
            token, parts, mtu, _ = parse_join(join)
        except MalformedError as error:
            self._refuse(peer, "invalid", f"protocol error: {error}")
            return
        peer.session.mtu.limit(mtu)
        if difference := _compare_games(self._description, dict(parts)):
            self._refuse(peer, "game_differs", difference)
        elif self._authenticate is None:
            self._admit(peer)
        else:
            joining.authenticating = scope = trio.CancelScope()
            self._nursery.start_soon(self._ask, self._authenticate, peer, token, scope)

    async def _ask(
        self, authenticate: Authenticate, peer: Peer, token: bytes, scope: trio.CancelScope
    ) -> None:
        with scope:
            await take_turn(self._host)
            try:
                identity = authenticate(token)
                peer.identity = await identity if inspect.isawaitable(identity) else identity
                if _means_no(peer.identity):
                    # Someone who writes `return token == SECRET` must not let everybody in.
                    raise Refused("the token was not accepted")
            except Refused as refusal:
                self._refuse(peer, "refused", f"refused: {str(refusal) or 'no reason given'}")
            except Exception:
                self._log.exception(self._host._now(), "authenticate", "authenticate failed")
                self._refuse(peer, "refused", "refused: the server could not check the token")
                if self._host._simulated:
                    raise
            else:
                self._admit(peer)

    def _refuse(self, peer: Peer, drop: str, reason: str) -> None:
        self._counters.drops[drop] += 1
        peer.close(reason)
        self._log.info(self._host._now(), drop, "%s: %s", peer.address[0], peer.close_reason)

    def _at(self, address: Address) -> list[Peer]:
        return [peer for peer in self.admitted if peer.session.path.address == address]

    def _admit(self, peer: Peer) -> None:
        session = peer.session
        if session.close_reason is not None:
            return
        for former in self._at(session.path.address):
            former.abort(REPLACED)
        site = site_of(session.path.address)
        if self.is_full(session.path.address):
            self._refuse(peer, "server_full", FULL)
        elif self._by_site[site] >= self._limits.address_clients:
            self._refuse(peer, "address_clients", CROWDED)
        else:
            self._joining.pop(peer).wake_at = math.inf
            self.admitted[peer] = _Member(site)
            self._by_site[site] += 1
            peer.serial = self._serial = self._serial + 1
            session.admitted = True
            session.outbox.greet(encode((peer.serial, session.mtu.size)))
            self._timers.soon(peer)
            self._on_peer(peer)

    def _count_memory(self, peer: Peer, member: _Member) -> None:
        self._held -= member.held
        member.held = peer.session.inbox.held
        self._held += member.held
        if self._held <= self._limits.reassembly_memory:
            return
        # The total is stale by whatever has been read since, so count again before acting.
        for other, member in self.admitted.items():
            member.held = other.session.inbox.held
        self._held = sum(member.held for member in self.admitted.values())
        if self._held > self._limits.reassembly_memory:
            largest = max(self.admitted, key=lambda other: self.admitted[other].held)
            self._counters.drops["reassembly_memory"] += 1
            self._log.warning(self._host._now(), "memory", "%s: %s", largest.address, OUT_OF_MEMORY)
            largest.session.inbox.abandon(unread_too=True)
            largest.abort(OUT_OF_MEMORY)


def _compare_games(ours: Mapping[str, str], theirs: Mapping[str, str]) -> str | None:
    """A reason that names the parts that differ, if any do."""
    parts = [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]
    if not parts:
        return None
    details = [f"{n} (server {ours.get(n, 'none')}, client {theirs.get(n, 'none')})" for n in parts]
    listed = ", ".join(details if sum(map(len, details)) < 300 else parts)
    return f"the client's Game differs from the server's in {listed}"


def _means_no(identity: object) -> bool:
    """`TOKENS.get` and `token and ...` must not let everybody in. User number 0 is somebody."""
    return (
        identity is None
        or identity is False
        or (isinstance(identity, str | bytes) and not identity)
    )
