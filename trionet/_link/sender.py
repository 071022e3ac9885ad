"""The sending half of a session: decides what goes in each datagram, and seals it.

State and acks go out when asked. Messages wait for the rate, and a thin path skips input and time.
"""

import math
from collections.abc import Callable
from typing import Any

from trionet._link.acks import Acks
from trionet._link.inbox import Inbox
from trionet._link.limits import Settings
from trionet._link.mtu import PathMtu
from trionet._link.noise import TAG_SIZE, Cipher
from trionet._link.outbox import Cargo, Outbox
from trionet._link.pacer import Pacer
from trionet._link.path import Address, Path
from trionet._link.rate import QUEUE, Rate
from trionet._link.recovery import MESSAGES, PROBE, QUIET, STATE, Recovery
from trionet._link.rtt import RoundTrip
from trionet._link.stats import Counters
from trionet._protocol.cbor import array_start, encode
from trionet._protocol.packets import ACK, PING, TO_CLIENT, TO_SERVER, VERSION

Transmit = Callable[[bytes, Address], object]
"""Sends a datagram. An `OSError` from it counts as loss."""

ENVELOPE = 3 + 5 + 9 + 3 + TAG_SIZE
"""The most around a payload: array, version and kind; id; number; string header; tag."""
BODY_OVERHEAD = ENVELOPE + 4
ACK_SIZE = 28
MESSAGE_OVERHEAD = ENVELOPE + 13
"""Also the payload's array, its nulls, and the headers of its three lists."""
GRANT_SIZE = 13
GRANTS_PER_DATAGRAM = 8
_BODY_ALONE = array_start(1)
VOLUNTEER_ACK = 0.7
"""Seconds between acks that ride on state unasked, so that the client has no need to ping."""


