"""A released client in a game whose entities change hands, or are loaded from a save."""

import pytest

GAME = """
from typing import Annotated

import trionet

class Van(trionet.Entity2D):
    fuel: Annotated[int, trionet.OwnerOnly()] = 0
    turn: int = 0

class Cart(trionet.Entity2D):
    pass

class Next(trionet.Message):
    pass

GAME = trionet.Game(entities=[Van, Cart], messages=[Next])

async def loop(server):
    global van, cart
    van, cart = server.world.spawn(Van(fuel=7)), server.world.spawn(Cart())

async def player(conn):
    world = conn.server.world
    world.set_owner(van, conn)  # before it has seen anything
    conn.follow(van)
    async for _ in conn:
        van.turn += 1
        if van.turn == 1:
            world.set_owner(cart, conn)
        elif van.turn == 2:
            world.set_owner(cart, None)
            world.load(world.dump())
        else:
            LAST_STEP

async def bot(client):
    fuel = []
    async for frame in client.frames():
        if (van := frame.entities.get(1)) and van.turn == len(fuel):
            fuel.append(van.fuel)
            await client.send(Next())
    return [fuel, client.close_reason]
"""


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("world.set_owner(van, None)", "entities that change owner"),
        (
            "save = world.dump(); world.despawn(cart); world.load(save)",
            "saves that are loaded in play",
        ),
    ],
)
def test_it_plays_until_it_could_misread_a_snapshot(release, today, tmp_path, step, cause):
    (module := tmp_path / "vans.py").write_text(GAME.replace("LAST_STEP", step))
    with today.serve(module) as server:
        assert release.join(module, server.port)["played"] == [
            [7, 7, 7],
            f"this client is too old: this game has {cause}. Update the client",
        ]
