"""The client's half of the handshake, with one address: hello, cookie, key exchange, join.

Drive it like a session, with `receive_datagram`, `flush` and `deadline`, until `serial` or
`failure` is set. From then on, drive `session` itself.
"""

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from trionet._errors import MalformedError, UsageError
from trionet._link.codec import MessageCodec
from trionet._link.limits import Settings
from trionet._link.noise import KEY_SIZE, Initiator
from trionet._link.path import Address
from trionet._link.sender import Transmit
from trionet._link.session import Session
from trionet._protocol import packets
from trionet._protocol.cbor import encode
from trionet._protocol.packets import VERSION, clip_reason

FIRST_RETRY = 0.2
LONGEST_RETRY = 0.5


@dataclass(frozen=True, kw_only=True)
class Application:
    """What a client says once it knows who is listening, and whom it will say it to."""

    description: Mapping[str, str]
    token: bytes = b""
    server_key: bytes | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.token, bytes):
            raise UsageError(f"token is str or bytes, not {type(self.token).__name__}")
        if len(self.token) > packets.MAX_TOKEN:
            raise UsageError(f"a token is at most {packets.MAX_TOKEN} bytes, not {len(self.token)}")


class Dialer:
    def __init__(
        self,
        *,
        address: Address,
        transmit: Transmit,
        secret: Callable[[int], bytes],
        codec: MessageCodec,
        settings: Settings,
        application: Application,
        now: float,
    ) -> None:
        self.address = address
        self._transmit = transmit
        self._secret = secret
        self._codec = codec
        self._settings = settings
        self._application = application
        self._noise = Initiator(secret(KEY_SIZE))
        self._echo = self._noise.message[: packets.ECHO_SIZE]
        self._cookie = b""
        self._asked_at = self._retry_at = now
        self._retry = FIRST_RETRY
        self.session: Session | None = None
        self.server_key = b""
        self.serial: int | None = None
        """Set on admission."""
        self.failure: str | None = None
        """Set when there is no point in going on."""
        self.obstacle: str | None = None
        """The likeliest cause, should time run out."""

    @property
    def deadline(self) -> float:
        if self.failure is not None:
            return math.inf
        return self._retry_at if self.session is None else self.session.deadline

    def flush(self, now: float) -> None:
        if self.session is not None:
            self.session.flush(now)
            self._check(self.session, now)
        elif now >= self.deadline:
            self._retry_at = now + self._retry
            self._retry = min(1.5 * self._retry, LONGEST_RETRY)
            try:
                self._transmit(hello(self._noise.message, self._cookie), self.address)
            except OSError as error:
                self.obstacle = f"cannot send: {error.strerror or error}"

    def receive_datagram(self, data: bytes, now: float) -> None:
        if self.session is not None:
            self.session.receive_datagram(data, now)
            self._check(self.session, now)
        elif self.failure is None:
            with contextlib.suppress(MalformedError):
                try:
                    self._on_answer(packets.parse_datagram(data), now)
                except packets.OtherVersionError as other:
                    if other.kind == packets.REFUSAL and other.echo == self._echo:
                        self.failure = (
                            f"the server speaks protocol version {other.version}, "
                            f"and this client version {VERSION}"
                        )

    def _on_answer(self, items: tuple[Any, ...], now: float) -> None:
        kind = items[1]
        if kind == packets.REPLY:
            self._on_reply(items[2], now)
        elif items[2] != self._echo:
            return
        elif kind == packets.COOKIE and items[3] != self._cookie:
            if not self._cookie:
                self._asked_at = self._retry_at = now
                self._retry = FIRST_RETRY
            self._cookie = items[3]
            self.obstacle = "the server answered, but the handshake did not finish"
        elif kind == packets.REFUSAL:
            self.obstacle = clip_reason(items[3])
            if items[4]:
                self.failure = self.obstacle

    def _on_reply(self, reply: bytes, now: float) -> None:
        keys, self.server_key, payload = self._noise.read_reply(reply)
        application = self._application
        if application.server_key not in (None, self.server_key):
            self.failure = (
                f"wrong server key: it has {self.server_key.hex()}, which is not the one pinned"
            )
            return
        self.session = Session(
            keys=keys,
            connection_id=packets.parse_connection_id(payload),
            address=self.address,
            transmit=self._transmit,
            secret=self._secret,
            codec=self._codec,
            settings=self._settings,
            rtt_guess=min(now - self._asked_at, LONGEST_RETRY),
            now=now,
        )
        parts = sorted(application.description.items())
        join = (application.token, parts, self._settings.mtu, None)
        self.session.outbox.greet(encode(join))
        self.obstacle = "the server answered, but did not admit this client in time"

    def _check(self, session: Session, now: float) -> None:
        if self.serial is not None:
            return
        if session.inbox.greeting is not None:
            try:
                self.serial, mtu = packets.parse_welcome(session.inbox.greeting)
            except MalformedError as error:
                session.abort(f"protocol error: {error}", now)
            else:
                session.mtu.limit(mtu)
                return
        if session.ended:
            self.failure = session.close_reason


def hello(ephemeral: bytes, cookie: bytes) -> bytes:
    """A hello of exactly `HELLO_SIZE` bytes."""
    padding = bytes(packets.HELLO_SIZE - 40 - len(cookie))
    return encode((VERSION, packets.HELLO, ephemeral, cookie, padding))
