"""The game of test_state.py, in two versions."""

from typing import Annotated

import pydantic

import trionet
from trionet import Since


class Drive(trionet.Input):
    speed: float = 0.0


class Car(trionet.Entity, predicted=True):
    pass


class Crate(trionet.Entity):
    label: str = ""


class Say(trionet.Message):
    text: str = ""


# Each line is too short to travel apart as a large value, so together they overflow a datagram.
LINES = [f"line{n}" for n in range(28)]
Scroll = pydantic.create_model("Scroll", __base__=trionet.Entity, **dict.fromkeys(LINES, (str, "")))


def simulate(world, inputs, dt):
    for id, drive in inputs.items():
        x, y, z = world[id].position
        world[id].position = (x, y + drive.speed * dt, z)


RULES = {"input": Drive, "simulate": simulate, "zones": trionet.Zones(size=100)}
GAME = trionet.Game(entities=[Car, Crate, Scroll], messages=[Say], **RULES)


class Newer:
    class Crate(trionet.Entity):
        weight: Annotated[int, Since(2)] = 0
        colour: Annotated[str, Since(2)] = ""
        label: str = ""

    class Mine(trionet.Entity, since=2):
        pass

    class Say(trionet.Message):
        loud: Annotated[bool, Since(2)] = True
        text: str = ""

    class Taunt(trionet.Message, since=2):
        pass

    @classmethod
    def game(cls, oldest):
        entities, messages = [cls.Mine, Car, cls.Crate, Scroll], [cls.Taunt, cls.Say]
        return trionet.Game(entities=entities, messages=messages, version=2, oldest=oldest, **RULES)
