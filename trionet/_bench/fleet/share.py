"""How much of a busy member's CPU goes to its directory."""

import itertools
import time
from typing import NamedTuple

import trio
from trio.lowlevel import Task

import trionet
from trionet._bench.child import child
from trionet._bench.fleet import peers
from trionet._runtime.nursery import background


class Share(NamedTuple):
    directory: float
    member: float
    """Both in cores."""


class _FleetTimer(trio.abc.Instrument):
    """Times the task that talks to the directory, those that place clients, and all below them."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._timed: set[Task] = set()
        self._began = 0.0

    def task_spawned(self, task: Task) -> None:
        parent = task.parent_nursery.parent_task if task.parent_nursery else None
        if parent in self._timed or task.name.endswith(("Membership.run", "Admission._ask")):
            self._timed.add(task)

    def before_task_step(self, task: Task) -> None:
        if task in self._timed:
            self._began = time.thread_time()

    def after_task_step(self, task: Task) -> None:
        if task in self._timed:
            self.seconds += time.thread_time() - self._began


async def share(url: str, rooms: int, seconds: float) -> Share:
    """Matches of four last a minute, end evenly spread, and change their metadata every second."""
    opened, timer = itertools.count(1), _FleetTimer()

    async def match(room: trionet.Room) -> None:
        for left in range(round(peers.MATCH_SECONDS * min(next(opened) / rooms, 1)), 0, -1):
            room.metadata["seconds left"] = left
            await trio.sleep(1)

    types = [trionet.RoomType("four", peers.player, loop=match, capacity=peers.SEATS)]
    trio.lowlevel.add_instrument(timer)
    try:
        fleet = trionet.Fleet(url)
        serving = trionet.serve(peers.RUNNING, rooms=types, port=0, fleet=fleet)
        async with background() as nursery, serving as server:
            with child(peers.__name__, "crowd", server.port, rooms * peers.SEATS):
                with trio.fail_after(60):
                    while server.stats.clients < rooms * peers.SEATS:
                        await trio.sleep(0.2)
                await trio.sleep(1)
                timer.seconds, cpu, start = 0.0, time.process_time(), trio.current_time()
                await trio.sleep(seconds)
                spent, took = time.process_time() - cpu, trio.current_time() - start
                result = Share(timer.seconds / took, spent / took)
            nursery.cancel_scope.cancel()  # or closing would wait for players who are gone
    finally:
        trio.lowlevel.remove_instrument(timer)
    if not result.directory:
        raise RuntimeError("no task of the directory's was found to time")
    return result
