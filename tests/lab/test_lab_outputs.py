"""No output of a command takes the place of an input, or of another output."""

import os
import subprocess
import sys

import pytest

PINGS = "time,rtt_ms\n" + "".join(f"{n},{20 + n}\n" for n in range(10))
STORY = """
    duration = 2
    game = "needy_game:rig"
    [[clients]]
    name = "a"
    link = { trace = "ping.csv" }
    [[events]]
    at = 1.5
    link = { trace = "late.csv" }
"""
GAME = """
    from pathlib import Path

    import needy_rules
    from lab_game import PLAIN
    from trionet.sim import Rig

    HERE = Path(__file__).parent
    TITLE = (HERE / "title.txt").read_text()

    def rig(level: str = "level.txt") -> Rig:
        async def loop(server):
            (HERE / level).read_text()

        return Rig(PLAIN.game, PLAIN.handler, loop=loop)
"""


@pytest.fixture
def refused(cli, write, tmp_path, monkeypatch):
    """Runs a command in a game's folder, and checks that it is refused with no file changed."""
    monkeypatch.chdir(tmp_path)
    write(STORY)
    write(GAME, "needy_game.py")
    for name in ("ping.csv", "late.csv", "other.csv"):
        write(PINGS, name)
    for name in ("needy_rules.py", "title.txt", "level.txt"):
        write("# needed", name)

    def contents():
        files = (path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path: data for path in files if (data := path.read_bytes())}

    def refused(*args):
        before = contents()
        ran = cli(*args)
        assert contents() == before
        assert ran.code == 2
        return ran.err

    return refused


@pytest.mark.parametrize(
    "needed",
    ["story.toml", "ping.csv", "needy_game.py", "needy_rules.py", "title.txt", "level.txt"],
)
def test_whatever_a_run_reads_is_safe(refused, needed):
    assert f"--record would overwrite {needed}" in refused("run", "story.toml", "--record", needed)


def test_a_module_is_safe_when_only_its_compiled_form_is_read(refused, cli):
    assert cli("run", "story.toml").code == 0
    assert "would overwrite" in refused("run", "story.toml", "--report", "needy_rules.py")


@pytest.mark.parametrize(
    "options",
    [
        ["--duration", "1", "--record", "late.csv"],
        ["--trace", "other.csv", "--record", "ping.csv"],
        ["--set", "clients.a.link=wifi", "--record", "ping.csv"],
        ["--set", "clients.a.up.trace=other.csv", "--report", "other.csv"],
    ],
)
def test_a_trace_is_safe_however_it_is_named_and_even_if_not_played(refused, options):
    assert "would overwrite" in refused("run", "story.toml", *options)


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_links_and_other_spellings_are_one_file(refused, tmp_path):
    os.symlink("ping.csv", "soft")
    os.link("ping.csv", "hard")
    os.symlink(".", "here")
    for spelling in ("soft", "hard", "here/ping.csv", f"../{tmp_path.name}/ping.csv"):
        assert "would overwrite" in refused("run", "story.toml", "--record", spelling)
    assert "same file" in refused("run", "story.toml", "--record", "x", "--report", "here/x")


def test_a_key_is_never_replaced(refused, cli):
    assert cli("keygen").code == 0
    assert "a server's key" in refused("run", "story.toml", "--record", "server.key")
    assert "exists" in refused("keygen", "ping.csv")


def test_standard_output_is_an_output_too(write, tmp_path):
    story, out = write('duration = 1\n[[clients]]\nname = "a"'), tmp_path / "out"
    with out.open("w") as file:
        command = [sys.executable, "-m", "trionet", "run", story, "--json", "--record", out]
        ran = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 2 and "same file as standard output" in ran.stderr


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("results.csv", ["--trace", "out/results.csv"]),
        ("runs.jsonl", ["--vary", "clients.a.link.trace=out/runs.jsonl,ping.csv"]),
        ("results.json", ["--set", "params.level=out/results.json"]),
    ],
)
def test_what_a_sweep_reads_is_safe_in_its_folder(refused, write, name, options):
    write(PINGS, f"out/{name}")
    error = refused("sweep", "story.toml", "--out", "out", "--jobs", 1, *options)
    assert f"the sweep's {name} would overwrite" in error


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_an_earlier_output_is_replaced_and_a_link_to_it_stays(refused, cli, write):
    earlier = write("earlier", "run.rec")
    os.symlink("run.rec", "latest")
    assert cli("run", "story.toml", "--record", "latest").code == 0
    assert os.path.islink("latest") and cli("replay", earlier).code == 0
