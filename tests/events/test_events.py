"""Events reach those who should hear of them, when their view shows the tick."""

import pytest
from room_game import DEAD, LAN, Car, stage

import trionet
from trionet.sim import Link


class Rocket(trionet.Entity2D):
    pass


class Boom(trionet.Message):
    tick: int = 0
    rocket: int = 0


class Puff(trionet.Message, delivery="unreliable"):
    sizes: list[int] = []


TYPES = {"entities": [Car, Rocket], "messages": [Boom, Puff]}
GAME = trionet.Game(**TYPES, zones=trionet.Zones(size=10, radius=1))


async def watch(conn):
    conn.watch((0, 0))
    await conn.receive()


async def heard(s, *clients):
    await s.sleep(1)
    return [[event.tick for event in client.events()] for client in clients]


@pytest.mark.parametrize("loss", [0, 0.2])
@pytest.mark.parametrize("view_first", [True, False])
async def test_an_event_comes_once_with_its_tick_and_its_entities(autojump_clock, loss, view_first):
    async with stage(watch, game=GAME) as s:
        client, sent, got = await s.join(s.host(Link(delay=0.075, loss=loss))), [], []

        async def loop():
            async for tick in s.server.ticks():
                if tick.number % 7 == 0 and len(sent) < 30:
                    rocket = s.server.world.spawn(Rocket())
                    sent.append(Boom(tick=tick.number, rocket=rocket.id))
                    s.server.world.emit(sent[-1], at=rocket)

        await s.sleep(1)
        s.nursery.start_soon(loop)
        async for _ in client.pace(100):
            view = client.view() if view_first else None
            for event in client.events():
                late = client.clock.render_time() - event.tick / 60
                assert -1e-9 < late < (2 if loss else 0.0111)
                assert event.rocket in (view or client.view())
                got.append(event)
            client.view()
            if len(got) == 30:
                break
        assert got == sent


async def test_an_event_goes_to_those_who_see_where_it_happens(autojump_clock):
    async with stage(watch, game=GAME) as s:
        clients = [await s.join() for _ in range(4)]
        _, far, blind, out = s.server.connections
        far.watch((100, 0))
        out.unfollow()
        world = s.server.world
        secret, old = world.spawn(Rocket()), world.spawn(Rocket(position=(100, 0)))
        child = world.spawn(Rocket(position=(100, 0), parent=secret))
        blind.hide(secret)
        await s.sleep(1)
        world.emit(Boom(tick=1))
        world.emit(Boom(tick=2), at=(105, 0))
        world.emit(Boom(tick=3), at=child)
        world.despawn(old)
        world.emit(Boom(tick=4), at=old)
        world.emit(Boom(tick=5), at=(brief := world.spawn(Rocket())))
        blind.hide(brief)
        world.despawn(brief)
        world.emit(Boom(tick=6), at=world.spawn(Rocket(position=(50, 0), bounds=(45, 1))))
        world.emit(Boom(tick=7), at=secret)
        world.teleport(secret, (100, 0))
        world.emit(Boom(tick=8), at=(1e308, 0))
        assert await heard(s, *clients) == [[1, 3, 5, 6, 7], [1, 2, 3, 4, 6, 7], [1, 6], [1]]


async def test_an_event_is_a_reliable_copy_and_a_bad_one_is_refused_at_once(autojump_clock):
    async with stage(watch, game=GAME) as s:
        client, world, puff = await s.join(s.host(Link(loss=0.3))), s.server.world, Puff()
        for size in range(20):
            puff.sizes.append(size)
            world.emit(puff)
            await s.sleep(0.05)
        await s.sleep(3)
        assert [len(event.sizes) for event in client.events()] == list(range(1, 21))
        for at in [(1, 2, 3), (float("nan"), 0), "12", 7, Rocket()]:
            with pytest.raises(trionet.UsageError):
                world.emit(puff, at=at)
        with pytest.raises(trionet.UsageError, match="not the class"):
            world.emit(Puff)


async def test_unread_events_are_bounded_and_the_newest_stay(autojump_clock):
    async with stage(watch, game=GAME) as s:
        client = await s.join(limits=trionet.Limits(unread=41_000))
        for number in range(1000):
            s.server.world.emit(Boom(tick=number))
        [ticks] = await heard(s, client)
        assert ticks == list(range(900, 1000))
        assert client.stats.drops["unread"] == 900


async def test_a_move_leaves_the_old_rooms_events_behind(autojump_clock):
    async with stage(watch, game=GAME, rooms=[trionet.RoomType("duel", watch)]) as s:
        host = s.host()
        client, room = await s.join(host), await s.server.create_room("duel")
        s.server.world.emit(Boom(tick=1))  # arrives, and is not read
        await s.sleep(0.5)
        host.impair(link=DEAD)
        s.server.world.emit(Boom(tick=2))  # is still under way
        await s.sleep(0.2)
        host.impair(link=LAN)
        s.server.world.emit(Boom(tick=3))
        s.server.connections[0].move(room)
        room.world.emit(Boom(tick=4))
        await s.sleep(2)
        assert await heard(s, client) == [[4]]


async def test_events_outlast_a_lost_link(autojump_clock):
    async with stage(watch, game=GAME, resume=30, timeout=3) as s:
        client = await s.join(host := s.host(), timeout=3)
        host.impair(link=DEAD)
        for number in range(6):
            s.server.world.emit(Boom(tick=number))
            await s.sleep(1)
        host.impair(link=LAN)
        await s.until(lambda: client.online)
        assert await heard(s, client) == [list(range(6))]


@pytest.mark.parametrize("game", [GAME, trionet.Game(messages=[Boom])])
async def test_the_last_event_is_delivered_before_a_close(autojump_clock, game):
    async def handler(conn):
        await conn.receive()
        conn.room.world.emit(Boom(tick=9))

    async with stage(handler, game=game) as s:
        client = await s.join()
        await client.send(Boom())
        assert [message async for message in client] == []
        assert list(client.events()) == [Boom(tick=9)]
