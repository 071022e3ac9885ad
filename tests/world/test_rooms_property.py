"""Random moves, handovers, loads, outages and restarts, checked against each room's truth."""

import os
import random
import re
from collections import Counter
from contextlib import suppress

import pytest
import room_game
import trio
from inside import session_of
from room_game import DEAD, LAN
from test_replication_property import NO_SECRETS, Chaos, Fields, random_link, secrets_in
from world_stage import simulate

import trionet
from trionet.sim import Link

SEEDS = range(int(os.environ.get("TRIONET_PROPERTY_SEEDS", "3")))
TIMEOUT = 2.5
MOST_ENTITIES = 12
ROOMS = ["", "red", "blue"]


class Keys(trionet.Input):
    room: int = -1


class Count(trionet.Message):
    life: int
    number: int
    padding: bytes = b""


def step(entity, keys, dt):
    """It moves nothing, but the driver is still sent exact floats, and predicts from them."""


class RoomChaos(Chaos):
    """One room's. Every secret names the player that it is for, so a wire can be searched."""

    def __init__(self, seed, room, happened, saves):
        rate = [30, 20, 20, 60][seed % 4]
        super().__init__(seed, input=Keys, step=step, messages=[Count], tick_rate=rate)
        self.random = random.Random(f"{seed} {room}")
        self.happened, self.saves, self.reborn = happened, saves, {}
        self.kept, self.owners_at, self.conns = set(), {}, []

    def enter(self, conn):
        self.conns.append(conn)
        self.hidden[conn] = set()
        self.look(conn, self.point())

    def leave(self, world, conn):
        self.conns.remove(conn)
        for key, owner in self.owners.items():
            if owner is conn:
                assert key in self.kept or key not in world
                self.owners[key] = None

    def act(self, world, conns):
        rng = self.random
        if len(world) > MOST_ENTITIES:
            world.despawn(world[rng.choice(list(world))])
        elif rng.random() < 0.02:
            self.saves.append(world.dump())
        elif self.saves and rng.random() < 0.02:
            self.load(world, rng.choice(self.saves[-5:]))
        elif world and rng.random() < 0.2:
            followed = [conn.entity for conn in conns if conn.entity]
            entity = rng.choice(followed * 3 + [world[rng.choice(list(world))]])
            owner = self.owners[entity.id] = rng.choice([None, *conns])
            world.set_owner(entity, owner)
            self.kept.add(entity.id)
            self.happened["handovers"] += 1
        elif conns and rng.random() < 0.6:
            super().act(world, conns)
        self.sign_secrets(world)

    def load(self, world, save):
        """It may be another room's, where the same ids are other types."""
        before = dict(world)
        world.load(save)
        for key in [key for key in world if world[key] is not before.get(key)]:
            self.owners[key], self.speeds[key] = None, [0] * self.axes
            self.kept.discard(key)
            self.reborn.setdefault(key, []).append(max(self.truth, default=0))
            for hidden in self.hidden.values():
                hidden.discard(key)
        self.happened["loads"] += 1

    def check_no_flicker(self, conn, previous, frame):
        """An entity that a load replaced with another has really gone."""
        near = range(
            previous.tick - 2 * int(self.game.tick_rate), frame.tick + int(self.game.tick_rate)
        )
        if not any(tick in near for key in frame.removed for tick in self.reborn.get(key, ())):
            super().check_no_flicker(conn, previous, frame)

    def sign_secrets(self, world):
        for key, entity in world.items():
            owner = self.owners[key]
            assert world.owner(entity) is owner
            tag = f"<{hash(owner) if owner else 0}>"
            if isinstance(entity, Fields) and not entity.orders.startswith(tag):
                entity.orders = f"{tag} secret {self.random.randrange(999)}"

    def tick(self, tick, world, conns):
        super().tick(tick, world, conns)
        self.owners_at[tick.number] = {key: self.owners[key] for key in world}

    def secrets(self, conn, entity, tick):
        """A handover changes a client's past too, so a frame may show what came after it."""
        shown, owned = secrets_in(vars(entity)), self.owners_at[tick][entity.id] is conn
        changed_hands = False
        for later in range(tick, max(self.truth) + 1):
            if "ammo" in (true := self.truth[later].get(entity.id, ())):
                owns = self.owners_at[later][entity.id] is conn
                changed_hands |= owns != owned
                if (later == tick or changed_hands) and shown == (
                    secrets_in(true) if owns else NO_SECRETS
                ):
                    return shown
        raise AssertionError(f"{conn} read {shown} in entity {entity.id} at tick {tick}")


