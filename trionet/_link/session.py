"""One connection after its key exchange, the same at both ends.

To drive it: pass it each datagram, call `flush` after each batch of them (unless `receive` said
that none needs it) and after queueing anything, and call `flush` again at `deadline`.

- Nothing changes until a datagram is authenticated and known to be new.
- An authenticated peer that breaks the protocol is disconnected, and told why.
- Callers speak in the host's time. Private methods and the parts use `SteadyTime`.
- Closing goes: open, draining (`close_reason` is set), saying goodbye, `ended`.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from trionet._errors import MalformedError
from trionet._link.acks import REPLAY_WINDOW, Window
from trionet._link.codec import CONTROL, Encoded, MessageCodec
from trionet._link.farewell import Farewell
from trionet._link.inbox import Inbox
from trionet._link.limits import Settings
from trionet._link.noise import Keys
from trionet._link.outbox import Outbox
from trionet._link.path import Address, Path
from trionet._link.rtt import RoundTrip
from trionet._link.sender import BODY_OVERHEAD, Sender, Transmit
from trionet._link.stats import Counters, Stats
from trionet._link.steady import SteadyTime
from trionet._protocol import packets
from trionet._protocol.packets import Payload, clip_reason, parse_datagram, parse_payload
from trionet._schema.message import Message

KEEPALIVE = 1.0
"""The longest to go without an ack, and so without a round-trip sample."""
QUIET = 0.4
"""The longest that a client goes without hearing anything, before it asks."""
KEEPALIVE_RETRY = 0.25
KEEPALIVE_ACK_DELAY = 0.06
"""Long enough for the ack to ride on the next block of state."""
TOO_FAR_BEHIND = "too far behind: reliable messages were queued faster than they were read"

Bodies = Sequence[tuple[bytes, object]]
"""Each with its receipt."""


def _ignore(*_: object) -> bool:
    return False


class Session:
    __slots__ = (
        "_acks", "_backlog", "_farewell", "_keepalive", "_last_acked", "_last_heard", "_open",
        "_pacer", "_packet_rate", "_packets_left", "_ping_at", "_quiet", "_recovery",
        "_second_ends", "_seen", "_sender", "_time", "_timeout", "ack_delay", "admitted",
        "close_reason", "counters", "ended", "graceful", "inbox", "is_client", "mtu", "on_body",
        "on_delivered", "on_time", "outbox", "path", "rtt", "stirred",
    )  # fmt: skip

    def __init__(
        self,
        *,
        keys: Keys,
        connection_id: int | None,
        address: Address,
        transmit: Transmit,
        secret: Callable[[int], bytes],
        codec: MessageCodec,
        settings: Settings,
        rtt_guess: float,
        now: float,
    ) -> None:
        """`connection_id` is what a client puts in its datagrams, and None on a server."""
        self.on_body: Callable[[bytes, float], object] = _ignore
        """Gets state on a client, where returning False withholds the ack, or input on a server."""
        self.on_time: Callable[[tuple[int, ...], float], object] = _ignore
        self.on_delivered: Callable[[Any], Any] = _ignore
        self.ack_delay = 0.0
        """How long an ack of state may wait for a datagram to ride on."""
        self.admitted = self.is_client = connection_id is not None
        """Until this is set, a server takes in nothing but the join."""
        self.close_reason: str | None = None
        self.graceful = False
        self.ended = False
        self.stirred = False
        """Set when messages or their acks arrive, for whoever waits on them to clear."""
        self.counters = Counters()
        self.rtt = RoundTrip(rtt_guess)
        self.path = Path(address, secret)
        self.inbox = Inbox(codec, settings.limits, self.counters)
        self.outbox = Outbox(codec.stream_count, self.counters)
        self._sender = Sender(
            cipher=keys.send,
            connection_id=connection_id,
            path=self.path,
            transmit=transmit,
            settings=settings,
            inbox=self.inbox,
            outbox=self.outbox,
            counters=self.counters,
            rtt=self.rtt,
            now=now,
        )
        self.mtu = self._sender.mtu
        self._acks = self._sender.acks
        self._pacer = self._sender.pacer
        self._recovery = self._sender.recovery
        self._open = keys.receive.open
        self._seen = Window(REPLAY_WINDOW)
        self._timeout = settings.timeout
        self._backlog = settings.limits.message_size + settings.limits.backlog
        self._packet_rate = math.inf if self.is_client else settings.limits.address_packet_rate
        self._second_ends = now
        self._packets_left = 0.0
        self._keepalive = min(KEEPALIVE, settings.timeout / 5)
        self._time = SteadyTime(now, settings.timeout / 2)
        self._last_heard = self._last_acked = now
        self._quiet = min(QUIET, self._keepalive) if self.is_client else self._keepalive
        self._ping_at = now + self._quiet
        self._farewell = Farewell(self._sender, self.outbox, self.rtt, settings.timeout)

    # Receiving

    def receive_datagram(self, data: bytes, now: float) -> None:
        """On a client: take in whatever came from the server's address."""
        try:
            items = parse_datagram(data)
        except MalformedError:
            self.counters.drops["malformed"] += 1
            return
        if items[1] == packets.TO_CLIENT:
            self.receive(items[2], items[3], len(data), self.path.address, now)
        else:
            self.counters.drops["unexpected"] += 1

    def receive(
        self,
        number: int,
        sealed: bytes,
        size: int,
        source: Address,
        host_now: float,
        waited: float = 0.0,
    ) -> bool:
        """Take in a datagram that arrived `waited` seconds ago. Returns whether to `flush`."""
        now = self._time.read(host_now)
        if self.ended or self._timed_out(now):
            return True
        plaintext = self._open(number, sealed)
        if plaintext is None:
            self.counters.drops["unauthentic"] += 1
            return False
        if not self._seen.add(number):
            self.counters.drops["duplicate"] += 1
            return False
        if now >= self._second_ends:
            self._second_ends, self._packets_left = now + 1, self._packet_rate
        self._packets_left -= 1
        if self._packets_left < 0:
            self.counters.drops["packet_rate"] += 1
            return False
        self.counters.received(size)
        self._last_heard = now
        try:
            self._take(number, parse_payload(plaintext), now, now - waited, host_now - waited)
        except MalformedError as error:
            self._reject(error, now)
        if source != self.path.address and number == self._seen.largest and not self.ended:
            challenge = self.path.on_newest_from(source, size, now)
            if challenge:
                self._sender.send_elsewhere(now, packets.CHALLENGE, challenge, source)
        return (
            self.stirred
            or self.close_reason is not None
            or self.outbox.active
            or not self._acks.due == self._recovery.loss_at == self.mtu.probe_at == math.inf
        )

    def _take(
        self, number: int, payload: Payload | bytes, now: float, arrived: float, on_host: float
    ) -> None:
        """`on_host` is `arrived` by the host's clock."""
        asks = self.is_client
        if isinstance(payload, bytes):
            payload, asks = packets.with_body(payload), False
        body, ack, time, segments, loose, grants, ping, close, challenge, response = payload
        accepted, due = True, math.inf
        if ack is not None:
            self.stirred |= self._recovery.in_flight > 0
            if self._recovery.on_ack(ack, arrived, self.on_delivered):
                self._last_acked = now
                self._pacer.unheard = False
        ping_at = self._last_acked + self._keepalive
        if ping_at > now + self._quiet:
            ping_at = now + self._quiet
        if ping_at > self._ping_at:
            self._ping_at = ping_at
        if segments or loose or grants:
            self.stirred, due = True, now
            for stream, offset, data in segments or ():
                if not self.admitted and stream != CONTROL:
                    raise MalformedError("a message before the welcome")
                accepted &= self.inbox.add_segment(stream, offset, data)
            for serial, data in loose or ():
                if not self.admitted:
                    raise MalformedError("a message before the welcome")
                self.inbox.add_loose(serial, data)
            for stream, offset in grants or ():
                self.outbox.on_grant(stream, offset)
        if time is not None:
            self.on_time(time, on_host)
        if body is not None:
            if self.on_body(body, on_host) is False and self.is_client:
                accepted = False
                self.counters.drops["unusable_state"] += 1
            if asks:
                due = min(due, now + max(self.ack_delay, self._sender.rate.spacing))
        if ping is not None:
            due = min(due, now if ping else now + KEEPALIVE_ACK_DELAY)
        if accepted:
            self._acks.accept(number, arrived, due)
        if self.ended:
            return
        if close is not None:
            self._sender.send_ack(now)
            self._end(clip_reason(close[1]), graceful=close[0])
        elif challenge is not None and self.is_client:
            self._sender.send_alone(now, packets.RESPONSE, challenge)
        elif response is not None and self.path.on_response(response):
            self._sender.rate.restart(now)
        elif due != math.inf and self._acks.overdue:
            self._sender.send_ack(now)

    def read(self, now: float) -> Message | None:
        """The next message, if there is one. Reading may give the next `flush` credit to send."""
        if not self.inbox:
            return None
        message = self.inbox.pop()
        try:
            self.inbox.refill()
        except MalformedError as error:
            self._reject(error, self._time.read(now))
        return message

    def _reject(self, error: MalformedError, now: float) -> None:
        self.counters.drops["invalid"] += 1
        self.inbox.abandon()
        reason = clip_reason(f"protocol error: {error}")
        if self.ended:  # found among what was left unread
            self.close_reason, self.graceful = reason, False
        self._abort(reason, now)

    # Sending

    @property
    def body_room(self) -> int:
        return self.mtu.size - BODY_OVERHEAD

    def on_lost(self, callback: Callable[[Any], object]) -> None:
        """Have it called with the receipt of each state body that is given up."""
        self._recovery.on_state_lost = callback

    def state_allowance(self, now: float, interval: float) -> int | None:
        """As `Pacer.state_allowance`, in bytes of bodies, when blocks are `interval` apart."""
        now = self._time.read(now)
        self._pacer.unheard = now - self._last_acked > 2 * self._keepalive + self.rtt.smoothed
        allowed = self._pacer.state_allowance(now, interval)
        size = self.mtu.size
        return None if allowed is None else int(allowed * (size - BODY_OVERHEAD) / size)

    def send_body(self, body: bytes, receipt: object = None) -> None:
        """Queue state or input for the next `flush`. A receipt comes back to `on_delivered`."""
        if self._fits(body) and self.close_reason is None:
            self._sender.bodies.append((body, receipt))

    def _fits(self, body: bytes) -> bool:
        if len(body) <= self.mtu.size - BODY_OVERHEAD:
            return True
        self.counters.drops["oversized"] += 1
        return False

    def seal_state(self, bodies: Bodies, now: float, relaxed: bool) -> list[bytes]:
        """A block's bodies as datagrams, for the caller to transmit at once. They need no flush.

        If something else is waiting to share a datagram, they are queued for `flush` instead, and
        none is returned. If `relaxed`, a lone body's ack may wait for the next block's.
        """
        if self.outbox.active or self._acks.due != math.inf or self.close_reason is not None:
            for body, receipt in bodies:
                self.send_body(body, receipt)
            return []
        now, relaxed, datagrams = self._time.read(now), relaxed and len(bodies) == 1, []
        for body, receipt in bodies:
            if self._fits(body):
                datagrams.append(self._sender.seal_state(now, body, receipt, relaxed))
        return datagrams

    def send_time(self, values: tuple[int, ...], now: float) -> None:
        if not self.ended:
            self._sender.send_time(self._time.read(now), values)

    def send_message(self, message: Encoded, now: float) -> None:
        """Queue a message, or cut off a peer that is too far behind to be given another."""
        if message.delivery == "reliable" and self.outbox.unacked(message.stream) > self._backlog:
            self.abort(TOO_FAR_BEHIND, now)
        elif self.close_reason is None:
            self.outbox.add(message, self._time.read(now))

    def flush(self, now: float) -> None:
        """Act on the timers that are due, and send all that may go."""
        now = self._time.read(now)
        if self.ended or self._timed_out(now):
            return
        sender, recovery = self._sender, self._recovery
        if now >= recovery.loss_at:
            recovery.find_losses(now)
        probing = now >= recovery.probe_at and recovery.probe(now)
        sender.flush(now, probing=probing)
        if probing or now >= self._ping_at:
            # Small and alone, so that it gets through where large datagrams do not.
            sender.send_alone(now, packets.PING, b"\0" if probing else b"")
            self._ping_at = now + min(self._keepalive, max(KEEPALIVE_RETRY, self.rtt.patience))
        if now >= self.mtu.probe_at:
            self._probe_mtu(now)
        if (reason := self.close_reason) is not None and not self.ended:
            on_done = partial(self._end, reason, graceful=True)
            if not self._farewell.advance(reason, now, on_done):
                self._abort(f"{reason} (the last messages were not delivered)", now)

    @property
    def deadline(self) -> float:
        """When `flush` next has something to do, if nothing arrives or is queued first."""
        if self.ended:
            return math.inf
        soonest = min(
            self._ping_at,
            self._acks.due,
            self._sender.resume_at,
            self._recovery.loss_at,
            self._recovery.probe_at,
            self.mtu.probe_at,
            self._farewell.due,
            self._last_heard + self._timeout,
        )
        return self._time.on_host(soonest)

    @property
    def last_heard(self) -> float:
        return self._time.on_host(self._last_heard)

    def _probe_mtu(self, now: float) -> None:
        before = self.mtu.size
        for size in self.mtu.probes(now, self.rtt.patience):
            self._sender.send_probe(now, size)
        if self.mtu.size < before:
            self._sender.rate.restart(now)
        if self.mtu.hopeless:
            self._abort(
                f"the path's MTU is too small: it drops {packets.MIN_MTU}-byte datagrams", now
            )

    # Ending

    def close(self, reason: str) -> None:
        """Deliver what is queued, then tell the peer. Takes effect over the next flushes."""
        if self.close_reason is None:
            self.close_reason = clip_reason(reason)
            self.graceful = True
            try:
                self.inbox.discard_from_now()
            except MalformedError:
                self.inbox.abandon()

    def abort(self, reason: str, now: float, *, graceful: bool = False) -> None:
        """End at once, telling the peer if the network allows.

        It is not graceful, whatever was asked, if that leaves a message undelivered.
        """
        self._abort(reason, self._time.read(now), graceful)

    def _abort(self, reason: str, now: float, graceful: bool = False) -> None:
        if self.ended:
            return
        if self._farewell.goodbyes:
            graceful = True
        else:
            self.close_reason = clip_reason(reason)
            graceful = graceful and self.outbox.delivered
        for _ in range(2):
            self._sender.send_alone(now, packets.CLOSE, (graceful, self.close_reason))
        self.graceful, self.ended = graceful, True

    def _timed_out(self, now: float) -> bool:
        if now < self._last_heard + self._timeout:
            return False
        self._abort(f"timed out: nothing heard for {self._timeout:g} s", now)
        return True

    def _end(self, reason: str, *, graceful: bool) -> None:
        if self.close_reason is None:
            self.close_reason, self.graceful = reason, graceful
        self.ended = True

    def release(self) -> None:
        """Once `ended`, let go of all but the messages that can still be read.

        No limit counts this memory any more, and a full garbage collection may be hours away.
        """
        self.on_body = self.on_time = self.on_delivered = _ignore
        self._recovery.abandon()
        self.outbox.abandon()
        if not self.inbox.behind:
            self.inbox.abandon()

    @property
    def stats(self) -> Stats:
        return Stats(
            rtt=self.rtt.smoothed,
            jitter=self.rtt.jitter,
            loss=self._recovery.loss,
            bandwidth=self._sender.rate.value * 8,
            mtu=self.mtu.size,
            **self.counters.as_fields(),
        )
