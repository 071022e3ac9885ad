"""Predicted entities in a scenario, and the benchmark of their cost."""

from typer.testing import CliRunner

from trionet._cli import app
from trionet.sim import run_scenario

RIG = """
import trionet
from trionet.sim import Rig

class Puck(trionet.Entity2D, predicted=True):
    pass

class Post(trionet.Entity2D):
    pass

class Keys(trionet.Input):
    pass

def simulate(world, inputs, dt):
    for puck in world.of(Puck).values():
        puck.position = (1000 - puck.position[0], 0)  # no interpolation could follow this

async def player(conn):
    conn.follow(conn.spawn(Post()))
    conn.spawn(Puck())
    async for _ in conn:
        pass

RIG = Rig(trionet.Game(entities=[Puck, Post], input=Keys, simulate=simulate), player)
"""

SCENARIO = """
game = "puck_rig:RIG"
duration = "4s"
warmup = "1s"

[[clients]]
name = "ahead"
link = { delay = "75ms", loss = "10%" }

[[clients]]
name = "behind"
link = { delay = "75ms", loss = "10%" }
predict = false
"""


def test_position_error_leaves_out_what_is_drawn_ahead(tmp_path):
    (tmp_path / "puck_rig.py").write_text(RIG)
    (scenario := tmp_path / "puck.toml").write_text(SCENARIO)
    clients = run_scenario(scenario).clients
    assert clients["ahead"]["position_error_max"] == 0 < clients["behind"]["position_error_max"]
    assert "corrections" in clients["ahead"]


def test_the_benchmark_replays():
    result = CliRunner().invoke(app, ["bench", "prediction", "--seconds", "0.5"])
    assert result.exit_code == 0, result.output
    assert float(result.output.split("was called ")[1].split()[0]) > 2
