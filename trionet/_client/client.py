"""`connect`, and the client that it yields."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from random import Random

from trionet._client.clock import Clock
from trionet._client.pace import Pace
from trionet._client.ticker import ClientTicker
from trionet._errors import ConnectError, ConnectionClosed, UsageError
from trionet._io import Host, RealHost
from trionet._link.limits import Limits, Settings
from trionet._link.stats import Stats
from trionet._replica.entities import Entities
from trionet._replica.frames import Frame
from trionet._replica.state import ClientState
from trionet._schema.game import Game, schema_of
from trionet._schema.input import Input
from trionet._schema.message import Message
from trionet._timing import ClientPacer, Tick, Timing
from trionet._transport import Peer, dial
from trionet._transport.pump import background, take_turn


@dataclass(frozen=True, kw_only=True)
class ClientStats(Stats):
    ticks_skipped: int
    """Ticks that were passed over to catch up."""
    input_lead: float
    """Seconds by which this client's ticks run ahead of the server's."""
    corrections: int
    """Times that the predicted entity turned out to be in the wrong place."""


class Client:
    """A player's end, as `connect` yields it. `async for message in client` gives messages.

    Its iterators end when the connection closes gracefully, and otherwise raise `ConnectionClosed`.
    """

    game: Game
    """The game being played."""
    clock: Clock
    """Server time."""
    random: Random
    """A generator for game code. On a simulated network it is seeded, so that runs repeat."""

    def __init__(self, game: Game, host: Host, peer: Peer, timing: Timing, predict: bool) -> None:
        self.game = game
        self._state = ClientState(schema_of(game), peer.serial, timing, predict)
        self.clock = Clock(host, peer, self._state, timing)
        self.random = host._random("client")
        self._host = host
        self._peer = peer
        self._lock = self.clock._lock
        self._ticker = ClientTicker(self._state, self.clock, self._ended)
        self._news = host._signal()
        peer.on_state = self._on_state
        peer.on_closed = self._on_closed

    @property
    def self_id(self) -> int | None:
        """The id of the entity that this player follows, or None. It is in `view()` once set."""
        return self._state.self_id

    @property
    def close_reason(self) -> str | None:
        """Why the connection ended, or None while it is open."""
        return self._peer.close_reason

    @property
    def stats(self) -> ClientStats:
        """The link's figures, with `ticks_skipped`, `input_lead` and `corrections`."""
        return ClientStats(
            **vars(self._peer.stats),
            ticks_skipped=self._state.ticks_skipped,
            input_lead=self._state.input_lead,
            corrections=self._state.corrections,
        )

    @property
    def predict(self) -> bool:
        """Whether `view()` runs this player's entity ahead with the game's `step`. Settable."""
        return self._state.predict

    @predict.setter
    def predict(self, value: bool) -> None:
        self._state.predict = value

    def view(self) -> Entities:
        """What to draw now, by id: entities at render time, and this player's predicted."""
        with self._lock:
            return self._state.view(self._host._now(), self.clock.now())

    def latest(self) -> Entities:
        """The newest state received of each entity, by id."""
        with self._lock:
            return self._state.latest()

    def frames(self) -> AsyncIterator[Frame]:
        """Every frame from the newest on, in order. A reader a second behind gets merged ones."""
        return _Frames(self)

    def ticks(self) -> AsyncIterator[Tick]:
        """The game loop. Each tick's number is the server tick at which `submit` applies."""
        return self._ticker.loop()

    def pace(self, fps: float) -> AsyncIterator[float]:
        """A drawing loop that leaves the network time to work. Yields each frame's length."""
        return Pace(self._host, fps, self._ended)

    def submit(self, input: Input) -> None:
        """Give the input for this tick, or for the next if this one has its own already.

        It holds for later ticks until another is submitted, apart from its `Once` fields.
        """
        self._ticker.submit(input)

    async def send(self, message: Message) -> None:
        """Send a message, waiting while its channel is backed up."""
        await self._peer.send(message)

    async def receive(self) -> Message:
        """The next message. Raises `ConnectionClosed` once there can be no more."""
        return await self._peer.receive()

    def __aiter__(self) -> AsyncIterator[Message]:
        return self._peer

    def close(self, reason: str = "the client left") -> None:
        """Deliver what was sent, tell the server why, and end the connection."""
        self._peer.close(reason)
        self._news.notify()

    def _ended(self) -> bool:
        peer = self._peer
        if peer.closed and not peer.graceful:
            raise ConnectionClosed(peer.close_reason or "")
        return peer.close_reason is not None

    def _on_closed(self) -> None:
        self._news.notify()
        self.clock._synced.notify()

    def _on_state(self, body: bytes, arrived: float) -> bool:
        with self._lock:
            now = self.clock.now() if self.clock._sync.synced else None
            stored = self._state.receive_untrusted(body, now)
        self._news.notify()
        return stored

    async def _wait_until_synced(self, timeout: float) -> str | None:
        """Returns why it failed. A server that has said all it had to and closed is no failure."""
        peer, deadline = self._peer, self._host._now() + timeout
        while not self.clock._sync.synced and not peer.closed:
            if self._host._now() >= deadline:
                return f"its clock could not be read in {timeout:g} s"
            await self.clock._synced.wait(deadline)
        return peer.close_reason if peer.closed and not peer.graceful else None


