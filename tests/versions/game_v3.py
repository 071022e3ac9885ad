"""`game_v1` two versions on. What is new stands in front of what is old, to renumber all it can."""

from typing import Annotated

from pydantic import BaseModel

import trionet
from trionet import Once, OwnerOnly, Precision, Since


class Item(BaseModel, frozen=True):
    rare: Annotated[bool, Since(2)] = False
    name: str
    count: int = 1


class Stick(BaseModel, frozen=True):
    y: Annotated[float, Since(3)] = 0.5
    x: float = 0.0


class Drone(trionet.Entity2D, since=2):
    charge: Annotated[int, OwnerOnly()] = 0


class Car(trionet.Entity2D):
    spin: Annotated[tuple[float, float], Since(2)] = (0.0, 0.0)
    speed: float = 0.0
    title: Annotated[str, Since(3)] = "rookie"
    name: str = ""
    paint: Annotated[dict[int, str], Since(2)] = {}
    cargo: tuple[Item, ...] = ()
    nitro: Annotated[float, OwnerOnly(), Since(2)] = 0.0
    fuel: Annotated[float, OwnerOnly()] = 0.0
    laps: int = 0


class Crate(trionet.Entity2D):
    code: Annotated[int, OwnerOnly(), Since(2)] = 0
    item: Item | None = None


class Keys(trionet.Input):
    boost: Annotated[bool, Once(), Since(2)] = False
    brake: Annotated[float, Precision(0.1), Since(2)] = 0.0  # so newer clients pack their inputs
    stick: Stick = Stick()
    honk: Annotated[bool, Once()] = False


class Emote(trionet.Message, channel="fun", since=3):
    face: str


class Say(trionet.Message):
    colour: Annotated[str, Since(2)] = "white"
    text: str
    items: list[Item] = []


class Blob(trionet.Message, channel="assets"):
    data: bytes


class Cursor(trionet.Message, delivery="latest"):
    shape: Annotated[int, Since(3)] = 0
    data: bytes


def step(car, keys, dt):
    car.speed = keys.stick.x / 3
    car.position = (car.position[0] + car.speed * dt, 0)
    car.fuel -= abs(car.speed) * dt
    car.spin = (car.spin[0] + dt, keys.stick.y)


def declare(**options):
    return trionet.Game(
        entities=[Drone, Car, Crate],
        messages=[Emote, Say, Blob, Cursor],
        input=Keys,
        step=step,
        **{"version": 3, "oldest": 1} | options,
    )


GAME = declare()
