"""`Precision` in an input, which the release refuses on a field and ignores further in."""

import runpy

import pytest

import trionet

GAME = """
from typing import Annotated
import trionet

Fine = Annotated[float, trionet.Precision(0.25)]

class Dot(trionet.Entity2D):
    pass

class Keys(trionet.Input):
    stick: tuple[Fine, Fine] = (0, 0)
    throttle: {throttle} = 0

def step(dot, keys, dt):
    dot.position = keys.stick

GAME = trionet.Game(entities=[Dot], input=Keys, step=step)

async def player(conn):
    conn.follow(conn.spawn(Dot()))
    async for _ in conn:
        pass

async def bot(client):
    async for _ in client.ticks():
        client.submit(Keys(stick=(0.3, 1)))
        if (dot := client.latest().get(client.self_id)) and dot.position[1]:
            return dot.position[0]
"""


@pytest.fixture
def games(tmp_path):
    for throttle in ("float", "Fine"):
        (tmp_path / f"{throttle}_game.py").write_text(GAME.format(throttle=throttle))
    return tmp_path / "float_game.py", tmp_path / "Fine_game.py"


def test_a_released_server(release, today, games):
    nested, own = games
    with release.serve(nested) as server:
        assert today.join(nested, server.port) == {"played": 0.25}
        game = runpy.run_path(own)["GAME"]
        with (
            pytest.raises(trionet.ConnectError, match="differs from the server's in input"),
            trionet.connect_blocking(game, "127.0.0.1", server.port),
        ):
            pass


def test_a_released_client(release, today, games):
    nested, own = games
    with today.serve(nested) as server:
        assert release.join(nested, server.port) == {"played": 0.3}
    with today.serve(own) as server:
        assert "Precision on its input" in release.join(nested, server.port)["refused"]
