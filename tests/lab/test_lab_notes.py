"""Nothing that a user writes is ignored in silence."""

import pytest

from trionet.sim import run_scenario

STORY = 'duration = 1\n[world]\nentities = 1\n[[clients]]\nname = "a"\n'


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        (["clients.a.stagger=1s"], "clients.a.stagger has no effect: count is 1"),
        (["clients.a.leave=5s"], "clients.a.leave has no effect"),
        (["clients.a.predict=true"], "clients.a.predict has no effect"),
        (["clients.a.token=abc"], "clients.a.token has no effect"),
        (["server.max_rewind=1s"], "server.max_rewind has no effect"),
        (["warmup=5s"], "warmup lasts the whole run"),
        (["world.zone_size=0", "world.zone_radius=2"], "world.zone_radius has no effect"),
        (["clients.a.up.queue=9kB"], "clients.a.up.queue has no effect: the link has no bandwidth"),
        (["server.link.distribution=pareto"], "server.link.distribution has no effect"),
        (
            ["clients.a.link.loss=5%", "clients.a.up.loss=0", "clients.a.down=wifi"],
            "clients.a.link.loss has no effect: `up` and `down` both replace it",
        ),
        (["seed=3"], "--set has no effect on seed: --seed replaces it"),
    ],
)
def test_a_key_without_effect_is_noted(cli, write, settings, note):
    ran = cli("run", write(STORY), "--seed", 1, "--json", *(f"--set={s}" for s in settings))
    assert ran.json["passed"] and f"note: {note}" in ran.err


def test_a_key_that_an_event_gives_effect_is_not_noted(cli, write):
    events = 'link = { queue = "9kB" }\n[[events]]\nat = 0.5\nup = { bandwidth = "1Mbps" }'
    ran = cli("run", write(STORY + events))
    assert (ran.code, ran.err) == (0, "")


def test_from_python_a_note_is_logged(write, caplog):
    run_scenario(write(STORY + "stagger = 1"))
    assert "clients.a.stagger has no effect" in caplog.text


def test_a_sweep_notes_what_has_no_effect_at_any_point(cli, write, tmp_path):
    story = write('game = "lab_game:rig"\nduration = 1\n[[clients]]\nname = "a"\nstagger = 1')
    options = ["--set=clients.a.link.correlation=0.5", "--vary=clients.a.link.jitter=0ms,5ms"]
    options += ["--set=clients.a.link.jitter=1ms", "--metric=ecko_p50", "--jobs=1"]
    notes = cli("sweep", story, "--out", tmp_path / "out", *options).err
    assert "stagger has no effect" in notes and "correlation" not in notes
    assert "--set has no effect on clients.a.link.jitter: --vary replaces it" in notes
    assert "nothing measured ecko_p50. Did you mean 'echo_p50'?" in notes


def test_the_proxy_notes_settings_without_effect(cli, quiet_port):
    options = ["--delay=5ms", "--link=delay=9ms", "--up=queue=9kB", "--duration=10ms"]
    notes = cli("proxy", quiet_port, "--listen", 0, *options).err
    assert "--delay has no effect on delay" in notes and "queue has no effect" in notes


def test_a_game_that_exits_as_it_is_imported_does_not_pass(cli, write):
    write("raise SystemExit(0)", "leaving_game.py")
    ran = cli("run", write('game = "leaving_game:rig"\nduration = 1\n[[clients]]\nname = "a"'))
    assert ran.code == 2 and "importing leaving_game raised SystemExit" in ran.err


def test_a_misspelt_game_folder_is_refused(cli, samples):
    ran = cli("replay", samples / "recording-v1.rec", "--game-dir", "nowhere")
    assert ran.code == 2 and "no folder nowhere" in ran.err
