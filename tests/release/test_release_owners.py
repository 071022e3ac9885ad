"""A released client in a game whose entities change hands."""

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
        world.set_owner(*[(cart, conn), (cart, None), (van, None)][van.turn - 1])

async def bot(client):
    fuel = []
    async for frame in client.frames():
        if (van := frame.entities.get(1)) and van.turn == len(fuel):
            fuel.append(van.fuel)
            await client.send(Next())
    return [fuel, client.close_reason]
"""


def test_it_plays_until_it_would_misread_a_snapshot_and_is_then_told_why(release, today, tmp_path):
    (module := tmp_path / "vans.py").write_text(GAME)
    with today.serve(module) as server:
        assert release.join(module, server.port)["played"] == [
            [7, 7, 7],
            "this client is too old: this game has entities that change owner. Update the client",
        ]
