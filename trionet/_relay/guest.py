"""A guest's socket. To the client above it, the relay's address is the host.

It needs no timer: a client sends several times a second while it dials or hears nothing, and at
least once a second otherwise.
"""

import contextlib
import math

from trionet._io import Address, Datagram, Host, Socket
from trionet._protocol import packets
from trionet._protocol.cbor import encode
from trionet._relay import wire
from trionet._relay.lease import Lease
from trionet._relay.route import DOUBT_AFTER, Outlet, Route
from trionet._relay.wire import HEADER

PUNCHES = 8
"""Early renewals, each of which has both ends probe again. After them, it is every 5 s."""
PUNCH_RATE = 4
HOST_SILENT = "the relay knows that join code, but its host did not answer"

_HELLO = encode([packets.VERSION, packets.HELLO, 0, 0, 0])[:3]


class GuestSocket(Socket):
    def __init__(self, host: Host, code: str, relay: Address) -> None:
        """Raises `OSError`."""
        ticket = host.secret(wire.ID_SIZE)
        self._now = host.now
        self._socket = host.socket_for(relay)
        self._code = code
        self._outlet = Outlet(host, self._socket, relay, PUNCH_RATE, ipv6=len(relay) > 2)
        self._route = Route(self._outlet, wire.circuit_of(ticket, code), wire.GUEST_PROBE)
        self._lease = Lease(ticket, lambda cookie: wire.Call(ticket, cookie, code))
        self._hello: bytes | None = None  # until the host answers it
        self._heard_at = -math.inf
        self._punches = 0

    @property
    def port(self) -> int:
        return self._socket.port

    def send(self, data: bytes, address: Address) -> None:
        now, lease, route = self._now(), self._lease, self._route
        if data.startswith(_HELLO):
            self._hello = data
        punching = self._punches < PUNCHES and not route.is_direct(now)
        if punching or now - self._heard_at > DOUBT_AFTER:
            lease.hurry()
        if request := lease.poll(now):
            self._socket.send(request, self._outlet.relay)
        if lease.granted_at != -math.inf:
            route.check(now)
            route.send(data, now)

    async def wait_readable(self) -> None:
        await self._socket.wait_readable()

    def read(self) -> list[Datagram]:
        batch, route, relay = list[Datagram](), self._route, self._outlet.relay
        for data, source, arrived in self._socket.read():
            if data[1:HEADER] != route.circuit:
                if refusal := self._on_control(data, arrived):
                    batch.append((refusal, relay, arrived))
            elif data[0] == wire.DATA:
                self._heard_at, self._hello = arrived, None
                batch.append((data[HEADER:], relay, arrived))
            elif data[0] == wire.HOST_PROBE and len(data) == wire.PROBE_SIZE:
                route.on_probe(data, source, arrived)
            elif data[0] == wire.UNKNOWN:
                self._lease.hurry()
        return batch

    def close(self) -> None:
        if self._lease.granted_at != -math.inf:
            self._outlet.send(
                wire.write(wire.Leave(self._lease.ticket, self._code)), self._outlet.relay
            )
        self._socket.close()

    def _on_control(self, data: bytes, now: float) -> bytes | None:
        """Returns what a client that is dialling should know, as a refusal of its hello."""
        lease, outlet = self._lease, self._outlet
        match lease.receive_untrusted(data, now):
            case wire.Cookie() if request := lease.poll(now):
                outlet.send(request, outlet.relay)
            case wire.Refusal() if lease.refusal is not None:
                return self._refusal(lease.refusal.reason, lease.refusal.final)
            case wire.Peer(host=host, port=port):
                first = lease.granted_at == -math.inf
                lease.grant(now)
                self._punches += 1
                self._route.punch(host, port, now)
                if first and self._hello is not None:
                    with contextlib.suppress(OSError):
                        self._route.send(self._hello, now)
                    return self._refusal(HOST_SILENT, False)
        return None

    def _refusal(self, reason: str, final: bool) -> bytes | None:
        if self._hello is None:
            return None
        echo = self._hello[len(_HELLO) + 2 :][: packets.ECHO_SIZE]  # after the key's own header
        return encode(packets.Refusal(packets.VERSION, packets.REFUSAL, echo, reason, final))
