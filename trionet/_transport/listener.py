"""A server's endpoint: one socket, the gate in front of it, and the peers behind."""

import contextvars
import errno
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from statistics import fmean
from typing import Any

import trio

from trionet._errors import ListenError, MalformedError, UsageError
from trionet._io import Address, Datagram, Host, Socket
from trionet._link.codec import MessageCodec
from trionet._link.gate import Gate
from trionet._link.keys import KeySource, load_key
from trionet._link.limits import Settings
from trionet._link.noise import KEY_SIZE, KeyPair
from trionet._link.session import Session
from trionet._link.stats import Counters, ServerStats
from trionet._log import Throttle
from trionet._protocol import packets
from trionet._schema.game import MessageSchema
from trionet._schema.message import Message
from trionet._transport.admission import Authenticate, Roster
from trionet._transport.burst import Burst
from trionet._transport.peer import Peer
from trionet._transport.pump import Timers, background, logger, read_forever

SHUTDOWN = "the server shut down"


class Listener:
    def __init__(
        self,
        host: Host,
        socket: Socket,
        nursery: trio.Nursery,
        key: KeyPair,
        codec: MessageCodec,
        description: Mapping[str, str],
        settings: Settings,
        authenticate: Authenticate | None,
        on_peer: Callable[[Peer], object],
    ) -> None:
        self.port = socket.port
        self.public_key = key.public.hex()
        self.codec = codec
        self._host = host
        self._socket = socket
        self._settings = settings
        self._log = Throttle(logger)
        self._timers = Timers(host)
        self.burst = Burst(host, socket, self._timers)
        self._counters = Counters()  # of strangers, and of peers that have gone
        self._roster = Roster(
            host,
            nursery,
            self._timers,
            self._counters,
            settings,
            description,
            authenticate,
            on_peer,
        )
        self._peers = self._roster.peers
        self._gate = Gate(key, settings.limits, host._secret, self._counters, self._roster)
        self._accepting = True
        self._context = contextvars.copy_context()  # for handlers to inherit, whoever polls
        nursery.start_soon(self._timers.run)
        nursery.start_soon(read_forever, host, socket, self._counters, self._on_batch)

    def broadcast(self, message: Message) -> None:
        """Queue a message for every client, without waiting for any."""
        encoded = self.codec.encode(message)
        for peer in self._roster.admitted:
            peer.offer(encoded)

    def poll(self) -> bool:
        """Read the socket now, as `Socket.poll` does. Returns whether tasks may have been woken."""
        return self._context.run(self._on_batch, self._socket.poll())

    def close(self, reason: str = SHUTDOWN) -> None:
        """Admit nobody more, and start to close every connection."""
        self._accepting = False
        for peer in self._peers.values():
            peer.close(reason)

    async def aclose(self, reason: str = SHUTDOWN) -> None:
        """Close every connection and wait for that, for at most the timeout."""
        self.close(reason)
        deadline = self._host._now() + self._settings.timeout
        for peer in list(self._peers.values()):
            await peer.wait_closed(deadline)

    def abandon(self, cause: BaseException) -> None:
        """End every connection now. Ctrl-C and cancellation count as a shutdown."""
        if isinstance(cause, Exception):
            self.abort("the server stopped on an error", graceful=False)
        else:
            self.abort()

    def abort(self, reason: str = SHUTDOWN, *, graceful: bool = True) -> None:
        """End every connection now."""
        self._accepting = False
        for peer in list(self._peers.values()):
            peer.abort(peer.close_reason or reason, graceful=graceful)

    @property
    def stats(self) -> ServerStats:
        total = Counters()
        total.add(self._counters)
        for peer in self._peers.values():
            total.add(peer.session.counters)
        each = [peer.stats for peer in self._roster.admitted]
        return ServerStats(
            rtt=fmean([s.rtt for s in each] or [0]),
            jitter=fmean([s.jitter for s in each] or [0]),
            loss=fmean([s.loss for s in each] or [0]),
            bandwidth=sum(s.bandwidth for s in each),
            mtu=min((s.mtu for s in each), default=self._settings.mtu),
            clients=len(each),
            pending_handshakes=self._gate.pending(self._host._now()) + self._roster.joining,
            reassembly_memory=sum(peer.session.inbox.held for peer in self._roster.admitted),
            **total.as_fields(),
        )

    def _on_batch(self, batch: list[Datagram]) -> bool:
        now, parsed = self._host._now(), []
        for data, source, arrived in batch:
            try:
                parsed.append((packets.parse_datagram(data), len(data), source, now - arrived))
            except MalformedError as error:
                self._on_junk(error, len(data), source, now)
        touched: dict[Peer, None] = {}
        for items, size, source, waited in parsed:
            if items[1] != packets.TO_SERVER:
                self._on_stranger(items, size, source, now)
                continue
            _, _, connection_id, number, sealed = items
            peer = self._peers.get(connection_id)
            if peer is None:
                if (peer := self._claim(items, size, now)) is None:
                    continue
                touched[peer] = None
            try:
                if peer.session.receive(number, sealed, size, source, now, waited):
                    touched[peer] = None
            except Exception:
                if self._host._simulated:
                    raise
                self._log.exception(now, "bug", "error on a datagram from %s", peer.address)
                peer.abort("internal error on the server")
        stirred = False
        for peer in touched:
            if peer.session.stirred and not peer.session.ended:
                stirred = True
                self._roster.on_messages(peer)
            peer.flush()
        return stirred

    def _on_junk(self, error: MalformedError, size: int, source: Address, now: float) -> None:
        self._counters.received(size)
        if isinstance(error, packets.OtherVersionError) and error.kind == packets.HELLO:
            self._answer(self._gate.on_other_version(error.echo, size), source)
            self._log.info(now, "version", "a client at %s speaks %s", source[0], error)
        else:
            self._counters.drops["malformed"] += 1
            self._log.info(now, "junk", "dropped a malformed datagram from %s", source[0])

    def _on_stranger(self, items: tuple[Any, ...], size: int, source: Address, now: float) -> None:
        self._counters.received(size)
        if items[1] != packets.HELLO or not self._accepting:
            self._counters.drops["unexpected"] += 1
            return
        self._answer(self._gate.on_hello(items[2], items[3], size, source, now), source)

    def _answer(self, answer: bytes | None, address: Address) -> None:
        if answer is not None:
            self._counters.sent(len(answer))
            try:
                self._socket.send(answer, address)
            except OSError:
                self._counters.drops["send_error"] += 1

    def _claim(self, items: tuple[Any, ...], size: int, now: float) -> Peer | None:
        _, _, connection_id, number, sealed = items
        half_open = self._gate.claim(connection_id, number, sealed) if self._accepting else None
        if half_open is None:
            self._counters.received(size)
            return None
        session = Session(
            keys=half_open.keys,
            connection_id=None,
            address=half_open.address,
            transmit=self._socket.send,
            secret=self._host._secret,
            codec=self.codec,
            settings=self._settings,
            rtt_guess=min(now - half_open.began, 0.5),
            now=now,
        )
        on_ended = partial(self._roster.remove, connection_id)
        peer = Peer(self._host, session, self.codec, self._timers, on_ended)
        self._roster.add(connection_id, peer, now)
        return peer


