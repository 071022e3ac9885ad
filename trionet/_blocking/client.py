"""`connect_blocking`: the client for pygame, pyglet, ursina and other blocking loops."""

import contextlib
import functools
from collections import deque
from collections.abc import Iterator
from random import Random
from typing import Any

from trionet._blocking.thread import Background
from trionet._client.client import Client, ClientStats, connect
from trionet._client.clock import Clock
from trionet._errors import ConnectionClosed, UsageError
from trionet._replica.entities import Entities
from trionet._replica.frames import Frame, FrameCursor
from trionet._schema.game import Game
from trionet._schema.input import Input
from trionet._schema.message import Message
from trionet._ticks import after
from trionet._timing import Tick

_MESSAGES_PER_LOOP = 1024


class BlockingClient:
    """A `Client` with no `async`. Its iterators yield what is due and return.

    They raise `ConnectionClosed` if the connection is lost. After a graceful close they are empty,
    and `close_reason` is set.
    """

    game: Game
    """The game being played."""
    clock: Clock
    """Server time."""
    random: Random
    """A generator for game code."""

    def __init__(self, background: Background[Client]) -> None:
        client = self._client = background.value
        self._background = background
        self._cursor: FrameCursor | None = None
        self._messages: deque[Message] = deque()
        self._last_tick: Tick | None = None
        self.game, self.clock, self.random = client.game, client.clock, client.random
        client._ticker.transmit = functools.partial(background.soon, client._ticker.transmit)

    @property
    def self_id(self) -> int | None:
        """The id of the entity that this player follows, or None."""
        return self._client.self_id

    @property
    def close_reason(self) -> str | None:
        """Why the connection ended, or None while it is open."""
        return self._client.close_reason

    @property
    def stats(self) -> ClientStats:
        """As `Client.stats`."""
        return self._client.stats

    @property
    def predict(self) -> bool:
        """As `Client.predict`."""
        return self._client.predict

    @predict.setter
    def predict(self, value: bool) -> None:
        self._client.predict = value

    def view(self) -> Entities:
        """What to draw now, by id."""
        self._background.check()
        return self._client.view()

    def latest(self) -> Entities:
        """The newest state received of each entity, by id."""
        self._background.check()
        return self._client.latest()

    def ticks(self) -> Iterator[Tick]:
        """The ticks that have fallen due since last time. Call `submit` in each."""
        ticker, start = self._client._ticker, self._client._host._now()
        while not self._ended():
            with self._client._lock:
                ticker.asked_at = self._client._host._now()
                ticker.finish()
                # Only those due at the start, or slow passes would keep the loop from drawing.
                late = start < ticker.wake_at() < ticker.asked_at
                tick = None if late else ticker.begin()
                if tick is None:
                    return
                tick = self._last_tick = after(self._last_tick, tick)
            yield tick

    def frames(self) -> Iterator[Frame]:
        """The frames that have arrived since last time."""
        while True:
            with self._client._lock:
                self._cursor = self._cursor or self._client._state.frames()
                frame = self._cursor.poll()
            if frame is None:
                self._ended()
                return
            yield frame

    def __iter__(self) -> Iterator[Message]:
        """The messages that have arrived since last time."""
        self._background.check()
        if self._client._peer.session.inbox:
            self._background.call_sync(self._fetch_messages)
        if not self._messages:
            self._ended()
        while self._messages:
            yield self._messages.popleft()

    def submit(self, input: Input) -> None:
        """As `Client.submit`."""
        self._background.check()
        self._client.submit(input)

    def send(self, message: Message) -> None:
        """Send a message. Waits only while its channel is backed up."""
        if self.close_reason is not None:
            raise ConnectionClosed(self.close_reason)
        self._background.call(self._client.send, message)

    def receive(self) -> Message:
        """Wait for the next message. In a game loop, use `for message in client` instead."""
        if self._messages:
            return self._messages.popleft()
        return self._background.call(self._client.receive)

    def close(self, reason: str = "the client left") -> None:
        """Deliver what was sent, tell the server why, and end the connection."""
        if self.close_reason is None:
            self._background.call_sync(self._client.close, reason)

    def _fetch_messages(self) -> None:
        """Runs in the network's thread, once for a whole batch."""
        with contextlib.suppress(ConnectionClosed):
            while len(self._messages) < _MESSAGES_PER_LOOP:
                if (message := self._client._peer.receive_nowait()) is None:
                    return
                self._messages.append(message)

    def _ended(self) -> bool:
        self._background.check()
        return self._client._ended()


@contextlib.contextmanager
def connect_blocking(
    game: Game, host: str, port: int = 7777, **options: Any
) -> Iterator[BlockingClient]:
    """As `connect`, with the same options, but the network runs in a background thread."""
    if options.get("via") is not None:
        raise UsageError("a simulated host needs trio's clock: use connect, not connect_blocking")
    with Background(connect(game, host, port, **options)).running() as background:
        yield BlockingClient(background)
