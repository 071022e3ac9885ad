"""The schema of every packet. docs/protocol.md says the same in prose.

A datagram is a CBOR array that starts with the version and a kind. A sealed one holds a payload:
an array with a fixed place for each thing it may carry, and its trailing nulls left off.
A payload that is only a byte string is a body that asks for no ack.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from trionet._errors import MalformedError
from trionet._protocol.cbor import decode_untrusted

VERSION = 1

HELLO, COOKIE, REPLY, REFUSAL, TO_SERVER, TO_CLIENT = range(6)
"""The kinds of datagram."""

BODY, ACK, TIME, SEGMENTS, LOOSE, CREDITS, PING, CLOSE, CHALLENGE, RESPONSE = range(10)
"""The places in a payload."""

MIN_MTU = 512
MAX_MTU = 8192
HELLO_SIZE = 128
"""A hello is padded to this, so that no answer to it is larger."""
ECHO_SIZE = 8
MAX_REASON = 400
MAX_TOKEN = 8192

T = TypeVar("T")

Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Word = Annotated[int, Field(ge=0, lt=1 << 64)]
Key = Annotated[bytes, Field(min_length=32, max_length=32)]
Echo = Annotated[bytes, Field(min_length=ECHO_SIZE, max_length=ECHO_SIZE)]
Cookie = Annotated[bytes, Field(max_length=16)]
Reason = Annotated[str, Field(max_length=MAX_REASON)]
Mtu = Annotated[int, Field(ge=MIN_MTU, le=MAX_MTU)]
Some = Annotated[tuple[T, ...], Field(fail_fast=True)]

Ack = tuple[Count, Count, Word]
"""The largest number received, microseconds since it was, and a bit for each one missing below."""
Segment = tuple[Count, Count, bytes]
"""Stream, offset and bytes."""
Loose = tuple[Count, bytes]
"""Serial number and message."""
Payload = tuple[
    bytes | None,
    Ack | None,
    Annotated[tuple[int, ...], Field(min_length=1, max_length=3, fail_fast=True)] | None,
    Some[Segment] | None,
    Some[Loose] | None,
    Some[tuple[Count, Count]] | None,
    bytes | None,
    tuple[bool, Reason] | None,
    Echo | None,
    Echo | None,
]
Join = tuple[Annotated[bytes, Field(max_length=MAX_TOKEN)], Some[tuple[str, str]], Mtu, Any]
"""Token, the parts of the game, the client's MTU, and a place kept for later releases."""
Welcome = tuple[Count, Mtu]
"""The connection's serial number and its MTU."""


class OtherVersionError(MalformedError):
    """A hello or a refusal of another version. The start of both is the same in every version."""

    def __init__(self, version: int, kind: int, echo: bytes) -> None:
        super().__init__(f"protocol version {version}")
        self.version = version
        self.kind = kind
        self.echo = echo


def _validator(schema: Any) -> Callable[[object], Any]:
    return TypeAdapter(schema, config=ConfigDict(strict=True)).validator.validate_python


_DATAGRAMS = {
    HELLO: _validator(tuple[int, int, Key, Cookie, bytes]),
    COOKIE: _validator(tuple[int, int, Echo, Cookie]),
    REPLY: _validator(tuple[int, int, bytes]),
    REFUSAL: _validator(tuple[int, int, Echo, Reason, bool]),
    TO_SERVER: _validator(tuple[int, int, Count, Count, bytes]),
    TO_CLIENT: _validator(tuple[int, int, Count, bytes]),
}
_PAYLOAD = _validator(Payload)
_ABSENT = (None,) * (RESPONSE + 1)


def parse_datagram(data: bytes) -> tuple[Any, ...]:
    """The checked items of an untrusted datagram. Raises only `MalformedError`."""
    if len(data) > MAX_MTU:
        raise MalformedError("the datagram is too large")
    items = decode_untrusted(data)
    if type(items) is not tuple or len(items) < 3:
        raise MalformedError("not a datagram")
    version, kind = items[0], items[1]
    if type(version) is not int or type(kind) is not int or kind not in _DATAGRAMS:
        raise MalformedError("not a datagram")
    if version != VERSION:
        if kind in (HELLO, REFUSAL) and type(items[2]) is bytes:
            raise OtherVersionError(version, kind, items[2][:ECHO_SIZE])
        raise MalformedError("another protocol version")
    try:
        _DATAGRAMS[kind](items)
    except ValidationError:
        raise MalformedError("a datagram does not fit its schema") from None
    return items


def parse_payload(plaintext: bytes) -> Payload | bytes:
    """An untrusted payload's places, None where absent. Raises only `MalformedError`."""
    items = decode_untrusted(plaintext)
    if type(items) is not tuple:
        if type(items) is bytes:
            return items
        raise MalformedError("a payload is not an array")
    try:
        payload: Payload = _PAYLOAD(items + _ABSENT[len(items) :])
    except ValidationError:
        raise MalformedError("a payload does not fit its schema") from None
    return payload


def with_body(body: bytes) -> Payload:
    return body, None, None, None, None, None, None, None, None, None


def _parser(name: str, schema: Any) -> Callable[[bytes], Any]:
    validate = _validator(schema)

    def parse(data: bytes) -> Any:
        try:
            return validate(decode_untrusted(data))
        except ValidationError:
            raise MalformedError(f"{name} does not fit its schema") from None

    return parse


parse_connection_id: Callable[[bytes], int] = _parser("a connection id", Count)
parse_join: Callable[[bytes], Join] = _parser("a join", Join)
parse_welcome: Callable[[bytes], Welcome] = _parser("a welcome", Welcome)
parse_loose: Callable[[bytes], Loose] = _parser("a loose message", Loose)


def clip_reason(reason: str) -> str:
    """`reason` cut to fit a datagram, with nothing that a terminal or a log would act on."""
    text = "".join(c if c.isprintable() else " " for c in reason[:MAX_REASON])
    return text.encode()[:MAX_REASON].decode(errors="ignore")
