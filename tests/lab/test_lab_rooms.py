"""Scenarios with rooms, tokens of their own, crashes and resume."""

import pytest

import trionet
from trionet._bench import rooms
from trionet.sim import run_scenario

GAME = """
import trionet
from trionet.demo.sprint import GAME, player
from trionet.sim import Rig, measure

async def seated(conn):
    measure("ticket", int(conn.identity[-1:]))
    measure("laps", conn.room.options["laps"])
    measure("company", len(conn.room.connections))
    await player(conn)

async def loop(room):
    measure("rooms")
    async for _ in room.ticks():
        pass

DUEL = trionet.RoomType("duel", seated, loop=loop, capacity=2)
rig = Rig(GAME, rooms=[DUEL], serve={"authenticate": bytes})
"""

SCENARIO = """
game = "duels:rig"
duration = "8s"
server = { timeout = "1s" }

[[clients]]
name = "p"
count = 3
stagger = "0.2s"
room = "duel"
options = { laps = 7 }
token = { each = "ticket-{n}" }
link = { delay = "25ms" }

[[events]]
client = "p-1"
at = "2s"
crash = "2s"
"""


@pytest.fixture
def play(tmp_path):
    (tmp_path / "duels.py").write_text(GAME)
    (tmp_path / "duels.toml").write_text(SCENARIO)
    return lambda **overrides: run_scenario(tmp_path / "duels.toml", overrides=overrides)


@pytest.mark.parametrize(("token", "tickets"), [(None, [1, 2, 3]), (["a7", "b8", "c9"], [7, 8, 9])])
def test_a_group_takes_seats_each_with_its_own_token(play, token, tickets):
    result = play(duration="1.9s", events=[], **({"clients.p.token": token} if token else {}))
    clients = list(result.clients.values())
    assert [client["ticket_last"] for client in clients] == tickets
    assert [client["company_last"] for client in clients] == [1, 2, 1]
    assert {client["laps_last"] for client in clients} == {7}
    assert all(0.15 < client["seat_time"] == client["connect_time"] < 0.4 for client in clients)
    assert all(client["ghosts"] == 0 for client in clients[:2])
    assert (result.server["rooms_count"], result.server["peak_connections"]) == (2, 3)


@pytest.mark.parametrize(
    ("resume", "handlers", "resumes"), [("30s", 1, 1), ("0.1s", 2, 0), ("0s", 2, None)]
)
def test_a_crashed_client_takes_its_seat_back_if_it_is_held(play, resume, handlers, resumes):
    client = play(**{"server.resume": resume}).clients["p-1"]
    assert (client["ticket_count"], client.get("resumes")) == (handlers, resumes)
    assert client["disconnects"] == 0 and client["uptime"] < 0.75
    assert ("resume_time" in client) == bool(resumes)
    assert 0.15 < client.get("resume_time", 0.2) < 0.4


@pytest.mark.parametrize(
    ("key", "value", "complaint"),
    [
        ("clients.p.token", ["a"], "lists 1 tokens, and count is 3"),
        ("clients.p.token", {"each": "same"}, "player-"),
        ("clients.p.token", 7, "text in quotes"),
        ("events.1.client", "server", "only clients"),
    ],
)
def test_a_mistake_is_named(play, key, value, complaint):
    with pytest.raises(trionet.UsageError, match=complaint):
        play(**{key: value})


def test_the_benchmarks_simulated_cases():
    first, *_, last = rooms.churn(40)
    assert first.tasks == last.tasks
    assert min(times := rooms.resume_times(0.15, 4)) > 0.075 and max(times) < 1 + 3 * 0.15
