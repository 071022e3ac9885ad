"""Events and requests, with a peer from before there were any."""

GAME = """
import trionet

class Done(trionet.Message):
    pass

class Ask(trionet.Message{keywords}):
    pass

GAME = trionet.Game(messages=[Ask, Done])

async def player(conn):
    conn.server.world.emit(Done())
    async for _ in conn:
        pass

async def bot(client):
    return type(await client.receive()).__name__
"""


def test_an_event_is_a_message_to_the_release_and_a_request_is_refused(release, today, tmp_path):
    plain, asking = tmp_path / "plain_game.py", tmp_path / "asking_game.py"
    plain.write_text(GAME.format(keywords=""))
    asking.write_text(GAME.format(keywords=", reply=Done"))
    with today.serve(plain) as server:
        assert release.join(plain, server.port) == {"played": "Done"}
    with today.serve(asking) as server:
        assert "this game has requests" in release.join(plain, server.port)["refused"]
    with release.serve(plain) as server:
        assert "differs from the server's in messages" in today.join(asking, server.port)["refused"]
