"""An ended connection is under no limit, so it must not wait for the garbage collector."""

import gc
import tracemalloc

import pytest
from world_stage import LAN

import trionet
from trionet._session.session import Session
from trionet.sim import Link, open_network

SIZE = 1 << 20


class Ship(trionet.Entity):
    pass


class Blob(trionet.Message):
    data: bytes


class Keys(trionet.Input):
    x: float = 0.0


GAME = trionet.Game(entities=[Ship], messages=[Blob], input=Keys, tick_rate=10)
BLOB = Blob(data=bytes(SIZE))


@pytest.fixture
def no_collection():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def traced():
    tracemalloc.start()
    yield lambda: sum(t.size for t in tracemalloc.take_snapshot().traces if t.size > SIZE / 10)
    tracemalloc.stop()


def server_sessions():
    return sum(type(o) is Session and not o.link.is_client for o in gc.get_objects())


@pytest.mark.parametrize("ending", ["client leaves", "handler returns", "silence"])
async def test_ended_connections_are_freed(autojump_clock, no_collection, ending):
    async def player(conn):
        conn.follow(conn.spawn(Ship()))
        await conn.receive()

    async with (
        open_network(seed=1) as net,
        trionet.serve(GAME, player, via=net.host("server"), timeout=2) as server,
    ):
        before = server_sessions()
        for name in "abc":
            phone = net.host(name, link=LAN)
            async with trionet.connect(GAME, "server", via=phone, timeout=2) as client:
                await client.clock.sleep(0.5)
                assert server_sessions() > before
                if ending == "silence":
                    phone.impair(Link(loss=1.0))
                elif ending == "handler returns":
                    await client.send(Blob(data=b""))
                    await client.clock.sleep(0.5)
        await server.clock.sleep(5)
        assert server_sessions() <= before + 1  # a sleeping task may still name the last one


@pytest.mark.parametrize("sender", ["server", "client"])
async def test_half_a_message_is_freed_though_the_game_keeps_both_ends(
    autojump_clock, traced, sender
):
    async def player(conn):
        async for _ in conn:
            pass

    async with (
        open_network(seed=1) as net,
        trionet.serve(GAME, player, via=net.host("server"), timeout=2) as server,
    ):
        before, phone = traced(), net.host("phone", link=Link(delay=0.02, bandwidth=4e6))
        async with trionet.connect(GAME, "server", via=phone, timeout=2) as client:
            [conn] = server.connections
            source, sink = (conn, client) if sender == "server" else (client, conn)
            await source.send(BLOB)
            while sink.stats.bytes_received < SIZE / 4:
                await client.clock.sleep(0.05)
            phone.impair(Link(loss=1.0))
            assert traced() - before > 0.9 * SIZE
            await client.clock.sleep(3)
        assert "timed out" in conn.close_reason and "timed out" in client.close_reason
        assert traced() == before


async def test_whole_messages_past_the_unread_limit_outlive_their_connection(autojump_clock):
    async def player(conn):
        for number in range(5):
            await conn.send(Blob(data=bytes([number]) * 2000))

    async with (
        open_network(seed=1) as net,
        trionet.serve(GAME, player, via=net.host("server")),
        trionet.connect(
            GAME, "server", via=net.host("phone", link=LAN), limits=trionet.Limits(unread=1024)
        ) as client,
    ):
        await client.clock.sleep(2)
        assert client.close_reason is not None
        assert [blob.data[0] async for blob in client] == [0, 1, 2, 3, 4]
