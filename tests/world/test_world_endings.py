"""How servers, handlers and loops start and end."""

import gc
import logging
import os
import signal
import socket
import subprocess
import sys

import pytest
import trio
from world_stage import LAN, stage, stay

import trionet
from trionet.sim import Link, open_network


class Ship(trionet.Entity):
    health: int = 100


class Chat(trionet.Message):
    text: str


GAME = trionet.Game(entities=[Ship], messages=[Chat])


async def test_a_handler_that_returns_at_once_is_still_heard(autojump_clock):
    async def greet(conn):
        await conn.send(Chat(text="bye"))

    async with (
        open_network(seed=1) as net,
        trionet.serve(GAME, greet, via=net.host("server")),
        trionet.connect(GAME, "server", via=net.host("me", link=LAN)) as client,
    ):
        assert [message.text async for message in client] == ["bye"]
        assert [tick async for tick in client.ticks()] == []
        assert [frame async for frame in client.frames()] == []
        assert client.close_reason == "the server closed the connection"


@pytest.mark.parametrize(("saving", "saved"), [(4, True), (6, False)])
async def test_a_handler_has_a_grace_period_and_then_its_entities_go(autojump_clock, saving, saved):
    done = []

    async def chatter(conn):
        while True:
            await conn.send(Chat(text="."))
            await trio.sleep(0.1)

    async def player(conn):
        ship = conn.spawn(Ship())
        conn.nursery.start_soon(chatter, conn)  # its ConnectionClosed must not cut the grace short
        await stay(conn)
        await trio.sleep(saving)
        ship.health = 0
        done.append(True)

    async with (
        open_network(seed=1) as net,
        trionet.serve(GAME, player, via=net.host("server")) as server,
    ):
        async with trionet.connect(GAME, "server", via=net.host("me", link=LAN)):
            assert len(server.connections) == len(server.world) == 1
        await trio.sleep(1)
        assert not server.connections
        await trio.sleep(4.5)
        assert not server.world
        await trio.sleep(2)
        assert bool(done) == saved


@pytest.mark.parametrize("in_a_task", [False, True])
async def test_a_failing_handler_fails_a_simulated_run(autojump_clock, in_a_task):
    async def fail():
        await trio.sleep(1)
        raise KeyError("oops")

    async def player(conn):
        if in_a_task:
            conn.nursery.start_soon(fail)
            await stay(conn)
        else:
            await fail()

    with pytest.raises(KeyError, match="oops"):
        async with (
            open_network(seed=1) as net,
            trionet.serve(GAME, player, via=net.host("server")),
            trionet.connect(GAME, "server", via=net.host("me")),
        ):
            await trio.sleep(10)


async def test_a_failing_handler_ends_only_its_own_real_connection(caplog):
    async def player(conn):
        conn.spawn(Ship())
        async for message in conn:
            await conn.send(Chat(text=str(1 / int(message.text))))

    async with (
        trionet.serve(GAME, player, port=0) as server,
        trionet.connect(GAME, "127.0.0.1", server.port) as good,
        trionet.connect(GAME, "127.0.0.1", server.port) as bad,
    ):
        await bad.send(Chat(text="0"))
        with pytest.raises(trionet.ConnectionClosed, match="hit an error"):
            async for _ in bad.ticks():
                pass
        await good.send(Chat(text="2"))
        assert await good.receive() == Chat(text="0.5")
        assert len(server.world) == 1
    assert [r.exc_info[0] for r in caplog.records if r.levelno == logging.ERROR] == [
        ZeroDivisionError
    ]


async def test_a_lost_connection_raises_from_every_iterator(autojump_clock):
    async with stage(GAME) as s:
        client, _, host = await s.join(timeout=2)
        host.impair(Link(loss=1))
        for iterator in (client.ticks(), client.frames(), client, client.pace(30)):
            with pytest.raises(trionet.ConnectionClosed, match="timed out"):
                async for _ in iterator:
                    pass


