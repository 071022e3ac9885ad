"""Prediction: immediate, exact while nothing interferes, and smooth when something does."""

import itertools
import math

import pytest
from play_stage import (
    CLEAN,
    DT,
    EACH_WAY,
    SPEED,
    Keys,
    Runner,
    Target,
    frames_for,
    game_of,
    own,
    playing,
    skate,
    ticks_for,
    walk,
    weave,
)

import trionet
from trionet.sim import Link


class Tank(trionet.Entity2D):
    trail: list[int] = []


def drive(tank, keys, dt):
    tank.angle += keys.x * 9 * dt
    x, y = tank.position
    tank.position = x + math.cos(tank.angle) * dt, y + math.sin(tank.angle) * dt
    if keys.stamp % 20 == 0:
        tank.trail = [*tank.trail[-2:], keys.stamp]


async def record(play, seconds, keys=weave):
    """Where the player's entity is drawn, by tick."""
    drawn = {}

    def each(tick):
        play.client.submit(keys(tick) if callable(keys) else keys)
        drawn[tick.number] = own(play.client).position

    await ticks_for(play.client, seconds, each)
    return drawn


def steps(positions):
    return [math.dist(a, b) for a, b in itertools.pairwise(positions)]


async def test_own_movement_shows_in_the_same_pass(autojump_clock):
    async with playing(EACH_WAY) as play:
        await play.client.clock.sleep(1)
        drawn = await record(play, 0.05, Keys(x=1))
        assert drawn[min(drawn)] == (SPEED * DT, 0, 0)
        assert play.conn.entity.position == (0, 0, 0)


async def test_without_prediction_it_takes_a_round_trip_and_more(autojump_clock):
    async with playing(connect={"predict": False}) as play:
        await play.client.clock.sleep(1)
        assert set((await record(play, 0.2, Keys(x=1))).values()) == {(0, 0, 0)}
        play.client.predict = True
        await record(play, 0.2, Keys(x=1))
        assert own(play.client).position[0] > play.conn.entity.position[0]
        play.client.predict = False
        assert own(play.client).position[0] < play.conn.entity.position[0]


@pytest.mark.parametrize("fps", [30, 60, 144])
async def test_own_movement_is_prompt_and_even_at_any_frame_rate(autojump_clock, fps):
    async with playing(CLEAN) as play:
        await play.client.clock.sleep(3)
        drawn = []

        def frame(_):
            play.client.submit(Keys(x=1))
            drawn.append(own(play.client).position)

        await frames_for(play.client, fps, 1, frame)
        # An input waits for its tick, which above the tick rate is more than a frame away.
        assert drawn[math.ceil(fps * DT)][0] > 0
        assert steps(drawn[5:]) == pytest.approx([SPEED / fps] * (len(drawn) - 6), rel=0.05)


@pytest.mark.parametrize(
    "game",
    [
        game_of(skate),
        game_of(skate, precision=0.25, zones=trionet.Zones(size=2)),
        game_of(drive, entities=[Tank], precision=0.1),
    ],
    ids=["momentum", "coarse", "flat"],
)
async def test_with_no_input_missed_prediction_is_exact(autojump_clock, game):
    for seed in range(5):
        async with playing(EACH_WAY, game=game, seed=seed) as play:
            await play.client.clock.sleep(1)
            drawn = await record(play, 5)
            await record(play, 0.3)
            missed, corrections = play.conn.stats.inputs_missed, play.client.stats.corrections
        if not missed:
            break
    assert (missed, corrections) == (0, 0)
    assert drawn == {number: play.positions[number] for number in drawn}


