"""What reaches a player when its connection ends, or its server does."""

import pytest
import trio
from room_game import DEAD, GAME, LAN, Car, Say, drive, stage

import trionet
from trionet._protocol.cbor import decode_untrusted, encode
from trionet.sim import Link, open_network

KEY = bytes(range(32))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("ending", ["close", "close a tick later", "return", "shutdown"])
async def test_a_graceful_close_delivers_the_last_state(autojump_clock, ending, seed):
    last, over = "x" * 3000, trio.Event()

    async def player(conn):
        conn.follow(car := conn.spawn(Car()))
        flag = conn.room.world.spawn(Car(place="flag"))
        await conn.receive()
        car.place, car.fuel = last, 3
        conn.room.world.despawn(flag)
        if ending == "close a tick later":
            await conn.server.clock.sleep(1 / 60)
        if ending.startswith("close"):
            conn.close("game over")
        elif ending == "shutdown":
            over.set()
            await trio.sleep(1)

    async def serve(task_status):
        async with trionet.serve(GAME, player, via=net.host("server")):
            task_status.started()
            await over.wait()

    async with open_network(seed=seed) as net, trio.open_nursery() as nursery:
        await nursery.start(serve)
        phone = net.host("phone", link=Link(delay=0.05, loss=0.25))
        async with trionet.connect(GAME, "server", via=phone) as client:
            await client.clock.sleep(2)
            assert len(client.latest()) == 2
            await client.send(Say(text="finish"))
            frames = [frame async for frame in client.frames()]
            for entities in (client.latest(), frames[-1].entities):
                assert [(car.place, car.fuel) for car in entities.values()] == [(last, 3)]
        over.set()


async def test_a_close_that_was_lost_is_repeated(autojump_clock):
    async with stage(timeout=2) as s:
        host = s.host()
        client = await s.join(host, timeout=20)
        host.impair(DEAD)
        await s.sleep(3)
        host.impair(LAN)
        assert await s.until(lambda: client.close_reason) < 0.3
        assert client.close_reason == "timed out: nothing heard for 2 s"


async def killed_and_started_again(net, then, **options):
    """The first server dies without a word."""
    server, phone = net.host("server"), net.host("phone", link=Link(delay=0.05))

    async def first(task_status):
        async with trionet.serve(GAME, drive, via=server, key=KEY, **options):
            task_status.started()
            await trio.sleep(3)
            server.impair(DEAD)
            nursery.cancel_scope.cancel()
            await trio.sleep_forever()

    async def visit():
        async with trionet.connect(GAME, "server", via=phone) as client:
            await trio.sleep(1)
            phone.rebind()  # the token must follow the address
            with pytest.raises(trionet.ConnectionClosed) as caught:
                await client.receive()
            told.append((net.now(), caught.value.reason))

    told = []
    async with trio.open_nursery() as outer:
        async with trio.open_nursery() as nursery:
            await nursery.start(first)
            outer.start_soon(visit)
        await trio.sleep(0.2)
        server.impair(Link())
        async with trionet.serve(GAME, drive, via=server, key=then, **options):
            restarted = net.now()
            await trio.sleep(50)
    return told[0][0] - restarted, told[0][1]


@pytest.mark.parametrize(("resume", "trips"), [(0, 1), (30, 4)])
async def test_a_restarted_server_tells_its_former_players_at_once(autojump_clock, resume, trips):
    async with open_network(seed=1) as net:
        waited, reason = await killed_and_started_again(net, KEY, resume=resume)
    assert waited < trips * 0.1 + 0.05
    assert "restarted" in reason


async def test_a_server_with_another_key_cannot(autojump_clock):
    async with open_network(seed=1) as net:
        waited, reason = await killed_and_started_again(net, KEY[::-1])
    assert waited > 9 and "timed out" in reason


async def test_a_stranger_cannot_draw_a_reset_from_a_server_that_shares_the_key(autojump_clock):
    async def twin():
        async with trionet.serve(GAME, drive, via=s.net.host("twin"), key=KEY):
            await trio.sleep_forever()

    async with stage(key=KEY) as s:
        s.nursery.start_soon(twin)
        fates = []
        s.net._observers.append(fates.append)
        client = await s.join()
        overheard = [fate for fate in fates if fate.source[0] == "player1"][-1]
        s.net.host("stranger")
        for server in ("twin", "server"):
            s.net._inject(overheard.data, ("stranger", 1), (server, 7777))
        await s.sleep(0.1)
        [answer] = [fate.data for fate in fates if fate.destination[0] == "stranger"]
        assert decode_untrusted(answer)[1] == 6 and len(answer) < len(overheard.data)
        for forged in (answer, encode([1, 6, bytes(16)])):
            s.net._inject(forged, overheard.destination, overheard.source)
        await s.sleep(1)
        assert client.close_reason is None
