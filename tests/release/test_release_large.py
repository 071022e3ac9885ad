"""Entities beyond what the release allows: by their types, or by growing past its 4 KiB."""

import runpy

import pytest

import trionet

GAME = """
import trio
import trionet

class Log(trionet.Entity2D):
    lines: {hint} = {hint}()

GAME = trionet.Game(entities=[Log])

async def player(conn):
    conn.follow(log := conn.spawn(Log()))
    for count in (400, 3000):
        await trio.sleep(0.3)
        log.lines = list(range(count))
    await trio.sleep(0.3)
    conn.close("done")

async def bot(client):
    counts = {{len(log.lines) async for f in client.frames() for log in f.entities.values()}}
    return sorted(counts - {{0}}), client.close_reason
"""


def test_large_values_and_the_release(release, today, tmp_path):
    lists, sets = tmp_path / "lists.py", tmp_path / "sets.py"
    lists.write_text(GAME.format(hint="list[int]"))
    sets.write_text(GAME.format(hint="set[int]"))
    with today.serve(lists) as server:
        counts, reason = release.join(lists, server.port)["played"]
        assert counts == [400]
        assert "over 4 KiB in its fields. Update the client" in reason
        assert today.join(lists, server.port)["played"] == [[400, 3000], "done"]
    with today.serve(sets) as server:
        assert "dicts, sets, unions" in release.join(lists, server.port)["refused"]
    with release.serve(lists) as server:
        game = runpy.run_path(sets)["GAME"]
        with (
            pytest.raises(trionet.ConnectError, match="differs from the server's in entities"),
            trionet.connect_blocking(game, "127.0.0.1", server.port),
        ):
            pass
