"""A room's loop, its end, its failures, and players who move between rooms."""

import gc
import logging
import weakref

import pytest
import trio
from room_game import DEAD, DUEL, GAME, LAN, Car, Keys, Say, drive, stage

import trionet
from trionet import RoomType
from trionet.sim import Link


async def test_a_room_is_set_up_before_its_handlers_and_ends_with_its_loop(autojump_clock):
    async def match(room):
        ball = room.world.spawn(Car(place="ball"))
        async for tick in room.ticks():
            ball.position = (tick.number, 0)
            if room.stats.clients == 2:
                room.broadcast(Say(text="only you"), to=room.connections[:1])
                room.broadcast(Say(text="over"))
                ball.place = "in the net"
                return

    async def player(conn):
        assert [car.place for car in conn.room.world.values()][:1] == ["ball"]
        await drive(conn)

    async with stage(None, rooms=[RoomType("match", player, loop=match)]) as s:
        a, b = await s.join(room="match"), await s.join(room="match")
        assert [m.text async for m in a] == ["only you", "over"]
        assert [m.text async for m in b] == ["over"]
        assert a.close_reason == "the room closed"
        assert "in the net" in [car.place for car in a.latest().values()]
        assert not s.server.rooms


async def test_a_room_made_on_demand_lingers_and_one_made_by_the_game_lasts(autojump_clock):
    async with stage(None, rooms=[RoomType("duel", drive, linger=3)]) as s:
        lasting = await s.server.create_room("duel", listed=False)
        async with s.connect(room="duel") as client:
            code = client.room.code
        await s.sleep(2)
        async with s.connect(code=code):
            await s.sleep(5)
        await s.sleep(2.5)
        assert code in s.server.rooms
        await s.sleep(1)
        assert list(s.server.rooms.values()) == [lasting]
        lasting.close("enough")
        assert (lasting.close_reason, s.server.rooms) == ("enough", {})


async def test_a_closed_room_lets_its_loop_finish_and_is_then_freed(autojump_clock):
    saved = []

    async def match(room):
        room.nursery.start_soon(trio.sleep_forever)
        room.world.spawn(Car())
        async for _ in room.ticks():
            pass
        await trio.sleep(1)
        saved.append(len(room.world))

    async with stage(None, rooms=[RoomType("match", drive, loop=match)]) as s:
        tasks = trio.lowlevel.current_statistics().tasks_living
        room = await s.server.create_room("match")
        async with s.connect(code=room.code):
            room.close()
            await s.sleep(2)
        assert saved == [1]
        assert trio.lowlevel.current_statistics().tasks_living == tasks
        await s.sleep(3)
        freed = weakref.ref(room)
        del room
        gc.collect()
        assert freed() is None


async def fail_soon(room):
    await trio.sleep(0.3)
    if room.options["bad"]:
        raise KeyError("oops")
    await trio.sleep_forever()


async def fail_in_a_task(room):
    room.nursery.start_soon(fail_soon, room)
    await trio.sleep_forever()


@pytest.mark.parametrize("loop", [fail_soon, fail_in_a_task])
async def test_an_exception_closes_one_real_room_and_the_others_play_on(caplog, loop):
    async with trionet.serve(GAME, rooms=[RoomType("r", drive, loop=loop)], port=0) as server:
        where = GAME, "127.0.0.1", server.port
        async with trionet.connect(*where, room="r", options={"bad": False}) as good:
            with pytest.raises(trionet.TrionetError, match="hit an error in this room"):
                async with trionet.connect(*where, room="r", options={"bad": True}) as bad:
                    await bad.receive()
            await good.send(Say(text="hi"))
            assert await good.receive() == Say(text="r:hi")
            assert list(server.rooms) == [good.room.code]
    assert [r.exc_info[0] for r in caplog.records if r.levelno == logging.ERROR] == [KeyError]


async def test_an_exception_in_a_room_fails_a_simulated_run(autojump_clock):
    with pytest.raises(KeyError, match="oops"):
        async with stage(None, rooms=[RoomType("r", drive, loop=fail_soon)]) as s:
            await s.server.create_room("r", options={"bad": True})
            await s.sleep(1)


