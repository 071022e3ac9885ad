"""What a frame costs a client that predicts eight cars and a ball, on real sockets.

The server and the seven rivals are in another process. Each rival changes its input on every tick,
so that every snapshot is a misprediction and has the client replay.
"""

import json
import math
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated

import trio

import trionet
from trionet._bench.child import child
from trionet._bench.proxied import proxy_process
from trionet._runtime.nursery import background

CARS, FPS, WARMUP = 8, 60, 1.0
LINK = ("--delay", "75ms", "--loss", "5%")


class Body(trionet.Entity2D, predicted=True):
    velocity: tuple[float, float] = (0.0, 0.0)


class Car(Body):
    boost: float = 1.0


class Ball(Body):
    pass


class Controls(trionet.Input):
    throttle: Annotated[float, trionet.Precision(0.01)] = 0.0
    turn: Annotated[float, trionet.Precision(0.01)] = 0.0


def simulate(world: trionet.World, inputs: Mapping[int, Controls], dt: float) -> None:
    for id, controls in inputs.items():
        car = world[id]
        angle = car.angle = car.angle + 3 * controls.turn * dt
        (vx, vy), push = car.velocity, 20 * controls.throttle * dt
        car.velocity = (vx + push * math.cos(angle), vy + push * math.sin(angle))
        car.boost = (car.boost + dt) % 5
    bodies = list(world.of(Body).values())
    for a, b in combinations(bodies, 2):
        if 0 < (gap := math.dist(a.position, b.position)) < 2:
            x, y = ((p - q) / gap for p, q in zip(a.position, b.position, strict=True))
            a.velocity = (a.velocity[0] + x, a.velocity[1] + y)
            b.velocity = (b.velocity[0] - x, b.velocity[1] - y)
    for body in bodies:
        (x, y), (vx, vy) = body.position, body.velocity
        body.position = (x + vx * dt, y + vy * dt)
        body.velocity = (0.98 * vx - x * dt, 0.98 * vy - y * dt)  # the pitch is a bowl


GAME = trionet.Game(entities=[Car, Ball], input=Controls, simulate=simulate)


@dataclass
class Cost:
    """CPU seconds in each frame: the whole process's, and of that, inside the game's function."""

    frames: list[float]
    in_game: list[float]
    calls: int


def measure(seconds: float) -> tuple[Cost, Cost]:
    """With prediction, then for as long without."""
    with child("trionet._bench.prediction") as server:
        assert server.stdout is not None
        with proxy_process(json.loads(server.stdout.readline()), LINK, 2 * seconds + 30) as port:
            return trio.run(_play, port, seconds)


async def _play(port: int, seconds: float) -> tuple[Cost, Cost]:
    costs, in_game, calls = (Cost([], [], 0), Cost([], [], 0)), 0.0, 0

    def timed(world: trionet.World, inputs: Mapping[int, Controls], dt: float) -> None:
        nonlocal in_game, calls
        began = time.process_time()
        simulate(world, inputs, dt)
        in_game, calls = in_game + time.process_time() - began, calls + 1

    game = trionet.Game(entities=GAME.entities, input=Controls, simulate=timed)
    async with trionet.connect(game, "127.0.0.1", port) as client:
        start, last = client.clock.now() + WARMUP, 0.0
        async for _ in client.pace(FPS):
            client.submit(_controls(now := client.clock.now(), 0))
            view, cpu = client.view(), time.process_time()
            if now >= start:
                assert len(view) == CARS + 1
                cost = costs[not client.predict]
                cost.frames.append(cpu - last)
                cost.in_game.append(in_game)
                cost.calls += calls
            if now >= start + 2 * seconds:
                break
            client.predict = now < start + seconds
            last, in_game, calls = cpu, 0.0, 0
    return costs


def _controls(now: float, player: int) -> Controls:
    return Controls(throttle=math.cos(now + player), turn=math.sin(3 * now + player))


async def _serve() -> None:
    async def handler(conn: trionet.Connection) -> None:
        conn.follow(conn.spawn(Car(position=(3.0 * len(conn.room.world), 1.0))))
        async for _ in conn:
            pass

    async def rival(number: int, task_status: trio.TaskStatus[None]) -> None:
        async with trionet.connect(GAME, "127.0.0.1", server.port, predict=False) as client:
            task_status.started()
            async for tick in client.ticks():
                client.submit(_controls(tick.time, number))

    async with trionet.serve(GAME, handler, port=0) as server, background() as nursery:
        server.world.spawn(Ball())
        for number in range(1, CARS):
            await nursery.start(rival, number)
        print(server.port, flush=True)
        await trio.to_thread.run_sync(sys.stdin.read)


if __name__ == "__main__":
    trio.run(_serve)
