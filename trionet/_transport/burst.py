"""Sends a block of state to many peers: first seals all the datagrams, then transmits them.

A system call empties the processor's caches of the interpreter's code. Taking each step for every
peer in turn costs a third less than taking each peer through every step.
"""

import math

from trionet._io import Host, Socket
from trionet._link.session import Bodies, Session
from trionet._transport.peer import Peer
from trionet._transport.pump import Timers

RUN = 128
"""Peers whose datagrams are sealed before any is transmitted, so that none waits long."""


class Burst:
    def __init__(self, host: Host, socket: Socket, timers: Timers) -> None:
        self._now = host._now
        self._socket = socket
        self._timers = timers
        self._waiting: list[tuple[Peer, Bodies, bool]] = []
        self.wake_at = math.inf
        self.spent = 0.0
        """Seconds of work so far."""

    def add(self, peer: Peer, bodies: Bodies, relaxed: bool) -> None:
        """They go once the running tasks have had their turn. `relaxed`: their ack can wait."""
        if not self._waiting:
            self._timers.soon(self)
        self._waiting.append((peer, bodies, relaxed))

    def flush(self) -> None:
        waiting, self._waiting, began = self._waiting, [], self._now()
        for first in range(0, len(waiting), RUN):
            self._transmit(self._seal(waiting[first : first + RUN]))
        self.spent += self._now() - began

    def _seal(self, waiting: list[tuple[Peer, Bodies, bool]]) -> list[tuple[list[bytes], Session]]:
        sealed, now = [], self._now()
        for peer, bodies, relaxed in waiting:
            if datagrams := peer.session.seal_state(bodies, now, relaxed):
                sealed.append((datagrams, peer.session))
            else:
                peer.flush()
                now = self._now()
        return sealed

    def _transmit(self, sealed: list[tuple[list[bytes], Session]]) -> None:
        send = self._socket.send
        for datagrams, session in sealed:
            for datagram in datagrams:
                try:
                    send(datagram, session.path.address)
                except OSError:
                    session.counters.drops["send_error"] += 1
