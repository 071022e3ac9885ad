"""The server's half of clock sync, for one connection: answer probes, or push stamps."""

import math

from trionet._timing import frames
from trionet._timing.frames import TimeFrame


class TimeService:
    """What it returns must be sent at once, since it says that the time is `now`.

    All times are server time.
    """

    def __init__(self) -> None:
        self._interval: float | None = None
        self._pushed = 0
        self.wake_at = math.inf
        """When the next stamp is due."""

    def receive(self, frame: TimeFrame, arrived: float, now: float) -> TimeFrame | None:
        """Take a client's frame, and return the answer to a probe. Raises `MalformedError`."""
        if len(frame) == 1:
            return frames.reply_to_untrusted_probe(frame, arrived, now)
        interval = frames.parse_untrusted_subscription(frame)
        if self._interval is None:
            self._interval, self.wake_at = interval, arrived
        return None

    def poll(self, now: float) -> TimeFrame | None:
        """A stamp, if one is due."""
        # The microsecond forgives a wake-up that rounding made early.
        if self._interval is None or now < self.wake_at - 1e-6:
            return None
        self._pushed += 1
        self.wake_at = now + frames.burst_gap(self._pushed, self._interval)
        return frames.Stamp(now).pack()
