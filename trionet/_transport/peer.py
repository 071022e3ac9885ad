"""A session that tasks can wait on. `Connection` and `Client` each wrap one."""

import math
from collections.abc import Callable
from typing import Any, Self

import trio

from trionet._errors import ConnectionClosed, UsageError
from trionet._io import Address, Host
from trionet._link.codec import Encoded, MessageCodec
from trionet._link.session import Session
from trionet._link.stats import Stats
from trionet._schema.message import Message
from trionet._transport.pump import Timers, take_turn

TURN = 256
"""Sends and receives that a task may do without waiting, before others get to run."""

COARSE = 0.25


class Peer:
    __slots__ = (
        "_changed", "_codec", "_host", "_now", "_on_ended", "_timers", "_turn", "closed",
        "identity", "on_closed", "serial", "server_key", "session", "wake_at",
    )  # fmt: skip

    def __init__(
        self,
        host: Host,
        session: Session,
        codec: MessageCodec,
        timers: Timers,
        on_ended: Callable[["Peer"], None] | None = None,
    ) -> None:
        self.session = session
        self.serial = 0
        self.identity: Any = None
        self.server_key = ""
        """On a client: the server's public key, in hex."""
        self.on_closed: Callable[[], object] | None = None
        """Called once, when the connection has ended: for a local `close`, after the flush."""
        self.closed = False
        self.wake_at = math.inf
        self._host = host
        self._now = host._now
        self._codec = codec
        self._timers = timers
        self._on_ended = on_ended
        self._changed = host._signal()
        self._turn = 0

    # Messages

    async def send(self, message: Message) -> None:
        """Queue a message, waiting while its channel is backed up."""
        encoded = self._codec.encode(message)
        await self._checkpoint()
        session = self.session
        while session.close_reason is None and not session.outbox.has_room(encoded):
            await self._changed.wait()
        self.send_nowait(encoded)

    def send_nowait(self, message: Message | Encoded) -> None:
        """Queue a message now. Raises `ConnectionClosed`, also if the peer is too far behind."""
        if not self.offer(message if isinstance(message, Encoded) else self._codec.encode(message)):
            raise ConnectionClosed(self.session.close_reason or "")

    def offer(self, message: Encoded) -> bool:
        """Like `send_nowait`, but returns False where that raises. Runs no callback."""
        session = self.session
        if session.close_reason is not None:
            return False
        session.send_message(message, self._now())
        self._timers.soon(self)
        return session.close_reason is None

    async def receive(self) -> Message:
        await self._checkpoint()
        while (message := self.receive_nowait()) is None:
            await self._changed.wait()
        return message

    def receive_nowait(self) -> Message | None:
        """The next message or None. Raises `ConnectionClosed` once there can be no more."""
        session = self.session
        message = session.read(self._now())
        if message is None:
            if session.close_reason is not None:
                raise ConnectionClosed(session.close_reason)
        elif (session.inbox.grants or session.ended) and not self.closed:
            self._timers.soon(self)
        return message

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        """Ends with the connection. On a client, raises instead if that was not graceful."""
        try:
            return await self.receive()
        except ConnectionClosed:
            if self.session.is_client and not self.session.graceful:
                raise
            raise StopAsyncIteration from None

    async def _checkpoint(self) -> None:
        # Yielding every time would put each message of a burst in a datagram of its own.
        self._turn += 1
        if self._turn % TURN:
            await trio.lowlevel.checkpoint_if_cancelled()
        else:
            await take_turn(self._host)

    # State, input and time

    def send_input(self, body: bytes) -> None:
        """Send a body now, with any ack and messages that are waiting."""
        self.session.send_body(body)
        self.flush()

    def send_time(self, *values: int) -> None:
        self.session.send_time(values, self._now())

    @property
    def on_state(self) -> Callable[[bytes, float], object]:
        return self.session.on_body

    @on_state.setter
    def on_state(self, callback: Callable[[bytes, float], object]) -> None:
        self.session.on_body = callback

    @property
    def on_input(self) -> Callable[[bytes, float], object]:
        return self.session.on_body

    @on_input.setter
    def on_input(self, callback: Callable[[bytes, float], object]) -> None:
        self.session.on_body = callback

    @property
    def on_time(self) -> Callable[[tuple[int, ...], float], object]:
        return self.session.on_time

    @on_time.setter
    def on_time(self, callback: Callable[[tuple[int, ...], float], object]) -> None:
        self.session.on_time = callback

    @property
    def on_delivered(self) -> Callable[[Any], object]:
        return self.session.on_delivered

    @on_delivered.setter
    def on_delivered(self, callback: Callable[[Any], object]) -> None:
        self.session.on_delivered = callback

    @property
    def ack_delay(self) -> float:
        return self.session.ack_delay

    @ack_delay.setter
    def ack_delay(self, seconds: float) -> None:
        self.session.ack_delay = seconds

    def flush(self) -> None:
        """Send what is due, wake whoever that concerns, and set the timer."""
        session, now = self.session, self._now()
        had_messages = session.outbox.active
        session.flush(now)
        if session.stirred or had_messages:
            session.stirred = False
            self._changed.notify()
        if session.ended:
            self._finish()
        elif (deadline := session.deadline) < self.wake_at:
            if deadline > now + 2 * COARSE:
                # It will most likely have moved by then. Early, many peers share one wake-up.
                deadline -= deadline % COARSE
            self._timers.at(deadline, self)

    # Ending

    def close(self, reason: str) -> None:
        """Deliver what was sent, then end. `close_reason` is set at once."""
        if not isinstance(reason, str):
            raise UsageError(f"a close reason is a str, not {type(reason).__name__}")
        if self.session.close_reason is None:
            self.session.close(reason)
            self._changed.notify()
            self._timers.soon(self)

    def abort(self, reason: str, *, graceful: bool = False) -> None:
        """End now, with one try at sending what is queued and the reason."""
        now = self._now()
        self.session.flush(now)
        self.session.abort(reason, now, graceful=graceful)
        self._finish()

    async def wait_closing(self) -> None:
        """Wait until `close_reason` is set."""
        while self.session.close_reason is None:
            await self._changed.wait()

    async def wait_closed(self, deadline: float = math.inf) -> None:
        """Wait until the connection has ended, or the host's clock reads `deadline`."""
        while not self.closed and self._now() < deadline:
            await self._changed.wait(deadline)

    def _finish(self) -> None:
        if self.closed:
            return
        self.closed = True
        self.wake_at = math.inf
        self.session.release()
        self._changed.notify()
        if self._on_ended is not None:
            self._on_ended(self)
        if self.on_closed is not None:
            self.on_closed()

    # Facts

    @property
    def close_reason(self) -> str | None:
        return self.session.close_reason

    @property
    def graceful(self) -> bool:
        return self.session.graceful

    @property
    def address(self) -> Address:
        """The host and port of the other end."""
        host, port = self.session.path.address[:2]
        # A socket of both families shows IPv4 addresses in IPv6 dress.
        return host.removeprefix("::ffff:") if "." in host else host, port

    @property
    def rtt(self) -> float:
        return self.session.rtt.smoothed

    @property
    def last_heard(self) -> float:
        return self.session.last_heard

    @property
    def stats(self) -> Stats:
        return self.session.stats