class Life:
    """One run of a player's program, until it crashes."""

    def __init__(self, number, host):
        self.number, self.host, self.scope = number, host, trio.CancelScope()
        self.stays, self.bodies, self.received, self.sent = [], [], [], 0

    async def run(self, s, token, task_status):
        with self.scope, suppress(trionet.ConnectionClosed):
            async with s.connect(self.host, resume_token=token, timeout=TIMEOUT) as self.client:
                session = session_of(self.client)
                receive = session.on_body
                session.on_body = lambda body, at: self.bodies.append(body) or receive(body, at)
                task_status.started()
                await self.watch()

    async def watch(self):
        client, room = self.client, None
        async for frame in client.frames():
            if client.room.type != room or (frame.removed & frame.added):
                self.stays.append((room := client.room.type, []))
            self.stays[-1][1].append(frame)
            client.submit(Keys(room=ROOMS.index(room)))
            if frame.tick % 7 == 0:
                client.view()

    async def read(self):
        with suppress(trionet.ConnectionClosed):
            async for count in self.client:
                self.received.append(count.number)


class Player:
    def __init__(self):
        self.lives, self.received, self.sent = [], [], 0

    async def start(self, s, link):
        token = self.lives[-1].client.resume_token if self.lives else None
        life = Life(len(self.lives), s.host(link))
        await s.nursery.start(life.run, s, token)
        s.nursery.start_soon(life.read)
        self.lives.append(life)

    def talk(self, rng):
        life, padding = self.lives[-1], bytes(rng.choice([0, 0, 0, 1500]))
        self.conn.send_nowait(Count(life=0, number=self.sent, padding=padding))
        life.client.send_nowait(Count(life=life.number, number=life.sent, padding=padding))
        self.sent, life.sent = self.sent + 1, life.sent + 1

    def check_messages(self):
        """Once and in order. A new process may get again what the last had not acknowledged."""
        due = 0
        for life in self.lives:
            if life.received:
                assert life.received[0] <= due
                due = life.received[-1] + 1
                assert life.received == list(range(life.received[0], due))
            heard = [count.number for count in self.received if count.life == life.number]
            assert heard == list(range(life.sent if life is self.lives[-1] else len(heard)))
        assert due == self.sent
        assert [count.life for count in self.received] == sorted(c.life for c in self.received)


