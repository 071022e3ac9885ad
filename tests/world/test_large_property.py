"""Large values against ground truth, under loss and reordering, as all else changes too."""

import random
from collections import defaultdict

import pytest
from large_game import FIELDS, Chest, edited, fresh, spelled
from room_game import stage

import trionet
from trionet.sim import Link

GAME = trionet.Game(entities=[Chest], zones=trionet.Zones(size=10, radius=1), tick_rate=30)
DEFAULTS = {field: spelled(getattr(Chest(), field)) for field in FIELDS}
CLEAN = Link(delay=0.03)
BAD = Link(delay=0.06, jitter=0.04, loss=0.15, reorder=0.2, duplicate=0.05)


async def watch(conn):
    conn.watch((0, 0))
    async for _ in conn:
        pass


class Story:
    def __init__(self, world, rng):
        self.world, self.rng, self.conns = world, rng, []
        self.owners, self.hidden = {}, set()
        self.allowed = defaultdict(dict)  # by player, id and field: each value, and its first tick
        self.spelled = {}

    def act(self):
        rng, world = self.rng, self.world
        if len(world) < 3:
            world.spawn(Chest(**{f: fresh(f, rng, rng.choice([0, 60])) for f in FIELDS}))
        chest, conn, field = rng.choice(list(world.values())), rng.choice(self.conns), None
        match rng.choices(["edit", "new", "move", "hide", "give", "end"], [40, 6, 2, 2, 2, 0.5])[0]:
            case "edit":
                field = rng.choice(FIELDS)
                setattr(chest, field, edited(getattr(chest, field), rng))
            case "new":
                field = rng.choice(FIELDS)
                setattr(chest, field, fresh(field, rng, rng.choice([0, 40, 40, 200])))
            case "move":
                chest.position = (rng.choice([0, 15, 15, 500]), 0)
            case "hide":
                self.hidden ^= {(conn, chest.id)}
                (conn.hide if (conn, chest.id) in self.hidden else conn.reveal)(chest)
            case "give":
                world.set_owner(chest, conn)
            case "end":
                world.despawn(chest)

    def spell(self, value):
        if id(value) not in self.spelled:
            self.spelled[id(value)] = value, hash(spelled(value))
        return self.spelled[id(value)][1]

    def seen_by(self, conn):
        return {
            chest.id: {
                field: hash(DEFAULTS[field])
                if field == "secret" and self.world.owner(chest) is not conn
                else self.spell(getattr(chest, field))
                for field in FIELDS
            }
            for chest in self.world.values()
            if (conn, chest.id) not in self.hidden
        }

    def note(self, tick):
        for conn in self.conns:
            for id, fields in self.seen_by(conn).items():
                for field, value in fields.items():
                    self.allowed[conn, id, field].setdefault(value, tick)

    def check(self, conn, client, entities, tick=None):
        """Each value is one that the server had by then, while this player was allowed it."""
        for id, chest in entities.items():
            for field in FIELDS:
                value, allowed = self.spell(getattr(chest, field)), self.allowed[conn, id, field]
                if value == hash(DEFAULTS[field]):
                    assert value in allowed or tick or field in client.loading(id)
                else:
                    assert value in allowed, (id, field)
                    assert tick is None or field == "secret" or allowed[value] <= tick


@pytest.mark.parametrize("seed", range(2))
async def test_a_client_has_only_values_that_were_true_and_ends_with_the_last(autojump_clock, seed):
    async with stage(watch, game=GAME, seed=seed) as s:
        story, clients = Story(s.server.world, random.Random(seed)), {}
        for link in (CLEAN, BAD):
            client = await s.join(s.host(link))
            story.conns += [conn for conn in s.server.connections if conn not in clients]
            clients[story.conns[-1]] = client

        async def read_frames(conn):
            async for frame in clients[conn].frames():
                story.check(conn, clients[conn], frame.entities, frame.tick)

        for conn in clients:
            s.nursery.start_soon(read_frames, conn)
        end = s.server.clock.now() + 6
        async for tick in s.server.ticks():
            for _ in range(story.rng.choice([0, 1, 1, 4])):
                story.act()
            if last := tick.time > end:
                for chest in story.world.values():
                    chest.position = (0, 0)
            story.note(tick.number)
            for conn, client in clients.items():
                story.check(conn, client, client.latest())
                story.check(conn, client, client.view())
            if last:
                break
        await s.sleep(6)
        for conn, client in clients.items():
            for entities in (client.latest(), client.view()):
                assert story.seen_by(conn) == {
                    id: {field: story.spell(getattr(chest, field)) for field in FIELDS}
                    for id, chest in entities.items()
                }
            assert not any(map(client.loading, client.latest()))
