"""Shared prediction, as players see it over a 150 ms round trip."""

import math

import pytest
from pitch_game import (
    CLEAN,
    DT,
    GAME,
    LOSSY,
    ROCKET_SPEED,
    SPEED,
    Ball,
    Car,
    Controls,
    Plan,
    Rocket,
    Score,
    drive,
    game_of,
    longest_step,
    play,
    simulate,
    spying,
)
from room_game import DEAD, stage

import trionet
from trionet.sim import Link


def pitch(game=GAME, **options):
    return stage(drive, game=game, **options)


async def settled(s, link=CLEAN, **options):
    client = await s.join(s.host(link), **options)
    await play(client, 40)
    return client


@pytest.mark.parametrize("seed", [1, 2])
async def test_the_ball_moves_on_the_tick_that_the_car_hits_it(seed, autojump_clock):
    async with pitch(seed=seed) as s:
        ball = s.server.world.spawn(Ball(position=(2, 0)))
        client = await settled(s, LOSSY)
        views = await play(client, 30, lambda n: Controls(x=1))
        touched = next(n for n, view in enumerate(views) if view[client.self_id].position[0] > 1)
        moved = next(n for n, view in enumerate(views) if view[ball.id].position != (2, 0))
        assert moved == touched == 10


async def test_one_player_and_a_ball_are_never_corrected_or_replayed(autojump_clock):
    calls = []
    async with pitch() as s:
        ball = s.server.world.spawn(Ball(position=(2, 0)))
        async with trionet.connect(spying(calls), "server", via=s.host(CLEAN)) as client:
            await play(client, 40)
            calls.clear()
            await play(client, 120, lambda n: Controls(x=math.cos(n / 40)))
            assert len(calls) == 120
            assert client.stats.corrections == 0
            views = await play(client, 200)
            assert ball.position[0] > 5
            assert views[-1][client.self_id] == s.conn_of(client).entity


@pytest.mark.parametrize("seed", [1, 3])
async def test_a_rocket_appears_at_once_and_meets_the_servers(seed, autojump_clock):
    async with pitch(seed=seed) as s:
        score = s.server.world.spawn(Score())
        client = await settled(s, LOSSY)
        views = await play(client, 80, lambda n: Controls(fire=n == 5))
        rockets = [list(view.of(Rocket).values()) for view in views]
        assert list(map(len, rockets)) == [0] * 5 + [1] * 59 + [0] * 16
        heights = [found[0].position[1] for found in rockets if found]
        assert heights == pytest.approx([ROCKET_SPEED * DT * n for n in range(1, 60)])
        assert rockets[60][0].id == client.self_id + 1
        assert score.shots == views[-1][score.id].shots == 1
        assert client.stats.corrections == 0


async def test_a_spawn_that_the_server_makes_later_glides_to_its_place(autojump_clock):
    async with pitch() as s:
        client = await settled(s)
        car = s.conn_of(client).entity

        async def jam():
            async for tick in s.server.ticks():
                if tick.number == last + 1:
                    car.cooldown = 4

        async for tick in client.ticks():
            last = tick.number
            break
        s.nursery.start_soon(jam)
        views = await play(client, 50, lambda n: Controls(hold=1 <= n <= 6))
        rockets = [list(view.of(Rocket).values()) for view in views[1:]]
        assert set(map(len, rockets)) == {1}
        path = [rocket.position for [rocket] in rockets]
        assert path[-1][1] == pytest.approx(ROCKET_SPEED * DT * (49 - 3))
        assert longest_step(path) < 1.01 * ROCKET_SPEED * DT


async def test_a_wrong_guess_goes_away(autojump_clock):
    def no_rockets(world, inputs, dt):
        simulate(world, dict.fromkeys(inputs, Controls()), dt)

    async with (
        pitch(game_of(no_rockets)) as s,
        trionet.connect(GAME, "server", via=s.host(CLEAN)) as client,
    ):
        await play(client, 40)
        views = await play(client, 40, lambda n: Controls(fire=n == 0))
        counts = [len(view.of(Rocket)) for view in views]
        assert counts == sorted(counts, reverse=True)
        assert 9 <= sum(counts) <= 18


async def test_two_players_who_hold_fire_see_each_rocket_once(autojump_clock):
    async with pitch() as s:
        a, b = await settled(s, LOSSY), await settled(s, LOSSY)
        s.nursery.start_soon(play, b, 200, lambda n: Controls(hold=True))
        views = await play(a, 150, lambda n: Controls(hold=True))
        assert {len(view.of(Rocket)) for view in views[90:]} <= {10, 11, 12}
        for view in views:
            places = [rocket.position for rocket in view.of(Rocket).values()]
            assert len(set(places)) == len(places)


async def test_a_correction_fades_and_a_teleport_does_not(autojump_clock):
    async with pitch() as s:
        ball = s.server.world.spawn(Ball(position=(0, 50)))
        client = await settled(s)
        ball.position = (3, 50)
        path = [view[ball.id].position for view in await play(client, 30)]
        assert (path[0], path[-1]) == ((0, 50), (3, 50))
        assert longest_step(path) < 0.4
        assert client.stats.corrections == 1
        s.server.world.teleport(ball, (9, 50))
        assert {view[ball.id].position[0] for view in await play(client, 30)} == {3, 9}


async def test_a_teleport_in_simulate_is_never_drawn_in_between(autojump_clock):
    async with pitch() as s:
        client, seen = await settled(s), []
        client.submit(Controls(warp=True))
        async for _ in client.pace(144):
            seen.append(client.me.position[0])
            if len(seen) == 80:
                break
        assert set(seen) - {0} == {20}
        assert seen.count(0) <= 3
        assert client.stats.corrections == 0


