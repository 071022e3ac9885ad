"""Dicts, sets, unions and large values, as a game uses them."""

import copy
import pickle
import random
from itertools import pairwise
from statistics import median
from typing import Annotated

import pytest
from large_game import FIELDS, Chest, Item, Spot, edited, fresh
from pydantic import BaseModel
from room_game import DEAD, stage

import trionet
from trionet.sim import Link

GAME = trionet.Game(entities=[Chest])
FAR = Link(delay=0.075)
THIN = Link(delay=0.04, bandwidth=128_000)
SLOTS = {slot: 1000 + slot for slot in range(1000)}
BLOB = random.Random(0).randbytes(250_000)


async def watch(conn):
    conn.watch((0, 0))
    async for _ in conn:
        pass


def seen(client, chest, field):
    return getattr(client.latest().get(chest.id), field, None)


async def test_a_change_costs_about_what_changed(autojump_clock):
    items = {str(slot): Item(name="sword", runes=[1, 2, 3]) for slot in SLOTS}
    changes = [
        ("slots", lambda old: old | {500: 7}),
        ("slots", lambda old: {key: n for key, n in old.items() if key != 9}),
        ("seen", lambda old: old | {-1}),
        ("tiles", lambda old: [*old, 5]),
        ("tiles", lambda old: [*old[:400], 5, *old[401:]]),
        ("items", lambda old: old | {"77": old["77"].model_copy(update={"runes": [1, 2, 4]})}),
        ("text", lambda old: old + "and so on"),
        ("any", lambda old: old | {3: False}),
    ]
    async with stage(watch, game=GAME) as s:
        client = await s.join(s.host(FAR))
        chest = s.server.world.spawn(
            Chest(slots=SLOTS, seen=set(SLOTS), tiles=list(SLOTS), items=items, text=str(SLOTS))
        )
        chest.any = dict.fromkeys(SLOTS, 0)
        await s.sleep(12)

        async def traffic():
            before = client.stats
            await s.sleep(2)
            after = client.stats
            return (
                after.bytes_received - before.bytes_received + after.bytes_sent - before.bytes_sent
            )

        idle = await traffic()
        for field, change in changes:
            setattr(chest, field, change(getattr(chest, field)))
            cost = await traffic() - idle
            assert cost < 300, field
            assert seen(client, chest, field) == getattr(chest, field)


async def test_on_a_clean_link_a_change_shows_in_its_own_frame(autojump_clock):
    async with stage(watch, game=GAME) as s:
        client, chest = await s.join(s.host(FAR)), s.server.world.spawn(Chest(slots=SLOTS))
        await s.sleep(2)

        async def count():
            async for _ in s.server.ticks():
                chest.serial += 1
                chest.slots |= {0: chest.serial}

        s.nursery.start_soon(count)
        await s.sleep(0.5)
        async for frame in client.frames():
            if (then := frame.entities[chest.id]).serial > 120:
                break
            assert then.slots == SLOTS | {0: then.serial}


async def test_a_late_joiner_gets_it_at_the_links_pace_while_all_else_moves(autojump_clock):
    size = 80_000  # five seconds of the link
    async with stage(watch, game=GAME) as s:
        big, small = map(s.server.world.spawn, [Chest(blob=BLOB[:size]), Chest(slots=SLOTS)])
        client, ages, slot_ages, began = await s.join(s.host(THIN)), [], [], s.net.now()
        async for tick in s.server.ticks():
            big.position = small.position = (tick.time, 0)
            if tick.number % 30 == 0:
                small.slots |= {0: tick.number}
            if (blob := seen(client, big, "blob")) == big.blob:
                break
            if blob is not None and s.net.now() > began + 0.5:
                assert (blob, "blob" in client.loading(big.id)) == (b"", True)
                ages += [tick.time - chest.position[0] for chest in client.latest().values()]
                if slots := seen(client, small, "slots"):
                    slot_ages.append((small.slots[0] - slots[0]) / 60)
        took = s.net.now() - began
        await s.sleep(1)
        assert not client.loading(big.id)
    assert median(ages) < 0.2
    assert max(ages) < 0.3
    assert max(slot_ages[-120:]) <= 1
    assert took < 8


async def test_a_value_that_outruns_the_link_skips_revisions_and_settles(autojump_clock):
    rng = random.Random(1)
    async with stage(watch, game=GAME) as s:
        client, chest, blobs = await s.join(s.host(THIN)), s.server.world.spawn(Chest()), [b""]
        shown = []
        async for _ in s.server.ticks():
            chest.blob = rng.randbytes(10_000)
            blobs.append(chest.blob)
            shown.append(blobs.index(seen(client, chest, "blob") or b""))
            if len(blobs) == 360:
                break
        assert shown == sorted(shown)
        assert len(set(shown)) > 3
        assert await s.until(lambda: seen(client, chest, "blob") == chest.blob) < 3


