"""The first version of a game. It uses only what the first release of trionet has."""

from typing import Annotated

from pydantic import BaseModel

import trionet
from trionet import Once, OwnerOnly


class Item(BaseModel, frozen=True):
    name: str
    count: int = 1


class Stick(BaseModel, frozen=True):
    x: float = 0.0


class Car(trionet.Entity2D):
    speed: float = 0.0
    name: str = ""
    cargo: tuple[Item, ...] = ()
    fuel: Annotated[float, OwnerOnly()] = 0.0
    laps: int = 0


class Crate(trionet.Entity2D):
    item: Item | None = None


class Keys(trionet.Input):
    stick: Stick = Stick()
    honk: Annotated[bool, Once()] = False


class Say(trionet.Message):
    text: str
    items: list[Item] = []


class Blob(trionet.Message, channel="assets"):
    data: bytes


class Cursor(trionet.Message, delivery="latest"):
    data: bytes


def step(car, keys, dt):
    car.speed = keys.stick.x / 3
    car.position = (car.position[0] + car.speed * dt, 0)
    car.fuel -= abs(car.speed) * dt


GAME = trionet.Game(entities=[Car, Crate], messages=[Say, Blob, Cursor], input=Keys, step=step)
