"""What is newer than the release is negotiated: its peers play, or are refused in words."""

import pytest

GAME = """
import trionet

GAME = trionet.Game()

async def bot(client):
    await client.clock.sleep(0.2)
    return [client.close_reason, getattr(client, "resume_token", None)]
"""
ROOMS = """
async def duel(conn):
    pass

SERVE = {"rooms": [trionet.RoomType("duel", duel)]}
"""


@pytest.fixture
def plain(tmp_path):
    (tmp_path / "plain.py").write_text(GAME)
    return tmp_path / "plain.py"


def test_a_released_client_plays_where_seats_are_held(release, today, plain):
    with today.serve(plain, resume=30) as server:
        assert release.join(plain, server.port) == {"played": [None, None]}


def test_a_released_client_is_told_that_the_game_has_rooms(release, today, plain, tmp_path):
    (tmp_path / "rooms.py").write_text(GAME + ROOMS)
    with today.serve(tmp_path / "rooms.py") as server:
        refusal = release.join(plain, server.port)["refused"]
    assert refusal.endswith("this client is too old: this game has rooms. Update the client")


def test_a_released_server_seats_nobody_who_asks_for_a_room(release, today, plain):
    with release.serve(plain) as server:
        assert "no such room" in today.join(plain, server.port, room="duel")["refused"]
        assert "no seat" in today.join(plain, server.port, resume_token="abc")["refused"]
