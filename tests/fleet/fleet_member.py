"""A member, as a process. A line on its input drains it, and the end of its input stops it."""

import os
import sys

import trio

import trionet


class Say(trionet.Message):
    text: str


GAME = trionet.Game(messages=[Say], tick_rate=10, send_rate=10)
KEY = bytes(range(32))


async def echo(conn):
    async for message in conn:
        await conn.send(message)


async def match(room):
    """Waits for two players, and ends a second later."""
    async for _ in room.ticks():
        if len(room.connections) == 2:
            room.locked = True
            await trio.sleep(1)
            room.close("played out")


ROOMS = [
    trionet.RoomType("chat", echo),
    trionet.RoomType("match", echo, loop=match, capacity=2, linger=0),
]


async def main(url):
    async def read_line():
        return await trio.to_thread.run_sync(os.read, 0, 1, abandon_on_cancel=True)

    async def drain():
        await server.drain()
        nursery.cancel_scope.cancel()

    fleet = trionet.Fleet(url)
    async with (
        trionet.serve(GAME, rooms=ROOMS, port=0, key=KEY, fleet=fleet, resume=30) as server,
        trio.open_nursery() as nursery,
    ):
        print(server.port, flush=True)
        while await read_line():
            nursery.start_soon(drain)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    trio.run(main, sys.argv[1])
