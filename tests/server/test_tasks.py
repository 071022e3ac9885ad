"""A server's tasks: their shape, the game's own among them, and common slips."""

import logging
import math

import pytest
import trio
from room_game import GAME, Car, Say, drive, stage

import trionet
from trionet._io import RealHost
from trionet._io.real import RealSignal
from trionet.sim import Link


def task_named(conn, name):
    [nursery] = [n for n in conn.nursery.parent_task.child_nurseries if n is not conn.nursery]
    assert len(nursery.child_tasks) == 3
    [task] = [task for task in nursery.child_tasks if task.name.endswith(name)]
    return task


async def test_a_connection_has_a_time_sync_task_a_listener_and_the_handler(autojump_clock):
    async with stage() as s:
        await s.join()
        [conn] = s.server.connections
        assert len({task_named(conn, n) for n in ("TimeSync.run", "_listen", "_handle")}) == 3


async def test_a_slow_listener_skips_to_the_newest_block(autojump_clock, monkeypatch):
    receive, slow = trio.MemoryReceiveChannel.receive, []

    async def slowly(channel):
        if trio.lowlevel.current_task() in slow:
            await s.sleep(0.42)
        return await receive(channel)

    async def watch(client, ages):
        async for frame in client.frames():
            ages[frame.tick] = s.server.clock.now() - frame.time

    monkeypatch.setattr(trio.MemoryReceiveChannel, "receive", slowly)
    async with stage() as s:
        clients, ages = [await s.join(), await s.join()], [{}, {}]
        slow.append(task_named(s.server.connections[0], "_listen"))
        await s.sleep(0.3)
        for client, its_ages in zip(clients, ages, strict=True):
            s.nursery.start_soon(watch, client, its_ages)
        await s.sleep(5)
        assert s.server.stats.ticks_skipped == 0
    assert 30 <= len(ages[0]) <= 40 and len(ages[1]) >= 299
    assert max(list(ages[0].values())[1:]) < 0.1, "what it sends is never an old block"


async def test_a_crowd_is_read_in_batches_and_in_time_for_each_tick(autojump_clock):
    handled = []

    async def player(conn):
        async for _ in conn:
            handled.append(conn.server.clock.now())

    async def send_soon():
        await s.sleep(0.004)
        await clients[0].send(Say(text=""))

    async with stage(player) as s:
        clients = [await s.join(s.host(Link(delay=0.001 + n / 5000))) for n in range(30)]
        ticks = s.server.ticks()
        tick = await anext(ticks)
        for count in range(1, 11):
            s.nursery.start_soon(send_soon)
            sent_in, tick = tick, await anext(ticks)
            assert len(handled) == count
            assert handled[-1] - sent_in.time == pytest.approx(1 / 60, abs=1e-4)
        assert clients[0].clock.rtt == pytest.approx(0.002, abs=1e-4), "the wait is not in it"
        assert abs(clients[0].clock.now() - s.server.clock.now()) < 1e-4


@pytest.mark.parametrize("in_a_task", [False, True])
async def test_writing_to_a_player_who_has_left_is_never_silent(autojump_clock, caplog, in_a_task):
    everyone, saved = [], []

    async def tell(other):
        await other.send(Say(text="hi"))

    async def player(conn):
        everyone.append(conn)
        async for _ in conn:
            if in_a_task:
                conn.nursery.start_soon(tell, everyone[0])
            else:
                await tell(everyone[0])
        saved.append(conn)

    async with stage(player) as s:
        async with s.connect():
            pass
        bystander = await s.join()
        await bystander.send(Say(text=""))
        assert [message async for message in bystander] == []
        assert bystander.close_reason == "the server closed the connection"
        assert len(saved) == 1 + in_a_task
    [record] = [r for r in caplog.records if r.levelno == logging.WARNING]
    assert "ConnectionClosed of another connection" in record.message


async def test_cancelling_the_nursery_cancels_the_handler_and_closes_normally(autojump_clock):
    ran_on = []

    async def player(conn):
        conn.spawn(Car())
        await conn.send(Say(text="bye"))
        conn.nursery.cancel_scope.cancel()
        await trio.sleep(0.5)
        ran_on.append(True)

    async with stage(player) as s:
        client = await s.join()
        assert [message.text async for message in client] == ["bye"]
        assert client.close_reason == "the server closed the connection"
        await s.sleep(1)
        assert not ran_on and not s.server.world


@pytest.mark.parametrize("send_rate", [2, 3, 20])
@pytest.mark.parametrize("how", ["break", "keep the iterator", "sleep in a pass"])
async def test_leaving_a_loop_on_an_idle_server_is_no_overload(
    autojump_clock, caplog, send_rate, how
):
    async with stage(game=trionet.Game(send_rate=send_rate)) as s:
        for _ in range(5):
            kept = s.server.ticks() if how == "keep the iterator" else None
            async for tick in kept or s.server.ticks():
                if how == "sleep in a pass":
                    await s.sleep(0.7)
                if tick.number % 7 == 0:
                    break
            await s.sleep(1.3)
        assert s.server.stats.ticks_skipped == 0
    assert not caplog.records


async def test_a_short_wait_in_a_pass_loses_no_tick(autojump_clock):
    async with stage() as s:
        numbers = []
        async for tick in s.server.ticks():
            numbers.append(tick.number)
            await s.sleep(0.15 * (tick.number % 20 == 0))
            if tick.number >= 100:
                break
    assert numbers == list(range(numbers[0], 101))


async def test_a_slip_is_answered_with_what_to_write(autojump_clock):
    async with stage() as s:
        client = await s.join()
        [conn] = s.server.connections
        for iterable in (
            client,
            conn,
            client.ticks(),
            client.frames(),
            client.pace(30),
            s.server.ticks(),
        ):
            with pytest.raises(trionet.UsageError, match="write `async for"):
                iter(iterable)
    with pytest.raises(trionet.UsageError, match=r"server\.ticks\(\)"):
        trionet.serve(GAME, drive, loop=drive)
    with pytest.raises(trionet.UsageError, match="Did you mean 'timeout'"):
        trionet.connect(GAME, "server", time_out=1)
    with pytest.raises(trionet.UsageError, match="write `async with"), trionet.connect(GAME, "x"):
        pass
    with pytest.raises(trionet.UsageError, match="write `async with"):
        await trionet.serve(GAME, drive)


def plain_handler(conn):
    pass


async def two_arguments(conn, server):
    pass


@pytest.mark.parametrize("handler", [plain_handler, two_arguments, lambda conn: None])
async def test_a_handler_that_cannot_be_awaited_is_named(autojump_clock, handler):
    with pytest.raises(trionet.UsageError, match=r"async def handler\(conn\)"):
        async with stage(handler) as s:
            await s.join()
            await s.sleep(1)


def test_so_is_a_loop():
    with (
        pytest.raises(trionet.UsageError, match=r"async def loop\(server\)"),
        trionet.serve_blocking(GAME, drive, loop=plain_handler, port=0),
    ):
        pass


async def test_coarse_timers_cost_no_frames(autojump_clock, monkeypatch):
    async def as_on_windows(host, deadline):
        await RealSignal().wait(math.ceil(deadline / 0.0156) * 0.0156)

    async with (
        trionet.serve(GAME, drive, port=0) as server,
        trionet.connect(GAME, "127.0.0.1", server.port) as client,
    ):
        monkeypatch.setattr(RealHost, "sleep_until", as_on_windows)
        frames, start = client.pace(144), trio.current_time()
        for _ in range(288):
            await anext(frames)
        assert trio.current_time() - start == pytest.approx(2, abs=0.02)
