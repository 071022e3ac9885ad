"""The football demo, on a simulated network."""

import math
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import pytest
import trio

import trionet
from trionet.demo import football
from trionet.demo.football.rules import END, GAME, Ball, Car, Controls, Ghost, Goal, Play, Score
from trionet.demo.football.testing import rig
from trionet.sim import Link


@asynccontextmanager
async def club(network, link=None, **params):
    async def join(name="player", **options):
        via = network.host(name, link=link or Link(delay=0.075))
        connecting = trionet.connect(GAME, "server", via=via, token=name.encode(), **options)
        return await stack.enter_async_context(connecting)

    game = rig(**params)
    options = {"rooms": game.rooms, "via": network.host("server"), **game.serve}
    async with trionet.serve(GAME, game.handler, **options) as server, AsyncExitStack() as stack:
        yield server, join


def only(mapping):
    (value,) = mapping.values()
    return value


def test_the_game_is_under_300_lines():
    files = [path for path in Path(football.__file__).parent.glob("*.py") if path.stem != "window"]
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files) < 300


async def test_a_lone_player_hits_the_ball_before_the_server_does_and_is_not_corrected(network):
    async with club(network, bots=0) as (server, join):
        client = await join()
        await client.request(Play())
        world = only(server.rooms).world
        ball = only(world.of(Ball))
        ball.position, ball.velocity = (-3, 3), (0, 0)
        await trio.sleep(1)
        before = client.stats.corrections
        async for _ in client.ticks():
            client.submit(Controls(throttle=1))
            if only(client.view().of(Ball)).velocity[0] > 0:
                break
        assert ball.velocity == (0, 0)
        await trio.sleep(0.5)
        assert ball.velocity[0] > 0
        assert client.stats.corrections == before


async def test_a_goal_is_counted_announced_and_shown_again(network):
    async with club(network, bots=0) as (server, join):
        client = await join()
        await client.request(Play())
        world = only(server.rooms).world
        await trio.sleep(1)
        ball = only(world.of(Ball))
        ball.position, ball.velocity = (END - 6, 0), (12, 0)
        events, replayed = [], []
        async for _ in client.pace(10):
            events += client.events()
            view = client.view()
            replayed += [ghost.position for ghost in view.of(Ghost).values() if ghost.team is None]
            if replayed and view.of(Ball):
                break
        assert events == [Goal(team=0)]
        assert only(view.of(Score)).goals == (1, 0)
        assert math.dist(replayed[0], (0, 0)) < 1
        assert replayed[-1][0] > END - 1
        assert not view.of(Ghost)


async def test_players_take_the_bots_cars_and_a_fifth_gets_another_match(network):
    async with club(network) as (server, join):
        clients = [await join(name) for name in "abcde"]
        async with trio.open_nursery() as nursery:
            for client in clients:
                nursery.start_soon(client.request, Play())
                await trio.sleep(0.001)
        codes = [client.room.code for client in clients]
        assert len({*codes[:4]}) == 1
        assert codes[4] != codes[0]
        with pytest.raises(trionet.Refused, match="free seat"):
            await (await join("f")).request(Play(code=codes[0]))
        clients[1].close()
        await trio.sleep(0.5)
        cars = server.rooms[codes[0]].world.of(Car).values()
        assert [(car.name, car.team) for car in cars] == [("a", 0), ("bot", 1), ("c", 0), ("d", 1)]


async def test_a_match_ends_at_full_time_and_its_players_go_back_to_the_lobby(network):
    async with club(network, bots=0, seconds=1) as (server, join):
        client = await join()
        await client.request(Play())
        await trio.sleep(5)
        assert not client.room.type
        assert not server.rooms
