"""What is on its way is not sent again until it is thought lost."""

import random

import pytest
from world_stage import stage

import trionet
from trionet.sim import Link


class Chest(trionet.Entity):
    items: list[int] = []


GAME = trionet.Game(entities=[Chest])


def items(size):
    return [1000 + n for n in range(size // 3)]


async def bytes_beyond_idling(s, conn, change):
    sent = []
    for act in (lambda: None, change):
        before = conn.stats.bytes_sent
        act()
        await s.sleep(2)
        sent.append(conn.stats.bytes_sent - before)
    return sent[1] - sent[0]


@pytest.mark.parametrize(
    ("size", "moving", "round_trip"),
    [(2500, False, 0.01), (2500, False, 0.25), (2500, True, 0.12), (600, False, 0.25)],
)
async def test_a_large_change_is_sent_once(autojump_clock, size, moving, round_trip):
    async with stage(GAME) as s:
        client, conn, _ = await s.join(Link(delay=round_trip / 2))
        conn.follow(chest := s.world.spawn(Chest(items=items(size))))
        s.each_tick(lambda tick: setattr(chest, "position", (tick.time * moving, 0, 0)))
        await s.sleep(4)
        changed = [7, *chest.items[1:]]
        cost = await bytes_beyond_idling(s, conn, lambda: setattr(chest, "items", changed))
        assert size * 0.8 < cost < size * 1.1 + 150
        assert client.latest()[chest.id].items == changed


async def test_scenery_that_comes_into_view_is_sent_once(autojump_clock):
    costs = []
    for delay in (0.005, 0.15):
        async with stage(GAME) as s:
            client, conn, _ = await s.join(Link(delay=delay))
            conn.watch((0, 0, 0))
            await s.sleep(4)

            def build():
                for n in range(100):
                    s.world.spawn(Chest(position=(n, 2 * n, 3 * n)))

            costs.append(await bytes_beyond_idling(s, conn, build))
            assert len(client.latest()) == 100
    assert costs[1] < 1.2 * costs[0]


@pytest.mark.parametrize("size", [600, 2500])
async def test_what_was_lost_comes_within_a_few_round_trips(autojump_clock, size):
    async with stage(GAME) as s:
        client, conn, host = await s.join(link := Link(delay=0.05))
        conn.follow(chest := s.world.spawn(Chest()))
        await s.sleep(3)
        host.impair(down=Link(delay=0.05, loss=1))
        chest.items = items(size)
        await s.sleep(0.08)
        host.impair(link)
        await s.sleep(0.05)
        assert client.latest()[chest.id].items == []
        await s.sleep(0.25)
        assert client.latest()[chest.id].items == items(size)


async def test_a_newer_large_change_does_not_wait_for_the_last(autojump_clock):
    async with stage(GAME) as s:
        client, conn, _ = await s.join(Link(delay=0.2))
        conn.follow(chest := s.world.spawn(Chest()))
        await s.sleep(4)
        chest.items = items(1500)
        await s.sleep(0.1)
        chest.items = newer = random.Random(1).sample(chest.items, 500)
        await s.sleep(0.33)
        assert client.latest()[chest.id].items == newer
