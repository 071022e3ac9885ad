"""A connection's time-sync task."""

from trionet._io import Host
from trionet._server.clock import ServerClock
from trionet._timing import TimeFrame, TimeService
from trionet._transport import Peer


class TimeSync:
    def __init__(self, host: Host, peer: Peer, clock: ServerClock) -> None:
        self._peer = peer
        self._clock = clock
        self._service = TimeService()
        self._changed = host._signal()
        peer.on_time = self._on_time

    async def run(self) -> None:
        """Pushes stamps to a client that asked for them."""
        while True:
            await self._changed.wait(self._clock._local(self._service.wake_at))
            if stamp := self._service.poll(self._clock.now()):
                self._peer.send_time(*stamp)

    def _on_time(self, frame: TimeFrame, arrived: float) -> None:
        # A probe is answered on the spot: waking the task first would only add to its hold time.
        arrived = self._clock._from_local(arrived)
        if reply := self._service.receive(frame, arrived, self._clock.now()):
            self._peer.send_time(*reply)
        else:
            self._changed.notify()