@pytest.mark.parametrize("roomy", [True, False])
async def test_prediction_works_when_a_block_takes_many_datagrams(autojump_clock, roomy):
    def stir(play, tick):
        play.server.world.table(Target).position[:, 1] = [
            play.server.random.uniform(0, 9) for _ in range(len(play.server.world) - 1)
        ]

    game = game_of(zones=trionet.Zones())
    serve = {"bandwidth": None if roomy else 100_000}
    async with playing(game=game, each_tick=stir, serve=serve) as play:
        for _ in range(300):
            play.server.world.spawn(Target())
        await play.client.clock.sleep(0.5)
        play.server.world.despawn(play.conn.entity)
        # In a zone of its own, so that its page is the last to be sent.
        play.conn.follow(play.conn.spawn(Runner(position=(40, 0, 0))))
        await play.client.clock.sleep(1 if roomy else 4.5)
        drawn = await record(play, 0.5)
        await play.client.clock.sleep(0.3)
        assert drawn == {number: play.positions[number] for number in drawn}


async def test_a_knock_back_is_one_correction_and_glides(autojump_clock):
    async with playing() as play:
        await play.client.clock.sleep(1)
        drawn = await record(play, 0.3, Keys(x=1))
        x, y, z = play.conn.entity.position
        play.conn.entity.position = (x, y, z + 1)
        drawn |= await record(play, 0.6, Keys(x=1))
        await play.client.clock.sleep(0.3)
        assert play.client.stats.corrections == 1
        sideways = [b[2] - a[2] for a, b in itertools.pairwise(drawn.values())]
        assert 0 < max(sideways) < 0.13
        assert drawn[max(drawn)] == play.positions[max(drawn)]


async def test_a_change_that_does_not_move_it_is_no_correction(autojump_clock):
    async with playing() as play:
        await play.client.clock.sleep(1)
        play.conn.entity.jumps = 40
        play.client.submit(Keys(jump=True))
        await play.client.clock.sleep(0.15)
        assert own(play.client).jumps == 41
        assert play.client.stats.corrections == 0


async def test_a_teleport_is_never_smoothed(autojump_clock):
    async with playing(game=game_of(zones=trionet.Zones())) as play:
        await play.client.clock.sleep(1)
        play.server.world.teleport(play.conn.entity, (0, 0, 5000))
        drawn = await record(play, 1, Keys(x=1))
        assert {z for _, _, z in drawn.values()} == {0, 5000}
        assert play.client.stats.corrections == 0


def wrap(runner, keys, dt):
    walk(runner, keys, dt)
    x, y, z = runner.position
    if x > 2:
        trionet.teleport(runner, (x - 2, y + 50, z))


@pytest.mark.parametrize("pushed", [0, 0.7, -0.7])
async def test_a_teleport_in_step_is_a_jump_for_everyone(autojump_clock, pushed):
    """Pushed, the player is wrong about when it will jump, and has to go back or catch up."""
    heights = {"own": set(), "other": set(), "rewound": set()}

    def on_server(play, tick):
        runner = play.conn.entity
        if tick.number % 37 == 0 and play.conn.input.x:
            runner.position = (runner.position[0] + pushed, *runner.position[1:])
        if past := play.server.connections[-1].rewind().get(runner.id):
            heights["rewound"].add(past.position[1])

    def frame(_):
        play.client.submit(Keys(x=1))
        heights["own"].add(own(play.client).position[1])
        heights["other"].add(other.view()[play.client.self_id].position[1])

    game = game_of(wrap)
    async with (
        playing(game=game, each_tick=on_server) as play,
        trionet.connect(game, "server", via=play.net.host("other", link=CLEAN)) as other,
    ):
        await play.client.clock.sleep(1)
        await frames_for(play.client, 144, 4, frame)
        assert pushed or play.client.stats.corrections == 0
    for seen in heights.values():
        assert len(seen) > 5
        assert all(y % 50 == 0 for y in seen)


