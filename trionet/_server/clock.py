"""Server time."""

from trionet._io import Host

_ROUNDING = 1e-7


class ServerClock:
    """The time that every client's clock follows."""

    def __init__(self, host: Host, start_time: float) -> None:
        self._host = host
        self._origin = host._now() - start_time
        self._last = start_time

    def now(self) -> float:
        """Seconds since the server started, plus its `start_time`. Never decreases."""
        now = self._host._now() - self._origin
        if now >= self._last:
            self._last = now
        elif now < self._last - _ROUNDING:
            self._origin -= self._last - now  # the host's clock was set back
        return self._last

    async def sleep(self, seconds: float) -> None:
        """Wait on this clock. Unlike `trio.sleep`, this keeps a simulated run repeatable."""
        end = self.now() + seconds
        await self._host._sleep_until(self._local(end))
        while self.now() < end:
            await self._host._sleep_until(self._local(end) + _ROUNDING)

    def _local(self, server_time: float) -> float:
        return server_time + self._origin

    def _from_local(self, local: float) -> float:
        self.now()
        return local - self._origin
