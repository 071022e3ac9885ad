"""What rooms cost when idle and when they come and go, and how soon play resumes."""

import gc
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import trio
import trio.testing

import trionet
from trionet._bench.memory import resident_memory
from trionet.demo.sprint import GAME, Runner, player
from trionet.sim import Link, open_network

TIMEOUT = 2.0


class Memory(NamedTuple):
    resident: int | None
    blocks: int
    tasks: int


def idle_share(rooms: int, seconds: float) -> float:
    """The share of a core that a real server takes with this many empty rooms and no loops."""

    async def main() -> float:
        async with trionet.serve(GAME, rooms=[trionet.RoomType("idle", player)], port=0) as server:
            for _ in range(rooms):
                await server.create_room("idle")
            await trio.sleep(1)
            cpu, start = time.process_time(), time.perf_counter()
            await trio.sleep(seconds)
            return (time.process_time() - cpu) / (time.perf_counter() - start)

    return trio.run(main)


def churn(rooms: int) -> list[Memory]:
    """Memory after each quarter of the rooms. Each has ten moving entities, and a player visits."""

    async def match(room: trionet.Room) -> None:
        runners = [room.world.spawn(Runner()) for _ in range(10)]
        async for tick in room.ticks():
            runners[tick.number % 10].position = (tick.time, 0)

    async def main() -> list[Memory]:
        samples, types = [], [trionet.RoomType("match", player, loop=match)]
        async with (
            open_network() as net,
            trionet.serve(GAME, player, rooms=types, via=net.host("server")) as server,
            trionet.connect(GAME, "server", via=net.host("visitor")),
        ):
            [conn] = server.connections
            for count in range(1, rooms + 1):
                room = await server.create_room("match")
                conn.move(room)
                await server.clock.sleep(0.06)
                conn.move(server.room)
                room.close()
                if count % max(rooms // 4, 1) == 0:
                    await server.clock.sleep(1)
                    gc.collect()
                    tasks = trio.lowlevel.current_statistics().tasks_living
                    samples.append(Memory(resident_memory(), sys.getallocatedblocks(), tasks))
        return samples

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


def resume_times(round_trip: float, outages: int) -> list[float]:
    """Simulated seconds from the end of each outage until a change on the server is seen."""
    link = Link(delay=round_trip / 2)

    async def main() -> list[float]:
        times = []
        async with open_network() as net:
            via, phone = net.host("server"), net.host("phone", link=link)
            async with (
                trionet.serve(GAME, player, via=via, resume=30, timeout=TIMEOUT) as server,
                trionet.connect(GAME, "server", via=phone, timeout=TIMEOUT) as client,
            ):
                [conn] = server.connections
                for lane, outage in enumerate(_lengths(outages), 2):
                    await server.clock.sleep(2)
                    phone.impair(Link(loss=1))
                    await server.clock.sleep(outage)
                    conn.entity.position = (0, lane)
                    phone.rebind()
                    phone.impair(link)
                    start = net.now()
                    while client.latest()[conn.entity.id].position[1] != lane:
                        await server.clock.sleep(0.002)
                    times.append(net.now() - start)
        return times

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


def _lengths(count: int) -> Iterator[float]:
    """From under the timeout to well over it, and out of step with every retry."""
    return (0.5 + 12 * n / count + 0.137 * n % 0.5 for n in range(count))
