"""Declaring a game, and the server's entities: what is accepted, and what is refused and how."""

import copy
import datetime
import enum
import math
import pickle
from typing import Annotated, Any, Literal, NamedTuple, NewType

import numpy as np
import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PrivateAttr,
    RootModel,
    field_validator,
    model_validator,
)
from world_stage import stage, stay

import trionet
from trionet import UsageError

pytestmark = pytest.mark.portable


class Team(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Gear(enum.IntEnum):
    LOW = 1
    HIGH = 5


class Status(enum.IntFlag):
    BURNING = 1
    STUNNED = 2


class Item(BaseModel, frozen=True):
    tags: list[str] = []
    weight: float = 0.0


class Loose(BaseModel, validate_assignment=True):
    x: int = 0


class Ship(trionet.Entity):
    health: int = Field(100, ge=0, le=100)
    fuel: Annotated[float, trionet.Precision(0.5)] = 0.0
    cell: tuple[int, int] = (0, 0)
    lit: bool = False
    gear: Gear = Gear.LOW
    team: Team = Team.RED
    status: Status = Status(0)
    mode: Literal["walk", "run"] = "walk"
    name: str = ""
    aim: float | None = None
    items: list[Item] = []
    _brain: list = PrivateAttr(default_factory=list)

    @property
    def dead(self):
        return self.health == 0


class Sign(trionet.Entity):
    text: str

    @field_validator("text")
    @classmethod
    def shout(cls, text):
        return text + "!"


class Whisper(trionet.Message):
    text: Annotated[str, trionet.OwnerOnly()]


GAME = trionet.Game(entities=[Ship, Sign], zones=trionet.Zones())


def with_field(annotation, default=None):
    return type("Odd", (trionet.Entity,), {"__annotations__": {"f": annotation}, "f": default})


@pytest.mark.parametrize(
    ("annotation", "says"),
    [
        (dict[tuple[int, int], int], "keys and set members are"),
        (Any, "cannot be sent"),
        (list, "list cannot be sent"),
        (list[datetime.date], "date cannot be sent"),
        (Loose, "Loose has validate_assignment, so it must be frozen"),
        (Annotated[float, Field(ge=0.2, le=0.8), trionet.Precision(1)], "no step of its precision"),
        (Annotated[str, trionet.Precision(1)], "Precision is for a float"),
        (Annotated[int, trionet.OwnerOnly()] | None, "OwnerOnly goes on the whole field"),
        (list[Annotated[int, trionet.OwnerOnly()]], "OwnerOnly goes on the whole field"),
    ],
)
def test_an_unsupported_field_is_refused_by_name(annotation, says):
    with pytest.raises(UsageError, match=rf"Odd\.f: .*{says}"):
        trionet.Game(entities=[with_field(annotation)])


def test_owner_only_inside_a_nested_model_is_refused_rather_than_leaked():
    class Card(BaseModel, frozen=True):
        face: Annotated[int, trionet.OwnerOnly()] = 0

    with pytest.raises(UsageError, match="OwnerOnly goes on the whole field"):
        trionet.Game(entities=[with_field(tuple[Card, ...], ())])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"entities": Ship}, "takes a list"),
        ({"entities": [Ship, Ship]}, "listed twice"),
        ({"entities": [Item]}, "subclasses of Entity"),
        ({"messages": [Ship]}, "subclasses of Message"),
        ({"tick_rate": 0}, "tick_rate"),
        ({"send_rate": 90}, "send_rate"),
        ({"precision": 0}, "precision"),
        ({"precision": 1e-15}, "precision must be from"),
        ({"precision": 1e10}, "precision must be from"),
        ({"step": lambda a, b: 0, "input": trionet.Input}, "three arguments"),
        ({"step": stay, "input": trionet.Input}, "cannot be async"),
        ({"entities": [with_field(float, trionet.OwnerOnly())]}, "not a default"),
        ({"entities": [with_field(Annotated[bool, trionet.Once()])]}, "is for inputs"),
        ({"entities": [with_field(Annotated[float, trionet.Precision])]}, "needs a step"),
        ({"messages": [Whisper]}, "OwnerOnly is for entities"),
        ({"step": print}, "needs an input"),
        ({"entities": [Ship], "zones": trionet.Zones(size=(1, 1))}, "needs 3 numbers"),
        ({"entities": [Ship], "zones": trionet.Zones(radius=99)}, "zones in view"),
        ({"entities": [Ship, trionet.Entity2D], "zones": trionet.Zones()}, "cannot mix"),
    ],
)
def test_a_senseless_game_is_refused(options, says):
    with pytest.raises(UsageError, match=says):
        trionet.Game(**options)