async def test_a_change_of_parent_in_step_is_a_jump(autojump_clock):
    def board(runner, keys, dt):
        if keys.jump:
            runner.parent, runner.position = keys.stamp, (0, -50, 0)

    async with playing(game=game_of(board)) as play:
        lift = play.server.world.spawn(Target(position=(0, 50, 0)))
        await play.client.clock.sleep(1)
        play.client.submit(Keys(jump=True, stamp=lift.id))
        drawn = []
        await frames_for(play.client, 500, 0.5, lambda _: drawn.append(own(play.client)))
    assert {(me.parent, me.position[1]) for me in drawn} == {(None, 0), (lift.id, -50)}


def test_teleport_moves_a_plain_entity_and_names_a_mistake():
    runner = Runner()
    trionet.teleport(runner, [1, 2, 3])
    assert runner == Runner(position=(1, 2, 3))
    with pytest.raises(trionet.UsageError, match="takes an entity"):
        trionet.teleport(7, (0, 0, 0))


async def test_missed_inputs_are_corrected_without_a_jump(autojump_clock):
    async with playing() as play:
        await play.client.clock.sleep(1)
        play.phone.impair(up=Link(loss=1.0))
        drawn = await record(play, 0.6)
        play.phone.impair(CLEAN)
        drawn |= await record(play, 1)
        await play.client.clock.sleep(0.3)
        assert play.client.stats.corrections > 0
        assert max(steps(drawn.values())) < 3 * SPEED * DT
        assert drawn[max(drawn)] == play.positions[max(drawn)]


async def test_skipping_ahead_on_a_longer_route_is_smooth_and_needs_no_correction(autojump_clock):
    async with playing(Link(delay=0.02)) as play:
        await play.client.clock.sleep(1)
        drawn = await record(play, 0.5, Keys(x=1))
        play.phone.impair(Link(delay=0.12))
        drawn |= await record(play, 1.5, Keys(x=1))
        assert play.client.stats.ticks_skipped > 3
        assert max(steps(drawn.values())) < 2.5 * SPEED * DT


async def test_a_despawned_entity_does_not_jump_back_before_it_goes(autojump_clock):
    async with playing() as play:
        await play.client.clock.sleep(1)
        await record(play, 1, Keys(x=1))
        gone, drawn = play.client.self_id, []
        play.server.world.despawn(play.conn.entity)
        await ticks_for(play.client, 1, lambda _: drawn.append(play.client.view().get(gone)))
        xs = [entity.position[0] for entity in drawn if entity]
        assert xs == sorted(xs)
        assert drawn[len(xs) :] == [None] * (len(drawn) - len(xs)) != []


async def test_following_what_another_spawned_steers_only_if_asked(autojump_clock):
    async with playing() as play:
        cart = play.server.world.spawn(Runner(position=(0, 9, 0)))
        play.conn.follow(cart)
        await play.client.clock.sleep(1)
        assert set((await record(play, 0.5, Keys(x=1))).values()) == {(0, 9, 0)}
        play.conn.follow(cart, steer=True)
        await play.client.clock.sleep(0.5)
        drawn = await record(play, 0.5)
        assert drawn[max(play.positions)] == cart.position != (0, 9, 0)


async def test_a_child_rides_on_the_predicted_entity(autojump_clock):
    async with playing() as play:
        hat = play.conn.spawn(Target(parent=play.conn.entity, position=(0, 2, 0)))
        await play.client.clock.sleep(1)
        await record(play, 0.1, Keys(x=1))
        view = play.client.view()
        x = view[play.client.self_id].position[0]
        assert trionet.locate(view[hat.id], view)[0] == (x, 2, 0) != (0, 2, 0)


async def test_an_error_in_step_reaches_the_caller_of_submit(autojump_clock):
    def fragile(runner, keys, dt):
        if keys.jump:
            raise ZeroDivisionError

    async with playing(game=game_of(fragile)) as play:
        await play.client.clock.sleep(1)
        play.phone.impair(up=Link(loss=1.0))
        with pytest.raises(ZeroDivisionError):
            await record(play, 0.1, Keys(jump=True))
        play.conn.unfollow()  # or the server would fail in the same way
        play.phone.impair(CLEAN)
        play.client.predict = False
