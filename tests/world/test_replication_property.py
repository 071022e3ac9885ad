"""Random worlds over random networks, checked against a plain record of the server's truth."""

import enum
import math
import os
import random
from typing import Annotated

import pytest
from pydantic import BaseModel
from world_stage import LAN, same_rotation, simulate, stage

import trionet
from trionet.sim import Link

SEEDS = range(int(os.environ.get("TRIONET_PROPERTY_SEEDS", "12")))
SIZE = 16


class Mood(enum.IntEnum):
    CALM = 1
    WILD = 40


class Item(BaseModel, frozen=True):
    name: str
    count: int


class Fields(BaseModel):
    health: int = 100
    fuel: Annotated[float, trionet.Precision(0.1)] = 0.0
    wind: tuple[float, float] = (0.0, 0.0)
    lit: bool = False
    mood: Mood = Mood.CALM
    name: str = ""
    blob: bytes = b""
    target: int | None = None
    items: list[Item] = []
    ammo: Annotated[int, trionet.OwnerOnly()] = -1
    orders: Annotated[str, trionet.OwnerOnly()] = "none"


class Thing(trionet.Entity, Fields):
    pass


class Rock(trionet.Entity):
    pass


class Board(trionet.Entity, everywhere=True):
    health: int = 0


class FlatThing(trionet.Entity2D, Fields):
    pass


NO_SECRETS = {"ammo": -1, "orders": "none"}


def secrets_in(fields):
    return {name: fields[name] for name in NO_SECRETS}


def random_link(rng):
    return Link(
        delay=rng.choice([0.01, 0.05, 0.2]),
        jitter=rng.choice([0, 0.03]),
        loss=rng.choice([0, 0.05, 0.3, 0.3, 1]),
        duplicate=rng.choice([0, 0.2]),
        reorder=rng.choice([0, 0.3]),
        reorder_delay=rng.choice([0.06, 0.5, 1.5]),
    )


