"""A UDP proxy that puts a link between real clients and one server, in real time."""

import collections
import heapq
import itertools
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio

from trionet._errors import ListenError, UsageError
from trionet._io import Address, Host, Socket, Via, host_of
from trionet._relay.guest import GuestSocket
from trionet._runtime.nursery import background
from trionet.sim._lane import PERFECT, Lane
from trionet.sim._link import Link

MOST_CLIENTS = 512
IDLE_SECONDS = 120.0
"""A client is forgotten after this long with no datagram either way."""
HELD_PER_CLIENT = 8 << 20
HELD_IN_ALL = 128 << 20
"""Bytes under way, counting BOOKKEEPING more for each datagram."""
BOOKKEEPING = 200


@dataclass
class Traffic:
    """Counts of datagrams in one direction."""

    received: int = 0
    forwarded: int = 0
    dropped: collections.Counter[str] = field(default_factory=collections.Counter)


@dataclass(eq=False)
class _Client:
    address: Address
    socket: Socket
    """Its own socket towards the server, which so tells clients apart."""
    up: Lane
    down: Lane
    active: float
    held: int = 0
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


class Proxy:
    """Each client gets the link to itself: its own queue and its own random draws."""

    def __init__(
        self, host: Host, socket: Socket, target: Address, seed: int, nursery: trio.Nursery
    ) -> None:
        self.port = socket.port
        self.target = target
        self.join_code: str | None = None
        """With one, the target is a relay, and clients reach the host that has that code."""
        self.up = self.down = PERFECT
        self.upward, self.downward = Traffic(), Traffic()
        self.clients_seen = 0
        self.socket_errors: collections.Counter[str] = collections.Counter()
        """By the system's own words for each, so there are only so many."""
        self._host = host
        self._socket = socket
        self._seed = seed
        self._nursery = nursery
        self._started = host.now()
        self._clients: dict[Address, _Client] = {}
        self._heap: list[tuple[float, int, _Client, bool, bytes]] = []
        self._order = itertools.count()
        self._held = 0
        self._sooner = host.signal()
        self._wake_at = math.inf

    def impair(
        self, link: Link | None = None, *, up: Link | None = None, down: Link | None = None
    ) -> None:
        """Replace every client's link from now on. Up is towards the server."""
        self.up, self.down = up or link or self.up, down or link or self.down
        for client in self._clients.values():
            client.up.change(self.up)
            client.down.change(self.down)

    def _now(self) -> float:
        return self._host.now() - self._started

    async def _from_clients(self) -> None:
        while True:
            for data, address in await self._receive(self._socket):
                self.upward.received += 1
                if client := self._clients.get(address) or self._admit(address):
                    self._carry(client, True, data)
                else:
                    self.upward.dropped["too many clients"] += 1
            self._release()

    def _admit(self, address: Address) -> _Client | None:
        if len(self._clients) >= MOST_CLIENTS:
            return None
        try:
            if self.join_code is None:
                socket = self._host.socket_for(self.target)
            else:
                socket = GuestSocket(self._host, self.join_code, self.target)
        except OSError as error:  # out of file descriptors
            self._count(error)
            return None
        self.clients_seen += 1
        name = f"client {self.clients_seen}"
        up, down = Lane(self._seed, name, "up", self.up), Lane(self._seed, name, "down", self.down)
        client = self._clients[address] = _Client(address, socket, up, down, self._now())
        self._nursery.start_soon(self._from_server, client)
        return client

    async def _from_server(self, client: _Client) -> None:
        try:
            with client.scope:
                while True:
                    for data, address in await self._receive(client.socket):
                        self.downward.received += 1
                        if address[:2] == self.target[:2]:
                            self._carry(client, False, data)
                        else:
                            self.downward.dropped["not from the server"] += 1
                    self._release()
        finally:
            client.socket.close()

    def _carry(self, client: _Client, upward: bool, data: bytes) -> None:
        lane, traffic = (client.up, self.upward) if upward else (client.down, self.downward)
        client.active = now = self._now()
        full = client.held >= HELD_PER_CLIENT or self._held >= HELD_IN_ALL
        arrivals = "proxy full" if full else lane.cross(now, data, None)
        if isinstance(arrivals, str):
            traffic.dropped[arrivals] += 1
            return
        for when, copy in arrivals:
            client.held += len(copy) + BOOKKEEPING
            self._held += len(copy) + BOOKKEEPING
            heapq.heappush(self._heap, (when, next(self._order), client, upward, copy))

    def _release(self) -> None:
        """Forward what is due, and see that the timer is set for what is next."""
        heap, now = self._heap, self._host.now()
        while heap and self._started + heap[0][0] <= now:
            _, _, client, upward, data = heapq.heappop(heap)
            client.held -= len(data) + BOOKKEEPING
            self._held -= len(data) + BOOKKEEPING
            traffic = self.upward if upward else self.downward
            try:
                if upward:
                    client.socket.send(data, self.target)
                else:
                    self._socket.send(data, client.address)
            except OSError as error:
                self._count(error)
                traffic.dropped["send failed"] += 1
            else:
                traffic.forwarded += 1
        if heap and heap[0][0] < self._wake_at:
            self._sooner.notify()

    async def _keep_time(self) -> None:
        while True:
            self._release()
            self._wake_at = self._heap[0][0] if self._heap else math.inf
            await self._sooner.wait(self._started + self._wake_at)

    async def _forget_idle(self) -> None:
        while True:
            await self._host.sleep_until(self._host.now() + IDLE_SECONDS / 8)
            for client in list(self._clients.values()):
                if not client.held and self._now() - client.active > IDLE_SECONDS:
                    del self._clients[client.address]
                    client.scope.cancel()

    async def _receive(self, socket: Socket) -> list[tuple[bytes, Address]]:
        try:
            return [(data, address) for data, address, _ in await socket.receive()]
        except OSError as error:  # Windows reports here that an earlier datagram found no listener
            self._count(error)
            return []

    def _count(self, error: OSError) -> None:
        self.socket_errors[error.strerror or type(error).__name__] += 1


