"""A graceful close: wait until the queued messages are delivered, then say goodbye until acked."""

import math
from collections.abc import Callable

from trionet._link.outbox import Outbox
from trionet._link.rtt import RoundTrip
from trionet._link.sender import Sender
from trionet._protocol.packets import CLOSE

GOODBYES = 8
LONGEST_WAIT = 0.25


class Farewell:
    def __init__(self, sender: Sender, outbox: Outbox, rtt: RoundTrip, timeout: float) -> None:
        self._sender = sender
        self._outbox = outbox
        self._rtt = rtt
        self._timeout = timeout
        self._undelivered = math.inf
        self.goodbyes = 0
        self.due = math.inf
        """When draining gives up, or the next goodbye is to go."""

    def advance(self, reason: str, now: float, on_done: Callable[[], None]) -> bool:
        """False once a whole timeout has gone by with no message delivered."""
        if not self._outbox.delivered:
            undelivered = self._outbox.all_unacked
            if undelivered < self._undelivered:
                self.due = now + self._timeout
            self._undelivered = undelivered
            return now < self.due
        if self.goodbyes == GOODBYES and now >= self.due:
            on_done()
        elif not self.goodbyes or now >= self.due:
            self.goodbyes += 1
            self.due = now + min(self._rtt.patience, LONGEST_WAIT)
            self._sender.send_alone(now, CLOSE, (True, reason), [(on_done, None, ())])
        return True
