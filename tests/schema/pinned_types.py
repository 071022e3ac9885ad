"""Types whose hashes must stay what version 0.1.0 made of them."""

import enum
from typing import Annotated, Literal, NamedTuple, NewType

from pydantic import BaseModel, Field
from typing_extensions import TypeAliasType

import trionet
from trionet import Once, OwnerOnly, Precision

Team = enum.Enum("Team", {"RED": "r", "BLUE": "b"})
Gear = enum.IntEnum("Gear", {"LOW": 1, "HIGH": 5, "TOP": 5})
Status = enum.IntFlag("Status", {"HOT": 1, "WET": 4, "STEAMING": 5})
Metres = NewType("Metres", float)
Fine = Annotated[float, Precision(0.01)]


class Point(NamedTuple):
    x: float = 0.0
    y: Annotated[Annotated[int | None, "a note"] | None, "another"] = None


class Item(BaseModel, frozen=True):
    tags: list[str] = []
    at: Point = Point()


class Ship(trionet.Entity):
    fuel: Annotated[float, Precision(0.5)] = 0.0
    ammo: Annotated[int, OwnerOnly()] = 0
    gear: Gear = Gear.LOW
    gears: tuple[Gear, Gear] = (Gear.LOW, Gear.LOW)
    status: Status = Status.HOT
    speed: tuple[Fine, Fine] = (0, 0)
    coarser: Annotated[tuple[Fine, Fine], Precision(1)] = (0, 0)
    mixed: tuple[Fine, float] = (0, 0)
    depth: Metres = 0.0
    size: tuple[Metres, Metres] = (0, 0)
    twice: NewType("Twice", Metres) = 0.0
    vector: NewType("Vector", tuple[float, float]) = (0, 0)
    long: tuple[(int,) * 17] = (0,) * 17
    cargo: tuple[Item, ...] = ()


class Score(trionet.Entity2D, everywhere=True):
    team: Team | None = None
    mode: Literal["walk", b"run", 3, None] = "walk"


class Parcel(trionet.Message, channel="post"):
    text: str = Field(max_length=9)
    kinds: dict[Team, frozenset[Status]]
    either: TypeAliasType("Either", bytes | Item) | None
    nothing: tuple[()]
    gear: Literal[Gear.HIGH, "é"]


class Ping(trionet.Message, delivery="latest"):
    pass


class Keys(trionet.Input):
    x: float = Field(0, ge=-1, le=1)
    fire: Annotated[bool, Once()] = False
    item: Item | None = None
    status: Status = Status.WET


GAME = trionet.Game(
    entities=[Ship, Score], messages=[Parcel, Ping], input=Keys, zones=trionet.Zones(radius=2)
)
