"""What a relay costs: real sockets on loopback, with its hosts and guests in another process."""

import contextlib
import itertools
import json
import os
import socket
import sys
import time
from typing import NamedTuple

import trio
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from trionet._bench.child import child
from trionet._relay import wire
from trionet._relay.codes import code_of_key
from trionet._relay.limits import RelayLimits
from trionet._relay.serve import serve_relay

RATE = 20_000
"""Datagrams offered a second."""
HOSTS, GUESTS_EACH = 16, 8
STATE_SIZE, INPUT_SIZE = 400, 80
LONGEST = wire.LEASE / 2
"""Seconds. The load does not renew its leases."""


class Forwarding(NamedTuple):
    per_cpu_second: float
    """Datagrams forwarded, over the relay's process time."""
    delivered: float
    """The share of those sent that reached the other end."""


def forwarding(seconds: float) -> Forwarding:
    async def run() -> Forwarding:
        limits = RelayLimits(address_guests=HOSTS * GUESTS_EACH)
        async with serve_relay(port=0, limits=limits) as relay:
            with child(__name__, relay.port, min(seconds, LONGEST)) as load:
                assert load.stdout is not None
                await trio.to_thread.run_sync(load.stdout.readline, abandon_on_cancel=True)
                began = time.process_time()
                line = await trio.to_thread.run_sync(load.stdout.readline, abandon_on_cancel=True)
                spent = time.process_time() - began
            return Forwarding(relay.stats.datagrams_forwarded / spent, float(line))

    return trio.run(run)


class _End:
    def __init__(self, stack: contextlib.ExitStack, port: int) -> None:
        self.socket = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self.socket.settimeout(10)
        self.socket.connect(("127.0.0.1", port))
        self.ticket = os.urandom(wire.ID_SIZE)
        answer = self.ask(wire.Knock(self.ticket))
        assert isinstance(answer, wire.Cookie)
        self.cookie = answer.cookie

    def ask(self, request: wire.Request) -> wire.Control:
        self.socket.send(wire.write(request))
        return wire.parse_control(self.socket.recv(wire.LARGEST))

    def count_frames(self) -> int:
        count = 0
        with contextlib.suppress(BlockingIOError):
            while True:
                count += self.socket.recv(wire.LARGEST)[0] == wire.DATA
        return count


def _open_circuits(stack: contextlib.ExitStack, port: int) -> list[tuple[_End, bytes]]:
    """Both ends of each, with the frame that it sends."""
    frames = []
    for _ in range(HOSTS):
        host, key = _End(stack, port), Ed25519PrivateKey.generate()
        public = key.public_key().public_bytes_raw()
        signature = key.sign(wire.signed_part(host.ticket, host.cookie))
        host.ask(wire.Register(host.ticket, host.cookie, public, signature))
        for _ in range(GUESTS_EACH):
            guest = _End(stack, port)
            peer = guest.ask(wire.Call(guest.ticket, guest.cookie, code_of_key(public)))
            assert isinstance(peer, wire.Peer), peer
            header = bytes([wire.DATA]) + peer.circuit
            frames += [(host, header + bytes(STATE_SIZE)), (guest, header + bytes(INPUT_SIZE))]
    return frames


def _load(port: int, seconds: float) -> None:
    """Prints a line when it starts to send, and then the share that arrived."""
    with contextlib.ExitStack() as stack:
        frames = _open_circuits(stack, port)
        ends = list(dict.fromkeys(end for end, _ in frames))
        for end in ends:
            end.socket.setblocking(False)
        print(flush=True)
        began, total, arrived = time.monotonic(), round(RATE * seconds), 0
        for sent, (end, frame) in enumerate(itertools.islice(itertools.cycle(frames), total)):
            if (early := began + sent / RATE - time.monotonic()) > 0:
                time.sleep(early)
            end.socket.send(frame)
            if sent % 3 == 0:
                arrived += ends[sent // 3 % len(ends)].count_frames()
        late = 1
        while late:
            time.sleep(0.2)
            arrived += (late := sum(end.count_frames() for end in ends))
        print(arrived / total, flush=True)


if __name__ == "__main__":
    _load(*json.loads(sys.argv[1]))
