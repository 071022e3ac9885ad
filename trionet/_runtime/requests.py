"""A session's requests, for tasks that wait for an answer or give one."""

import math

import trio

from trionet._errors import ConnectionClosed, Refused, TrionetError, Unanswered, UsageError
from trionet._io import Host
from trionet._runtime.mailbox import Mailbox
from trionet._schema.message import Message
from trionet._session.codec import SKIPPED, Encoded
from trionet._session.requests import Asked
from trionet._session.session import Session

TIMEOUT = 30.0
"""By default. The time for which a seat is held comes on top, so that a resume has its chance."""


class Asker:
    """A blocking caller takes the steps of `request` and `reply` one by one.

    Each step that waits can be cancelled and tried again.
    """

    def __init__(self, host: Host, session: Session, mailbox: Mailbox) -> None:
        self._host = host
        self._session = session
        self._mailbox = mailbox

    async def request(self, message: Message, timeout: float | None) -> Message:
        deadline = self.deadline(timeout)
        asked = await self.ask(message, deadline)
        try:
            return await self.outcome(asked, deadline)
        finally:
            self.give_up(asked)

    def deadline(self, timeout: float | None) -> float:
        if timeout is None:
            timeout = TIMEOUT + self._session.hold
        if not (isinstance(timeout, int | float) and 0 < timeout <= math.inf):
            raise UsageError(f"timeout is a number of seconds above 0, not {timeout!r}")
        return self._host.now() + timeout

    async def ask(self, message: Message, deadline: float) -> Asked:
        """Waits while the channel is backed up, or too many requests are under way."""
        session = self._session
        await trio.lowlevel.checkpoint_if_cancelled()
        while True:
            request = session.codec.encode(message, request=True)
            if session.close_reason is not None:
                raise ConnectionClosed(session.close_reason)
            if request is SKIPPED:
                name = type(message).__name__
                raise Unanswered(f"{name} got no answer: it is newer than the client's version")
            if session.outbox_has_room(request) and not session.requests.full:
                break
            await self._wait(type(message), deadline)
        asked, record = session.requests.ask(type(message), request, self._host.secret)
        session.send(record)
        return asked

    async def outcome(self, asked: Asked, deadline: float) -> Message:
        while asked.outcome is None:
            await self._wait(asked.cls, deadline)
        if isinstance(asked.outcome, TrionetError):
            raise asked.outcome
        return asked.outcome

    def give_up(self, asked: Asked) -> None:
        """Does nothing if it has had its outcome."""
        was_full = self._session.requests.full
        if cancel := self._session.requests.give_up(asked):
            self._session.send(cancel)
            if was_full:
                self._mailbox.changed.notify()

    async def reply(self, request: Message, answer: Message | Refused) -> None:
        # Queued before any checkpoint, so that a handler can move its player and then answer.
        await self.drain(self.answer(request, answer))

    def answer(self, request: Message, answer: Message | Refused) -> Encoded | None:
        record = self._session.requests.answer(request, answer, self._session.codec)
        if record is not None:
            self._mailbox.send_encoded(record)
        return record

    async def drain(self, record: Encoded | None) -> None:
        """Wait while the channel that took this is backed up."""
        await self._mailbox.checkpoint()
        while record is not None and not self._session.outbox_has_room(record):
            await self._mailbox.changed.wait()

    async def _wait(self, cls: type[Message], deadline: float) -> None:
        if self._session.close_reason is not None:
            raise ConnectionClosed(self._session.close_reason)
        if self._host.now() >= deadline:
            raise Unanswered(f"{cls.__name__} got no answer: it timed out")
        await self._mailbox.changed.wait(deadline)
        await trio.lowlevel.checkpoint_if_cancelled()
