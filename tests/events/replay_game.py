"""A game with every kind of field, and a seeded match of it.

samples/match-v1.replay is 340 ticks of it with secrets, so the game and the match must stay as is.
"""

import enum
from random import Random
from typing import Annotated, Literal

from pydantic import BaseModel

import trionet


class Team(enum.IntEnum):
    BLUE = 1
    RED = 5


class Item(BaseModel, frozen=True):
    name: str
    counts: list[int] = []


class Crate(trionet.Entity2D):
    team: Team = Team.BLUE
    open: bool = False
    serial: int = 0
    size: tuple[float, float] = (1, 1)
    label: str | None = "new"
    mood: Literal["sad", "glad", 3] = "sad"
    items: list[Item] = []
    pin: Annotated[int, trionet.OwnerOnly()] = -1
    note: Annotated[str, trionet.OwnerOnly()] = "none"


class Drone(trionet.Entity):
    pass


class Bang(trionet.Message):
    tick: int
    what: str | int | dict[str, float] = 0


GAME = trionet.Game(entities=[Crate, Drone], messages=[Bang])


def stir(world, tick, random: Random):
    """One tick of mischief. Returns the events."""
    events, crates = [], list(world.of(Crate).values())
    for entity in world.values():
        if entity.id % 3:
            entity.position = tuple(x + random.randint(-500, 500) / 1000 for x in entity.position)
    crate = random.choice(crates) if crates else world.spawn(Crate())
    match random.randrange(20):
        case 0 | 1:
            world.spawn(Crate(serial=random.choice([-(2**59), 2**59]), note="hunter2", pin=1234))
        case 2:
            world.spawn(Drone(rotation=(0, 1, 0, 0)))
        case 3 | 4 | 5:
            world.despawn(random.choice(list(world.values())))
        case 6:
            world.spawn(Crate(parent=crate, bounds=(1, 2)) if crate.parent is None else Drone())
        case 7:
            world.teleport(crate, (random.randrange(1000), 0))
        case 8:
            crate.team, crate.open, crate.size = Team.RED, not crate.open, (tick, 2)
        case 9:
            crate.label, crate.mood = random.choice([(None, 3), ("é" * 40, "glad")])
        case 10:
            crate.items = [*crate.items[-3:], Item(name="nut", counts=[tick])]
        case 11:
            world.despawn(world.spawn(Drone()))
        case 12:
            events.append(Bang(tick=tick, what=random.choice(["a", 7, {"b": 0.5}])))
            world.emit(events[-1], at=crate)
    return events


def picture(entities):
    def rounded(value):
        if isinstance(value, tuple):
            return tuple(map(rounded, value))
        return round(value, 3) if isinstance(value, float) else value

    return {
        id: (entity.__class__.__name__, {name: rounded(v) for name, v in vars(entity).items()})
        for id, entity in entities.items()
    }


async def play(server, path, ticks, seed=1, **options):
    """Returns each tick's time, picture and events."""
    random, truth, other = Random(seed), [], Random(0)
    neighbour = (await server.create_room("other")).world
    await server.clock.sleep(1 - server.clock.now() - 0.001)
    with server.world.record(path, **options):
        async for tick in server.ticks():
            stir(neighbour, tick.number, other)
            events = stir(server.world, tick.number, random)
            truth.append((tick.time, picture(server.world), events))
            if len(truth) == ticks:
                break
    return truth
