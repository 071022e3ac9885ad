"""A simulated run fails if `step` or `simulate` is no function of its arguments."""

import itertools
import random

from pitch_game import (
    CLEAN,
    LOSSY,
    Ball,
    Controls,
    Rocket,
    drive,
    fails_with,
    game_of,
    play,
    simulate,
)
from room_game import stage

import trionet


class Walker(trionet.Entity2D):
    luck: float = 0.0


async def walk(conn):
    conn.follow(conn.spawn(Walker()))
    async for _ in conn:
        pass


async def run(game, handler, link=CLEAN, each_tick=lambda s: None):
    def controls(n):
        each_tick(s)
        return Controls(x=1, fire=n == 50)

    async with stage(handler, game=game) as s:
        if Ball in game.entities:
            s.server.world.spawn(Ball(position=(2, 0)))
        client = await s.join(s.host(link))
        await play(client, 90, controls)
        return client.stats.corrections


def walkers(step, **options):
    return trionet.Game(entities=[Walker], input=Controls, step=step, **options)


def lucky(walker, controls, dt, draw=random.Random(1).random):  # noqa: B008
    if controls.fire:
        walker.luck = draw()


async def test_a_step_that_is_random_on_one_tick_fails_the_run(autojump_clock):
    with fails_with(r"step gave two results .*: Walker\.luck was 0\.\d+, then 0\."):
        await run(walkers(lucky), walk)


async def test_the_check_can_be_turned_off(autojump_clock):
    assert await run(walkers(lucky, check_determinism=False), walk) == 0


async def test_corrections_are_no_fault_and_step_gets_no_extra_calls(autojump_clock):
    def knock(s):
        for walker in s.server.world.values():
            walker.position = (walker.position[0], walker.position[1] + 1)

    def step(walker, controls, dt):
        calls.append(walker.position)
        walker.position = (walker.position[0] + controls.x * dt, walker.position[1])

    runs = []
    for check in (True, False):
        runs.append(calls := [])
        assert await run(walkers(step, check_determinism=check), walk, LOSSY, knock) > 10
    assert runs[0] == runs[1]


async def test_a_simulate_that_counts_in_a_variable_fails_the_run(autojump_clock):
    calls = itertools.count()

    def windy(world, inputs, dt):
        simulate(world, inputs, dt)
        for ball in world.of(Ball).values():
            ball.velocity = (0, next(calls) % 7)

    with fails_with(r"simulate gave two results .*: Ball\.velocity was"):
        await run(game_of(windy), drive)


async def test_a_spawn_by_chance_fails_the_run(autojump_clock):
    chance = random.Random(1)

    def spawning(world, inputs, dt):
        if chance.random() < 0.3:
            world.spawn(Rocket())

    with fails_with("only one of them spawned a Rocket"):
        await run(game_of(spawning), drive)


async def test_what_only_the_server_knows_is_no_fault(autojump_clock):
    def shove(s):
        for ball in s.server.world.of(Ball).values():
            ball.velocity = (0, 3)

    assert await run(game_of(), drive, LOSSY, shove) > 10
