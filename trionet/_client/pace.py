"""A frame limiter for games that draw inside trio."""

from collections.abc import Callable

import trio
import trio.testing

from trionet._errors import UsageError
from trionet._io import Host

LEAST_PAUSE = 0.001
"""A loop that only yields gives the network one step a frame, and it needs several."""

LONGEST_OVERTIME = 0.01
"""How much longer a frame waits for other tasks to finish what piled up during the last."""


class Pace:
    def __init__(self, host: Host, fps: float, ended: Callable[[], bool]) -> None:
        if not (isinstance(fps, int | float) and 0 < fps <= 1000):
            raise UsageError(f"fps must be above 0 and at most 1000, not {fps!r}")
        self._host = host
        self._period = 1 / fps
        self._ended = ended
        self._due = self._last = host._now()

    def __aiter__(self) -> "Pace":
        return self

    async def __anext__(self) -> float:
        now = self._host._now()
        self._due = min(max(self._due + self._period, now + LEAST_PAUSE), now + self._period)
        await self._host._sleep_until(self._due)
        if not self._host._simulated:  # where work takes no time
            with trio.move_on_after(LONGEST_OVERTIME):
                await trio.testing.wait_all_tasks_blocked()
        if self._ended():
            raise StopAsyncIteration
        last, self._last = self._last, self._host._now()
        return max(self._last - last, 0.0)
