"""Far too little bandwidth, or very few blocks: things get stale, but nothing goes wrong."""

import math
import random

import numpy as np
import pytest
from world_stage import stage

import trionet


class Hero(trionet.Entity):
    stamp: int = 0


class Cart(trionet.Entity):
    stamp: int = 0


class Mob(trionet.Entity):
    blob: bytes = b""


ZONES = trionet.Zones(size=(32, 0, 32), radius=3)
GAME = trionet.Game(entities=[Hero, Cart, Mob], zones=ZONES)


def crowd(world, count, reach):
    """Spawns mobs, and returns what moves them to and fro across borders."""
    noise = np.random.default_rng(1)
    homes, phases = noise.uniform(-reach, reach, (count, 2)), noise.uniform(0, math.tau, count)
    for x, z in homes:
        world.spawn(Mob(position=(x, 0, z)))

    def move(tick):
        position = world.table(Mob).position
        position[:, 0] = homes[:, 0] + 15 * np.sin(tick.time / 3 + phases)
        position[:, 1] = noise.random(count)

    return move


async def stalest(s, client, stamped, each_tick, seconds):
    """The greatest age, in seconds, of what the client had of `stamped`, once it has settled."""
    ages = []
    async for tick in s.server.ticks():
        stamped.stamp = tick.number
        each_tick(tick)
        if tick.time > 3 and (seen := client.latest().get(stamped.id)):
            ages.append((tick.number - seen.stamp) * tick.dt)
        if tick.time > seconds:
            break
    return max(ages)


async def test_what_a_player_rides_comes_first_too(autojump_clock):
    async with stage(GAME, bandwidth=32_000) as s:
        client, conn, _ = await s.join()
        cart = s.world.spawn(Cart())
        conn.follow(conn.spawn(Hero(parent=cart)))
        assert await stalest(s, client, cart, crowd(s.world, 600, 40), 10) < 0.15


@pytest.mark.parametrize("bandwidth", [32_000, 64_000])
async def test_a_large_entity_does_not_hold_up_the_players_own(autojump_clock, bandwidth):
    async with stage(GAME, bandwidth=bandwidth) as s:
        client, conn, _ = await s.join()
        board, draw = s.world.spawn(Mob(position=(60, 0, 60))), random.Random(1)
        conn.follow(hero := conn.spawn(Hero()))
        blobs = []

        def repaint(tick):
            if tick.number % 60 == 0:
                board.blob = draw.randbytes(4000)
                blobs.append(board.blob)

        assert await stalest(s, client, hero, repaint, 20) < 0.15
        assert client.latest()[board.id].blob in blobs[-4:]
        assert conn.stats.bytes_sent < 20 * bandwidth / 8 + 5000  # one burst may be owed


async def test_a_large_entity_of_the_players_own_starves_nothing(autojump_clock):
    async with stage(GAME, bandwidth=32_000) as s:
        client, conn, _ = await s.join()
        cart, draw = s.world.spawn(Cart(position=(60, 0, 60))), random.Random(1)
        conn.follow(me := conn.spawn(Mob()))

        def repaint(tick):
            me.blob = draw.randbytes(300)

        assert await stalest(s, client, cart, repaint, 10) < 1
        assert conn.stats.bytes_sent < 10 * 4000 + 1200


@pytest.mark.parametrize("respawn", [False, True])
async def test_a_players_own_end_comes_first(autojump_clock, respawn):
    async with stage(GAME, bandwidth=32_000) as s:
        client, conn, _ = await s.join()
        conn.follow(hero := conn.spawn(Hero()))
        assert await stalest(s, client, hero, crowd(s.world, 600, 80), 5) < 0.15
        s.world.despawn(hero)
        if respawn:
            conn.follow(conn.spawn(Hero(position=(40, 0, 0))))
        await s.sleep(0.15)
        assert hero.id not in client.latest()


async def test_a_still_newcomer_to_the_view_waits_no_longer_than_the_crowd(autojump_clock):
    async with stage(GAME, bandwidth=32_000) as s:
        client, conn, _ = await s.join()
        s.each_tick(crowd(s.world, 1000, 80))
        conn.watch((0, 0, 0))
        await s.sleep(8)
        tower = s.world.spawn(Cart(position=(70, 0, 0)))
        await s.sleep(8)  # about one round of the far zones
        assert tower.id in client.latest()


async def test_an_entity_that_crosses_into_a_late_zone_does_not_blink(autojump_clock):
    async with stage(GAME, bandwidth=16_000) as s:
        client, conn, _ = await s.join()
        frames = s.record(client)
        s.each_tick(crowd(s.world, 600, 80))
        conn.watch((0, 0, 0))
        await s.sleep(25)
        assert len(client.latest()) == 600
        # Far zones are some 7 s apart here, and one mob crosses twice within that.
        assert sum(len(frame.removed) for frame in frames) <= 1


async def test_what_has_really_gone_is_removed_while_others_keep_crossing(autojump_clock):
    async with stage(GAME, bandwidth=64_000) as s:
        client, conn, _ = await s.join()
        s.each_tick(crowd(s.world, 600, 80))
        leaver, _ = s.world.spawn(Cart()), s.world.spawn(Cart())
        conn.watch((0, 0, 0))
        await s.sleep(5)
        assert leaver.id in client.latest()
        leaver.position = (500, 0, 0)
        await s.sleep(3)
        assert leaver.id not in client.latest()


async def test_a_move_into_a_backlog_does_not_hold_up_removals(autojump_clock):
    async with stage(GAME, bandwidth=64_000) as s:
        client, conn, _ = await s.join()
        leaver, mover, _ = (s.world.spawn(Cart()) for _ in range(3))
        conn.watch((0, 0, 0))
        await s.sleep(1)
        for _ in range(400):
            s.world.spawn(Mob(position=(40, 0, 0), blob=bytes(200)))
        await s.sleep(0.2)
        leaver.position, mover.position = (500, 0, 0), (40, 0, 0)
        await s.sleep(2)
        assert leaver.id not in client.latest()
        assert client.latest()[mover.id].position == (40, 0, 0)
        assert len(client.latest()) < 200


@pytest.mark.parametrize("send_rate", [0.1, 0.5, 1])
async def test_entities_survive_a_move_when_blocks_are_seconds_apart(autojump_clock, send_rate):
    game = trionet.Game(entities=[Mob], zones=ZONES, tick_rate=2, send_rate=send_rate)
    async with stage(game) as s:
        client, conn, _ = await s.join()
        frames = s.record(client)
        mobs = [s.world.spawn(Mob(blob=bytes([n]) * 100)) for n in range(30)]
        conn.watch((0, 0, 0))
        await s.sleep(3 / send_rate)
        for mob in mobs:
            mob.position = (40, 0, 0)
        await s.sleep(5 / send_rate)
        assert dict(client.latest()) == {mob.id: mob for mob in mobs}
        assert not any(frame.removed for frame in frames)
