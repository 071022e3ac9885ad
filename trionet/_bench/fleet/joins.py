"""A rush of clients at three members, and what a redirect adds to a join."""

import contextlib
import json
import subprocess
from collections import Counter
from typing import NamedTuple

import trio
import trio.testing

import trionet
from trionet._bench.child import child
from trionet._bench.fleet import peers
from trionet._runtime.nursery import background
from trionet.sim import Link, open_network

MEMBERS = 3
PATIENCE = 30.0
IDLE = trionet.Timing(probe_interval=2)


class Rush(NamedTuple):
    seconds: float
    seated: int
    """By the members' own count, as are the next three."""
    seated_twice: int
    rooms: int
    overfull: int


async def rush(url: str, clients: int) -> Rush:
    """Until the last `connect` returns. The members are processes, and the clients share this."""
    ended, all_ended = 0, trio.Event()

    async def join(number: int, port: int) -> None:
        nonlocal ended
        async with contextlib.AsyncExitStack() as stack:
            with contextlib.suppress(trionet.ConnectError):  # which shows as one fewer seated
                await stack.enter_async_context(
                    trionet.connect(
                        peers.WAITING,
                        "127.0.0.1",
                        port,
                        room="four",
                        token=str(number),
                        timeout=PATIENCE,
                        timing=IDLE,
                    )
                )
            if (ended := ended + 1) == clients:
                all_ended.set()
            await trio.sleep_forever()

    with contextlib.ExitStack() as stack:
        members = [
            stack.enter_context(child(peers.__name__, "member", url)) for _ in range(MEMBERS)
        ]
        ports = [int(await _line_from(member)) for member in members]
        async with background() as nursery:
            start = trio.current_time()
            for number in range(clients):
                nursery.start_soon(join, number, ports[number % MEMBERS])
            await all_ended.wait()
            seconds, rooms = trio.current_time() - start, []
            for member in members:
                print(file=member.stdin, flush=True)
                rooms += json.loads(await _line_from(member))
    seats = Counter(number for room in rooms for number in room)
    overfull = sum(len(room) > peers.SEATS for room in rooms)
    return Rush(seconds, len(seats), seats.total() - len(seats), len(rooms), overfull)


async def _line_from(process: subprocess.Popen[str]) -> str:
    assert process.stdout is not None
    return await trio.to_thread.run_sync(process.stdout.readline, abandon_on_cancel=True)


def extra_round_trips(round_trip: float) -> float:
    """On the simulated network, where the directory answers at once."""

    async def time_to_join(dialled: str) -> float:
        async with open_network() as net, contextlib.AsyncExitStack() as stack:
            for name in ("other", "own"):
                fleet, via = trionet.Fleet("memory://", address=name), net.host(name)
                server = await stack.enter_async_context(
                    trionet.serve(peers.WAITING, rooms=[peers.FOUR], fleet=fleet, via=via)
                )
            await server.create_room("four")
            via, start = net.host("player", link=Link(delay=round_trip / 2)), net.now()
            async with trionet.connect(peers.WAITING, dialled, room="four", via=via):
                seconds = net.now() - start
        return seconds

    direct, redirected = (
        trio.run(time_to_join, name, clock=trio.testing.MockClock(autojump_threshold=0))
        for name in ("own", "other")
    )
    return (redirected - direct) / round_trip
