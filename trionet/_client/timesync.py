"""The client's time-sync task, and the lock under which its clock is read."""

import threading

from trionet._io import Host
from trionet._replica.state import ClientState
from trionet._session.session import Session
from trionet._timing import ClockSync, TimeFrame, Timing


class ClientTime:
    def __init__(self, host: Host, session: Session, state: ClientState, timing: Timing) -> None:
        self.host = host
        self.state = state
        self.sync = ClockSync(timing, host.now())
        self.synced = host.signal()
        self.lock = threading.RLock()
        """Guards `sync` and `state`, which a blocking game uses from its own thread.

        Each reading of the host's clock is used under it, so that none is used out of order.
        """
        self._session = session
        self._changed = host.signal()
        session.on_time = self._on_frame

    def now(self) -> float:
        with self.lock:
            return self.sync.now(self.host.now())

    async def run(self) -> None:
        while self._session.close_reason is None:
            with self.lock:
                if frame := self.sync.poll(self.host.now()):
                    self._session.send_time(frame)
            await self._changed.wait(self.sync.wake_at)

    def _on_frame(self, frame: TimeFrame, arrived: float) -> None:
        with self.lock:
            sync = self.sync
            was_synced, wake_at = sync.synced, sync.wake_at
            sync.receive(frame, arrived, self.host.now(), self._session.link.rtt.latest)
            if sync.synced and not was_synced:
                self.state.start(sync.rtt / 2)
                self.synced.notify()
            if sync.wake_at < wake_at:
                self._changed.notify()
