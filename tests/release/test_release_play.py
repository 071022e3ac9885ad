"""The released client against today's server, and the reverse, on loopback."""

import re
from contextlib import ExitStack
from statistics import median
from types import SimpleNamespace

import pytest
import release_game as game

GAME = game.__file__
FLAT_GAME = """
import trionet

class Puck(trionet.Entity2D):
    {field}: int = 0

GAME = trionet.Game(entities=[Puck], tick_rate=30, send_rate=10, precision=0.01)

async def player(conn):
    conn.follow(conn.spawn(Puck(position=(3, -4.5), angle=1.25, bounds=(1, 2), {field}=7)))
    async for _ in conn:
        pass
    print(f'"{{conn.close_reason}}"', flush=True)

async def bot(client):
    async for frame in client.frames():
        for puck in frame.entities.values():
            client.close("time for tea")
            return [*puck.position, puck.angle, *puck.bounds, puck.{field}]
"""


@pytest.fixture(scope="module", params=["released client", "released server"])
def ends(request, release, today):
    client, server = (release, today) if request.param == "released client" else (today, release)
    return SimpleNamespace(client=client, server=server)


@pytest.fixture(scope="module", params=["clean, probe", "lossy, push"])
def match(request, ends, today):
    """What each end saw of one match."""
    link, mode = request.param.split(", ")
    with ExitStack() as stack:
        server = stack.enter_context(ends.server.serve(GAME))
        port = server.port
        if link == "lossy":
            faults = ["--loss=10%", "--delay=15ms", "--jitter=5ms", "--link=duplicate=5%"]
            proxy = stack.enter_context(
                today.start("trionet", "proxy", f"127.0.0.1:{port}", "--listen=0", *faults)
            )
            port = int(re.search(r":(\d+),", proxy.process.stdout.readline())[1])
        client = ends.client.join(GAME, port, token="ticket", timing={"mode": mode})
        assert "refused" not in client
        return client["played"], server.read()


def test_a_match(match):
    """One test, so that parallel workers do not each play the match."""
    for check in (messages, state, inputs, prediction, rewind, clock, ending):
        check(*match)


def messages(client, server):
    assert server["parcel"] == game.digest(game.parcel("up"))
    assert client["parcel"] == game.digest(game.parcel("down"))
    assert [game.Order.model_validate_json(order) for order in client["orders"]] == game.ORDERS
    assert (client["cursor"], client["footstep"]) == ([0.1, -2], 0.7)


def state(client, server):
    assert client["states"] == server["states"]
    built, changed, cleared = (list(crates.values()) for crates in client["states"])
    assert (len(built), len(changed), len(cleared)) == (83, 84, 42)
    assert sum(crate["parent"] != "None" for crate in changed) == 2
    assert [crate["code"] for crate in changed if crate["open"] == "True"].count("4321") == 1


def inputs(client, server):
    numbers = [shot["number"] for shot in server["shots"]]
    assert len(numbers) >= game.SHOTS
    assert numbers == sorted(set(numbers))  # each fired once
    assert server["position"][1] > 1


def prediction(client, server):
    assert median(client["ahead"]) > 0.02  # without prediction, the view is behind
    assert client["position"] == pytest.approx(server["position"], abs=0.002)


def rewind(client, server):
    assert median(shot["off_rewound"] for shot in server["shots"]) < 0.01
    assert median(shot["off_now"] for shot in server["shots"]) > 0.1


def clock(client, server):
    assert client["error_bound"] < 0.5
    assert client["clock"] == pytest.approx(server["clock"], abs=client["error_bound"] + 0.05)


def ending(client, server):
    assert server["identity"] == "guest"
    assert client["close_reason"] == "the match is over"


def test_a_refusal_arrives_in_the_servers_words(ends):
    with ends.server.serve(GAME) as server:
        assert "no ticket, no entry" in ends.client.join(GAME, server.port)["refused"]


def test_a_flat_game_admits_only_its_own_clients_and_hears_why_they_leave(ends, tmp_path):
    ours, other = tmp_path / "ours.py", tmp_path / "other.py"
    ours.write_text(FLAT_GAME.format(field="spin"))
    other.write_text(FLAT_GAME.format(field="twist"))
    with ends.server.serve(ours) as server:
        assert "differs" in ends.client.join(other, server.port)["refused"]
        puck = ends.client.join(ours, server.port)["played"]
        assert puck == pytest.approx([3, -4.5, 1.25, 1, 2, 7], abs=0.001)
        assert server.read() == "time for tea"


def test_each_side_runs_its_own_code(release, today, tmp_path):
    script = tmp_path / "where.py"
    script.write_text("import trionet; print(trionet.__file__)")
    assert release.folder != today.folder
    for checkout in (release, today):
        assert checkout.run(script).strip() == str(checkout.folder / "trionet" / "__init__.py")


def test_a_program_that_falls_back_on_the_installed_trionet_fails(today, tmp_path):
    empty = type(today)(tmp_path)
    empty.run("trionet", "--version", codes=[70])
