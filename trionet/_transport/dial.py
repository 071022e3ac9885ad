"""A client's endpoint: tries a server's addresses a moment apart, keeping the first to answer."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain, zip_longest

import trio

from trionet._errors import ConnectError, UsageError
from trionet._io import Address, Datagram, Host, Socket
from trionet._link.codec import MessageCodec
from trionet._link.dialer import Application, Dialer
from trionet._link.keys import parse_public_key
from trionet._link.limits import Settings
from trionet._link.stats import Counters
from trionet._schema.game import MessageSchema
from trionet._transport.peer import Peer
from trionet._transport.pump import Timers, background, read_forever

STAGGER = 0.1
MAX_ADDRESSES = 8
LEFT = "the client left"


class _Caller:
    def __init__(
        self, host: Host, nursery: trio.Nursery, codec: MessageCodec, settings: Settings
    ) -> None:
        self._host = host
        self._nursery = nursery
        self._codec = codec
        self._settings = settings
        self._timers = Timers(host)
        self._progress = host._signal()
        self._counters = Counters()
        self._attempts: dict[Dialer, tuple[Socket, trio.CancelScope]] = {}
        self._chosen: Dialer | None = None
        self._peer: Peer | None = None
        self._problem = ""
        nursery.start_soon(self._timers.run)

    async def join(self, addresses: list[Address], application: Application) -> Peer:
        """Raises `ConnectError` with the bare cause."""
        now = next_attempt = self._host._now()
        give_up = now + self._settings.timeout
        while True:
            if addresses and self._chosen is None and now >= next_attempt:
                if self._try(addresses.pop(0), application, now):
                    next_attempt = now + STAGGER
                continue
            dialers = list(self._attempts) if self._chosen is None else [self._chosen]
            if now >= give_up or not dialers:
                raise ConnectError(self._cause(dialers))
            for dialer in dialers:
                dialer.flush(now)
                if dialer.serial is not None:
                    return self._adopt(dialer, dialer.serial)
                if dialer.failure is not None:
                    raise ConnectError(dialer.failure)
            more = next_attempt if addresses and self._chosen is None else math.inf
            await self._progress.wait(min(give_up, more, *(d.deadline for d in dialers)))
            now = self._host._now()

    def _try(self, address: Address, application: Application, now: float) -> bool:
        try:
            socket = self._host._socket_for(address)
        except OSError as error:
            self._problem = f"cannot open a socket: {error.strerror or error}"
            return False
        dialer = Dialer(
            address=address,
            transmit=socket.send,
            secret=self._host._secret,
            codec=self._codec,
            settings=self._settings,
            application=application,
            now=now,
        )
        self._attempts[dialer] = socket, trio.CancelScope()
        self._nursery.start_soon(self._read, dialer)
        return True

    async def _read(self, dialer: Dialer) -> None:
        socket, scope = self._attempts[dialer]
        with scope:
            await read_forever(self._host, socket, self._counters, partial(self._on_batch, dialer))
        socket.close()

    def _on_batch(self, dialer: Dialer, batch: list[Datagram]) -> None:
        # The source is not checked: a server with several addresses may answer from another.
        if self._peer is not None and dialer is self._chosen:
            receive = self._peer.session.receive_datagram
            for data, _, arrived in batch:
                receive(data, arrived)
            self._peer.flush()
        elif self._chosen in (None, dialer):
            for data, _, arrived in batch:
                dialer.receive_datagram(data, arrived)
            if dialer.session is not None:
                # The token goes to one address only, so the server never admits us twice.
                self._chosen = dialer
            self._progress.notify()

    def _adopt(self, dialer: Dialer, serial: int) -> Peer:
        assert dialer.session is not None
        for other, (_, scope) in self._attempts.items():
            if other is not dialer:
                scope.cancel()
        self._counters.drops = dialer.session.counters.drops
        self._peer = peer = Peer(self._host, dialer.session, self._codec, self._timers)
        peer.serial = serial
        peer.server_key = dialer.server_key.hex()
        peer.flush()
        return peer

    def _cause(self, dialers: list[Dialer]) -> str:
        if not dialers:
            return self._problem
        obstacles = [dialer.obstacle for dialer in dialers if dialer.obstacle]
        heard = [text for text in obstacles if not text.startswith("cannot send")]
        if heard or len(obstacles) == len(dialers):
            return f"{(heard or obstacles)[0]} (tried for {self._settings.timeout:g} s)"
        return (
            f"no answer in {self._settings.timeout:g} s. "
            "Is the server running, and can UDP reach that address and port?"
        )

    def hang_up(self, reason: str, *, graceful: bool) -> None:
        if self._peer is not None:
            self._peer.abort(self._peer.close_reason or reason, graceful=graceful)
        elif self._chosen is not None and self._chosen.session is not None:
            self._chosen.session.abort(reason, self._host._now())

    def close_sockets(self) -> None:
        for socket, _ in self._attempts.values():
            socket.close()


@asynccontextmanager
async def dial(
    host: Host,
    name: str,
    port: int,
    *,
    messages: Sequence[MessageSchema],
    description: Mapping[str, str],
    settings: Settings,
    token: str | bytes = b"",
    server_key: str | bytes | None = None,
) -> AsyncIterator[Peer]:
    """Be connected for the length of the block. Leaving it delivers what was sent, and closes."""
    if not isinstance(name, str):
        raise UsageError(f"host is a name or an address, as a str, not {name!r}")
    if not isinstance(port, int) or not 0 < port <= 65535:
        raise UsageError(f"port must be from 1 to 65535, not {port!r}")
    application = Application(
        description=description,
        token=token.encode() if isinstance(token, str) else token,
        server_key=None if server_key is None else parse_public_key(server_key),
    )
    codec = MessageCodec(messages, settings.limits)
    where = f"cannot connect to {f'[{name}]' if ':' in name else name}:{port}"
    try:
        addresses = _interleave(await host._resolve(name, port))
    except OSError as error:
        raise ConnectError(f"{where}: unknown host ({error.strerror or error})") from None
    caller = None
    try:
        async with background() as nursery:
            caller = _Caller(host, nursery, codec, settings)
            try:
                try:
                    peer = await caller.join(addresses, application)
                except ConnectError as error:
                    raise ConnectError(f"{where}: {error}") from None
                yield peer
                peer.close(LEFT)
                await peer.wait_closed()
            except Exception:
                caller.hang_up("the client stopped on an error", graceful=False)
                raise
            finally:
                caller.hang_up(LEFT, graceful=True)
    finally:
        if caller is not None:
            caller.close_sockets()


def _interleave(addresses: list[Address]) -> list[Address]:
    """Alternate the families, so that one which is broken costs a single wait."""
    first = [address for address in addresses if len(address) == len(addresses[0])]
    other = [address for address in addresses if len(address) != len(addresses[0])]
    return [address for address in chain(*zip_longest(first, other)) if address][:MAX_ADDRESSES]
