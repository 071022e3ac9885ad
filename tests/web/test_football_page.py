"""The football demo's page, in Chromium, in one match with a Python player."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import trionet
from trionet._cli import main
from trionet._web.bundle import football_page
from trionet.demo import football
from trionet.demo.football.rules import GAME, Car, Play
from trionet.demo.football.testing import rig
from trionet.sim import run_scenario

HERE = Path(__file__).parent


def test_the_pages_types_are_up_to_date(tmp_path):
    with pytest.raises(SystemExit):
        main(["export", "trionet.demo.football.rules:GAME", "--out", str(tmp_path / "game.ts")])
    ours = Path(football.__file__).parent / "page" / "game.ts"
    assert ours.read_text("utf-8") == (tmp_path / "game.ts").read_text("utf-8")


def test_the_pages_simulate_is_the_twin_of_pythons(node, tmp_path):
    with trionet.record_steps(GAME, tmp_path / "steps.cbor"):
        run_scenario("football", duration="8s", overrides={"clients.*.predict": False})
    script = """
        import { readFileSync } from "node:fs";
        import { checkSteps } from "trionet";
        import { game } from "../../trionet/demo/football/page/game.js";
        import { simulate } from "../../trionet/demo/football/page/rules.js";
        export default (path) => checkSteps(game, readFileSync(path), { simulate });
    """
    assert node(script, str(tmp_path / "steps.cbor")) > 400


def test_a_browser_joins_a_python_player_drives_and_keeps_its_car_over_a_reload(
    node_modules, chromium_path
):
    game, web = rig(bots=0), trionet.Web(port=0, static=football_page())
    options = {"rooms": game.rooms, "port": 0, "web": web, **game.serve}
    with (
        trionet.serve_blocking(GAME, game.handler, **options) as server,
        trionet.connect_blocking(GAME, "127.0.0.1", server.port, token=b"python") as client,
    ):
        code = client.request(Play()).code
        link = f"http://127.0.0.1:{server.web_port}/"
        command = ["node", HERE / "football_page.cjs", chromium_path, link]
        environment = os.environ | {"NODE_PATH": str(node_modules)}
        seen = json.loads(subprocess.check_output(command, env=environment, timeout=90))
        cars = {car.name: car for car in client.latest().of(Car).values()}
    assert seen["errors"] == []
    assert seen["refused"].startswith("Could not join")
    assert seen["code"] == seen["again"] == code
    assert "round trip" in seen["network"]
    assert set(cars) == {"python", "<b>Zoë</b>"}
    assert cars["<b>Zoë</b>"].position[0] < 6.5  # it began at 7
