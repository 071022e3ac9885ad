"""The requests under way in one session, in both directions.

Rules:
- The asker keeps an entry until it has an outcome or gives up. Then it tells the other end, on the
  request's own stream, so that nothing is kept there either.
- An outcome that nobody waits for is ignored, and so is an answer to one who has given up.
- A process numbers its requests from a random start, as it may be sent a former process's outcomes.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass

from trionet._errors import MalformedError, Refused, TrionetError, Unanswered, UsageError
from trionet._protocol.cbor import encode
from trionet._protocol.envelopes import MOST_PENDING, Envelope, Verb, is_envelope, parse_envelope
from trionet._protocol.packets import clip_reason
from trionet._schema.message import Message, reply_type
from trionet._session.codec import Encoded, MessageCodec


@dataclass(slots=True)
class Asked:
    """A request from this end."""

    number: int
    stream: int
    cls: type[Message]
    outcome: Message | TrionetError | None = None

    def fail(self, why: str) -> None:
        self.outcome = Unanswered(f"{self.cls.__name__} got no answer: {why}")


@dataclass(slots=True)
class _Ticket:
    """A request from the other end."""

    number: int
    stream: int
    message: "weakref.ref[Message]"  # whose callback drops this ticket
    read: bool = False
    answered: bool = False


class Requests:
    """What its methods return, the caller sends."""

    __slots__ = ("_last_number", "_open", "_tickets", "asked")

    def __init__(self) -> None:
        self.asked: dict[int, Asked] = {}  # those with no outcome yet, by number
        self._last_number: int | None = None
        self._open: dict[int, _Ticket] = {}  # those that the other end waits for, by number
        self._tickets: dict[int, _Ticket] = {}  # by `id` of the message, for as long as that lives

    # Asking

    @property
    def full(self) -> bool:
        return len(self.asked) >= MOST_PENDING

    def ask(
        self, cls: type[Message], request: Encoded, secret: Callable[[int], bytes]
    ) -> tuple[Asked, Encoded]:
        if self._last_number is None:
            self._last_number = int.from_bytes(secret(6))
        number = self._last_number = self._last_number + 1
        asked = self.asked[number] = Asked(number, request.stream, cls)
        return asked, _wrap(Verb.REQUEST, number, request.data, request.stream)

    def give_up(self, asked: Asked) -> Encoded | None:
        if self.asked.pop(asked.number, None) is None:
            return None
        return _wrap(Verb.CANCEL, asked.number, b"", asked.stream)

    # Answering

    def note_read(self, message: Message) -> None:
        if ticket := self._tickets.get(id(message)):
            ticket.read = True

    def answer(
        self, request: Message, answer: Message | Refused, codec: MessageCodec
    ) -> Encoded | None:
        """Raises `UsageError`."""
        ticket, name = self._tickets.get(id(request)), type(request).__name__
        if ticket is None:
            raise UsageError(
                f"this {name} is not a request that came on this connection; "
                "pass the very object that was received"
            )
        if ticket.answered:
            raise UsageError(f"this {name} has been answered already")
        expected = reply_type(type(request))
        assert expected is not None
        if isinstance(answer, Refused):
            record = _wrap(Verb.REFUSAL, ticket.number, _reason(str(answer)), ticket.stream)
        elif type(answer) is expected:
            reply = codec.encode(answer)
            record = _wrap(Verb.REPLY, ticket.number, reply.data, reply.stream)
        else:
            raise UsageError(
                f"the answer to {name} is a {expected.__name__} or a Refused, not {answer!r:.80}"
            )
        ticket.answered = True
        if self._open.get(ticket.number) is not ticket:
            return None
        del self._open[ticket.number]
        return record

    def abandon_read(self, why: str) -> list[Encoded]:
        """Whoever read these requests has gone. The unread ones are for the next reader."""
        read = [ticket for ticket in self._open.values() if ticket.read]
        for ticket in read:
            del self._open[ticket.number]
        return [_wrap(Verb.NO_ANSWER, t.number, _reason(why), t.stream) for t in read]

    # The other end

    def receive_untrusted(self, record: bytes, stream: int, codec: MessageCodec) -> Message | None:
        """Take a channel's record. Returns the message, if it is one for the game to read."""
        if not is_envelope(record):
            return codec.decode_untrusted(record, stream)
        verb, number, content = parse_envelope(record)
        if verb == Verb.REQUEST:
            request = codec.decode_untrusted(content, stream, request=True)
            # Word that it gave up may be held up on each stream, while it asks anew on another.
            if len(self._open) >= MOST_PENDING * codec.stream_count or number in self._open:
                raise MalformedError("too many requests are under way, or one came twice")
            key, tickets = id(request), self._tickets
            message = weakref.ref(request, lambda _: tickets.pop(key, None))
            self._open[number] = tickets[key] = _Ticket(number, stream, message)
            return request
        if verb == Verb.CANCEL:
            self._open.pop(number, None)
        elif asked := self.asked.get(number):
            if verb == Verb.REPLY:
                reply = codec.decode_untrusted(content, stream)
                if type(reply) is not reply_type(asked.cls):
                    raise MalformedError(f"a reply of the wrong type for {asked.cls.__name__}")
                asked.outcome = reply
            elif verb == Verb.REFUSAL:
                asked.outcome = Refused(clip_reason(content.decode(errors="replace")))
            else:
                asked.fail(clip_reason(content.decode(errors="replace")))
            del self.asked[number]
        return None

    def on_peer_restarted(self) -> list[Encoded]:
        self._open.clear()
        cancels = [_wrap(Verb.CANCEL, a.number, b"", a.stream) for a in self.asked.values()]
        for asked in self.asked.values():
            asked.fail("the other end restarted")
        self.asked.clear()
        return cancels


def _wrap(verb: Verb, number: int, content: bytes, stream: int) -> Encoded:
    return Encoded(encode(list(Envelope(verb.value, number, content))), verb, "reliable", stream)


def _reason(text: str) -> bytes:
    return clip_reason(text).encode(errors="replace")