async def test_a_change_in_place_raises_and_says_what_to_write(autojump_clock):
    mine = Item(runes=[1])
    async with stage(watch, game=GAME) as s:
        client = await s.join()
        live = s.server.world.spawn(Chest(slots=SLOTS, items={"a": mine}, seen={1}, any=[1]))
        mine.runes.append(2)
        await s.sleep(1)
        for chest in (live, client.latest()[live.id]):
            for change, advice in [
                (lambda c: c.slots.update(a=1), r"\|= \{key: value\}"),
                (lambda c: c.slots.__setitem__(1, 1), "assign a new dict"),
                (lambda c: c.seen.add(2), r"\|= \{member\}"),
                (lambda c: c.any.append(2), r"\+= \[item\]"),
                (lambda c: c.spot.notes.append(""), "assign a new list"),
                (lambda c: c.items["a"].runes.clear(), "assign a new list"),
                (lambda c: setattr(c.items["a"], "count", 2), r"update=\{'count': value\}"),
            ]:
                with pytest.raises(trionet.UsageError, match=advice):
                    change(chest)
            assert chest.items == {"a": Item(runes=[1])}
            assert pickle.loads(pickle.dumps(chest)).model_dump() == chest.model_dump()
        items = copy.deepcopy(live.items)
        items["a"].count = 5
        items["a"].runes.append(3)
        live.items = items
        live.seen |= {2, 3}
        live.seen -= {1}
        with pytest.raises(trionet.UsageError, match="limit is 262,144"):
            live.slots |= dict.fromkeys(range(100_000), 0)
        with pytest.raises(trionet.UsageError, match="64 bits"):
            live.slots |= {1: 2**70}
        await s.sleep(1)
        assert client.latest()[live.id] == Chest(
            id=live.id, slots=SLOTS, items={"a": Item(count=5, runes=[1, 3])}, seen={2, 3}, any=[1]
        )


async def test_others_are_sent_nothing_of_a_secret_or_hidden_value(autojump_clock):
    secret = {str(slot): frozenset(["gold"]) for slot in range(1000)}
    async with stage(watch, game=GAME) as s:
        owner = await s.join()
        (first,) = s.server.connections
        other = await s.join()
        (second,) = set(s.server.connections) - {first}
        mine, hidden = first.spawn(Chest(secret=secret)), first.spawn(Chest(blob=BLOB))
        second.hide(hidden)
        await s.sleep(5)
        assert (seen(owner, mine, "secret"), seen(owner, hidden, "blob")) == (secret, BLOB)
        assert (seen(other, mine, "secret"), other.loading(mine.id)) == ({}, set())
        assert other.stats.bytes_received < 8000
        second.reveal(hidden)
        s.server.world.set_owner(mine, second)
        await s.sleep(5)
        assert (seen(other, mine, "secret"), seen(other, hidden, "blob")) == (secret, BLOB)
        assert seen(owner, mine, "secret") == {}


async def test_a_value_that_is_soon_back_in_view_is_not_sent_again(autojump_clock):
    game = trionet.Game(entities=[Chest], zones=trionet.Zones(size=10))
    async with stage(watch, game=game) as s:
        client, chest = await s.join(), s.server.world.spawn(Chest(blob=BLOB))
        await s.sleep(5)
        for away, sent_again in [(2, False), (8, True)]:
            before, chest.position = client.stats.bytes_received, (500, 0)
            await s.sleep(away)
            assert not client.latest()
            chest.blob, chest.position = chest.blob + b"!", (0, 0)
            await s.until(lambda: seen(client, chest, "blob") == chest.blob)
            assert (client.stats.bytes_received - before > 10_000) == sent_again


async def test_a_graceful_close_delivers_the_last_value(autojump_clock):
    async with stage(watch, game=GAME) as s:
        client = await s.join(s.host(Link(delay=0.04, loss=0.1, bandwidth=128_000)))
        chest = s.server.world.spawn(Chest(slots=SLOTS))
        await s.sleep(2)
        chest.slots, chest.blob = SLOTS | {1: 1}, BLOB
        s.server.connections[0].close("the end")
        frames = [frame async for frame in client.frames()]
        assert client.close_reason == "the end"
        assert frames[-1].entities[chest.id] == client.latest()[chest.id] == chest
        assert all(a.tick < b.tick for a, b in pairwise(frames))


async def test_a_move_and_both_kinds_of_resume_in_the_middle_of_a_value(autojump_clock):
    kind = trionet.RoomType("vault", watch)
    async with stage(watch, game=GAME, rooms=[kind], resume=60, timeout=2) as s:
        vault, host = await s.server.create_room(kind), s.host(THIN)
        here, there = s.server.world.spawn(Chest(blob=BLOB)), vault.world.spawn(Chest())
        assert here.id == there.id
        there.blob = BLOB[-40_000:]
        client = await s.join(host)
        await s.sleep(1)
        s.server.connections[0].move(vault)
        await s.sleep(1.5)
        host.link = DEAD
        await s.sleep(4)
        host.link, there.blob = THIN, there.blob + b"!"
        await s.until(lambda: seen(client, there, "blob") == there.blob, 8)
        there.blob = BLOB[:40_000]
        await s.sleep(1)
        again = await s.join(resume_token=client.resume_token)
        await s.until(lambda: seen(again, there, "blob") == there.blob, 2)