async def test_every_kind_of_field_reaches_the_client(autojump_clock):
    async with stage(GAME) as s:
        client, conn, _ = await s.join()
        ship, sign = s.world.spawn(Ship()), s.world.spawn(Sign(text="a"))
        conn.follow(ship)
        await s.sleep(0.5)
        changes = {"health": 0, "cell": (-3, 2**50), "lit": True, "gear": Gear.HIGH, "aim": 0.1234}
        changes |= {"team": Team.BLUE, "mode": "run", "name": "雪", "items": [Item(tags=["x"])]}
        changes["status"] = Status.BURNING | Status.STUNNED
        for name, value in changes.items():
            setattr(ship, name, value)
        ship.fuel, sign.text = 1.3, "b"
        await s.sleep(0.5)
        seen = client.view()[ship.id]
        assert seen == Ship(id=ship.id, fuel=1.5, **changes)
        assert (type(seen), type(seen.lit), type(seen.gear), seen.dead) == (Ship, bool, Gear, True)
        assert (ship.fuel, sign.text, client.view()[sign.id].text) == (1.3, "b!", "b!")
        with pytest.raises(UsageError, match="read-only"):
            seen.health = 1
        with pytest.raises(UsageError, match="in place"):
            seen.items[0].tags.append("y")
        for mine in (seen.model_copy(), copy.deepcopy(seen)):
            mine.health = 1
        assert seen.health == 0


async def test_a_live_entity_is_a_copy_and_acts_like_its_class(autojump_clock):
    async with stage(GAME) as s:
        template = Ship(name="a")
        ship, twin = s.world.spawn(template), s.world.spawn(template)
        ship.name = template.name = "b"
        ship.position = np.array([1, 2, 3.00004])
        ship.items += [Item()]
        ship._brain = [1]
        assert isinstance(ship, Ship)
        assert (ship in s.world, ship.id in s.world, 99 in s.world) == (True, True, False)
        assert (twin.name, twin._brain, ship._brain, template.id) == ("a", [], [1], 0)
        assert ship.model_dump()["position"] == (1, 2, 3.00004)
        assert "name='b'" in repr(ship)
        assert s.world.spawn(ship).items == [Item()]
        assert s.world.spawn(type(ship)(name="c")).name == "c"
        assert type(s.world.spawn(Sign(text=""))).model_validate({"text": "a"}) == Sign(text="a")
        assert {ship: 1, twin: 2}[s.world[twin.id]] == 2
        with pytest.raises(UsageError, match="in place"):
            ship.items.append(Item())
        with pytest.raises(ValueError, match="helth"):
            ship.helth = 3
        for entity in s.world.values():
            s.world.despawn(entity)
        s.world.despawn(ship)
        assert (len(s.world), ship.name, ship.position[0]) == (0, "b", 1)
        with pytest.raises(UsageError, match="Ship 1: name: it has been despawned"):
            ship.name = "c"


@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("position", (0, math.nan, 0), "not a finite"),
        ("position", (1e12, 0, 0), "outside"),
        ("position", (1, 2), "too few items"),
        ("rotation", (0, 0, 0, 0), "all zeros"),
        ("health", 101, "less than or equal"),
        ("cell", (2**63, 0), "outside"),
        ("status", Status(4), "not a Status"),
        ("aim", math.inf, "not a finite"),
        ("items", [Item(weight=math.nan)], "not a finite"),
        ("name", "x" * 270_000, "limit is 262,144"),
        ("name", "\ud800", ""),
        ("bounds", (-1, 0, 0), "greater than"),
        ("parent", 99, "no entity 99"),
        ("parent", 1, "own ancestor"),
        ("id", 5, "cannot change"),
    ],
    ids=lambda value: ascii(value)[:20],
)
async def test_a_bad_assignment_names_entity_and_field(autojump_clock, name, value, says):
    async with stage(GAME) as s:
        ship = s.world.spawn(Ship())
        with pytest.raises(UsageError, match=f"Ship 1: {name}: .*{says}"):
            setattr(ship, name, value)
        assert ship == Ship(id=1)