class Story:
    def __init__(self, seed):
        self.random, self.happened = random.Random(seed), Counter()
        saves = []
        self.chaos = {name: RoomChaos(seed, name, self.happened, saves) for name in ROOMS}
        self.players = [Player() for _ in range(3)]

    async def handler(self, conn):
        async for count in conn:
            next(player for player in self.players if player.conn is conn).received.append(count)

    async def loop(self, s):
        async for tick in s.server.ticks():
            for name, chaos in self.chaos.items():
                chaos.tick(tick, self.rooms[name].world, chaos.conns)
                for conn in chaos.conns:
                    assert conn.input.room in (-1, ROOMS.index(name))
                    for past in conn.rewind().values() if tick.number % 5 == 0 else ():
                        assert getattr(past, "orders", "none").startswith(
                            ("none", f"<{hash(conn)}>")
                        )

    def move(self, player):
        conn, name = player.conn, self.random.choice(ROOMS)
        if (former := conn.room).type != name:
            conn.move(self.rooms[name])
            self.chaos[former.type].leave(former.world, conn)
            self.chaos[name].enter(conn)
            self.happened["moves"] += 1

    async def restart(self, s, player):
        """The old process dies in silence, or lives on and finds its seat taken."""
        old = player.lives[-1]
        old.host.impair(DEAD)
        await player.start(s, self.random.choice([LAN, Link(delay=0.06, jitter=0.02, loss=0.05)]))
        old.scope.cancel() if self.random.random() < 0.5 else old.host.impair(LAN)
        self.happened["restarts"] += 1

    async def wander(self, s, seconds):
        rng = self.random
        for _ in range(round(seconds * 10)):
            await s.sleep(rng.uniform(0, 0.2))
            rng.choice(self.players).talk(rng)
            if rng.random() < 0.15:
                self.move(rng.choice(self.players))

    async def play(self, s):
        rng = self.random
        self.rooms = {name: await s.server.create_room(name) for name in ROOMS[1:]}
        self.rooms[""] = s.server.room
        for player in self.players:
            await player.start(s, LAN)
            player.conn = s.server.connections[-1]
            self.chaos[""].enter(player.conn)
        s.nursery.start_soon(self.loop, s)
        unlucky = self.players[1:]
        for trouble in rng.sample(["tunnel", "restart", "address", "noise"], 4):
            for player in unlucky:
                player.lives[-1].host.impair(random_link(rng))
            victim = rng.choice(unlucky)
            if trouble == "tunnel":
                victim.lives[-1].host.impair(
                    **rng.choice([{"up": DEAD}, {"down": DEAD}, {"up": DEAD, "down": DEAD}])
                )
            await self.wander(s, TIMEOUT + 0.7 if trouble == "tunnel" else rng.uniform(0.3, 1.2))
            if trouble == "restart":
                await self.restart(s, victim)
            elif trouble == "address":
                victim.lives[-1].host.rebind()
        await self.wander(s, 0.3)
        for player in self.players:
            player.lives[-1].host.impair(LAN)
        for chaos in self.chaos.values():
            chaos.active = False
            for conn in chaos.conns:
                chaos.look(conn, chaos.point())
        await s.sleep(TIMEOUT + 2.5)

    def check(self, player):
        conn, client = player.conn, player.lives[-1].client
        assert (conn.close_reason, client.close_reason, client.online) == (None, None, True)
        assert all(life.client.close_reason for life in player.lives[:-1])
        player.check_messages()
        for life in player.lives:
            named = re.findall(rb"<(\d+)> secret", b"".join(life.bodies))
            assert set(map(int, named)) <= {hash(conn)}
            self.happened["secrets"] += len(named)
            for name, frames in life.stays:
                self.check_stay(self.chaos[name], conn, frames, player is self.players[0])
        chaos = self.chaos[conn.room.type]
        assert client.room.type == conn.room.type
        last = max(chaos.truth)
        for seen in (client.latest(), client.view(), player.lives[-1].stays[-1][1][-1].entities):
            assert set(seen) == chaos.due[last][conn]
            for entity in seen.values():
                chaos.check_state(conn, entity, last)

    def check_stay(self, chaos, conn, frames, clean_link):
        frames = [frame for frame in frames if frame.tick in chaos.truth]
        chaos.check_frames(conn, frames)
        for frame in frames:
            for key in frame.added | frame.changed:
                assert key not in chaos.secret[frame.tick_of(key)].get(conn, ())
            if clean_link:  # no ghost: all that is drawn was true a moment ago
                ages = [frame.tick - frame.tick_of(key) for key in frame.entities]
                assert max(ages, default=0) <= chaos.game.tick_rate


async def play(seed):
    story = Story(seed)
    rooms = [trionet.RoomType(name, story.handler) for name in ROOMS[1:]]
    options = {"resume": 60, "timeout": TIMEOUT, "mtu": story.random.choice([1200, 600])}
    game = story.chaos[""].game
    async with room_game.stage(story.handler, game=game, seed=seed, rooms=rooms, **options) as s:
        await story.play(s)
        for player in story.players:
            story.check(player)
    assert all(
        story.happened[what] for what in ("moves", "handovers", "loads", "restarts", "secrets")
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_players_get_only_their_own_room_and_secrets_and_every_message(seed):
    simulate(play, seed)
