"""A game of lobbies and matches, and a stage on which to play short stories of it."""

from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated

import pytest

import trionet
from trionet._runtime.nursery import background
from trionet.sim import Link, open_network

LAN = Link(delay=0.01)
DEAD = Link(loss=1)


class Car(trionet.Entity2D):
    place: str = ""
    fuel: Annotated[int, trionet.OwnerOnly()] = 0


class Keys(trionet.Input):
    x: float = 0.0


class Say(trionet.Message):
    text: str


class Blob(trionet.Message, channel="assets"):
    data: bytes


def step(car, keys, dt):
    car.position = (car.position[0] + keys.x * dt, 0)


GAME = trionet.Game(entities=[Car], messages=[Say, Blob], input=Keys, step=step)


async def drive(conn):
    """Gives the player a car that names its room, and echoes with that name."""
    place = conn.room.type or "lobby"
    conn.follow(conn.spawn(Car(place=place, fuel=77)))
    async for message in conn:
        await conn.send(Say(text=f"{place}:{message.text}") if type(message) is Say else message)


DUEL = trionet.RoomType("duel", drive, capacity=2)


class Stage:
    def __init__(self, net, server, stack, nursery):
        self.net, self.server, self.nursery, self.sleep = net, server, nursery, server.clock.sleep
        self._stack, self._hosts = stack, 0

    def host(self, link=LAN):
        self._hosts += 1
        return self.net.host(f"player{self._hosts}", link=link)

    def connect(self, host=None, **options):
        return trionet.connect(self.server.game, "server", via=host or self.host(), **options)

    async def join(self, host=None, **options):
        return await self._stack.enter_async_context(self.connect(host, **options))

    async def enter(self, manager):
        return await self._stack.enter_async_context(manager)

    async def refusal(self, host=None, **options):
        with pytest.raises(trionet.ConnectError) as caught:
            async with self.connect(host, **options):
                pass
        return caught.value

    async def listed(self, **options):
        return await trionet.list_rooms(self.server.game, "server", via=self.host(), **options)

    def conn_of(self, client):
        room = self.server.rooms.get(client.room.code, self.server.room)
        [conn] = [c for c in room.connections if c.entity and c.entity.id == client.self_id]
        return conn

    async def until(self, condition, seconds=60):
        """Returns how long it took."""
        start = self.net.now()
        while not condition():
            assert self.net.now() < start + seconds
            await self.sleep(0.005)
        return self.net.now() - start


@asynccontextmanager
async def stage(handler=drive, *, game=GAME, seed=1, **options):
    async with (
        open_network(seed=seed) as net,
        trionet.serve(game, handler, via=net.host("server"), **options) as server,
        AsyncExitStack() as stack,
    ):
        nursery = await stack.enter_async_context(background())
        yield Stage(net, server, stack, nursery)
