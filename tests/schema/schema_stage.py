"""Types made to order, and a server and a client that may each have their own `Game`."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from pydantic import create_model

import trionet
from trionet.sim import Link, open_network

BASES = {"entities": trionet.Entity2D, "messages": trionet.Message, "input": trionet.Input}


def declare(part, name="Thing", keywords=None, **fields):
    return create_model(name, __base__=BASES[part], __cls_kwargs__=keywords, **fields)


def game_with(part, hint, default=None):
    """A game of one type, `Thing`, with one field, `f`."""
    cls = declare(part, f=(hint, default))
    return trionet.Game(**{part: cls if part == "input" else [cls]})


@asynccontextmanager
async def playing(game, client_game=None):
    heard, inputs = [], []

    async def listen(conn):
        async def watch():
            async for _ in server.ticks():
                inputs.append(conn.input)

        if game.input:
            conn.nursery.start_soon(watch)
        async for message in conn:
            heard.append(message)

    async with (
        open_network(seed=1) as net,
        trionet.serve(game, listen, via=net.host("server")) as server,
    ):
        host = net.host("player", link=Link(delay=0.01))
        async with trionet.connect(client_game or game, "server", 7777, via=host) as client:
            conn, sleep = server.connections[0], server.clock.sleep
            if game.entities:
                conn.follow(conn.spawn(game.entities[0]()))
            await sleep(1)
            yield SimpleNamespace(
                server=server,
                conn=conn,
                client=client,
                sleep=sleep,
                heard=heard,
                inputs=inputs,
            )
