"""What became of each packet sent, after RFC 9002.

A packet is lost once a later one is acked and it has had a little over a round trip to turn up.
There is no threshold by count, so reordering does not pass for loss. When acks stop, the oldest
cargo is sent again as a probe, at growing intervals.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from trionet._errors import MalformedError
from trionet._link.acks import ACK_SPAN
from trionet._link.mtu import PathMtu
from trionet._link.outbox import Cargo
from trionet._link.rate import Rate
from trionet._link.rtt import RoundTrip
from trionet._link.stats import Counters
from trionet._protocol.packets import Ack

MAX_TRACKED = 8192
LONGEST_PROBE_WAIT = 1.0
LOSS_MEMORY = 200

QUIET, STATE, MESSAGES, PROBE = range(4)
"""What a packet was for. QUIET ones ask for no ack, and losing a PROBE is no sign of congestion."""

Sent = tuple[int, float, int, int, object, list[Cargo] | None]
"""Number, time, size, purpose, the receipt of its state, and its cargo."""


class Recovery:
    __slots__ = (
        "_counters", "_mtu", "_newest_receipt", "_overtaken", "_probes", "_rate", "_rtt", "_sent",
        "in_flight", "loss", "loss_at", "next_number", "on_state_lost", "probe_at",
    )  # fmt: skip

    def __init__(self, rtt: RoundTrip, rate: Rate, mtu: PathMtu, counters: Counters) -> None:
        self._rtt = rtt
        self._rate = rate
        self._mtu = mtu
        self._counters = counters
        self._sent: deque[Sent] = deque()
        self._overtaken: list[Sent] = []  # older than an acked packet, and not yet given up
        self._newest_receipt = -1
        self._probes = 0
        self.next_number = 0
        self.in_flight = 0
        """Bytes of the packets with messages whose fate is unknown."""
        self.on_state_lost: Callable[[Any], object] | None = None
        self.loss = 0.0
        self.loss_at = math.inf
        self.probe_at = math.inf

    def on_sent(self, packet: Sent) -> None:
        self.next_number += 1
        self._sent.append(packet)
        self._rate.in_flight += packet[2]
        if packet[3] == MESSAGES:
            self.in_flight += packet[2]
            self._wait_for_ack(packet[1])
        if len(self._sent) > MAX_TRACKED:
            self._on_lost(self._sent.popleft(), packet[1], known=False)

    def on_ack(self, ack: Ack, now: float, on_delivered: Callable[[object], None]) -> bool:
        """Settle the packets that `ack` describes. True if it was news."""
        largest, held, missing = ack
        if largest >= self.next_number:
            raise MalformedError("an ack of a packet that was never sent")
        sent, rate = self._sent, self._rate
        packets, self._overtaken = self._overtaken, []
        while sent and sent[0][0] <= largest:
            packets.append(sent.popleft())
        newest = None
        progress = False
        for packet in packets:
            number, _, size, purpose, receipt, cargo = packet
            behind = largest - number
            if behind > ACK_SPAN:
                self._on_lost(packet, now, known=False)
                continue
            if behind < 0 or (behind and missing >> behind - 1 & 1):
                self._overtaken.append(packet)
                continue
            newest = packet
            self.loss -= self.loss / LOSS_MEMORY
            rate.acked += 1
            rate.acked_bytes += size
            rate.in_flight -= size
            if size >= self._mtu.smallest_lost:
                self._mtu.on_large_acked(size, now)
            if purpose == MESSAGES:
                self.in_flight -= size
                progress = True
            if cargo:
                for on_acked, _, args in cargo:
                    if on_acked:
                        on_acked(*args)
            if receipt is not None and number > self._newest_receipt:
                self._newest_receipt = number
                on_delivered(receipt)
        if self._overtaken:
            self.find_losses(now)
        else:
            self.loss_at = math.inf
        if newest is None:
            return False
        if newest[0] == largest:
            sample = now - newest[1] - held / 1e6
            if sample >= -1e-3 and self._rtt.add(sample := max(sample, 0.0), now):
                rate.on_sample(sample, newest[1], now)
        self._probes = 0
        if progress:
            self._wait_for_ack(now)
        return True

    def find_losses(self, now: float) -> None:
        rtt = self._rtt
        allowed = 1.125 * max(rtt.smoothed, rtt.latest) + 2 * rtt.jitter + 0.001
        packets, self._overtaken = self._overtaken, []
        for packet in packets:
            if packet[1] + allowed <= now:
                self._on_lost(packet, now, known=True)
            else:
                self._overtaken.append(packet)
        self.loss_at = self._overtaken[0][1] + allowed if self._overtaken else math.inf

    def probe(self, now: float) -> bool:
        """At `probe_at`, queue the oldest cargo again. False if nothing is outstanding."""
        self._probes += 1
        self._wait_for_ack(now)
        if not self.in_flight:
            return False
        for packet in self._sent:
            if packet[3] == MESSAGES and packet[5]:
                _resend(packet[5])
                break
        return True

    def abandon(self) -> None:
        self._sent.clear()
        self._overtaken.clear()

    def _wait_for_ack(self, now: float) -> None:
        if self.in_flight:
            wait = self._rtt.patience
            self.probe_at = now + max(
                wait, min(wait * 2 ** min(self._probes, 8), LONGEST_PROBE_WAIT)
            )
        else:
            self.probe_at = math.inf

    def _on_lost(self, packet: Sent, now: float, *, known: bool) -> None:
        """`known` is False if no ack described the packet, so that it may have arrived."""
        _, _, size, purpose, receipt, cargo = packet
        if receipt is not None and self.on_state_lost:
            self.on_state_lost(receipt)
        self._rate.in_flight -= size
        if purpose == MESSAGES:
            self.in_flight -= size
        if cargo:
            _resend(cargo)
        if purpose == PROBE or (purpose == QUIET and not known):
            return
        self.loss += (1 - self.loss) / LOSS_MEMORY
        self._counters.datagrams_lost += 1
        self._rate.lost += 1
        self._mtu.on_lost(size, now)


def _resend(cargo: list[Cargo]) -> None:
    for _, on_lost, args in cargo:
        if on_lost:
            on_lost(*args)
