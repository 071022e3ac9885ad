"""The soak's game. Each side raises `AssertionError` when it sees something that must not be."""

import math
from collections import Counter, deque
from typing import Annotated, Any

import trio

import trionet
from trionet._bench.memory import resident_memory
from trionet._server.api import core_of

TICK_RATE, SEND_RATE = 20, 10
GHOST_AGE = 8
"""Seconds. Every living entity's stamp is renewed each second, so an older one is a ghost's."""

TASKS_PER_CONNECTION = 4
SAMPLES = 40


class Mote(trionet.Entity2D):
    stamp: int = 0
    label: str = ""
    secret: Annotated[int, trionet.OwnerOnly()] = 0


class Note(trionet.Message):
    number: int
    padding: bytes


class News(trionet.Message, channel="news"):
    number: int


class Push(trionet.Input):
    x: float = 0.0


def _step(mote: Mote, push: Push, dt: float) -> None:
    mote.position = (mote.position[0] + push.x * dt, mote.position[1])


def make_game(*, inputs: bool) -> trionet.Game:
    return trionet.Game(
        entities=[Mote],
        messages=[Note, News],
        input=Push if inputs else None,
        step=_step if inputs else None,
        tick_rate=TICK_RATE,
        send_rate=SEND_RATE,
        zones=trionet.Zones(size=32),
    )


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


class Town:
    """The server's side: motes that drift, are born and die, and a handler that echoes notes."""

    def __init__(self, clients: int, duration: float) -> None:
        self.motes = 20 + 2 * clients
        self._size = 28 * math.sqrt(self.motes)
        self._duration = duration
        self.counts: Counter[str] = Counter()
        self.samples: list[dict[str, Any]] = []

    async def player(self, conn: trionet.Connection) -> None:
        mote = conn.spawn(self._new(conn.server))
        conn.follow(mote)
        self.counts["joins"] += 1
        try:
            async for note in conn:
                assert isinstance(note, Note)
                require(note.number == mote.secret, "a reliable message was lost on its way up")
                mote.secret += 1
                self.counts["messages"] += 1
                await conn.send(note)
        finally:
            self.counts["left" if conn.close_reason == "the client left" else "lost"] += 1

    async def run(self, server: trionet.Server) -> None:
        motes: deque[Mote] = deque()
        second = -1
        async for tick in server.ticks():
            if int(tick.time) > second:
                second = int(tick.time)
                if motes:
                    server.world.despawn(motes.popleft())
                while len(motes) < self.motes:
                    motes.append(server.world.spawn(self._new(server)))
                for conn in server.connections[:2]:
                    conn.hide(motes[-1])
                server.world.table(Mote).stamp = second
                server.broadcast(News(number=self.counts["broadcasts"]))
                self.counts["broadcasts"] += 1
            table = server.world.table(Mote)
            table.position[:, 1] += (table.ids % 7 - 3) * math.cos(tick.time / 9) * tick.dt
            if tick.time >= len(self.samples) * self._duration / SAMPLES:
                self._sample(server, tick.time)
            if tick.time >= self._duration:
                return

    def _new(self, server: trionet.Server) -> Mote:
        x, y = (server.random.uniform(0, self._size) for _ in range(2))
        return Mote(position=(x, y), stamp=int(server.clock.now()), label=f"{x:.3f}")

    def _sample(self, server: trionet.Server, time: float) -> None:
        connections = len(core_of(server).players.running)
        require(len(server.world) <= self.motes + connections, "a player's entity outlived it")
        tasks = trio.lowlevel.current_statistics().tasks_living
        self.samples.append(
            {
                "time": time,
                "connections": connections,
                "memory": resident_memory(),
                "tasks": tasks,
                "other_tasks": tasks - TASKS_PER_CONNECTION * connections,
            }
        )


async def visit(client: trionet.Client, seconds: float) -> None:
    """Play for a while, checking that every note comes back and that no entity is a ghost."""
    clock, draw = client.clock, client.random
    sent = echoed = 0
    news = None

    async def read() -> None:
        nonlocal echoed, news
        async for message in client:
            if isinstance(message, Note):
                require(message.number == echoed, "a reliable message was lost on its way down")
                echoed += 1
            elif isinstance(message, News):
                require(news in (None, message.number - 1), "a broadcast was lost")
                news = message.number

    async with trio.open_nursery() as nursery:
        nursery.start_soon(read)
        end = clock.now() + seconds
        while client.close_reason is None and (clock.now() < end or echoed < sent):
            require(clock.now() < end + 30, "a reliable message never came back")
            if clock.now() < end:
                await client.send(Note(number=sent, padding=bytes(draw.choice([0] * 19 + [3000]))))
                sent += 1
            if client.game.input:
                client.submit(Push(x=math.cos(clock.now() / 5)))
            for mote in client.view().values():
                # Against the newest frame, so that a stalled machine is not taken for a ghost.
                age = clock.render_time() + clock.buffer_depth - mote.stamp
                require(age < GHOST_AGE, f"entity {mote.id} is a ghost, {age:.0f} s old")
            await clock.sleep(draw.uniform(0.5, 1.5))
        nursery.cancel_scope.cancel()
