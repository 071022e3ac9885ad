"""Recording, replaying, and finding where two runs part."""

import gzip
import json

import pytest

OWN = 'duration = 2\ngame = "lab_game:rig"\n[[clients]]\nname = "a"\nlink = "wifi"\n'
PINGS = "".join(
    f"64 bytes from 10.0.0.1: icmp_seq={n} ttl=64 time={n}.0 ms\n" for n in range(1, 30)
)


def lines_of(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def save(path, lines):
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))


@pytest.fixture
def recorded(cli, write, tmp_path):
    """A recording whose scenario and trace have since been deleted, and its result."""
    trace = write(PINGS, "ping.txt")
    link = 'link = { trace = "ping.txt", loss = "10%" }'
    story = write(f'duration = 2\n[world]\nentities = 5\n[[clients]]\nname = "a"\n{link}')
    result = cli("run", story, "--seed", 4, "--record", tmp_path / "run.rec", "--json").json
    trace.unlink()
    story.unlink()
    return tmp_path / "run.rec", result


def test_a_recording_needs_no_other_file(cli, recorded):
    path, result = recorded
    again = cli("replay", path, "--json")
    assert again.code == 0
    assert again.json["identical"]
    assert (again.json["digest"], again.json["clients"]) == (result["digest"], result["clients"])


def test_a_recording_holds_the_fate_of_every_datagram(recorded):
    path, result = recorded
    down = [line for line in lines_of(path)[1:-1] if line[0] == "datagram" and line[3] == "a"]
    assert sum(line[4] for line in down) == result["clients"]["a"]["down_bytes"]
    assert {line[6] for line in down} == {"delivered", "loss"}


def test_replay_shows_the_first_difference_and_the_changed_version(cli, recorded):
    path, _ = recorded
    lines = lines_of(path)
    lines[0]["versions"]["trio"] = "0.1"
    late = [line for line in lines[1:-1] if line[0] == "datagram" and line[1] > 1]
    late[0][6] = late[5][6] = "queue"
    save(path, lines)
    ran = cli("replay", path)
    assert ran.code == 1
    assert f"The runs part at {late[0][1]:.3f} s: the network treated" in ran.out
    assert "dropped (queue)" in ran.out and "trio was 0.1" in ran.out


def test_a_damaged_recording_is_refused(cli, recorded):
    path, _ = recorded
    whole, lines = path.read_bytes(), lines_of(path)
    for data, message in ((whole[:-99], "cut short"), (b"", "not a recording")):
        path.write_bytes(data)
        ran = cli("replay", path)
        assert ran.code == 2 and message in ran.err
    for changed, message in (
        (lines[:-1], "cut short"),
        ([lines[0] | {"version": 2}, *lines[1:]], "is in format 2"),
        ([lines[0] | {"traces": {}}, *lines[1:]], "was not stored"),
        ([lines[0] | {"traces": 3}, *lines[1:]], "damaged first line"),
        ([lines[0], ["frame", "x"], *lines[1:]], "not a journal entry"),
    ):
        save(path, changed)
        ran = cli("replay", path)
        assert ran.code == 2 and message in ran.err


def test_version_1_still_opens(cli, samples):
    result = cli("replay", samples / "recording-v1.rec", "--json").json
    assert result["error"] is None
    assert result["clients"]["a"]["rtt_p50"] == pytest.approx(0.080, abs=0.002)


def test_a_crash_is_recorded_and_repeats(cli, write, tmp_path):
    path = tmp_path / "crash.rec"
    assert cli("run", write(OWN), "--set", "params.fault=raise", "--record", path).code == 1
    again = cli("replay", path, "--json").json
    assert again["identical"] and "a bug in the loop" in again["error"]


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("none", "was identical"),
        (
            "random",
            "The runs part at 1.500 s: the server's world differs at tick 30, in Cart.angle.",
        ),
        ("set", "differs at tick 30, in Cart.label."),
        ("message", "a sent server different bytes"),
    ],
)
def test_the_determinism_check_points_at_the_cause(cli, write, fault, verdict):
    ran = cli("run", write(OWN), "--set", f"params.fault={fault}", "--check-determinism")
    assert verdict in ran.out
    assert ran.code == (fault != "none")


def test_the_report_of_a_run_that_does_not_repeat_says_so(cli, write, tmp_path):
    page = tmp_path / "report.html"
    cli("run", write(OWN), "--set=params.fault=random", "--check-determinism", "--report", page)
    text = page.read_text("utf-8")
    assert "<title>story: failed" in text and "parted from this at 1.500 s" in text