class Digger(trionet.Entity2D, predicted=True):
    dug: dict[int, int] = {}


class Keys(trionet.Input):
    slot: Annotated[int | None, trionet.Once()] = None


def dig(digger, keys, dt):
    digger.position = (digger.position[0] + dt, 0)
    if keys.slot is not None:
        digger.dug |= {keys.slot: digger.dug[keys.slot] + 1}  # a KeyError on the placeholder


def dig_all(world, inputs, dt):
    for id, keys in inputs.items():
        dig(world[id], keys, dt)


class Stepped(Digger, predicted=False):
    pass


@pytest.mark.parametrize(
    ("cls", "rules"), [(Stepped, {"step": dig}), (Digger, {"simulate": dig_all})]
)
async def test_a_predicted_change_shows_at_once_and_stays(autojump_clock, cls, rules):
    async def play(conn):
        conn.follow(conn.spawn(cls(dug=dict.fromkeys(range(3000), 0))))
        async for _ in conn:
            pass

    async with stage(play, game=trionet.Game(entities=[cls], input=Keys, **rules)) as s:
        client, presses, late = await s.join(s.host(Link(delay=0.075, loss=0.1))), 0, 0
        await s.until(lambda: client.me)
        async for _ in client.ticks():
            client.submit(Keys(slot=2999))
            assert client.me
            if not client.loading(client.self_id):
                break
        await s.sleep(2)
        async for tick in client.ticks():
            if tick.number % 10 == 0:
                client.submit(Keys(slot=presses))
                presses += 1
            late += sum(client.me.dug[slot] for slot in range(presses)) != presses
            if presses == 20:
                break
        assert late == 0


async def test_rewind_has_the_value_of_its_moment(autojump_clock):
    async with stage(watch, game=trionet.Game(entities=[Chest], input=Keys)) as s:
        await s.join(s.host(FAR))
        chest, ages = s.server.world.spawn(Chest(slots=SLOTS | {0: 0})), set()
        async for _ in s.server.ticks():
            chest.serial += 1
            chest.slots |= {0: chest.serial}
            if then := s.server.connections[0].rewind().get(chest.id):
                assert then.slots[0] == then.serial
                ages.add(chest.serial - then.serial)
            if chest.serial == 90:
                break
        assert max(ages) > 10


async def test_a_field_with_no_default_is_empty_while_it_loads(autojump_clock):
    class Map(trionet.Entity2D):
        tiles: bytes
        spot: Spot

    async with stage(watch, game=trionet.Game(entities=[Map])) as s:
        client = await s.join(s.host(THIN))
        map = s.server.world.spawn(Map(tiles=BLOB, spot=Spot(1, ["a" * 9000])))
        await s.until(client.view)
        assert client.view()[map.id] == Map(id=map.id, tiles=b"", spot=Spot(0, []))
        assert client.loading(map.id) == {"tiles", "spot"}


async def test_an_older_edition_gets_a_large_value_without_its_newer_parts(autojump_clock):
    class OldItem(BaseModel):
        count: int = 0

    class NewItem(BaseModel):
        shine: Annotated[int, trionet.Since(2)] = 0
        count: int = 0

    class Bag(trionet.Entity2D):
        items: dict[int, OldItem] = {}

    old = trionet.Game(entities=[Bag])

    class Bag(trionet.Entity2D):
        extra: Annotated[set[int], trionet.Since(2)] = set()
        items: dict[int, NewItem] = {}

    async with stage(watch, game=trionet.Game(entities=[Bag], version=2, oldest=1)) as s:
        bag = s.server.world.spawn(Bag(extra=set(SLOTS), items=dict.fromkeys(SLOTS, NewItem())))
        async with trionet.connect(old, "server", via=s.host()) as client:
            for item in (NewItem(shine=1), NewItem(shine=2, count=3)):
                await s.sleep(1)
                bag.items |= {5: item}
            await s.sleep(1)
            assert seen(client, bag, "items") == dict.fromkeys(SLOTS, OldItem()) | {
                5: OldItem(count=3)
            }


async def test_saves_and_replays_hold_every_kind_of_value(autojump_clock, tmp_path):
    rng, path = random.Random(2), tmp_path / "match.replay"
    async with stage(watch, game=GAME) as s:
        client, world = await s.join(), s.server.world
        chest = world.spawn(Chest(**{field: fresh(field, rng, 300) for field in FIELDS}))
        saved, first = world.dump(), chest.model_copy(update={"secret": {}})
        with world.record(path):
            for field in FIELDS * 3:
                setattr(chest, field, edited(getattr(chest, field), rng))
                await s.sleep(0.05)
        with trionet.open_replay(GAME, path) as replay:
            assert replay.view(replay.end)[chest.id] == chest.model_copy(update={"secret": {}})
        world.load(saved)
        await s.sleep(1)
        assert client.latest()[chest.id] == first
