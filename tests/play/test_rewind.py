"""Lag compensation: the server judges a shot by what the shooter saw."""

import itertools
import math

import pytest
from inside import session_of
from play_stage import (
    DT,
    EACH_WAY,
    IN_TOTAL,
    Keys,
    Runner,
    Target,
    frames_for,
    game_of,
    measure_hits,
    playing,
    ticks_for,
)

import trionet
from trionet._protocol.cbor import encode


@pytest.mark.parametrize(
    ("link", "seed", "fps"), [(EACH_WAY, 1, None), (IN_TOTAL, 2, 144), (EACH_WAY, 3, 20)]
)
async def test_shots_at_the_drawn_centre_hit_only_with_rewind(autojump_clock, link, seed, fps):
    rewound, present = await measure_hits(link, seed, 12, fps=fps)
    assert rewound >= 0.99
    assert present < 0.01


@pytest.mark.parametrize("tick_rate", [20, 60])
@pytest.mark.parametrize("mouse", ["still", "tracking"])
async def test_a_click_between_ticks_keeps_its_aim_and_its_moment(autojump_clock, tick_rate, mouse):
    misses, clicks, frames = [], [], itertools.count()

    def referee(play, tick):
        if len(play.server.world) < 2:
            play.target = play.server.world.spawn(Target())
        play.target.position = (20 * tick.time, 0, 0)
        if (keys := play.conn.input).jump:
            assert keys.aim in clicks
            misses.append(math.dist(play.conn.rewind()[play.target.id].position, keys.aim))

    def frame(_):
        drawn = play.client.view()[play.target.id].position
        if click := next(frames) % 17 == 0:
            clicks.append(drawn)
        play.client.submit(Keys(aim=drawn if mouse == "tracking" else clicks[-1], jump=click))

    async with playing(game=game_of(tick_rate=tick_rate), each_tick=referee) as play:
        await play.client.clock.sleep(1)
        await frames_for(play.client, 144, 2, frame)
        await play.client.clock.sleep(0.5)
    assert len(misses) == len(clicks) > 15
    assert max(misses) < 20 / tick_rate / 256 + 0.002  # the step in which a moment is sent


async def compare_views(play, seconds):
    """Pairs of what the client drew and what `rewind` gave for that input, less its own entity."""
    seen = {}

    def each(tick):
        seen[tick.number] = dict(play.client.view())
        play.client.submit(Keys(stamp=tick.number))

    await ticks_for(play.client, seconds, each)
    await play.client.clock.sleep(0.3)
    return [(view, play.rewound[number]) for number, view in seen.items()]


def remember(play, tick):
    vars(play).setdefault("rewound", {})[tick.number] = dict(play.conn.rewind())


async def test_rewind_gives_the_view_through_spawns_despawns_changes_and_teleports(autojump_clock):
    def churn(play, tick):
        world, random = play.server.world, play.server.random
        remember(play, tick)
        for target in [entity for entity in world.values() if isinstance(entity, Target)]:
            target.position = (target.position[0] + 0.1, 0, 0)
            match random.randrange(60):
                case 0:
                    world.despawn(target)
                case 1:
                    world.teleport(target, (random.uniform(-50, 50), 0, 0))
                case 2:
                    target.label = str(tick.number)
        if tick.number % 7 == 0:
            world.spawn(Target())

    async with playing(each_tick=churn) as play:
        await play.client.clock.sleep(1)
        pairs = await compare_views(play, 3)
    assert len({key for view, _ in pairs for key in view}) > 20
    for view, past in pairs:
        assert view.keys() == past.keys()
        for key, entity in view.items():
            assert getattr(entity, "label", "") == getattr(past[key], "label", "")
            assert math.dist(entity.position, past[key].position) < 0.002


async def test_rewind_holds_only_what_the_player_may_see(autojump_clock):
    async with playing(game=game_of(zones=trionet.Zones(size=10))) as play:
        spawn = play.server.world.spawn
        near, hidden = spawn(Runner(stamina=3)), spawn(Target())
        spawn(Target(position=(500, 0, 0)))
        play.conn.hide(hidden)
        play.conn.entity.stamina = 7
        await play.client.clock.sleep(1)
        past = play.conn.rewind()
        assert {key: e.stamina for key, e in past.items()} == {play.client.self_id: 7, near.id: 0}
        with pytest.raises(trionet.UsageError, match="read-only"):
            past[near.id].jumps = 1
        play.conn.unfollow()
        await play.client.clock.sleep(0.2)
        assert not play.conn.rewind()


@pytest.mark.parametrize("fate", ["teleport", "hide"])
async def test_a_rewound_child_has_the_parent_of_that_moment(autojump_clock, fate):
    async with playing(game=game_of(zones=trionet.Zones(size=10))) as play:
        world = play.server.world
        cart = world.spawn(Target(position=(3, 0, 0)))
        rider = world.spawn(Target(parent=cart, position=(0, 1, 0)))
        await play.client.clock.sleep(1)
        rider.parent = None
        world.teleport(cart, (900, 0, 0)) if fate == "teleport" else play.conn.hide(cart)
        await play.client.clock.sleep(0.12)
        past = play.conn.rewind()
        assert trionet.locate(past[rider.id], past)[0] == (3, 1, 0)


@pytest.mark.parametrize("max_rewind", [0, 0.1, 0.5])
async def test_no_claim_goes_further_back_than_the_cap(autojump_clock, max_rewind):
    ages = []

    def tell_time(play, tick):
        clock = play.conn.entity
        if play.conn.input.stamp == 1:
            ages.append(tick.time - play.conn.rewind()[clock.id].position[1])
        clock.position = (0, tick.time, 0)

    def cheat(tick):
        session_of(play.client).send_input(
            encode([tick.number, [2**24], [[0, 0, 1, [0, 0, 0], False]]])
        )

    async with playing(each_tick=tell_time, serve={"max_rewind": max_rewind}) as play:
        await play.client.clock.sleep(1)
        await ticks_for(play.client, 0.5, cheat)
    # The tick in progress has no frame yet, so the least age is one tick.
    assert ages == pytest.approx([max(max_rewind, DT)] * max(len(ages), 20), abs=0.001)
