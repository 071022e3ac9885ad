"""The size of a recorded match of car football, and the time to open a moment of it."""

import cmath
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

import trionet
from trionet._publish.publisher import Publisher
from trionet._replay.recorder import recording
from trionet._schema.game import schema_of
from trionet._world.world import state_of

HALF_PITCH = 50 + 30j


class Ball(trionet.Entity2D):
    velocity: tuple[float, float] = (0, 0)


class Car(Ball):
    name: str = ""
    boost: float = 0


class Goal(trionet.Message):
    side: int


GAME = trionet.Game(entities=[Car, Ball], messages=[Goal])


@dataclass(frozen=True)
class Opening:
    median: float
    worst: float
    next_frame: float
    """The mean for a view that is one frame after the last."""


def record_match(path: Path, seconds: float) -> None:
    """Four cars chase a ball, and steer with an unsteady hand. There is no network."""
    publisher, random, dt = Publisher(schema_of(GAME), print), Random(1), 1 / GAME.tick_rate
    world = publisher.open_world()
    ball = world.spawn(Ball(velocity=(5, 3)))
    cars = [world.spawn(Car(name=f"bot {n}", position=(20 * n - 30, 10))) for n in range(4)]
    with recording(publisher, state_of(world), path, False):
        for tick in range(round(seconds * GAME.tick_rate)):
            for car in cars:
                to_ball, heading = complex(*ball.position) - complex(*car.position), car.angle
                turn = cmath.phase(to_ball / cmath.rect(1, heading)) + random.uniform(-1, 1)
                car.angle = cmath.phase(cmath.rect(1, heading + 3 * dt * min(max(turn, -1), 1)))
                car.boost = (car.boost + 9 * dt) % 100
                _move(car, cmath.rect(random.uniform(10, 40), car.angle), 1.2, dt)
                if 0 < abs(to_ball) < 3:
                    kick = complex(*car.velocity) + 15 * to_ball / abs(to_ball)
                    ball.velocity = kick.real, kick.imag
            _move(ball, 0, 0.3, dt)
            if abs(ball.position[0]) > HALF_PITCH.real - 1 and abs(ball.position[1]) < 10:
                world.emit(Goal(side=ball.position[0] > 0))
                world.teleport(ball, (0, 0))
            publisher.commit(tick)
            if publisher.full:
                publisher.cut()
                publisher.take_events()


def _move(body: Ball, push: complex, drag: float, dt: float) -> None:
    velocity = complex(*body.velocity) * (1 - drag * dt) + push * dt
    place = complex(*body.position) + velocity * dt
    if abs(place.real) > HALF_PITCH.real and place.real * velocity.real > 0:
        velocity = -velocity.conjugate()
    if abs(place.imag) > HALF_PITCH.imag and place.imag * velocity.imag > 0:
        velocity = velocity.conjugate()
    body.position, body.velocity = (place.real, place.imag), (velocity.real, velocity.imag)


def time_opening(path: Path, seconds: float, moments: int = 100) -> Opening:
    """CPU time from the call of `open_replay` to a view, each time from a closed file."""
    random, times = Random(1), []
    for _ in range(moments):
        start = time.process_time()
        with trionet.open_replay(GAME, path) as replay:
            replay.view(random.uniform(0, seconds))
        times.append(time.process_time() - start)
    with trionet.open_replay(GAME, path) as replay:
        start = time.process_time()
        for frame in range(600):
            replay.view((frame + 0.5) / 60)
        playing = (time.process_time() - start) / 600
    return Opening(sorted(times)[moments // 2], max(times), playing)