async def test_a_room_that_waits_in_its_loop_holds_up_no_other(autojump_clock):
    seen = {True: [], False: []}

    async def match(room):
        async for tick in room.ticks():
            seen[room.options["slow"]].append((tick, room.server.clock.now() - tick.time))
            if room.options["slow"]:
                await room.server.clock.sleep(0.5)

    async with stage(None, rooms=[RoomType("r", drive, loop=match)]) as s:
        for slow in seen:
            await s.server.create_room("r", options={"slow": slow})
        await s.sleep(3)
    assert len(seen[False]) >= 179
    assert all(not tick.skipped and late < 0.001 for tick, late in seen[False][1:])
    assert {tick.skipped for tick, _ in seen[True][1:]} <= {29, 30}


async def test_from_lobby_to_match_and_back_on_one_connection(autojump_clock):
    ended = []

    async def lobby(conn):
        conn.nursery.start_soon(trio.sleep_forever)
        try:
            await drive(conn)
        finally:
            ended.append(conn.room.type)

    async with stage(lobby, rooms=[DUEL]) as s:
        client = await s.join()
        await s.sleep(0.3)
        [conn], room = s.server.connections, await s.server.create_room("duel")
        assert (client.room.type, conn.room) == ("", s.server.room)
        for target, place in ((room, "duel"), (s.server.room, "lobby"), (room, "duel")):
            former = conn.room
            conn.move(target)
            assert conn.room is target and target.connections == (conn,)
            assert not former.connections and not former.world
            await client.send(Say(text="where"))
            assert await client.receive() == Say(text=f"{place}:where")
            assert client.room.code == target.code, "the move is known before the room speaks"
            await s.sleep(0.4)
            assert [(car.place, car.fuel) for car in client.view().values()] == [(place, 77)]
        assert ended == ["duel", "duel"]
        assert client.close_reason is None


async def test_a_handler_may_move_its_own_player_and_return(autojump_clock):
    async def lobby(conn):
        conn.move(await conn.server.create_room("duel"))

    async with stage(lobby, rooms=[DUEL]) as s:
        client = await s.join()
        await client.send(Say(text="hi"))
        assert await client.receive() == Say(text="duel:hi")


async def test_a_move_that_cannot_be_made_changes_nothing(autojump_clock):
    async with stage(rooms=[DUEL]) as s:
        for _ in range(3):
            await s.join()
        a, b, c = s.server.connections
        room, closed = await s.server.create_room("duel"), await s.server.create_room("duel")
        room.locked = True
        closed.close()
        a.move(room)
        b.move(room)
        for target, why in ((room, "is full"), (closed, "has closed"), ("duel", "takes a Room")):
            with pytest.raises(trionet.UsageError, match=why):
                c.move(target)
        await s.sleep(0.2)
        assert s.server.connections == (c,) and c.entity.place == "lobby"


@pytest.mark.parametrize("seed", range(6))
async def test_nothing_of_the_old_room_is_drawn_and_no_old_input_steers(autojump_clock, seed):
    async with stage(rooms=[DUEL], seed=seed) as s:
        host = s.host()
        client = await s.join(host)
        host.impair(Link(delay=0.06, jitter=0.02, loss=0.2, reorder=0.3, duplicate=0.1))
        for _ in range(5):
            s.server.world.spawn(Car(place="lobby"))
        [conn], room = s.server.connections, await s.server.create_room("duel")
        client.submit(Keys(x=5))
        await s.sleep(2)
        assert conn.entity.position[0] > 5
        frames = client.frames()
        conn.move(room)
        await s.until(lambda: client.room.type == "duel")
        for _ in range(150):
            for entities in (client.view(), client.latest()):
                assert {car.place for car in entities.values()} <= {"duel"}
            await s.sleep(0.02)
        assert [car.place for car in (await anext(frames)).entities.values()] == ["duel"]
        assert conn.entity.position == client.view()[client.self_id].position == (0, 0)
        client.submit(Keys(x=5))
        await s.sleep(1)
        assert conn.entity.position[0] > 2


async def test_a_player_who_is_moved_while_away_comes_back_to_the_new_room(autojump_clock):
    async with stage(rooms=[DUEL], resume=30, timeout=2) as s:
        host = s.host()
        client = await s.join(host, timeout=2)
        [conn] = s.server.connections
        host.impair(DEAD)
        await s.sleep(4)
        conn.move(await s.server.create_room("duel"))
        conn.send_nowait(Say(text="moved"))
        await s.sleep(4)
        host.impair(LAN)
        assert await client.receive() == Say(text="moved")
        assert client.room.type == "duel"
        await s.sleep(0.5)
        assert [car.place for car in client.view().values()] == ["duel"]
