"""The benchmark's games, and its other processes: a member, or a crowd of players."""

import json
import math
import sys
from collections.abc import Awaitable, Callable

import trio

import trionet

SEATS = 4
MATCH_SECONDS = 60.0


class Runner(trionet.Entity2D):
    pass


class Keys(trionet.Input):
    heading: float = 0.0


def step(runner: Runner, keys: Keys, dt: float) -> None:
    x, y = runner.position
    runner.position = (x + 5 * dt * math.cos(keys.heading), y + 5 * dt * math.sin(keys.heading))


WAITING = trionet.Game()
"""With no state to send, so that those who are seated leave the machine to those who are not."""
RUNNING = trionet.Game(entities=[Runner], input=Keys, step=step)


async def player(conn: trionet.Connection) -> None:
    conn.follow(conn.spawn(Runner()))
    async for _ in conn:
        pass


async def wait(conn: trionet.Connection) -> None:
    async for _ in conn:
        pass


FOUR = trionet.RoomType("four", wait, capacity=SEATS)


async def read_line() -> str:
    return await trio.to_thread.run_sync(sys.stdin.readline, abandon_on_cancel=True)


async def member(url: str) -> None:
    """Prints its port and then, for each line that it reads, who is in each room."""
    fleet = trionet.Fleet(url)
    async with trionet.serve(
        WAITING, rooms=[FOUR], port=0, fleet=fleet, authenticate=int
    ) as server:
        print(server.port, flush=True)
        while await read_line():
            rooms = server.rooms.values()
            print(json.dumps([[c.identity for c in r.connections] for r in rooms]), flush=True)


async def crowd(port: int, players: int) -> None:
    """Each player runs in circles, and joins another match when its own ends."""

    async def play() -> None:
        while True:
            async with trionet.connect(RUNNING, "127.0.0.1", port, room="four") as client:
                async for tick in client.ticks():
                    client.submit(Keys(heading=tick.time % math.tau))

    async with trio.open_nursery() as nursery:
        for _ in range(players):
            nursery.start_soon(play)
        await read_line()
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    roles: dict[str, Callable[..., Awaitable[None]]] = {"member": member, "crowd": crowd}
    role, *args = json.loads(sys.argv[1])
    trio.run(roles[role], *args)