async def test_others_inputs_are_relayed_without_secrets_or_actions(autojump_clock):
    calls, plan = [], Plan(lane=3, target="left post")
    pressed = Controls(x=1, pin=1234, fire=True, plan=plan, plans=(plan, plan))
    async with pitch() as s:
        other = await settled(s)
        async with trionet.connect(spying(calls), "server", via=s.host(CLEAN)) as client:
            s.nursery.start_soon(play, other, 500, lambda n: pressed)
            views = await play(client, 70, lambda n: Controls(pin=7))
            told = Controls(x=1, plan=Plan(lane=3), plans=(Plan(lane=3),) * 2)
            assert list(calls[-1].items()) == [
                (other.self_id, told),
                (client.self_id, Controls(pin=7)),
            ]
            assert all(call.get(other.self_id) in (None, Controls(), told) for call in calls)
            # The other car is drawn in this client's present, ahead of the server.
            seen, car = views[-1][other.self_id], s.conn_of(other).entity
            assert 0.07 < (seen.position[0] - car.position[0]) / SPEED < 0.15
            assert (seen.fuel, views[-1][client.self_id].fuel) == (0, 500)


async def test_entities_enter_and_leave_the_view(autojump_clock):
    async with pitch(game_of(zones=trionet.Zones(size=4, radius=1))) as s:
        ball = s.server.world.spawn(Ball(position=(10, 3)))
        client = await settled(s, LOSSY)
        views = await play(client, 240, lambda n: Controls(x=1))
        seen = "".join(str(int(ball.id in view)) for view in views)
        assert seen.strip("0") == "1" * seen.count("1") != ""
        assert seen[0] == seen[-1] == "0"
        assert longest_step([view[client.self_id].position for view in views]) < 1.2 * SPEED * DT


async def test_a_child_that_is_not_predicted_comes_and_goes_with_its_parent(autojump_clock):
    async with pitch() as s:
        rocket = s.server.world.spawn(Rocket(life=120))
        flame = s.server.world.spawn(Score(parent=rocket))
        views = await play(await settled(s), 80)
        assert {tuple(id in view for id in (rocket.id, flame.id)) for view in views} == {
            (True, True),
            (False, False),
        }


async def test_a_hidden_players_input_is_not_relayed(autojump_clock):
    calls = []
    async with pitch() as s:
        other = await settled(s)
        async with trionet.connect(spying(calls), "server", via=s.host(CLEAN)) as client:
            await play(client, 30)
            s.conn_of(client).hide(s.conn_of(other).entity)
            views = await play(client, 30)
            assert list(calls[-1]) == list(views[-1]) == [client.self_id]


async def test_one_player_steers_two_entities(autojump_clock):
    async with pitch() as s:
        client = await settled(s)
        second = (conn := s.conn_of(client)).spawn(Car(position=(0, 9)))
        conn.steer(second)
        await play(client, 20)
        views = await play(client, 30, lambda n: Controls(x=1))
        assert views[0][second.id].position == (0.1, 9)
        await play(client, 20)
        assert second.position[0] == conn.entity.position[0] == 3
        assert client.stats.corrections == 0
        conn.steer()
        await play(client, 30, lambda n: Controls(x=1))
        assert second.position[0] == 3 < conn.entity.position[0]


async def test_each_room_is_simulated_and_a_move_starts_afresh(autojump_clock):
    duel = trionet.RoomType("duel", drive)
    async with pitch(rooms=[duel]) as s:
        s.server.world.spawn(Rocket(life=9999))
        room = await s.server.create_room("duel")
        ball = room.world.spawn(Ball(position=(2, 0)))
        client = await settled(s)
        s.conn_of(client).move(room)
        [*_, view] = await play(client, 40)
        assert {type(entity) for entity in view.values()} == {Car, Ball}
        views = await play(client, 40, lambda n: Controls(x=1))
        assert views[11][ball.id].position[0] > 2
        assert ball.position[0] > 2


async def test_prediction_goes_on_after_a_resume(autojump_clock):
    async with pitch(resume=30, timeout=1) as s:
        client = await s.join(host := s.host(CLEAN), timeout=1)
        await play(client, 40, lambda n: Controls(x=1))
        host.impair(up=DEAD, down=DEAD)
        await s.sleep(4)
        assert not client.online
        host.impair(up=CLEAN, down=CLEAN)
        await s.until(lambda: client.online)
        await s.sleep(1)
        views = await play(client, 40, lambda n: Controls(fire=n == 0))
        assert [len(view.of(Rocket)) for view in views] == [1] * 40
        assert client.me.position == s.conn_of(client).entity.position


async def test_without_prediction_everything_is_interpolated(autojump_clock):
    async with pitch() as s:
        client = await settled(s, predict=False)
        views = await play(client, 40, lambda n: Controls(fire=n == 0))
        assert [len(views[n].of(Rocket)) for n in (0, 9, 39)] == [0, 0, 1]
        client.predict = True
        await play(client, 5)
        assert (await play(client, 1, lambda n: Controls(x=1)))[0][client.self_id].position[0] > 0


async def test_spawns_meet_the_servers_when_snapshots_come_in_parts(autojump_clock):
    async with pitch(game_of(zones=trionet.Zones(size=4, radius=3)), mtu=600) as s:
        crowd = [s.server.world.spawn(Score(position=(n % 20 - 10, n // 20))) for n in range(160)]

        async def stir():
            async for _ in s.server.ticks():
                s.server.world.table(Score).angle = [s.server.random.random() for _ in crowd]

        s.nursery.start_soon(stir)
        client = await settled(s, Link(delay=0.075, loss=0.1))
        views = await play(client, 58, lambda n: Controls(fire=n % 6 == 0))
        assert [len(view.of(Rocket)) for view in views] == [n // 6 + 1 for n in range(58)]
