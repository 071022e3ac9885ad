"""A session's messages, for tasks that wait to send or receive them."""

from typing import Self

import trio

from trionet._errors import ConnectionClosed, UsageError
from trionet._io import Host
from trionet._schema.message import Message
from trionet._session.codec import Encoded
from trionet._session.session import Session

TURN = 256
"""Sends and receives that a task may do without waiting, before others get to run."""


class Mailbox:
    def __init__(self, host: Host, session: Session) -> None:
        self._host = host
        self._session = session
        self._turn = 0
        self.changed = host.signal()
        """The owner notifies it when the session's status changes."""
        session.on_messages = self.changed.notify

    async def send(self, message: Message) -> None:
        """Queue a message, waiting while its channel is backed up."""
        session, codec = self._session, self._session.codec
        encoded = codec.encode(message)
        await self.checkpoint()
        while session.close_reason is None:
            if session.codec is not codec:  # the peer has come back with another version
                codec, encoded = session.codec, session.codec.encode(message)
            if session.outbox.has_room(encoded):
                break
            await self._wait()
        self.send_encoded(encoded)

    def send_nowait(self, message: Message) -> None:
        self.send_encoded(self._session.codec.encode(message))

    def send_encoded(self, message: Encoded) -> None:
        """Raises `ConnectionClosed`, also if the peer is too far behind."""
        if not self._session.send(message):
            raise ConnectionClosed(self._session.close_reason or "")

    async def receive(self) -> Message:
        await self.checkpoint()
        while (message := self.receive_nowait()) is None:
            await self._wait()
        return message

    def receive_nowait(self) -> Message | None:
        """The next message or None. Raises `ConnectionClosed` once there can be no more."""
        message = self._session.read()
        if message is None and self._session.close_reason is not None:
            raise ConnectionClosed(self._session.close_reason)
        return message

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Message:
        """Ends with the connection. On a client, raises instead if that was not graceful."""
        try:
            return await self.receive()
        except ConnectionClosed:
            if self._session.link.is_client and not self._session.graceful:
                raise
            raise StopAsyncIteration from None

    async def _wait(self) -> None:
        await self.changed.wait()
        await trio.lowlevel.checkpoint_if_cancelled()  # a handler that has been moved takes no more

    async def checkpoint(self) -> None:
        # Yielding every time would put each message of a burst in a datagram of its own.
        self._turn += 1
        if self._turn % TURN:
            await trio.lowlevel.checkpoint_if_cancelled()
        else:
            await self._host.take_turn()


def checked_reason(reason: str) -> str:
    if not isinstance(reason, str):
        raise UsageError(f"a close reason is a str, not {type(reason).__name__}")
    return reason
