"""A game with `simulate`, which the release cannot play."""

GAME = """
import trionet

class Dot(trionet.Entity2D{keyword}):
    pass

class Keys(trionet.Input):
    x: float = 0

GAME = trionet.Game(entities=[Dot], input=Keys{argument})

async def player(conn):
    async for _ in conn:
        pass

async def bot(client):
    return True
"""


def test_each_side_is_turned_away_in_words(release, today, tmp_path):
    old, new = tmp_path / "old_game.py", tmp_path / "new_game.py"
    old.write_text(GAME.format(keyword="", argument=""))
    new.write_text(GAME.format(keyword=", predicted=True", argument=", simulate=lambda *_: None"))
    with release.serve(old) as server:
        assert "simulate (server none" in today.join(new, server.port)["refused"]
    with today.serve(new) as server:
        assert "has predicted entities" in release.join(old, server.port)["refused"]
