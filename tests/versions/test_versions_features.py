"""Events, requests, handovers and `simulate`, for a client that is a version behind."""

from types import SimpleNamespace
from typing import Annotated

import pytest
import trio
from room_game import DEAD, stage

import trionet
from trionet import Entity2D, Message, OwnerOnly, Precision, Since
from trionet.sim import Link, check_upgrade, save_release


def declare(version):
    """The program of version 1 or 2. What is new stands first."""
    new = version == 2

    class Spark(Entity2D, predicted=True, since=2):
        pass

    class Car(Entity2D, predicted=True):
        if new:
            heat: Annotated[float, OwnerOnly(), Since(2)] = 0.0
        speed: float = 0.0

    class Rocket(Entity2D, predicted=True):
        pass

    class Keys(trionet.Input):
        if new:
            y: Annotated[float, Precision(0.5), Since(2)] = 1.0
        x: Annotated[float, Precision(0.1)] = 0.0
        fire: Annotated[bool, trionet.Once()] = False

    class Boom(Message):
        if new:
            loud: Annotated[bool, Since(2)] = False
        size: int

    class Receipt(Message):
        if new:
            tax: Annotated[int, Since(2)] = 0
        price: int

    class Answer(Message):
        pass

    class Rating(Message):
        pass

    class Buy(Message, reply=Receipt):
        if new:
            count: Annotated[int, Since(2)] = 1

    class Ready(Message, reply=Answer):
        pass

    class Vote(Message, reply=Answer, channel="votes", since=2):
        pass

    class Rate(Message, reply=Rating, channel="ratings", since=2):
        pass

    class Fizz(Message, since=2):
        pass

    def simulate(world, inputs, dt):
        for id, keys in inputs.items():
            car = world[id]
            car.speed, car.position = keys.x, (car.position[0] + keys.x * dt, 0)
            if new:
                car.heat += keys.y * dt
            if keys.fire:
                if new:
                    world.spawn(Spark())
                world.spawn(Rocket(position=(0, 5)))

    GAME = trionet.Game(
        entities=[Spark] * new + [Car, Rocket],
        messages=[Vote, Rate, Fizz] * new + [Boom, Buy, Ready],
        input=Keys,
        simulate=simulate,
        version=version,
        oldest=1,
    )
    return SimpleNamespace(**locals())


v1, v2 = declare(1), declare(2)


async def shop(conn):
    conn.follow(conn.spawn(v2.Car()))
    async for message in conn:
        if type(message) is v2.Buy:
            await conn.reply(message, v2.Receipt(tax=2, price=10 * message.count))


async def joined(s, program, host=None, **options):
    connecting = trionet.connect(program.GAME, "server", via=host or s.host(), **options)
    client = await s.enter(connecting)
    await s.until(lambda: client.self_id in client.latest())
    return client, s.conn_of(client)


async def events_of(s, client):
    await s.sleep(0.5)
    client.view()
    return list(client.events())


def test_replies_that_are_not_listed_come_with_their_requests(tmp_path):
    save_release(v1.GAME, tmp_path / "1.json")
    check_upgrade(v2.GAME, tmp_path / "1.json")


async def test_requests_work_both_ways_unless_they_are_newer(autojump_clock):
    async def answer():
        await old.reply(await old.receive(), v1.Answer())

    async with stage(shop, game=v2.GAME) as s:
        old, conn = await joined(s, v1)
        assert await old.request(v1.Buy()) == v1.Receipt(price=10)
        s.nursery.start_soon(answer)
        assert await conn.request(v2.Ready()) == v2.Answer()
        with pytest.raises(trionet.Unanswered, match="newer than the client's version"):
            await conn.request(v2.Vote())


async def test_events_of_newer_types_or_at_newer_entities_are_skipped(autojump_clock):
    async with stage(shop, game=v2.GAME) as s:
        (old, conn), (new, _) = await joined(s, v1), await joined(s, v2)
        world = s.server.world
        world.emit(v2.Fizz())
        world.emit(v2.Boom(loud=True, size=1), at=conn.entity)
        world.emit(v2.Boom(size=2), at=world.spawn(v2.Rocket(parent=world.spawn(v2.Spark()))))
        assert await events_of(s, old) == [v1.Boom(size=1)]
        assert await events_of(s, new) == [v2.Fizz(), v2.Boom(loud=True, size=1), v2.Boom(size=2)]


async def test_each_predicts_from_the_others_inputs_in_its_own_form(autojump_clock):
    async def play(client, keys):
        async for _ in client.ticks():
            client.submit(keys.model_copy(update={"fire": bool(shots and shots.pop())}))
            client.view()

    async with stage(shop, game=v2.GAME) as s:
        link, shots = Link(delay=0.05), []
        old, conn = await joined(s, v1, s.host(link))
        new, other = await joined(s, v2, s.host(link))
        s.nursery.start_soon(play, old, v1.Keys(x=3))
        s.nursery.start_soon(play, new, v2.Keys(x=-2, y=4))
        await s.sleep(1.5)
        before = old.stats.corrections, new.stats.corrections
        assert conn.input == v2.Keys(x=3, y=1)
        shots += [True, True]
        for _ in range(100):
            await s.sleep(0.01)
            assert len(old.view().of(v1.Rocket)) <= 2
        assert len(old.view()) == 4 and len(new.view()) == len(s.server.world) == 6
        assert old.view()[new.self_id].position[0] < other.entity.position[0] < -2
        assert new.view()[old.self_id].position[0] > conn.entity.position[0] > 3
        assert (old.stats.corrections, new.stats.corrections) == before


async def test_simulate_may_come_with_the_first_predicted_type(autojump_clock):
    async def watch(conn):
        conn.follow(conn.spawn(Wall()))
        conn.steer(conn.spawn(v2.Spark()))
        await trio.sleep_forever()

    class Wall(Entity2D):
        pass

    game = trionet.Game(
        entities=[v2.Spark, Wall], input=v2.Keys, simulate=lambda *_: None, version=2, oldest=1
    )
    async with stage(watch, game=game) as s:
        old, _ = await joined(s, SimpleNamespace(GAME=trionet.Game(entities=[Wall], input=v1.Keys)))
        await s.sleep(0.5)
        assert list(old.view().values()) == [Wall(id=old.self_id)]


@pytest.mark.parametrize(("first", "second"), [(v1, v2), (v2, v1)])
async def test_a_restart_with_another_version_keeps_events_and_ends_requests(
    autojump_clock, first, second
):
    async def ask(request):
        with pytest.raises(trionet.Unanswered):
            await conn.request(request)
        asked.remove(request)

    async with stage(shop, game=v2.GAME, resume=30) as s:
        host, asked = s.host(), [v2.Ready(), v2.Rate()]
        with trio.CancelScope() as process:
            async with trionet.connect(first.GAME, "server", via=host) as client:
                await s.sleep(0.3)
                conn, token = s.conn_of(client), client.resume_token
                host.impair(DEAD)
                process.cancel()
                await trio.sleep_forever()
        for request in asked:
            s.nursery.start_soon(ask, request)
        s.server.world.emit(v2.Boom(size=3))
        await s.sleep(0.3)
        client, _ = await joined(s, second, resume_token=token)
        assert await events_of(s, client) == [second.Boom(size=3)]
        assert (await client.request(second.Buy())).price == 10
        assert asked == [] and "unsent" not in conn.stats.drops
