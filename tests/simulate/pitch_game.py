"""Cars, a ball and rockets, all predicted, and the means to watch what a player sees of them."""

import math
import re
from contextlib import contextmanager
from typing import Annotated

import pytest
from pydantic import BaseModel

import trionet
from trionet.sim import Link

CLEAN = Link(delay=0.075)
LOSSY = Link(delay=0.075, loss=0.05)
SPEED, ROCKET_SPEED, DT = 6.0, 12.0, 1 / 60


class Car(trionet.Entity2D, predicted=True):
    fuel: Annotated[int, trionet.OwnerOnly()] = 0
    cooldown: int = 0
    ammo: Annotated[int, trionet.OwnerOnly()] = 1000


class Ball(trionet.Entity2D, predicted=True):
    velocity: tuple[float, float] = (0, 0)


class Rocket(trionet.Entity2D, predicted=True):
    life: int = 60


class Score(trionet.Entity2D):
    shots: int = 0


class Plan(BaseModel, frozen=True):
    lane: int = 0
    target: Annotated[str, trionet.OwnerOnly()] = ""


class Controls(trionet.Input):
    x: float = 0.0
    fire: Annotated[bool, trionet.Once()] = False
    hold: bool = False
    warp: Annotated[bool, trionet.Once()] = False
    pin: Annotated[int, trionet.OwnerOnly()] = 0
    plan: Plan = Plan()
    plans: tuple[Plan, ...] = ()


def simulate(world, inputs, dt):
    for id, controls in inputs.items():
        car = world[id]
        x, y = car.position
        car.position = [x + controls.x * SPEED * dt, y]
        car.fuel -= controls.x != 0
        car.cooldown = max(car.cooldown - 1, 0)
        if controls.warp:
            trionet.teleport(car, (x + 20, y))
        if controls.fire or (controls.hold and not car.cooldown):
            car.cooldown = 10
            world.spawn(Rocket(position=car.position))
            for score in world.of(Score).values():
                score.shots += 1
        for ball in world.of(Ball).values():
            if math.dist(ball.position, car.position) < 1:
                ball.velocity = (controls.x * SPEED * 1.7, 0.3)
    for ball in world.of(Ball).values():
        (x, y), (vx, vy) = ball.position, ball.velocity
        ball.position, ball.velocity = (x + vx * dt, y + vy * dt), (vx * 0.97, vy * 0.97)
        ball.angle += vx * dt
    for rocket in world.of(Rocket).values():
        rocket.position = (rocket.position[0], rocket.position[1] + ROCKET_SPEED * dt)
        rocket.life -= 1
        if not rocket.life:
            world.despawn(rocket)


def game_of(simulate=simulate, **options):
    defaults = {"entities": [Car, Ball, Rocket, Score], "input": Controls}
    return trionet.Game(simulate=simulate, **defaults | options)


GAME = game_of()


async def drive(conn):
    """Each player's car has a lane of its own."""
    cars = len(conn.room.world.of(Car))
    conn.follow(conn.spawn(Car(position=(0, -5 * cars), fuel=500)))
    async for _ in conn:
        pass


async def play(client, ticks, controls=lambda n: Controls()):
    """The view after each tick's input."""
    views = []
    async for _ in client.ticks():
        client.submit(controls(len(views)))
        views.append(client.view())
        if len(views) == ticks:
            break
    return views


@contextmanager
def fails_with(words):
    with pytest.raises((trionet.UsageError, ExceptionGroup)) as caught:
        yield
    error = caught.value
    while isinstance(error, ExceptionGroup):
        [error] = error.exceptions
    assert type(error) is trionet.UsageError
    assert re.search(words, str(error))


def longest_step(positions):
    return max(map(math.dist, positions, positions[1:]))


def spying(calls, simulate=simulate):
    """A client's game that notes the inputs of each call."""

    def spy(world, inputs, dt):
        calls.append(inputs)
        simulate(world, inputs, dt)

    return game_of(spy)
