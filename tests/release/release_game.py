"""A game with every released feature, and a match in which each end reports what it saw.

The bot waits for things to happen, never for a length of time, so a busy machine only slows it.
"""

import enum
import hashlib
import json
import math
import random
import time
from typing import Annotated, Literal, NamedTuple

import trio
from pydantic import BaseModel, Field

import trionet

START = 3 * 86_400
SHOTS = 8
PATIENCE = 20


class Team(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Gear(enum.IntEnum):
    LOW = 1
    HIGH = 7


class Lamps(enum.Flag):
    FRONT = 1
    REAR = 4


class Slot(NamedTuple):
    row: int
    label: str


class Engine(BaseModel, frozen=True):
    power: float = 0.0
    slots: tuple[Slot, ...] = ()


class Crate(trionet.Entity):
    weight: float = 0.0
    fuel: Annotated[float, trionet.Precision(0.1)] = Field(0.0, ge=0, le=100)
    velocity: tuple[float, float, float] = (0, 0, 0)
    count: int = 0
    cell: tuple[int, int] = (0, 0)
    open: bool = False
    gear: Gear = Gear.LOW
    lamps: Lamps = Lamps.FRONT
    team: Team = Team.RED
    name: str = ""
    paint: bytes = b""
    mood: Literal["calm", "angry"] = "calm"
    target: int | None = None
    items: list[str] = []
    slot: Slot = Slot(0, "")
    engine: Engine = Engine()
    code: Annotated[int, trionet.OwnerOnly()] = 0
    note: Annotated[str, trionet.OwnerOnly()] = ""


class Ship(trionet.Entity):
    hits: int = 0


class Drone(trionet.Entity, everywhere=True):
    pass


class Controls(trionet.Input):
    thrust: float = Field(0, ge=-1, le=1)
    aim: tuple[float, float, float] = (0, 0, 0)
    shot: Annotated[int, trionet.Once()] = 0


class Parcel(trionet.Message, channel="assets"):
    data: bytes


class Order(trionet.Message):
    number: int
    what: int | str | None
    prices: dict[str, float]
    tags: frozenset[int]
    team: Team
    engine: Engine


class Footstep(trionet.Message, delivery="unreliable"):
    volume: float


class Cursor(trionet.Message, delivery="latest"):
    at: tuple[float, float]


class Cue(trionet.Message):
    what: Literal["build", "change", "clear", "end"]


class Truth(trionet.Message):
    crates: str


def step(ship, controls, dt):
    x, y, z = ship.position
    ship.position = (x, y + math.pi * controls.thrust * dt, z)


GAME = trionet.Game(
    entities=[Crate, Ship, Drone],
    messages=[Parcel, Order, Footstep, Cursor, Cue, Truth],
    input=Controls,
    step=step,
    zones=trionet.Zones(size=(32, 0, 32)),
)
ORDERS = [
    Order(
        number=number,
        what=[-(2**63), "tea \N{TEACUP WITHOUT HANDLE}", None][number % 3],
        prices={"tea": number / 7},
        tags={number, 2**40},
        team=Team.BLUE,
        engine=Engine(power=0.1, slots=[Slot(number, "a")]),
    )
    for number in range(30)
]
CHANGES = {
    "position": (-3.25, 1000.5, 7),
    "rotation": (0, 0.6, 0, 0.8),
    "bounds": (1, 2, 3),
    "weight": -12.25,
    "fuel": 99.9,
    "velocity": (1, -2, 0.5),
    "count": -(2**59),
    "cell": (3, -4),
    "open": True,
    "gear": Gear.HIGH,
    "lamps": Lamps.FRONT | Lamps.REAR,
    "team": Team.BLUE,
    "name": "Zo\N{LATIN SMALL LETTER E WITH DIAERESIS}",
    "paint": bytes(range(256)) * 6,  # more than a datagram holds
    "mood": "angry",
    "target": 2**62,
    "items": ["rope", "lamp"],
    "slot": Slot(2, "top"),
    "engine": Engine(power=1 / 3, slots=[Slot(1, "left")]),
    "code": 4321,
    "note": "under the mat",
}


def parcel(seed):
    return Parcel(data=random.Random(seed).randbytes(40_000))


def digest(message):
    return hashlib.sha256(message.data).hexdigest()


def plain(value):
    """As JSON holds it, and rounded by more than the wire does."""
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return round(value, 2) + 0.0 if isinstance(value, float) else repr(value)


def describe(entities):
    return {
        str(crate.id): {name: plain(getattr(crate, name)) for name in Crate.model_fields}
        for crate in entities
        if isinstance(crate, Crate)
    }


def authenticate(token):
    if token != b"ticket":
        raise trionet.Refused("no ticket, no entry")
    return "guest"


SERVE = {"authenticate": authenticate, "start_time": START}
shots = []


async def loop(server):
    drone = server.world.spawn(Drone())
    async for tick in server.ticks():
        drone.position = (5 * (tick.time - START), 0, 0)
        for conn in server.connections:
            if conn.input.shot:
                rewound = conn.rewind()[drone.id]
                shots.append(
                    {
                        "number": conn.input.shot,
                        "off_rewound": math.dist(rewound.position, conn.input.aim),
                        "off_now": math.dist(drone.position, conn.input.aim),
                    }
                )
                conn.entity.hits += 1


class Yard:
    """The crates of one player's match, and what that player should see of them."""

    def __init__(self, conn):
        self.conn, self.world = conn, conn.server.world

    def build(self):
        self.own = self.conn.spawn(Crate(code=1, note="mine"))
        self.full = self.world.spawn(Crate(**CHANGES))
        self.child = self.world.spawn(Crate(parent=self.full.id, position=(0, 1, 0)))
        self.far = self.world.spawn(Crate(position=(900, 0, 0)))
        self.hidden = self.world.spawn(Crate())
        self.conn.hide(self.hidden)
        self.heap = [self.world.spawn(Crate(position=(n - 30, 0, n / 4))) for n in range(80)]
        self.unseen = {self.far.id, self.hidden.id}

    def change(self):
        for name, value in CHANGES.items():
            setattr(self.own, name, value)
        self.world.table(Crate).weight[:] += 1.5
        self.heap[0].parent = self.own.id
        self.world.teleport(self.far, (5, 0, 5))
        self.heap[1].position = (-900, 0, 0)
        self.conn.reveal(self.hidden)
        self.unseen = {self.heap[1].id}

    def clear(self):
        for crate in (self.full, *self.heap[::2]):
            self.world.despawn(crate)

    def truth(self):
        crates = describe(e for e in self.world.values() if e.id not in self.unseen)
        for key, crate in crates.items():
            if key != str(self.own.id):
                crate.update(code=plain(0), note=plain(""))
        return crates


async def player(conn):
    ship = conn.spawn(Ship(position=(1, 0, 1)))
    conn.follow(ship)
    yard, report = Yard(conn), {"identity": conn.identity, "states": []}
    async for message in conn:
        match message:
            case Parcel():
                report["parcel"] = digest(message)
                await conn.send(parcel("down"))
            case Cue(what="end"):
                conn.close("the match is over")
            case Cue(what=what):
                getattr(yard, what)()
                report["states"].append(yard.truth())
                await conn.send(Truth(crates=json.dumps(yard.truth())))
            case _:
                await conn.send(message)
    report |= {
        "shots": shots,
        "position": ship.position,
        "clock": conn.server.clock.now() - time.time(),
        "close_reason": conn.close_reason,
    }
    # In a thread, since the pipe fills up until the client has finished.
    await trio.to_thread.run_sync(lambda: print(json.dumps(report), flush=True))


async def until(condition):
    """Gives up in silence, so that the test can show what differs."""
    with trio.move_on_after(PATIENCE):
        while not condition():
            await trio.sleep(0.02)


async def receive(client, kind):
    async for message in client:
        if isinstance(message, kind):
            return message
    raise AssertionError(f"closed before a {kind.__name__} came: {client.close_reason}")


async def exchange_messages(client):
    await client.send(parcel("up"))
    report = {"parcel": digest(await receive(client, Parcel))}
    for order in ORDERS:
        await client.send(order)
    report["orders"] = [(await receive(client, Order)).model_dump_json() for _ in ORDERS]
    await client.send(Cursor(at=(0.1, -2)))
    report["cursor"] = (await receive(client, Cursor)).at
    while "footstep" not in report:
        await client.send(Footstep(volume=0.7))
        with trio.move_on_after(0.2):
            report["footstep"] = (await receive(client, Footstep)).volume
    return report


async def watch_crates(client, cue):
    await client.send(Cue(what=cue))
    truth = json.loads((await receive(client, Truth)).crates)
    await until(lambda: describe(client.latest().values()) == truth)
    return describe(client.latest().values())


async def fly_and_shoot(client):
    await until(lambda: {Ship, Drone} <= {type(entity) for entity in client.view().values()})
    me, ahead = client.self_id, []
    async for tick in client.ticks():
        view, latest = client.view(), client.latest()[me]
        if latest.hits >= SHOTS:
            break
        ahead.append(view[me].position[1] - latest.position[1])
        if tick.number % 5 == 0:  # the ticks in between repeat the input, but not the shot
            drone = next(entity for entity in view.values() if isinstance(entity, Drone))
            client.submit(Controls(thrust=1, aim=drone.position, shot=tick.number))
    client.submit(Controls())
    return ahead


async def bot(client):
    report = await exchange_messages(client)
    report["ahead"] = await fly_and_shoot(client)
    report["states"] = [await watch_crates(client, cue) for cue in ("build", "change", "clear")]
    me = client.self_id
    await until(lambda: math.dist(client.view()[me].position, client.latest()[me].position) < 1e-3)
    report["position"] = client.view()[me].position
    report["clock"] = client.clock.now() - time.time()
    report["error_bound"] = client.clock.error_bound
    await client.send(Cue(what="end"))
    async for _ in client:
        pass
    return report | {"close_reason": client.close_reason}
