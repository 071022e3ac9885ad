"""Paths that carry little, or only small datagrams. The game slows down, and goes on."""

import math
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import pytest
import trio
from link_stories import simulated

import trionet
from trionet.sim import Link


class Mob(trionet.Entity):
    stamp: int = 0
    cargo: bytes = b""


class Note(trionet.Message):
    sent: float
    padding: bytes = b""


class Stick(trionet.Input):
    sent: float = 0.0


WATCHING = trionet.Game(entities=[Mob], messages=[Note])
STEERING = trionet.Game(entities=[Mob], messages=[Note], input=Stick)


@dataclass
class Play:
    """Each list has the time, and the age then of the newest of its kind to have arrived."""

    client: trionet.Client
    conn: trionet.Connection
    down: list = field(default_factory=list)
    up: list = field(default_factory=list)
    state: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    mtus: set = field(default_factory=set)


def oldest(ages, since):
    return max(age for time, age in ages if time >= since)


@asynccontextmanager
async def joined(net, game, up, down, *, mobs=0, **options):
    async def stay(conn):
        if mobs:
            conn.watch((0, 0, 0))
        await trio.sleep_forever()

    async def move():
        async for tick in server.ticks():
            table = server.world.table(Mob)
            table.stamp[:] = tick.number
            table.position[:, 0] = [20 * math.sin(tick.time + n) for n in range(mobs)]
            table.position[:, 2] = [20 * math.cos(2 * tick.time + n) for n in range(mobs)]

    phone = net.host("phone")
    phone.impair(up=up, down=down)
    async with (
        trionet.serve(game, stay, via=net.host("server"), **options) as server,
        trio.open_nursery() as nursery,
    ):
        if mobs:
            for _ in range(mobs):
                server.world.spawn(Mob())
            nursery.start_soon(move)
        async with trionet.connect(game, "server", via=phone) as client:
            yield client, server.connections[0]
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def playing(net, game, up, down, *, padding=20, **options):
    """200 entities move, and each end sends a message every second."""
    newest = {}

    async def talk(end):
        while True:
            await end.send(Note(sent=net.now(), padding=bytes(padding)))
            await client.clock.sleep(1)

    async def listen(end):
        async for note in end:
            newest[end] = note.sent

    async def look():
        while True:
            await client.clock.sleep(0.25)
            now = net.now()
            stamp = max((mob.stamp for mob in client.latest().values()), default=0)
            play.state.append((now, conn.server.clock.now() - stamp / game.tick_rate))
            play.down.append((now, now - newest.get(client, 0)))
            play.up.append((now, now - newest.get(conn, 0)))
            play.mtus |= {client.stats.mtu, conn.stats.mtu}
            if game.input:
                newest[Stick] = max(newest.get(Stick, 0), conn.input.sent)
                play.inputs.append((now, now - newest[Stick]))
                client.submit(Stick(sent=now))

    async with (
        joined(net, game, up, down, mobs=200, **options) as (client, conn),
        trio.open_nursery() as nursery,
    ):
        play = Play(client, conn)
        for end in (client, conn):
            nursery.start_soon(talk, end)
            nursery.start_soon(listen, end)
        nursery.start_soon(look)
        yield play
        assert client.close_reason is conn.close_reason is None
        nursery.cancel_scope.cancel()


FAT = Link(delay=0.04)


@pytest.mark.parametrize(
    ("game", "link"),
    [
        (WATCHING, Link(delay=0.04, bandwidth=20_000)),
        (STEERING, Link(delay=0.04, bandwidth=8_000)),
        (STEERING, Link(delay=0.3, bandwidth=8_000, queue=1500)),
        (WATCHING, Link(delay=0.1, bandwidth=8_000, queue=64_000)),
    ],
    ids=["20k", "8k with inputs", "8k and far", "8k behind a deep queue"],
)
@simulated
async def test_a_thin_link_is_slow_but_everything_arrives(net, game, link):
    async with playing(net, game, link, link) as play:
        await trio.sleep(35)
        assert oldest(play.down + play.up + play.state + play.inputs, since=25) < 6
        assert len(play.client.latest()) == 200
        assert play.mtus == {1200}