@asynccontextmanager
async def listen(
    host: Host,
    name: str | None,
    port: int,
    *,
    messages: Sequence[MessageSchema],
    description: Mapping[str, str],
    on_peer: Callable[[Peer], object],
    settings: Settings,
    key: KeySource | None = None,
    authenticate: Authenticate | None = None,
) -> AsyncIterator[Listener]:
    """Accept clients for the length of the block. Leaving it closes them all."""
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise UsageError(f"port must be from 0 to 65535, not {port!r}")
    if authenticate is not None and not callable(authenticate):
        raise UsageError(f"authenticate must be a function, not {type(authenticate).__name__}")
    pair = KeyPair(host._secret(KEY_SIZE)) if key is None else load_key(key)
    codec = MessageCodec(messages, settings.limits)
    try:
        socket = await host._listen(name, port)
    except OSError as error:
        raise _listen_error(error, name, port) from None
    try:
        async with background() as nursery:
            listener = Listener(
                host, socket, nursery, pair, codec, description, settings, authenticate, on_peer
            )
            try:
                yield listener
                await listener.aclose()
            except BaseException as error:
                listener.abandon(error)
                raise
            listener.abort()
    finally:
        socket.close()


def _listen_error(error: OSError, name: str | None, port: int) -> ListenError:
    causes = {
        errno.EADDRINUSE: "the port is already in use",
        errno.EACCES: "permission denied",
        errno.EADDRNOTAVAIL: "that is not an address of this machine",
    }
    cause = causes.get(error.errno or 0, error.strerror or str(error))
    if isinstance(error, trio.socket.gaierror):
        cause = f"unknown host ({cause})"
    where = f"port {port}" if name is None else f"{name!r}, port {port}"
    failure = ListenError(f"cannot listen on {where}: {cause}")
    failure.errno = error.errno
    return failure
