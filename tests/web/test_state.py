"""What the browser client makes of a real server's state. Its side is in state_stories.ts."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
import trio
from state_game import GAME, LINES, Car, Crate, Newer, Say, Scroll

import trionet

WEB = trionet.Web(port=0, origins=["*"], webtransport=False)


async def idle(conn):
    async for _ in conn:
        pass


@pytest.fixture(scope="module")
def play(node, tmp_path_factory):
    """Runs a story against a server on which each player has a car, and then `handler`."""
    out = tmp_path_factory.mktemp("game") / "game.ts"
    command = [sys.executable, "-m", "trionet", "export", "state_game:GAME", "--out", out]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)

    async def play(story, handler=None, game=GAME, **argument):
        async def player(conn):
            conn.follow(conn.spawn(Car()))
            if handler:
                await handler(conn, conn.room.world)
            await idle(conn)

        script = f"""
            import {{ game }} from {json.dumps(str(out))};
            import {{ {story} }} from "./state_stories.ts";
            export default (argument) => {story}(game, argument);
        """
        async with trionet.serve(game, player, port=0, web=WEB) as server:
            argument["url"] = f"http://127.0.0.1:{server.web_port}"
            return await trio.to_thread.run_sync(node, script, argument)

    return play


async def test_a_rivals_car_is_predicted_with_its_relayed_input(play):
    assert await play("relayedInputs") == [[0, 3], [0, -6], [0, 0]]


async def test_an_event_waits_until_the_view_shows_its_tick(play):
    async def handler(conn, world):
        await conn.receive()
        for _ in range(5):
            now = str(conn.server.clock.now())
            world.emit(Say(text=now), at=conn.spawn(Crate(label=now)))
            await trio.sleep(0.03)

    events = await play("heldEvents", handler)
    assert [event["drawn"] for event in events] == [True] * 5
    assert min(event["age"] for event in events) > 0.15  # the view is 0.3 s behind


async def test_an_older_export_plays_on_a_newer_server_unless_it_is_too_old(play):
    async def handler(conn, world):
        conn.spawn(Newer.Mine())
        conn.spawn(Newer.Crate(position=(1, 2, 3), weight=7, colour="red", label="old"))
        said = await conn.receive()
        await conn.send(Newer.Taunt())
        await conn.send(Newer.Say(text=f"{said.text} {said.loud} {conn.version}"))

    async with trionet.serve(Newer.game(oldest=2), idle, port=0, web=WEB) as strict:
        url = f"http://127.0.0.1:{strict.web_port}"
        got = await play("olderVersion", handler, Newer.game(oldest=1), strict=url)
    assert got["reply"] == {"$type": "Say", "text": "hello True 1"}
    car, crate = sorted(got["entities"], key=lambda entity: entity["id"])
    assert (crate["$type"], crate["position"], crate["label"]) == ("Crate", [1, 2, 3], "old")
    assert set(crate) - set(car) == {"label"}
    assert got["refusal"]["code"] == "version"


async def test_teleports_and_changes_of_parent_are_never_drawn_part_way(play):
    async def handler(conn, world):
        cart = conn.spawn(Crate(label="cart", position=(5, 0, 0)))
        rider = conn.spawn(Crate(label="rider", parent=cart.id, position=(0, 1, 0)))
        await conn.receive()
        world.teleport(cart, (50, 0, 0))
        await conn.receive()
        rider.parent, rider.position = None, (50, 1, 0)
        await conn.receive()
        rider.parent, rider.position = cart.id, (0, 2, 0)
        await conn.receive()
        world.despawn(cart)

    assert await play("jumps", handler) == [
        "cart 5,0,0",
        "cart 50,0,0",
        "rider 0,1,0 on",
        "rider 0,2,0 on",
        "rider 50,1,0 off",
    ]


async def test_a_bulky_entity_and_a_crowd_arrive_whole_on_a_lossy_path(play):
    rng, truth = random.Random(1), []

    async def handler(conn, world):
        await conn.receive()
        entities = [conn.spawn(Scroll()), *(conn.spawn(Crate()) for _ in range(400))]
        for height in (1, 2):
            truth.append({})
            for entity in entities:
                names, size = (LINES, 60) if entity is entities[0] else (["label"], 8)
                fields = {name: rng.randbytes(size).hex() for name in names}
                fields["position"] = [rng.randrange(90), rng.randrange(90), height]
                for name, value in fields.items():
                    setattr(entity, name, value)
                truth[-1][entity.id] = fields
            await conn.receive()
        for entity in entities:
            world.despawn(entity)

    rounds = await play("fragments", handler, count=400)
    for seen, sent in zip(rounds, truth, strict=True):
        assert {e["id"]: {name: e[name] for name in sent[e["id"]]} for e in seen} == sent


async def test_entities_enter_and_leave_zones_with_their_children(play):
    turned = (0.5, -0.5, 0.5, 0.5)

    async def handler(conn, world):
        conn.spawn(Crate(label="near"))
        far = conn.spawn(Crate(label="far", position=(900, 5, 900)))
        conn.spawn(Crate(label="child", parent=far.id))
        await conn.receive()
        far.position = (10, 5, -10)
        await conn.receive()
        far.position = (-900, 5, 0)
        await conn.receive()
        far.rotation = turned  # while it is out of view
        world.teleport(conn.entity, (-890, 0, 0))
        await conn.receive()
        world.teleport(conn.entity, (0, 0, 0))

    views = ["near", "child far near", "near", "child far", "near"]
    seen = await play("zones", handler, views=views)
    assert seen[1]["far"]["position"] == [10, 5, -10]
    assert seen[3]["far"]["position"] == [-900, 5, 0]
    assert seen[3]["far"]["rotation"] == pytest.approx(turned, abs=0.005)
    assert seen[3]["child"]["parent"] == seen[1]["far"]["id"]