async def test_only_declared_and_live_entities_are_taken(autojump_clock):
    async with stage(GAME) as s:
        with pytest.raises(UsageError, match="not among the Game's entities"):
            s.world.spawn(trionet.Entity())
        with pytest.raises(UsageError, match="cannot spawn Ship: position"):
            s.world.spawn(Ship(position=(1e30, 0, 0)))
        with pytest.raises(UsageError, match="live entity"):
            s.world.despawn(Ship())
        assert not s.world


async def test_a_table_writes_through_and_expires_with_all_its_views(autojump_clock):
    async with stage(GAME) as s:
        ships = [s.world.spawn(Ship(health=n)) for n in range(40)]
        table = s.world.table(Ship)
        table.position += 1
        table.lit = table.health > 1
        xs, doubled = table.position[:, 0], table.position * 2
        xs[2] = 7
        assert (ships[2].position, ships[2].lit, ships[1].lit) == ((7, 1, 1), True, False)
        assert table.ids.tolist() == [ship.id for ship in ships]
        with pytest.raises(UsageError, match=r"Ship\.health"):
            table.health = np.full(40, math.nan)
        with pytest.raises(AttributeError, match="no column 'name'"):
            table.name = 1
        s.world.spawn(Sign(text=""))
        table.health[0] = 50
        s.world.despawn(ships[1])
        with pytest.raises(UsageError, match="expired"):
            table.health[0] = 1
        with pytest.raises(UsageError, match="expired"):
            xs[0] = 1
        with pytest.raises(ValueError, match="read-only"):
            xs += 1
        doubled[0] = 1
        table = s.world.table(Ship)
        assert table.health.tolist() == [s.world[key].health for key in table.ids]
        assert (ships[0].health, ships[39].health) == (50, 39)


@pytest.mark.parametrize(
    ("name", "bad"),
    [("position", math.nan), ("fuel", 1e300), ("rotation", 0), ("health", -1), ("gear", 2)],
)
async def test_a_bad_bulk_value_is_reported_and_stops_nothing(autojump_clock, caplog, name, bad):
    async with stage(GAME) as s:
        client, conn, _ = await s.join()
        good, spoiled = s.world.spawn(Ship()), s.world.spawn(Ship(position=(1, 1, 1)))
        conn.follow(good)
        await s.sleep(0.5)
        table = s.world.table(Ship)
        getattr(table, name)[1] = bad
        table.position[0] = 2
        await s.sleep(0.5)
        assert client.view()[spoiled.id] == spoiled == Ship(id=2, position=(1, 1, 1))
        assert client.view()[good.id].position == (2, 2, 2)
        assert s.server.stats.bad_values == 1
        assert f"Ship 2: {name}:" in caplog.text


@pytest.mark.parametrize("name", ["lit", "health", "cell"])
@pytest.mark.parametrize("bad", [np.array([math.nan]), [1e30], np.uint64([2**64 - 1]), 2**70])
async def test_a_bulk_value_that_a_cast_would_disguise_is_refused(autojump_clock, name, bad):
    async with stage(GAME) as s:
        ship, table = s.world.spawn(Ship()), s.world.table(Ship)
        with pytest.raises(UsageError, match=rf"Ship\.{name}"):
            getattr(table, name)[:][:1] = bad
        with pytest.raises(UsageError, match=rf"Ship\.{name}"):
            setattr(table, name, bad)
        assert ship == Ship(id=1)


async def test_rounding_keeps_a_float_within_its_fields_bounds(autojump_clock):
    class Top(trionet.Entity):
        mass: float = Field(1e-4, gt=0)
        lean: tuple[(Annotated[float, Field(ge=-math.pi, le=math.pi)],) * 2] = (-math.pi, math.pi)
        share: float = Field(1.0, ge=0, le=1)

    async with stage(trionet.Game(entities=[Top])) as s:
        client, conn, _ = await s.join()
        conn.follow(top := s.world.spawn(Top()))
        await s.sleep(0.5)
        assert client.view()[top.id] == Top(id=top.id, mass=0.001, lean=(-3.141, 3.141))


async def test_a_validator_in_an_annotation_can_read_other_fields(autojump_clock):
    class Tank(trionet.Entity):
        size: int = 10
        level: Annotated[int, AfterValidator(lambda v, info: min(v, info.data["size"]))] = 0

    async with stage(trionet.Game(entities=[Tank])) as s:
        tank = s.world.spawn(Tank())
        tank.level = 50
        assert tank.level == 10


class Escaped(BaseModel, frozen=True, strict=True):
    text: Annotated[str, AfterValidator(lambda text: text.replace("&", "&amp;"))] = ""
    span: tuple[int, int] = (0, 0)