@simulated
async def test_inputs_leave_room_for_messages_on_a_thin_uplink(net):
    async with playing(net, STEERING, FAT, FAT) as play:
        await trio.sleep(2)
        net.host("phone").impair(up=FAT.replace(bandwidth=8_000), down=FAT)
        await trio.sleep(20)
        assert oldest(play.down + play.up + play.state + play.inputs, since=15) < 4


@simulated
async def test_a_fat_link_turns_thin_and_back(net):
    async with playing(net, STEERING, FAT, FAT) as play:
        await trio.sleep(1)
        net.host("phone").impair(FAT.replace(bandwidth=8_000))
        await trio.sleep(25)
        assert oldest(play.down + play.up + play.state + play.inputs, since=18) < 6
        net.host("phone").impair(FAT)
        await trio.sleep(12)
        assert oldest(play.state, since=net.now() - 1) < 0.2
        assert oldest(play.inputs, since=net.now() - 1) < 1  # the lead comes down gently
        assert play.conn.stats.bandwidth > 150_000
        assert play.mtus == {1200}


@pytest.mark.parametrize("upward", [False, True])
@simulated
async def test_a_large_message_crosses_a_thin_link_at_most_of_its_speed(net, upward):
    link = Link(delay=0.04, bandwidth=8_000)
    async with joined(net, WATCHING, link, link) as ends:
        sender, receiver = ends if upward else reversed(ends)
        await sender.send(Note(sent=0, padding=bytes(30_000)))
        with trio.fail_after(2 * 30):
            await receiver.receive()
        assert sender.stats.mtu == 1200


@simulated
async def test_a_join_waits_past_its_timeout_for_the_clock_while_the_server_is_heard(net):
    async def fill_the_queue(conn):
        await conn.send(Note(sent=0, padding=bytes(30_000)))
        await trio.sleep_forever()

    phone = net.host("phone", link=FAT.replace(bandwidth=8_000))
    async with (
        trionet.serve(WATCHING, fill_the_queue, via=net.host("server")),
        trionet.connect(WATCHING, "server", via=phone, timeout=2.5),
    ):
        assert net.now() > 4


NARROW = Link(delay=0.3, mtu=1100)
FIVE_ROUND_TRIPS = 3.0


@pytest.mark.parametrize("upward", [False, True])
@pytest.mark.parametrize(("size", "mtu"), [(5000, 1100), (4500, 1100), (5000, 600)])
@simulated
async def test_a_small_mtu_is_found_within_five_round_trips(net, upward, size, mtu):
    link = NARROW.replace(mtu=mtu)
    async with joined(net, WATCHING, link, link) as ends:
        sender, receiver = ends if upward else reversed(ends)
        await sender.send(Note(sent=0, padding=bytes(size)))
        with trio.fail_after(FIVE_ROUND_TRIPS):
            await receiver.receive()
        assert sender.stats.mtu == {1100: 1024, 600: 512}[mtu]


@simulated
async def test_state_finds_a_small_mtu_within_five_round_trips(net):
    async with joined(net, WATCHING, NARROW, NARROW) as (client, conn):
        conn.watch((0, 0, 0))
        mob = conn.spawn(Mob(cargo=conn.server.random.randbytes(4000)))
        await trio.sleep(FIVE_ROUND_TRIPS)
        assert client.latest()[mob.id].cargo == mob.cargo


@pytest.mark.parametrize("upward", [False, True])
@pytest.mark.parametrize("seed", range(8))
@simulated
async def test_a_last_message_outlasts_a_small_mtu_and_loss(net, seed, upward):
    link = NARROW.replace(loss=0.2)
    async with joined(net, WATCHING, link, link) as ends:
        sender, receiver = ends if upward else reversed(ends)
        await sender.send(last := Note(sent=0, padding=bytes(5000)))
        sender.close()
        with trio.fail_after(8):
            assert await receiver.receive() == last