async def test_one_loop_at_a_time_and_changes_go_out_with_none(autojump_clock):
    async with stage(GAME) as s:
        client, conn, _ = await s.join()
        ship = s.world.spawn(Ship())
        conn.follow(ship)
        async for _ in s.server.ticks():
            ship.health = 1
            break
        await s.sleep(0.15)
        assert client.latest()[ship.id].health == 1
        held = s.server.ticks()
        first = await anext(held)
        ship.health = 2
        await s.sleep(1)
        assert client.latest()[ship.id].health == 2
        second = await anext(held)
        assert second.skipped == second.number - first.number - 1 > 50
        del held
        s.each_tick(lambda tick: None)
        await s.sleep(0.1)
        with pytest.raises(trionet.UsageError, match="two loops"):
            await anext(s.server.ticks())


def open_sockets():
    gc.collect()
    return {s.fileno() for s in gc.get_objects() if type(s) is socket.socket} - {-1}


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt, trio.TooSlowError])
async def test_leaving_in_any_way_leaves_no_task_or_socket(error):
    async def play():
        with trio.fail_after(60) as scope:
            async with (
                trionet.serve(GAME, stay, port=0) as server,
                trionet.connect(GAME, "127.0.0.1", server.port),
            ):
                assert len(open_sockets()) == len(sockets) + 2
                if error is trio.TooSlowError:
                    scope.deadline = trio.current_time()
                    await trio.sleep_forever()
                elif error:
                    raise error

    sockets, tasks = open_sockets(), trio.lowlevel.current_statistics().tasks_living
    if error:
        with pytest.raises(error):
            await play()
    else:
        await play()
    assert open_sockets() == sockets
    assert trio.lowlevel.current_statistics().tasks_living == tasks


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
async def test_ctrl_c_stops_a_server_and_tells_its_players():
    program = """if True:
        import trio, trionet
        async def main():
            async with trionet.serve(trionet.Game(), lambda _: trio.sleep(60), port=0) as server:
                print(server.port, flush=True)
                async for tick in server.ticks():
                    assert tick.time < 60
        try:
            trio.run(main)
        except KeyboardInterrupt:
            print("interrupted")
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as server:
        port = int(server.stdout.readline())
        async with trionet.connect(trionet.Game(), "127.0.0.1", port) as client:
            server.send_signal(signal.SIGINT)
            await stay(client)
        assert client.close_reason == "the server shut down"
        assert server.stdout.read().strip() == b"interrupted"


class Renamed(trionet.Entity):
    hp: int = 100


@pytest.mark.parametrize(
    ("part", "value"),
    [("entities", [Renamed]), ("messages", []), ("tick_rate", 30), ("precision", 0.01)],
)
async def test_a_game_that_differs_is_named(autojump_clock, part, value):
    other = trionet.Game(**{"entities": [Ship], "messages": [Chat], part: value})
    async with stage(GAME) as s:
        with pytest.raises(
            trionet.ConnectError, match=f"Game differs from the server's in .*{part}"
        ):
            async with trionet.connect(other, "server", via=s.net.host("me")):
                pass


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError, trio.TooSlowError])
async def test_handlers_can_save_when_the_server_is_stopped(autojump_clock, error):
    saved = []

    async def player(conn):
        await stay(conn)
        await trio.sleep(0.5)
        saved.append(conn.close_reason)
        await trio.sleep_forever()

    async def visit():
        async with trionet.connect(GAME, "server", via=net.host("me")):
            await trio.sleep_forever()

    async with open_network(seed=1) as net, trio.open_nursery() as nursery:
        nursery.start_soon(visit)
        with pytest.raises(error), trio.fail_after(3):
            async with trionet.serve(GAME, player, via=net.host("server")):
                await trio.sleep(9 if error is trio.TooSlowError else 2.9)
                raise error
        assert net.now() < 4.01
        nursery.cancel_scope.cancel()
    assert saved == [
        "the server stopped on an error" if error is ValueError else "the server shut down"
    ]