@asynccontextmanager
async def open_proxy(
    target_host: str,
    target_port: int,
    *,
    link: Link | None = None,
    up: Link | None = None,
    down: Link | None = None,
    host: str | None = None,
    port: int = 0,
    seed: int = 0,
    via: Via | None = None,
) -> AsyncIterator[Proxy]:
    """Relay between whoever sends to `port`, on loopback unless `host` is given, and the target."""
    machine = host_of(via)
    try:
        # Of a name with both families, IPv4 is the one that a server most likely listens on.
        target = min(await machine.resolve(target_host, target_port), key=len)
    except OSError as error:
        raise UsageError(f"cannot find the server {target_host!r}: {error}") from None
    if target[0] in ("0.0.0.0", "::"):
        raise UsageError(f"{target_host} is no one machine; for this one write localhost")
    if port == target_port:
        try:
            own = {found[0] for found in await machine.resolve(host or "localhost", port)}
        except OSError:
            own = set()
        if target[0] in own or (own & {"0.0.0.0", "::"} and target[0] in ("127.0.0.1", "::1")):
            raise UsageError(
                f"the proxy would forward to itself; listen on a port other than {port}"
            )
    try:
        socket = await machine.listen(host, port)
    except OSError as error:
        raise ListenError(f"cannot listen on {host or 'localhost'} port {port}: {error}") from None
    try:
        async with background() as nursery:
            proxy = Proxy(machine, socket, target, seed, nursery)
            proxy.impair(link, up=up, down=down)
            for task in (proxy._from_clients, proxy._keep_time, proxy._forget_idle):
                nursery.start_soon(task)
            yield proxy
    finally:
        socket.close()