class Chaos:
    def __init__(self, seed, **game):
        self.random = rng = random.Random(seed)
        self.axes = 2 if seed % 4 == 3 else 3
        self.size = (SIZE, SIZE) if self.axes == 2 else (SIZE, rng.choice([0, 2 * SIZE]), SIZE)
        self.types = [FlatThing] if self.axes == 2 else [Thing, Thing, Rock, Rock, Board]
        self.game = trionet.Game(
            entities=dict.fromkeys(self.types),
            zones=trionet.Zones(size=self.size),
            **{"tick_rate": rng.choice([60, 60, 20, 50, 120])} | game,
        )
        self.active, self.settled = True, False
        self.truth = {}  # tick -> id -> fields
        self.due = {}  # tick -> player -> ids that it should see
        self.secret = {}  # tick -> player -> ids that it must not
        self.owners, self.speeds, self.hidden, self.eyes = {}, {}, {}, {}

    def point(self):
        edge = self.random.random() < 0.2
        return tuple(
            SIZE * self.random.randint(-2, 2) if edge else round(self.random.uniform(-40, 40), 3)
            for _ in range(self.axes)
        )

    def value(self, name):
        rng = self.random
        turn = [rng.gauss(0, 1) for _ in range(4)]
        return {
            "rotation": tuple(x / math.hypot(*turn) for x in turn),
            "angle": rng.uniform(-9, 9),
            "bounds": rng.choice([None, (rng.choice([1, 9, 1e6]),) * self.axes]),
            "health": rng.choice([0, 7, -(2**60), 2**60, rng.randrange(2**55)]),
            "fuel": rng.uniform(-1e6, 1e6),
            "wind": (rng.random(), 3.0),
            "lit": rng.random() < 0.5,
            "mood": rng.choice(list(Mood)),
            "name": "é" * rng.randrange(20),
            "blob": rng.randbytes(rng.choice([0, 3, 3, 3, 400, 2500])),
            "target": rng.choice([None, 0, 5]),
            "items": [Item(name="key", count=n) for n in range(rng.randrange(3))],
            "ammo": rng.randrange(99),
            "orders": str(rng.random()),
        }[name]

    def change(self, entity):
        names = sorted(set(type(entity).model_fields) - {"id", "parent", "position"})
        name = self.random.choice(names)
        setattr(entity, name, self.value(name))

    def act(self, world, conns):
        rng = self.random
        conn, entity = rng.choice(conns), world[rng.choice(list(world))] if world else None
        roll = rng.random()
        if entity is None or roll < 0.22:
            new = rng.choice(self.types)(position=self.point())
            self.change(new)
            owner = rng.choice([None, conn])
            new = (owner or world).spawn(new)
            self.owners[new.id] = owner
            self.speeds[new.id] = [rng.choice([0, rng.uniform(-30, 30)]) for _ in range(self.axes)]
        elif roll < 0.32:
            world.despawn(entity)
        elif roll < 0.7:
            self.change(entity)
        elif roll < 0.75:
            world.teleport(entity, self.point())
        elif roll < 0.8:
            parent = world[rng.choice(list(world))]
            if entity.id not in self.line(world, parent):
                entity.parent = rng.choice([parent, parent, None])
        elif roll < 0.87:
            conn.hide(entity)
            self.hidden[conn].add(entity.id)
        elif roll < 0.92:
            for key in sorted(self.hidden[conn] & set(world))[:2]:
                conn.reveal(world[key])
                self.hidden[conn].remove(key)
        elif roll < 0.94:
            self.look(conn, entity)
        elif roll < 0.96:
            self.look(conn, self.point())
        elif roll < 0.965:
            self.look(conn, None)
        else:
            table = world.table(self.types[0])
            table.health[::2] = rng.randrange(9)

    def look(self, conn, target):
        radius = self.random.choice([0, 1, 1, 2])
        self.eyes[conn] = (target, radius)
        if target is None:
            conn.unfollow()
        else:
            (conn.watch if isinstance(target, tuple) else conn.follow)(target, radius=radius)

    def line(self, world, entity):
        return [entity.id] + (self.line(world, world[entity.parent]) if entity.parent else [])

    def zone(self, position, reach=None, sign=0):
        reach = reach or (0,) * self.axes
        return [
            math.floor((round(x * 1000) + sign * r * 1000) / (size * 1000)) if size else 0
            for x, r, size in zip(position, reach, self.size, strict=True)
        ]

    def sees(self, world, conn, entity):
        target, radius = self.eyes[conn]
        if target is None:
            return False
        if not isinstance(target, tuple):
            if target not in world:
                return False
            target = world[self.line(world, target)[-1]].position
        root = world[self.line(world, entity)[-1]]
        low, high = (self.zone(root.position, root.bounds, sign) for sign in (-1, 1))
        return isinstance(root, Board) or all(
            a <= centre + radius and centre - radius <= b
            for a, b, centre in zip(low, high, self.zone(target), strict=True)
        )

    def tick(self, tick, world, conns):
        if self.active:
            for _ in range(self.random.choice([0, 1, 1, 4]) * 60 // int(self.game.tick_rate) + 1):
                self.act(world, conns)
            for key, entity in world.items():
                pairs = zip(entity.position, self.speeds[key], strict=True)
                entity.position = tuple(x + v * tick.dt for x, v in pairs)
        elif self.settled:
            for record in (self.truth, self.secret, self.due):
                record[tick.number] = record[tick.number - 1]
            return
        self.settled = not self.active
        self.truth[tick.number] = {key: vars(entity) for key, entity in world.items()}
        lines = {key: set(self.line(world, entity)) for key, entity in world.items()}
        secret = {c: {key for key in world if lines[key] & self.hidden[c]} for c in conns}
        self.secret[tick.number] = secret
        self.due[tick.number] = {
            c: {key for key in world if self.sees(world, c, world[key])} - secret[c] for c in conns
        }

    def secrets(self, conn, entity, tick):
        """What this player should read in the owner-only fields."""
        true = self.truth[tick][entity.id]
        return secrets_in(true) if self.owners[entity.id] is conn else NO_SECRETS

    def check_state(self, conn, entity, tick):
        true = self.truth[tick][entity.id]
        if "ammo" in true:
            true = true | self.secrets(conn, entity, tick)
        for name, value in entity:
            if name == "rotation":
                assert same_rotation(value, true[name])
            elif name in ("position", "wind", "angle", "fuel"):
                step = 0.1 if name == "fuel" else 0.001
                assert value == pytest.approx(true[name], abs=step * 0.5001, rel=0)
            else:
                assert (name, value) == (name, true[name])

    def check_frames(self, conn, frames):
        previous, checked = None, {}
        for frame in frames:
            for key, entity in frame.entities.items():
                tick = frame.tick_of(key)
                assert tick <= frame.tick
                if (
                    checked.get(key, (None, None))[1] is not self.truth[tick]
                    or checked[key][0] is not entity
                ):
                    self.check_state(conn, entity, tick)
                    checked[key] = (entity, self.truth[tick])
                assert entity.parent is None or entity.parent in frame.entities
            if previous is not None:
                assert frame.tick > previous.tick
                old, new = previous.entities, frame.entities
                assert frame.added == new.keys() - old.keys()
                assert frame.removed == old.keys() - new.keys()
                assert frame.changed >= {key for key in new if old.get(key, new[key]) != new[key]}
                self.check_no_flicker(conn, previous, frame)
            previous = frame

    def check_no_flicker(self, conn, previous, frame):
        """An entity goes only if it really was out of sight. A child also waits for its parent."""
        for key in frame.removed:
            ticks = range(previous.tick_of(key) - 8, frame.tick + round(self.game.tick_rate / 2))
            ticks = [tick for tick in ticks if tick in self.due]
            if all(key in self.due[tick].get(conn, ()) for tick in ticks):
                assert any(self.truth[tick][key]["parent"] for tick in ticks)


async def play(seed):
    chaos = Chaos(seed)
    rng = random.Random(seed)
    options = {"mtu": rng.choice([1200, 600]), "bandwidth": rng.choice([None, None, 150_000])}
    async with stage(chaos.game, seed=seed, **options) as s:
        players = [await s.join() for _ in range(3)]
        conns = [conn for _, conn, _ in players]
        frames = [s.record(client) for client, _, _ in players]
        for conn in conns:
            chaos.hidden[conn] = set()
        s.each_tick(lambda tick: chaos.tick(tick, s.world, conns))
        for conn in conns:
            chaos.look(conn, chaos.point())
        for _ in range(4):
            for _, _, host in players[1:]:
                host.impair(random_link(rng))
            await s.sleep(rng.uniform(0.3, 1.5))
        chaos.active = False
        for client, conn, host in players:
            host.impair(LAN)
            client.view()
            chaos.look(conn, chaos.point())
        await s.sleep(4)
        last = max(chaos.truth)
        for (client, conn, _), its_frames in zip(players, frames, strict=True):
            assert client.close_reason is None
            chaos.check_frames(conn, its_frames)
            for frame in its_frames:
                for key in frame.added | frame.changed:
                    assert key not in chaos.secret[frame.tick_of(key)][conn]
            for seen in (client.latest(), client.view(), its_frames[-1].entities):
                assert set(seen) == chaos.due[last][conn]
                for entity in seen.values():
                    chaos.check_state(conn, entity, last)
            assert {its_frames[-1].tick_of(key) for key in seen} <= {its_frames[-1].tick}


@pytest.mark.parametrize("seed", SEEDS)
def test_clients_report_only_true_states_and_end_with_exactly_their_zones(seed):
    simulate(play, seed)
