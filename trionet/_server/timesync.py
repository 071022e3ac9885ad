"""A connection's time-sync task."""

import math
from collections import deque

from trionet._errors import MalformedError
from trionet._server.clock import ServerTime
from trionet._session.session import Session
from trionet._timing import TimeFrame, TimeService

MOST_WAITING = 64


class TimeSync:
    """Answers a client's probes, or pushes it stamps. An answer says how long it was held."""

    def __init__(self, time: ServerTime, session: Session) -> None:
        self._time = time
        self._session = session
        self._service = TimeService()
        self._frames: deque[tuple[TimeFrame, float]] = deque(maxlen=MOST_WAITING)
        self._changed = time.host.signal()
        session.on_time = self._on_frame

    def restart(self) -> None:
        self._service = TimeService()

    async def run(self) -> None:
        time, frames = self._time, self._frames
        while True:
            await self._changed.wait(time.on_host(self._service.wake_at))
            try:
                while frames:
                    frame, arrived = frames.popleft()
                    now = time.now()
                    self._send(self._service.receive(frame, time.from_host(arrived), now))
            except MalformedError as error:
                self._session.reject(error)
            if self._service.wake_at != math.inf:
                self._send(self._service.poll(time.now()))

    def _on_frame(self, frame: TimeFrame, arrived: float) -> None:
        self._frames.append((frame, arrived))
        self._changed.notify()

    def _send(self, frame: TimeFrame | None) -> None:
        if frame is not None:
            self._session.send_time(frame)
