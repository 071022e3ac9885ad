"""Hours of play on the simulated network. One client stays throughout; the rest come and go."""

import random
from collections.abc import Callable

import trio
import trio.testing

import trionet
from trionet._bench.soak.game import Town, make_game, visit
from trionet._runtime.nursery import background
from trionet.sim import Host, Link, open_network
from trionet.sim._host import kill

PRESETS = ("wifi", "lte", "starlink", "3g")


def soak(clients: int, duration: float, progress: Callable[[float], None]) -> Town:
    town = Town(clients, duration)
    trio.run(_run, town, clients, progress, clock=trio.testing.MockClock(autojump_threshold=0))
    return town


async def _run(town: Town, clients: int, progress: Callable[[float], None]) -> None:
    game = make_game(inputs=True)

    async def player(number: int, host: Host) -> None:
        draw = random.Random(number)
        while True:
            async with trionet.connect(game, "server", via=host) as client:
                await visit(client, draw.uniform(10, 120) if number else float("inf"))
                if draw.random() < 0.3:
                    kill(host)

    async with (
        open_network(seed=1) as net,
        trionet.serve(game, town.player, via=net.host("server")) as server,
        background() as nursery,
    ):

        async def report() -> None:
            while True:
                await server.clock.sleep(10)
                progress(server.clock.now())

        nursery.start_soon(report)
        for number in range(clients):
            link = Link.preset(PRESETS[number % len(PRESETS)])
            nursery.start_soon(player, number, net.host(f"client{number}", link=link, drift_ppm=50))
        await town.run(server)
