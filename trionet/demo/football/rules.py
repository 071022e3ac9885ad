"""What the server and every client share. Lengths are metres, from the centre spot."""

import cmath
import itertools
from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import Field

import trionet

END, SIDE, POST, NET = 18.0, 11.0, 4.0, 2.0  # half the length, width and goal; the goal's depth
Stick = Annotated[float, Field(ge=-1, le=1), trionet.Precision(1 / 32)]


class Body(trionet.Entity2D, predicted=True):
    radius: ClassVar[float] = 0.7
    mass: ClassVar[float] = 1.0
    velocity: tuple[float, float] = (0.0, 0.0)


class Ball(Body):
    pass


class Controls(trionet.Input):
    throttle: Stick = 0.0
    turn: Stick = 0.0


class Car(Body):
    radius, mass = 0.95, 5.0
    team: int = 0  # 0 attacks to the right
    name: str = "bot"
    held: tuple[float, float] = (0.0, 0.0)  # a field, so that clients predict bots too


class Ghost(trionet.Entity2D):
    """A car or the ball, in a goal replay."""

    team: int | None = None
    name: str = ""


class Score(trionet.Entity2D):
    goals: tuple[int, int] = (0, 0)
    seconds: int = 0


class Goal(trionet.Message):
    team: int


class Seat(trionet.Message):
    code: str


class Play(trionet.Request[Seat]):
    code: str = Field(default="", max_length=16)  # with none, any match will do


def simulate(world: trionet.World, inputs: Mapping[int, Controls], dt: float) -> None:
    for id, car in world.of(Car).items():
        if id in inputs:
            car.held = inputs[id].throttle, inputs[id].turn
        car.angle += 3.6 * car.held[1] * dt
        facing = cmath.rect(1, car.angle)
        own = complex(*car.velocity) / facing  # forwards, and sideways, where tyres grip
        own += complex(26 * car.held[0] - 1.7 * own.real, -9 * own.imag) * dt
        car.velocity = pair(own * facing)
    bodies = world.of(Body).values()
    for a, b in itertools.combinations(bodies, 2):
        collide(a, b)
    for body in bodies:
        roll(body, dt)


def collide(a: Body, b: Body) -> None:
    gap = complex(*b.position) - complex(*a.position)
    if (overlap := a.radius + b.radius - abs(gap)) > 0:
        normal = gap / abs(gap) if gap else 1j
        closing = max(((complex(*a.velocity) - complex(*b.velocity)) / normal).real, 0)
        for body, share in ((a, -b.mass), (b, a.mass)):
            push = normal * share / (a.mass + b.mass)
            body.position = pair(complex(*body.position) + push * overlap)
            body.velocity = pair(complex(*body.velocity) + push * closing * 1.7)


def roll(body: Body, dt: float) -> None:
    speed, heading = cmath.polar(complex(*body.velocity))
    vx, vy = pair(cmath.rect(max(speed - (0.5 + 0.4 * speed) * dt, 0), heading))
    x, y = body.position
    if isinstance(body, Ball) and (abs(y) > SIDE - 2 or (abs(x) > END - 2 and abs(y) > POST)):
        vx, vy = vx - 2 * x * dt, vy - 3 * y * dt  # the edges slope, so that it cannot be cornered
    reach_x = END - body.radius + NET * (abs(y) < POST and isinstance(body, Ball))
    reach_y = (POST if abs(x) > END else SIDE) - body.radius
    x, vx = bounce(x + vx * dt, vx, reach_x)
    y, vy = bounce(y + vy * dt, vy, reach_y)
    body.position, body.velocity = (x, y), (vx, vy)


def bounce(at: float, speed: float, reach: float) -> tuple[float, float]:
    outwards = abs(at) > reach and at * speed > 0
    return min(max(at, -reach), reach), -0.7 * speed if outwards else speed


def pair(point: complex) -> tuple[float, float]:
    return point.real, point.imag


GAME = trionet.Game(
    entities=[Ball, Car, Ghost, Score], messages=[Goal, Play], input=Controls, simulate=simulate
)
