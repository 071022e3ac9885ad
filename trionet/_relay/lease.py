"""A host's or a guest's standing with its relay: knock, get a cookie, ask, and keep asking."""

import math
from collections.abc import Callable

from trionet._errors import MalformedError
from trionet._protocol import packets, refusals
from trionet._relay import wire

FIRST_RETRY = 0.25
LONGEST_RETRY = 1.0
HURRIED = 0.5
"""The least time between renewals."""


class Lease:
    def __init__(self, ticket: bytes, request: Callable[[bytes], wire.Request]) -> None:
        """`request` makes what to ask, given a cookie."""
        self.ticket = ticket
        self.due = -math.inf
        """When `poll` next has something to send."""
        self.granted_at = -math.inf
        self.refusal: wire.Refusal | None = None
        """The relay's last word, if that was no."""
        self._request = request
        self._cookie = b""
        self._retry = FIRST_RETRY
        self._asked_at = -math.inf
        self._prompt = True

    def poll(self, now: float) -> bytes | None:
        if self._asked_at <= now < self.due:  # or else the clock has stepped back
            return None
        self._asked_at, self.due = now, now + self._retry
        self._retry = min(1.5 * self._retry, LONGEST_RETRY)
        return wire.write(self._request(self._cookie) if self._cookie else wire.Knock(self.ticket))

    def hurry(self) -> None:
        """Renew soon: the relay or the other end may have forgotten us."""
        self.due = min(self.due, self._asked_at + HURRIED)

    def grant(self, now: float) -> None:
        self.granted_at, self.due, self.refusal = now, now + wire.RENEW, None
        self._retry, self._prompt = FIRST_RETRY, True

    def receive_untrusted(self, data: bytes, now: float) -> wire.Control | None:
        """The message, if it is the relay's to us."""
        try:
            message = wire.parse_control(data)
        except MalformedError as error:
            if not (isinstance(error, packets.OtherVersionError) and error.kind == wire.REFUSAL):
                return None
            message = wire.Refusal(error.echo, _not_our_relay(error.version), True)
        if message.ticket != self.ticket:
            return None
        if isinstance(message, wire.Cookie):
            self._cookie = message.cookie
            if self._prompt:  # only once, or a relay that takes no cookie would have us spin
                self.due, self._retry, self._prompt = now, FIRST_RETRY, False
        elif isinstance(message, wire.Refusal):
            self.refusal = message._replace(reason=packets.clip_reason(message.reason))
        return message


def _not_our_relay(version: int) -> str:
    if version < 100:
        return f"{refusals.NO_SUCH_ROOM}: a join code is for a relay, and that is a game server"
    return f"the relay speaks protocol version {version}, and this program {wire.VERSION}"
