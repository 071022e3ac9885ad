"""The server's heartbeat: ticks become frames, frames become blocks, and blocks go to listeners."""

import math
from typing import TYPE_CHECKING

from trionet._protocol.chunk import Block
from trionet._publish.player import PlayerState
from trionet._server.shedding import Shedder
from trionet._ticks import Ticker
from trionet._timing import ServerPacer, Tick

if TYPE_CHECKING:
    from trionet._server.server import Server

SHEDDING = "the server is overloaded: to keep ticking, it sends each block to %d of %d players"

CROWD = 32
"""From this many players, the socket is read at each tick: waking for each datagram costs more."""


class Collector(Ticker):
    def __init__(self, server: "Server") -> None:
        super().__init__(server._host)
        self._server = server
        self._game = server.game
        self._publisher = server._publisher
        self.pacer = ServerPacer(server.game.tick_rate)
        self.shedder = Shedder(1 / server.game.send_rate)
        self._open: Tick | None = None
        self._block: Block | None = None
        self._block_number = -1
        self._late = 0.0  # how late the last tick began
        self._block_ready = server._host._signal()

    async def run(self) -> None:
        """The collector task."""
        wake_at = -math.inf
        while True:
            await self._block_ready.wait(wake_at)
            unattended = self.run_if_unattended()
            self._collect()
            # A game's loop wakes this for each block. The deadline is in case that loop ends.
            overdue = 1 / self._game.send_rate + 0.5 / self._game.tick_rate
            wake_at = self.wake_at() if unattended else self._host._now() + overdue

    def begin(self) -> Tick | None:
        server = self._server
        now = server.clock.now()
        tick = self._open = self.pacer.poll(now)
        if tick is None:
            return None
        self._late = now - tick.time
        if tick.skipped and (count := self.pacer.overload(now)):
            server._log.warning(
                now, "overload", "the server is overloaded, and skipped %d ticks", count
            )
        self._publisher.advance(tick.number, self._step_failed)
        return tick

    def _step_failed(self, player: PlayerState) -> None:
        if next(h for h in self._server._hostings if h.player is player).fail():
            raise

    def finish(self) -> None:
        if self._open is None:
            return
        tick, self._open = self._open, None
        self._collect()  # a block must be encoded before the world moves on
        self._publisher.commit(tick.number)
        number = math.floor(tick.number * self._game.send_rate / self._game.tick_rate)
        if number > self._block_number or self._publisher.full:
            self._block, self._block_number = self._publisher.cut(), number
            self._block_ready.notify()
        for hook in self._server._frame_hooks:
            hook(tick)

    def wake_at(self) -> float:
        self._server.clock.now()
        return self._server.clock._local(self.pacer.wake_at)

    def read_network(self) -> bool:
        server = self._server
        return len(server._hostings) >= CROWD and not server._stopped and server._listener.poll()

    def ended(self) -> bool:
        return self._server._stopped

    def _collect(self) -> None:
        if self._block is None:
            return
        block, self._block = self._block, None
        now, interval = self._host._now(), 1 / self._game.send_rate
        everyone = [h for h in self._server._hostings if h.session.close_reason is None]
        burst = self._server._listener.burst
        self.shedder.spent, burst.spent = self.shedder.spent + burst.spent, 0.0
        skipped = self.pacer.skipped / self._game.tick_rate
        hostings = self.shedder.choose(everyone, self._late, skipped)
        if len(hostings) < len(everyone):
            self._server._log.warning(now, SHEDDING, SHEDDING, len(hostings), len(everyone))
        players = [hosting.player for hosting in hostings]
        budgets = [hosting.session.state_allowance(now, interval) for hosting in hostings]
        for hosting in hostings:
            hosting.player.patience = hosting.session.rtt.patience
        deliveries = self._publisher.snapshots(block, players, budgets)
        for hosting, delivery in zip(hostings, deliveries, strict=True):
            if delivery is not None:
                hosting.offer(delivery)
        self.shedder.spent += self._host._now() - now
