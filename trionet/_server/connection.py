"""One player's connection, as the game's handler sees it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import trio

from trionet._link.stats import Stats
from trionet._publish.player import PlayerState
from trionet._schema.entity import EntityBase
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
        self._player = PlayerState(server._publisher, peer.serial)
        self._player.enter(server.world)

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
        return ConnectionStats(
            **vars(self._peer.stats),
            inputs_applied=self._player.inputs_applied,
            inputs_missed=self._player.inputs_missed,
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
        return self._player.entity

    @property
    def input(self) -> Any:
        """This player's input for the current tick."""
        return self._player.input

    def spawn(self, entity: E) -> E:
        """Spawn an entity that this player owns. It is despawned when the handler has ended."""
        return self._player.spawn(entity)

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
        if warning := self._player.follow(entity, radius, steer):
            self._server._log.warning(self._server._host._now(), "steer", "%r %s", self, warning)

    def watch(
        self, position: Sequence[float], *, radius: int | Sequence[int] | None = None
    ) -> None:
        """Send this player the zones around a fixed point."""
        self._player.watch(position, radius)

    def unfollow(self) -> None:
        """Take this player out of the game: its view empties, and it stays connected."""
        self._player.unfollow()

    def hide(self, entity: EntityBase) -> None:
        """Send this player nothing more of a live entity or its children."""
        self._player.hide(entity)

    def reveal(self, entity: EntityBase) -> None:
        """Undo `hide`."""
        self._player.reveal(entity)

    def rewind(self) -> Mapping[int, Any]:
        """The entities as this player saw them when it made the current input, by id.

        They are read-only, and at most the server's `max_rewind` old. Use them in this tick.
        """
        return self._player.rewind()
