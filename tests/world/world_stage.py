"""A server and clients on a simulated network, for tests that are short stories."""

from contextlib import AsyncExitStack, asynccontextmanager

import trio
import trio.testing

import trionet
from trionet._runtime.nursery import background
from trionet.sim import Link, open_network

LAN = Link(delay=0.01)


def simulate(story, *args):
    return trio.run(story, *args, clock=trio.testing.MockClock(autojump_threshold=0))


async def stay(conn):
    async for _ in conn:
        pass


class Stage:
    def __init__(self, net, server, stack, nursery):
        self.net, self.server, self.world = net, server, server.world
        self.sleep = server.clock.sleep
        self.nursery = nursery
        self._stack = stack
        self._joined = 0

    async def join(self, link=LAN, **options):
        """The new player's client, its connection on the server, and its host."""
        self._joined += 1
        host = self.net.host(f"player{self._joined}", link=link)
        connecting = trionet.connect(self.server.game, "server", 7777, via=host, **options)
        client = await self._stack.enter_async_context(connecting)
        return client, self.server.connections[-1], host

    def each_tick(self, function):
        async def loop():
            async for tick in self.server.ticks():
                function(tick)

        self.nursery.start_soon(loop)

    def record(self, client):
        """A list that fills with the client's frames."""
        frames = []

        async def read():
            async for frame in client.frames():
                frames.append(frame)

        self.nursery.start_soon(read)
        return frames


@asynccontextmanager
async def stage(game, *, seed=1, **options):
    async with (
        open_network(seed=seed) as net,
        trionet.serve(game, stay, via=net.host("server"), **options) as server,
        background() as nursery,
        AsyncExitStack() as stack,
    ):
        yield Stage(net, server, stack, nursery)


def same_rotation(a, b):
    return all(abs(x - y) < 6e-4 for x, y in zip(a, b, strict=True))
