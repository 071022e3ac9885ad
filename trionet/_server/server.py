"""`serve`, and the server that it yields."""

import logging
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from random import Random

import trio

from trionet._errors import UsageError
from trionet._io import Host, RealHost
from trionet._link.keys import KeySource
from trionet._link.limits import Limits, Settings
from trionet._link.stats import ServerStats as LinkServerStats
from trionet._log import Throttle
from trionet._publish.feed import PlayerSnapshot
from trionet._publish.publisher import Publisher
from trionet._schema.game import Game, schema_of
from trionet._schema.message import Message
from trionet._server.clock import ServerClock
from trionet._server.collector import Collector
from trionet._server.connection import Connection
from trionet._server.hosting import Handler, Hosting
from trionet._timing import Tick
from trionet._transport import Listener, Peer, listen
from trionet._transport.admission import Authenticate
from trionet._transport.pump import background
from trionet._world.world import World

LATEST_START = 2**32
LONGEST_REWIND = 5.0

HURRIED_GRACE = 1.0
"""The most that handlers get when the server is interrupted, cancelled or fails."""


@dataclass(frozen=True, kw_only=True)
class ServerStats(LinkServerStats):
    ticks_skipped: int
    """Ticks that the server was too slow to run."""
    bad_values: int
    """Values written to a table that could not be sent, and were replaced by the last good one."""


class Server:
    """A running server, as `serve` yields it."""

    game: Game
    """The game being served."""
    world: World
    """The entities."""
    clock: ServerClock
    """Server time."""
    random: Random
    """A generator for game code. On a simulated network it is seeded, so that runs repeat."""

    _listener: Listener
    _nursery: trio.Nursery

    def __init__(
        self,
        game: Game,
        handler: Handler,
        host: Host,
        *,
        start_time: float,
        max_rewind: float,
        grace: float,
    ) -> None:
        self._host = host
        self._handler = handler
        self._grace = grace
        self._log = Throttle(logging.getLogger("trionet"))
        rewind_ticks = max_rewind * game.tick_rate if game.input else 0
        self._publisher = Publisher(schema_of(game), self._on_bad_value, rewind_ticks)
        self.game = game
        self.world = self._publisher.open_world()
        self.clock = ServerClock(host, start_time)
        self.random = host._random("server")
        self._hostings: dict[Hosting, None] = {}  # in the order of joining
        self._hosting_ended = host._signal()
        self._collector = Collector(self)
        self._frame_hooks: list[Callable[[Tick], None]] = []
        self._delivery_hooks: list[Callable[[PlayerSnapshot], None]] = []
        self._bad_values = 0
        self._stopped = False

    @property
    def port(self) -> int:
        """The UDP port that the server listens on."""
        return self._listener.port

    @property
    def public_key(self) -> str:
        """What clients pass as `server_key`, to be sure that they reach this server."""
        return self._listener.public_key

    @property
    def connections(self) -> tuple[Connection, ...]:
        """The open connections, oldest first."""
        return tuple([h.conn for h in self._hostings if h.started and h.peer.close_reason is None])

    @property
    def stats(self) -> ServerStats:
        """Figures over all connections, with `ticks_skipped` and `bad_values`."""
        return ServerStats(
            **vars(self._listener.stats),
            ticks_skipped=self._collector.pacer.skipped,
            bad_values=self._bad_values,
        )

    def ticks(self) -> AsyncIterator[Tick]:
        """The game loop. What each pass does to the world becomes one frame."""
        return self._collector.loop()

    def broadcast(self, message: Message) -> None:
        """Send a message to every player, without waiting. One too far behind is disconnected."""
        self._listener.broadcast(message)

    def _on_peer(self, peer: Peer) -> None:
        if self._stopped:
            return  # the listener is about to close it
        hosting = Hosting(self, peer)
        self._hostings[hosting] = None
        self._nursery.start_soon(self._host_player, hosting)

    async def _host_player(self, hosting: Hosting) -> None:
        try:
            await hosting.run(self._handler, self._grace)
        finally:
            del self._hostings[hosting]
            self._hosting_ended.notify()

    async def _wait_for_handlers(self, seconds: float) -> None:
        deadline = self._host._now() + seconds
        while self._hostings and self._host._now() < deadline:
            await self._hosting_ended.wait(deadline)

    def _on_bad_value(self, field: str, problem: str) -> None:
        self._bad_values += 1
        self._log.warning(self._host._now(), field, "%s", problem)


@asynccontextmanager
async def serve(
    game: Game,
    handler: Handler,
    *,
    host: str | None = None,
    port: int = 7777,
    via: Host | None = None,
    start_time: float = 0.0,
    key: KeySource | None = None,
    authenticate: Authenticate | None = None,
    timeout: float = 10.0,
    mtu: int = 1200,
    bandwidth: float | None = None,
    limits: Limits = Limits(),  # noqa: B008
    max_rewind: float = 1.0,
    grace: float = 5.0,
) -> AsyncIterator[Server]:
    """Run a server for the length of the block, calling `await handler(conn)` for each player.

    - `host`, `port`: where to listen. Loopback by default; `"0.0.0.0"` or `"::"` is everywhere.
      Port 0 picks a free one.
    - `via`: a simulated host to run on, in the place of this machine.
    - `start_time`: server time at the start.
    - `key`: a file from `trionet keygen`, or its 32 bytes. Without it, each run has a new key.
    - `authenticate(token)`: takes bytes and returns the player's identity. It refuses by raising
      `Refused`, or returning None, False or an empty string. May be async.
    - `timeout`: seconds of silence after which a player is gone.
    - `mtu`: the largest datagram, in bytes. `bandwidth`: the most for each player, in bit/s.
    - `limits`: bounds on what players can use.
    - `max_rewind`: how far back `Connection.rewind` goes, whatever a player claims.
    - `grace`: seconds that a handler has to finish, once its player is gone. At most 1 when the
      block ends by Ctrl-C, cancellation or an error.
    """
    if not isinstance(game, Game) or not callable(handler):
        raise UsageError("serve takes a trionet.Game, then an async function of a connection")
    for name, value, most in (
        ("start_time", start_time, LATEST_START),
        ("max_rewind", max_rewind, LONGEST_REWIND),
        ("grace", grace, math.inf),
    ):
        if not (isinstance(value, int | float) and 0 <= value <= most):
            raise UsageError(f"{name} must be from 0 to {most:g} seconds, not {value!r}")
    settings = Settings(timeout=timeout, mtu=mtu, limits=limits, bandwidth=bandwidth)
    machine = via or RealHost()
    server = Server(
        game, handler, machine, start_time=start_time, max_rewind=max_rewind, grace=grace
    )
    async with (
        listen(
            machine,
            host,
            port,
            messages=schema_of(game).messages,
            description=schema_of(game).parts,
            on_peer=server._on_peer,
            settings=settings,
            key=key,
            authenticate=authenticate,
        ) as server._listener,
        background() as server._nursery,
    ):
        server._nursery.start_soon(server._collector.run)
        try:
            yield server
            server._listener.close()
            await server._wait_for_handlers(math.inf)
        except (Exception, KeyboardInterrupt, SystemExit, trio.Cancelled) as error:
            server._listener.abandon(error)
            with trio.CancelScope(shield=True):
                await server._wait_for_handlers(HURRIED_GRACE)
            raise
        finally:
            server._stopped = True
            for hosting in server._hostings:
                hosting.stop()