class Sender:
    __slots__ = (
        "_asked", "_body_purpose", "_counters", "_inbox", "_outbox", "_path", "_prefix", "_rtt",
        "_seal", "_transmit", "_volunteer_at", "acks", "bodies", "mtu", "pacer", "rate", "recovery",
        "resume_at",
    )  # fmt: skip

    def __init__(
        self,
        *,
        cipher: Cipher,
        connection_id: int | None,
        path: Path,
        transmit: Transmit,
        settings: Settings,
        inbox: Inbox,
        outbox: Outbox,
        counters: Counters,
        rtt: RoundTrip,
        now: float,
    ) -> None:
        self._seal = cipher.seal
        is_client = connection_id is not None
        header = (VERSION, TO_SERVER, connection_id) if is_client else (VERSION, TO_CLIENT)
        self._prefix = array_start(len(header) + 2, *header)
        self._body_purpose = QUIET if is_client else STATE
        self._path = path
        self._transmit = transmit
        self._inbox = inbox
        self._outbox = outbox
        self._counters = counters
        self._rtt = rtt
        self._asked = True  # whether the last state asked for an ack
        self._volunteer_at = now
        self.acks = Acks()
        self.mtu = PathMtu(settings.mtu, rtt)
        self.rate = Rate(rtt, now, (settings.bandwidth or math.inf) / 8)
        self.pacer = Pacer(self.rate, now)
        self.recovery = Recovery(rtt, self.rate, self.mtu, counters)
        self.bodies: list[tuple[bytes, object]] = []
        self.resume_at = math.inf
        """When the rate will next let a waiting message go."""

    def flush(self, now: float, *, probing: bool = False) -> None:
        """Send all that may go now. If `probing`, one datagram of messages goes regardless."""
        self.resume_at = math.inf
        outbox, inbox = self._outbox, self._inbox
        if self.bodies:
            bodies, self.bodies = self.bodies, []
            for body, receipt in bodies:
                if self._body_purpose == STATE or self.pacer.admit_input(now):
                    self._send_data(now, body, receipt, outbox.active and self._may_send(now))
        if probing and outbox.ready(now, self._message_room()):
            self._send_data(now, None, None, True)
        while outbox.active and self._may_send(now):
            self._send_data(now, None, None, True)
        while inbox.grants:
            self._send_data(now, None, None, False)
        if self.acks.due <= now:
            self.send_ack(now)

    def seal_state(self, now: float, body: bytes, receipt: object, relaxed: bool) -> bytes:
        """While the path shows no strain, every other block can go without an ack of its own."""
        rtt, pacer = self._rtt, self.pacer
        if relaxed and self._asked and not pacer.strained and rtt.latest < rtt.minimum + QUEUE:
            self._asked, payload = False, encode(body)
        elif now < self._volunteer_at or len(body) + BODY_OVERHEAD + ACK_SIZE > self.mtu.size:
            self._asked, payload = True, _BODY_ALONE + encode(body)
        else:
            self._asked, payload = True, encode((body, self.acks.take(now)))
            self._volunteer_at = now + VOLUNTEER_ACK
        datagram = self._datagram(now, payload, STATE, receipt, None)
        pacer.spend_on_state(len(datagram))
        return datagram

    def send_ack(self, now: float) -> None:
        self.pacer.overhead += self._emit(now, (None, self.acks.take(now)), QUIET)

    def send_time(self, now: float, values: tuple[int, ...]) -> None:
        if not self.pacer.admit_time(now):
            return
        ack = self.acks.take(now) if self.acks.due != math.inf or self.rate.thin else None
        self.pacer.overhead += self._emit(now, (None, ack, values), QUIET)

    def send_alone(
        self, now: float, place: int, value: object, cargo: list[Cargo] | None = None
    ) -> None:
        """A small datagram with one thing in it, and an ack."""
        payload: list[Any] = [None] * (place + 1)
        payload[place] = value
        payload[ACK] = self.acks.take(now)
        self.pacer.overhead += self._emit(now, payload, QUIET, None, cargo)

    def send_elsewhere(self, now: float, place: int, value: object, address: Address) -> None:
        self._emit(now, [*[None] * place, value], PROBE, address=address)

    def send_probe(self, now: float, size: int) -> None:
        """A ping of exactly `size` bytes, or a small one for 0."""
        payload: list[Any] = [*[None] * PING, b"\0"]
        if size:
            payload[PING] = bytes(256)  # from here on, the string headers keep their size
            sealed = bytes(len(encode(payload)) + TAG_SIZE)
            trial = self._prefix + encode(self.recovery.next_number) + encode(sealed)
            payload[PING] = bytes(256 + size - len(trial))
        cargo: list[Cargo] = [(self.mtu.on_probe_acked, None, (size,))]
        self.pacer.overhead += self._emit(now, payload, PROBE, None, cargo)

    def _message_room(self) -> int:
        return self.mtu.size - MESSAGE_OVERHEAD - ACK_SIZE

    def _may_send(self, now: float) -> bool:
        if not self._outbox.ready(now, self._message_room()):
            return False
        self.pacer.fill(now)
        if self.recovery.in_flight >= self.rate.window:
            self.rate.limited = True
            return False
        if self.pacer.messages <= 0:
            self.rate.limited = True
            self.resume_at = self.pacer.messages_resume_at()
            return False
        return True

    def _send_data(self, now: float, body: bytes | None, receipt: object, messages: bool) -> None:
        room = self.mtu.size - MESSAGE_OVERHEAD - (0 if body is None else len(body) + 3)
        payload: list[Any] = [body]
        purpose = QUIET if body is None else self._body_purpose
        cargo: list[Cargo] | None = None
        if room >= ACK_SIZE:
            ack = None if self.acks.due == math.inf else self.acks.take(now)
            if messages or self._inbox.grants:
                cargo = []
                room -= ACK_SIZE if ack else 0
                grants = self._take_grants(room, cargo)
                room -= GRANT_SIZE * len(grants)
                segments, loose = self._outbox.fill(room, cargo) if messages else ([], [])
                payload += ack, None, segments or None, loose or None, grants or None
                if segments or loose or grants:
                    purpose = MESSAGES
                while len(payload) > 1 and payload[-1] is None:
                    payload.pop()
            elif ack:
                payload.append(ack)
        size = self._emit(now, payload, purpose, receipt, cargo)
        if body is not None:
            share = size if purpose != MESSAGES else min(size, len(body) + BODY_OVERHEAD)
            self.pacer.spend_on_state(share)
            size -= share
        self.pacer.messages -= size

    def _take_grants(self, room: int, cargo: list[Cargo]) -> list[tuple[int, int]]:
        inbox = self._inbox
        grants = list(inbox.grants.items())[: min(GRANTS_PER_DATAGRAM, room // GRANT_SIZE)]
        for stream, _ in grants:
            del inbox.grants[stream]
            cargo.append((None, inbox.on_grant_lost, (stream,)))
        return grants

    def _emit(
        self,
        now: float,
        payload: object,
        purpose: int,
        receipt: object = None,
        cargo: list[Cargo] | None = None,
        address: Address | None = None,
    ) -> int:
        datagram = self._datagram(now, encode(payload), purpose, receipt, cargo)
        try:
            self._transmit(datagram, address or self._path.address)
        except OSError:
            self._counters.drops["send_error"] += 1
        return len(datagram)

    def _datagram(
        self, now: float, payload: bytes, purpose: int, receipt: object, cargo: list[Cargo] | None
    ) -> bytes:
        number = self.recovery.next_number
        datagram = self._prefix + encode(number) + encode(self._seal(number, payload))
        size = len(datagram)
        self.recovery.on_sent((number, now, size, purpose, receipt, cargo))
        self._counters.sent(size)
        return datagram