class _Frames:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._cursor = client._state.frames()

    def __aiter__(self) -> "_Frames":
        return self

    async def __anext__(self) -> Frame:
        if self._cursor.ready:
            await take_turn(self._client._host)
        while (frame := self._cursor.poll()) is None:
            if self._client._ended():
                raise StopAsyncIteration
            await self._client._news.wait()
        return frame


@asynccontextmanager
async def connect(
    game: Game,
    host: str,
    port: int = 7777,
    *,
    via: Host | None = None,
    token: str | bytes = b"",
    server_key: str | bytes | None = None,
    timeout: float = 10.0,
    mtu: int = 1200,
    limits: Limits = Limits(),  # noqa: B008
    timing: Timing = Timing(),  # noqa: B008
    predict: bool = True,
) -> AsyncIterator[Client]:
    """Join a server for the length of the block, which starts with the clock synced.

    - `via`: a simulated host to run on, in the place of this machine.
    - `token`: given to the server's `authenticate` hook.
    - `server_key`: the server's public key. With it, no other server is accepted.
    - `timeout`: seconds to wait for the server, while joining and after.
    - `mtu`: the largest datagram, in bytes. `limits`: bounds on messages.
    - `timing`: how the clock, ticks and interpolation behave.
    - `predict`: whether to run the player's own entity ahead with the game's `step`.

    Raises `ConnectError`, which names the cause.
    """
    if not isinstance(game, Game) or not isinstance(timing, Timing):
        raise UsageError("connect takes a trionet.Game, and a trionet.Timing as its timing")
    ClientPacer(timing, game.tick_rate)  # refuses periods that do not suit the game, before joining
    machine = via or RealHost()
    async with (
        dial(
            machine,
            host,
            port,
            messages=schema_of(game).messages,
            description=schema_of(game).parts,
            settings=Settings(timeout=timeout, mtu=mtu, limits=limits),
            token=token,
            server_key=server_key,
        ) as peer,
        background() as nursery,
    ):
        client = Client(game, machine, peer, timing, predict)
        nursery.start_soon(client.clock._run)
        if failure := await client._wait_until_synced(timeout):
            raise ConnectError(f"cannot connect to {host}:{port}: {failure}")
        if game.input is not None:
            peer.ack_delay = min(1.2 / game.tick_rate, 0.025)  # so that acks ride on inputs
            nursery.start_soon(client._ticker.run)
        yield client
