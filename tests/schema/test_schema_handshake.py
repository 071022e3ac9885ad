"""A server and a client that each made their own `Game`."""

from typing import Annotated, Literal

import pytest
from pydantic import Field
from schema_stage import declare, game_with, playing

import trionet


async def test_a_constraint_that_differs_is_refused_at_once(autojump_clock):
    server, client = (game_with("messages", Annotated[str, Field(max_length=n)]) for n in (9, 20))
    says = r"Thing\.f, which the server has as str max_length=9"
    with pytest.raises(trionet.ConnectError, match=says):
        async with playing(server, client):
            pass


def game_in_order(step):
    number = str | int if step > 0 else int | str
    maybe = str | None if step > 0 else None | str
    mode = Literal[("walk", "run", "swim")[::step]]
    return trionet.Game(
        entities=[declare("entities", label=(maybe, "me"), mode=(mode, "walk"))],
        messages=[declare("messages", number=number, mode=mode)],
        input=declare("input", say=(maybe, None), mode=(mode, "run")),
    )


async def test_games_whose_members_are_in_two_orders_play_together(autojump_clock):
    server, client = game_in_order(1), game_in_order(-1)
    said, keys = {"number": 7, "mode": "swim"}, {"say": "hi", "mode": "walk"}
    async with playing(server, client) as play:
        await play.client.send(client.messages[0](**said))
        await play.conn.send(server.messages[0](**said))
        play.client.submit(client.input(**keys))
        await play.sleep(0.5)
        assert play.heard == [server.messages[0](**said)]
        assert await play.client.receive() == client.messages[0](**said)
        assert play.conn.input == server.input(**keys)
        me = play.client.view()[play.client.self_id]
        assert (me.label, me.mode) == ("me", "walk")
