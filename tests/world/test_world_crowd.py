"""What keeps a server with many players cheap: fewer acks, and stamps on what waits to be read."""

import contextvars
import socket
import sys
import time
from contextlib import AsyncExitStack

import pytest
import trio
from world_stage import stage

import trionet
from trionet._io import RealHost, udp
from trionet._runtime.nursery import background
from trionet._server.api import core_of
from trionet.sim import Link


class Ship(trionet.Entity):
    pass


class Chat(trionet.Message):
    pass


GAME = trionet.Game(entities=[Ship], messages=[Chat])
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs the kernel's time stamps")


async def datagrams_up_a_second(game, entities, **options):
    """Besides the clock's probes."""
    async with stage(game, **options) as s:
        _, conn, _ = await s.join(Link(delay=0.05), timing=trionet.Timing(probe_interval=60))
        conn.watch((0, 0, 0))
        for _ in range(entities):
            s.world.spawn(Ship())
        table, random = s.world.table(Ship), s.server.random

        def shake(tick):
            table.position[:, 0] = [random.random() for _ in range(entities)]

        s.each_tick(shake)
        await s.sleep(5)
        before = conn.stats.datagrams_received
        await s.sleep(10)
        return round((conn.stats.datagrams_received - before) / 10, 1)


async def test_a_client_acks_every_other_block_and_never_needs_to_ping(autojump_clock):
    assert await datagrams_up_a_second(GAME, 10) == 10


async def test_every_block_is_acked_when_they_are_few_or_the_budget_is_felt(autojump_clock):
    assert await datagrams_up_a_second(trionet.Game(entities=[Ship], send_rate=10), 10) == 10
    assert await datagrams_up_a_second(GAME, 30, bandwidth=40_000) == 20


async def test_players_who_leave_give_back_their_rows(autojump_clock):
    async with stage(trionet.Game(entities=[Ship], zones=trionet.Zones(size=1, radius=3))) as s:
        for x in range(7):
            for y in range(7):
                s.world.spawn(Ship(position=(x - 3, y - 3, 0)))
        for _ in range(5):
            client, conn, _ = await s.join()
            conn.watch((0, 0, 0))
            await s.sleep(0.5)
            assert len(client.latest()) == 49
            client.close()
            await s.sleep(0.5)
        assert len(core_of(s.server).collector._publisher.blocks.subscriptions.page) < 2 * 49


async def test_handlers_never_inherit_the_context_of_the_games_loop(autojump_clock):
    in_loop, seen = contextvars.ContextVar("in_loop", default=False), []

    async def player(conn):
        seen.append(in_loop.get())
        await trio.sleep_forever()

    async def loop():
        in_loop.set(True)
        async for _ in server.ticks():
            pass

    async with (
        trionet.serve(GAME, player, port=0, grace=0) as server,
        background() as nursery,
        AsyncExitStack() as stack,
    ):
        nursery.start_soon(loop)
        for _ in range(34):
            await stack.enter_async_context(trionet.connect(GAME, "127.0.0.1", server.port))
    assert seen == [False] * 34


@on_linux
async def test_a_datagram_has_the_time_it_arrived_unless_the_wall_clock_stepped(monkeypatch):
    host = RealHost()
    listening = await host.listen(None, 0)

    def stamped_before_the_wait():
        listening.read()
        before = host.now()
        sender.sendto(b"hello", ("127.0.0.1", listening.port))
        time.sleep(0.03)
        [(_, _, arrived)] = listening.read()
        assert before - 0.001 <= arrived <= host.now()
        return arrived < before + 0.015

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        try:
            assert any(stamped_before_the_wait() for _ in range(20))
            steps, real = iter(range(1, 1000)), time.time
            monkeypatch.setattr(time, "time", lambda: real() + next(steps))
            assert not stamped_before_the_wait()

            # A step while more than a batch is waiting.
            monkeypatch.setattr(udp, "BATCH", 1)
            monkeypatch.setattr(time, "time", lambda: real() + 3600)
            before = host.now()
            for _ in range(3):
                sender.sendto(b"hello", ("127.0.0.1", listening.port))
            assert all(listening.read()[0][2] >= before for _ in range(3))
        finally:
            monkeypatch.undo()
            listening.close()