class Marked(Escaped):
    mark: str = "secret"


class Spot(NamedTuple):
    name: str
    size: float


Unit = Annotated[float, Field(ge=0, le=1), trionet.Precision(0.25)]


class Odd(trionet.Entity, str_strip_whitespace=True):
    label: Escaped = Escaped()
    later: "Later | None" = None
    spot: Spot = Spot("", 0.0)
    score: NewType("Score", int) = 0
    colour: tuple[Unit, Unit] = (0, 0)
    name: str = ""
    health: int = 0
    down: bool = False
    _path: list = PrivateAttr(default_factory=list)

    def model_post_init(self, context):
        self.__dict__["health"] = 100

    @model_validator(mode="after")
    def fall(self):
        self.__dict__["down"] = self.health < 10
        return self


class Later(RootModel[list[int]], frozen=True):
    pass


async def test_pydantics_other_features_give_the_client_what_the_server_has(autojump_clock):
    async with stage(trionet.Game(entities=[Odd])) as s:
        client, conn, _ = await s.join()
        template = Odd(label=Marked(text="a&b"), later=Later([1]), spot=("x", 2), colour=(0.3, 1))
        odd, twin = s.world.spawn(template), s.world.spawn(template)
        odd.name, odd.health, odd.score = " a ", 7, 3
        odd._path.append(1)
        conn.follow(odd)
        await s.sleep(0.5)
        seen = client.view()[odd.id]
        assert (seen.label, seen.later.root, seen.spot.size) == (Escaped(text="a&b"), [1], 2)
        assert (seen.name, seen.health, seen.down, seen.colour) == ("a", 7, True, (0.25, 1))
        assert (seen._path, twin._path, odd.model_copy()._path) == ([], [], [1])
        assert s.world.table(type(odd)).score.tolist() == [3, 0]
        assert type(pickle.loads(pickle.dumps(twin))) is Odd


@pytest.mark.parametrize(
    "update", [{"name": 7}, {"name": None}, {"position": (1, 2)}, {"health": "x"}, {"team": 1}]
)
async def test_a_value_that_got_past_pydantic_is_refused_at_spawn(autojump_clock, update):
    async with stage(GAME) as s:
        with pytest.raises(UsageError, match=f"cannot spawn Ship: {next(iter(update))}"):
            s.world.spawn(Ship().model_copy(update=update))
        assert len(s.world) == len(s.world.table(Ship)) == 0


async def test_a_server_leaves_the_games_classes_alone(autojump_clock):
    heard = []

    class Registering(type(trionet.Entity)):
        def __new__(cls, name, *args, **options):
            heard.append(name)
            return super().__new__(cls, name, *args, **options)

    class Thing(trionet.Entity, metaclass=Registering):
        def __init_subclass__(cls, *, kind):
            heard.append(kind)

        @classmethod
        def __pydantic_init_subclass__(cls, **options):
            heard.append(cls)

    class Car(Thing, kind="car"):
        pass

    async with stage(trionet.Game(entities=[Car])) as s:
        car = s.world.spawn(Car())
        assert heard == ["Thing", "Car", "car", Car]
        assert (Thing.__subclasses__(), Car.__subclasses__()) == ([Car], [])
        assert car.__class__ is Car
        assert isinstance(car, Car)


class Throttle(trionet.Input):
    speed: float = 0.0


def drive(ship, input, dt):
    ship.position = (ship.position[0] + input.speed * dt, 0, 0)


async def test_an_entity_is_stepped_once_a_tick_by_its_latest_driver(autojump_clock):
    async with stage(trionet.Game(entities=[Ship], input=Throttle, step=drive)) as s:
        ship, speeds = s.world.spawn(Ship()), []
        (first, old, _), (second, new, _) = await s.join(), await s.join()

        async def hold(client, speed):
            async for _ in client.ticks():
                client.submit(Throttle(speed=speed))

        s.nursery.start_soon(hold, first, 10)
        s.nursery.start_soon(hold, second, 3)
        for act in (
            lambda: old.follow(ship, steer=True),
            lambda: new.follow(ship, steer=True),
            lambda: old.follow(ship, steer=True),
            old.unfollow,
            lambda: new.follow(ship),
        ):
            act()
            await s.sleep(1)
            before = ship.position[0]
            await s.sleep(1)
            speeds.append(ship.position[0] - before)
        assert speeds == pytest.approx([10, 3, 10, 3, 0], abs=0.2)
