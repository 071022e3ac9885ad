"""The size of a recorded match of car football, and the time to open a moment of it."""

import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

import trionet
from trionet._publish.publisher import Publisher
from trionet._replay.recorder import recording
from trionet._schema.game import schema_of
from trionet._world.world import state_of
from trionet.demo.football.bots import drive
from trionet.demo.football.rules import END, GAME, Ball, Goal, simulate
from trionet.demo.football.server import KICK_OFF, add_car


@dataclass(frozen=True)
class Opening:
    median: float
    worst: float
    next_frame: float
    """The mean for a view that is one frame after the last."""


def record_match(path: Path, seconds: float) -> None:
    """The demo's four bots play with no pause after a goal. There is no network."""
    publisher, dt = Publisher(schema_of(GAME), print), 1 / GAME.tick_rate
    world = publisher.open_world()
    ball, cars = world.spawn(Ball()), [add_car(world) for _ in KICK_OFF]
    with recording(publisher, state_of(world), path, False):
        for tick in range(round(seconds * GAME.tick_rate)):
            for car in cars:
                controls = drive(car, ball)
                car.held = controls.throttle, controls.turn
            simulate(world, {}, dt)
            if abs(ball.position[0]) > END + ball.radius:
                world.emit(Goal(team=int(ball.position[0] < 0)))
                world.teleport(ball, (0, 0))
            publisher.commit(tick)
            if publisher.full:
                publisher.cut()
                publisher.take_events()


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
