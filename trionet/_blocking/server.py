"""`serve_blocking`: a server beside a game's own loop, for "host and play"."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

from trionet._blocking.thread import Background
from trionet._errors import UsageError
from trionet._schema.game import Game
from trionet._server.hosting import Handler
from trionet._server.server import Server, serve
from trionet._transport.pump import background

R = TypeVar("R")


class BlockingServer:
    """A server in a background thread. Its world belongs to that thread: reach it with `call`."""

    port: int
    """The UDP port that the server listens on."""
    public_key: str
    """What clients pass as `server_key`."""

    def __init__(self, background: Background[Server]) -> None:
        self._background = background
        self.port, self.public_key = background.value.port, background.value.public_key

    def call(self, function: Callable[[Server], R]) -> R:
        """Run `function(server)` in the server's thread, and return its result."""
        return self._background.call_sync(function, self._background.value)


@contextlib.contextmanager
def serve_blocking(
    game: Game,
    handler: Handler,
    *,
    loop: Callable[[Server], Awaitable[object]] | None = None,
    **options: Any,
) -> Iterator[BlockingServer]:
    """As `serve`, with the same options, but in a background thread, where `loop(server)` runs too.

    An error in `loop` stops the server, and is raised from the next `call` or the end of the block.
    """
    if options.get("via") is not None:
        raise UsageError("a simulated host needs trio's clock: use serve, not serve_blocking")

    @contextlib.asynccontextmanager
    async def serving() -> AsyncIterator[Server]:
        async with serve(game, handler, **options) as server, background() as nursery:
            if loop is not None:
                nursery.start_soon(loop, server)
            yield server

    with Background(serving()).running() as thread:
        yield BlockingServer(thread)
