"""One player's connection, as the game's handler sees it."""

import math
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from trionet._errors import UsageError
from trionet._link.stats import Stats
from trionet._publish.player import Player
from trionet._schema.entity import EntityBase
from trionet._schema.game import schema_of
from trionet._schema.message import Message
from trionet._transport import Peer

if TYPE_CHECKING:
    from trionet._server.server import Server

E = TypeVar("E", bound=EntityBase)


@dataclass(frozen=True, kw_only=True)
class ConnectionStats(Stats):
    inputs_applied: int
    """Ticks whose own input arrived in time."""
    inputs_missed: int
    """Ticks, since the first input, for which one had to stand in."""


class Connection:
    """One player, on the server. `async for message in conn` ends when the player is gone."""

    nursery: trio.Nursery
    """For tasks that should end with this connection."""

    def __init__(self, server: "Server", peer: Peer) -> None:
        self._server = server
        self._peer = peer
        self._player = Player(server._publisher, peer.serial)
        self._left = False

    def __repr__(self) -> str:
        return f"<Connection {self._peer.serial} from {self.address[0]}:{self.address[1]}>"

    def __hash__(self) -> int:
        return self._peer.serial  # so that a set of connections has the same order in every run

    @property
    def server(self) -> "Server":
        """The server that accepted this connection."""
        return self._server

    @property
    def address(self) -> tuple[str, int]:
        """The player's host and port. They may change while it plays."""
        return self._peer.address

    @property
    def identity(self) -> Any:
        """What the server's `authenticate` hook returned, or None."""
        return self._peer.identity

    @property
    def close_reason(self) -> str | None:
        """Why the connection ended, or None while it is open."""
        return self._peer.close_reason

    @property
    def stats(self) -> ConnectionStats:
        """The link's figures, with `inputs_applied` and `inputs_missed`."""
        inputs = self._player.inputs
        return ConnectionStats(
            **vars(self._peer.stats),
            inputs_applied=inputs.applied if inputs else 0,
            inputs_missed=inputs.missed if inputs else 0,
        )

    async def send(self, message: Message) -> None:
        """Send a message, waiting while its channel is backed up."""
        await self._peer.send(message)

    async def receive(self) -> Message:
        """The next message. Raises `ConnectionClosed` once there can be no more."""
        return await self._peer.receive()

    def __aiter__(self) -> AsyncIterator[Message]:
        return self._peer

    def close(self, reason: str = "the server closed the connection") -> None:
        """Deliver what was sent, tell the player why, and end the connection."""
        self._peer.close(reason)

    @property
    def entity(self) -> Any:
        """The live entity that this player follows, or None."""
        followed = self._player.followed
        return followed.entity if followed is not None and followed.alive else None

    @property
    def input(self) -> Any:
        """This player's input for the current tick."""
        if self._player.inputs is None:
            raise UsageError("this Game has no input type")
        return self._player.inputs.current.input

    def spawn(self, entity: E) -> E:
        """Spawn an entity that this player owns. It is despawned when the handler has ended."""
        if self._left:
            raise UsageError("this connection has ended, so it cannot own an entity")
        live: E = self._player.spawn(entity)
        return live

    def follow(
        self,
        entity: EntityBase,
        *,
        radius: int | Sequence[int] | None = None,
        steer: bool | None = None,
    ) -> None:
        """Send this player the zones around a live entity, wherever it goes.

        `radius` replaces the game's. `steer` says whether the game's `step` function moves the
        entity by this player's input: by default, only if this player spawned it.
        """
        record = self._server.world._record(entity)
        game = schema_of(self._server.game)
        if game.zoned and record.store.schema.axes != game.grid.axes:
            raise UsageError(f"cannot follow {record.name}: the zones are {game.grid.axes}D")
        self._set_radius(radius)
        self._player.followed = record
        self._player.steers = record.owner == self._player.serial if steer is None else steer
        if steer and record.owner != self._player.serial and record.store.schema.public_defaults:
            self._server._log.warning(
                self._server._host._now(),
                "steer",
                "%r steers %s without owning it, so it cannot read its owner-only fields",
                self,
                record.name,
            )

    def watch(
        self, position: Sequence[float], *, radius: int | Sequence[int] | None = None
    ) -> None:
        """Send this player the zones around a fixed point."""
        game, point = schema_of(self._server.game), tuple(map(float, position))
        if not all(map(math.isfinite, point)) or (game.zoned and len(point) != game.grid.axes):
            raise UsageError(f"a position is {game.grid.axes} finite numbers, not {position!r}")
        self._set_radius(radius)
        self._player.followed = None
        self._player.position = [
            point[axis] / size if size else 0.0 for axis, size in enumerate(game.grid.size)
        ]

    def unfollow(self) -> None:
        """Take this player out of the game: its view empties, and it stays connected."""
        self._player.followed = self._player.position = None

    def hide(self, entity: EntityBase) -> None:
        """Send this player nothing more of a live entity or its children."""
        self._player.set_hidden(self._server.world._record(entity), not self._left)

    def reveal(self, entity: EntityBase) -> None:
        """Undo `hide`."""
        self._player.set_hidden(self._server.world._record(entity), False)

    def rewind(self) -> Mapping[int, Any]:
        """The entities as this player saw them when it made the current input, by id.

        They are read-only, and at most the server's `max_rewind` old. Use them in this tick.
        """
        if self._player.inputs is None:
            raise UsageError("rewind needs a Game with an input type: inputs say what was seen")
        return self._player.past(self._server._tick, self._server._rewind_ticks)

    def _set_radius(self, radius: int | Sequence[int] | None) -> None:
        grid = schema_of(self._server.game).grid
        self._player.interest.set_radius(
            grid.radius if radius is None else grid.radius_from(radius)
        )
