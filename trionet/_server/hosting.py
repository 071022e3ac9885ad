"""A connection's nursery: its time-sync task, its listener and the game's handler."""

import inspect
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import trio

from trionet._errors import ConnectionClosed, UsageError
from trionet._publish.feed import PlayerSnapshot
from trionet._server.connection import Connection
from trionet._server.timesync import TimeSync
from trionet._transport import Peer
from trionet._transport.pump import background, take_turn

if TYPE_CHECKING:
    from trionet._server.server import Server

Handler = Callable[[Connection], Awaitable[object]]

OTHERS = "closing %r: its handler did not catch the ConnectionClosed of another connection"
FAILED = "the server hit an error in this connection"


class Hosting:
    __slots__ = (
        "_changed", "_deliveries", "_handled", "_handling", "_host", "_offers", "_running",
        "_server", "_supervising", "_time_sync", "conn", "peer", "player", "session", "started",
    )  # fmt: skip

    def __init__(self, server: "Server", peer: Peer) -> None:
        self._server = server
        self._host = server._host
        self.peer = peer
        self.session = peer.session
        self.conn = Connection(server, peer)
        self.player = self.conn._player
        self.started = self._handled = False
        self._time_sync = TimeSync(self._host, peer, server.clock)
        self._offers, self._deliveries = trio.open_memory_channel[PlayerSnapshot](1)
        self._changed = self._host._signal()
        self._running = trio.CancelScope(shield=True)
        # Shielded, so that a ConnectionClosed in one of the game's tasks leaves the grace intact.
        self._supervising = trio.CancelScope(shield=True)
        self._handling = trio.CancelScope(shield=True)
        peer.on_delivered = self.player.delivered
        self.session.on_lost(self.player.lost)
        if server.game.input is not None:
            receive, to_server_time = self.player.receive_input_untrusted, server.clock._from_local
            peer.on_input = lambda body, at: receive(body, to_server_time(at))

    async def run(self, handler: Handler, grace: float) -> None:
        """Ends by itself or by `stop`, so that a server that is cancelled can still give grace."""
        with self._running:
            await self._run(handler, grace)

    async def _run(self, handler: Handler, grace: float) -> None:
        try:
            try:
                async with background() as self.conn.nursery:
                    self.conn.nursery.start_soon(self._time_sync.run)
                    self.conn.nursery.start_soon(self._listen)
                    self.conn.nursery.start_soon(self._handle, handler)
                    with self._supervising:
                        await self.peer.wait_closing()
                        deadline = self._host._now() + grace
                        while not self._handled and self._host._now() < deadline:
                            await self._changed.wait(deadline)
                    self._handling.cancel()
            except* ConnectionClosed:
                pass
            await take_turn(self._host)
        except Exception:
            if self.fail():
                raise
        finally:
            self.player.leave()

    def fail(self) -> bool:
        """End this connection for the exception being handled. True if it must end the run too."""
        self.peer.abort(self.peer.close_reason or FAILED)
        if not self._host._simulated:
            # Keyed by where it was raised, so that one failure does not hush another.
            where = traceback.extract_tb(sys.exc_info()[2])[-1]
            key = (where.filename, where.lineno)
            self._server._log.exception(self._host._now(), key, "%r failed", self.conn)
        return self._host._simulated

    def stop(self) -> None:
        for scope in (self._running, self._supervising, self._handling):
            scope.cancel()

    def offer(self, delivery: PlayerSnapshot) -> None:
        """Never waits. A listener that has fallen behind skips to the newest block."""
        try:
            self._offers.send_nowait(delivery)
        except trio.WouldBlock:
            self._deliveries.receive_nowait()
            self._offers.send_nowait(delivery)

    async def _listen(self) -> None:
        peer, session, server = self.peer, self.session, self._server
        burst = server._listener.burst
        try:
            while True:
                delivery = await self._deliveries.receive()
                if session.close_reason is None:
                    burst.add(peer, delivery.bodies(session.body_room), delivery.defer_ack)
                    for hook in server._delivery_hooks:
                        hook(delivery)
                del delivery  # or it grows old enough to bring on a full garbage collection
        except trio.Cancelled:
            # One of the game's tasks failed, and the handler must get to know.
            if not self._supervising.cancel_called:
                peer.close(FAILED)
            raise

    async def _handle(self, handler: Handler) -> None:
        try:
            with self._handling:
                await take_turn(self._host)
                self.started = True
                try:
                    running = handler(self.conn)
                    if not inspect.isawaitable(running):
                        raise UsageError("the handler must be an `async def` function")
                    await running
                except* ConnectionClosed:
                    if self.peer.close_reason is None:
                        self._server._log.warning(self._host._now(), OTHERS, OTHERS, self.conn)
                self.conn.close()
        except Exception:
            if self.fail():
                raise
        except BaseException:
            self.stop()
            raise
        finally:
            self._handled = True
            self._changed.notify()
