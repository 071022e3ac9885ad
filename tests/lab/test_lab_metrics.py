"""Each metric against a value that is known without the lab."""

import numpy as np
import pytest

from trionet.sim import run_scenario
from trionet.sim._lab.metrics import CLIENT_METRICS, SERVER_METRICS, Histogram, show
from trionet.sim._lab.wander import Wander


def scenario(write, client="", rest="", world="entities = 10", duration=6):
    text = f'duration = {duration}\n[world]\nzone_size = 0\n{world}\n[[clients]]\nname = "a"\n'
    result = run_scenario(write(f"{text}{client}\n{rest}"))
    assert result.error is None, result.error
    return result


def test_a_clean_link_leaves_only_quantisation(write):
    result = scenario(write, 'link = { delay = "20ms" }\nclock = { offset = "3h" }')
    metrics = result.clients["a"]
    other_games = {"corrections", "inputs_on_time", "seat_time", "resumes", "resume_time"}
    assert metrics.keys() == CLIENT_METRICS.keys() - other_games
    assert result.server.keys() == SERVER_METRICS.keys()
    assert metrics["rtt_p50"] == pytest.approx(0.040, abs=0.001)
    assert metrics["clock_error_max"] < 0.0002
    assert 0.0001 < metrics["position_error_p50"] <= metrics["position_error_max"] < 0.001
    assert metrics["entities_in_view_min"] == metrics["entities_in_view_max"] == 10
    assert metrics["interpolation_delay_p50"] == pytest.approx(0.1)
    assert metrics["tick_error_max"] < 0.1
    assert metrics["starved"] == metrics["ghosts"] == metrics["down_loss"] == 0
    assert metrics["uptime"] == pytest.approx(1 - metrics["connect_time"] / 6)
    assert metrics["down_byte_rate"] == pytest.approx(result.server["sent_byte_rate"])


def test_asymmetry_which_the_client_cannot_see_shows_as_clock_and_tick_error(write):
    links = 'up = { delay = "10ms" }\ndown = { delay = "110ms" }'
    metrics = scenario(write, links).clients["a"]
    assert metrics["clock_error_p50"] == pytest.approx(0.050, abs=0.0005)
    assert metrics["tick_error_p50"] == pytest.approx(3 - 0.5, abs=0.2)


def test_position_error_is_against_unquantised_positions(write):
    world = 'entities = 400\nprecision = 0.1\nmoving = "0%"'
    metrics = scenario(write, world=world, duration=3).clients["a"]
    # The mean distance from a square's centre is 0.3826 of its side.
    assert metrics["position_error_mean"] == pytest.approx(0.03826, rel=0.06)
    assert 0.06 < metrics["position_error_max"] <= 0.0708


def test_an_outage_shows_as_distance_travelled_unseen(write):
    event = '[[events]]\nat = 2\nlasts = 2\nlink = { loss = "100%" }'
    metrics = scenario(write, rest=event, world="entities = 40\nsize = 10000").clients["a"]
    assert 5 * 1.4 < metrics["position_error_max"] < 5 * 2.1
    assert metrics["position_error_last"] < 0.01
    assert metrics["starved"] == pytest.approx(2 / 4.5, abs=0.08)
    assert metrics["disconnects"] == 0


def test_loss_is_counted_each_way(write):
    metrics = scenario(write, 'down = { loss = "20%" }', duration=15).clients["a"]
    assert metrics["down_loss"] == pytest.approx(0.2, abs=0.06)
    assert metrics["up_loss"] == 0


@pytest.mark.parametrize("rejoin", ["true", "false"])
def test_a_disconnect_is_reported_and_the_run_goes_on(write, rejoin):
    event = '[[events]]\nat = 2\nlasts = 3\nlink = { loss = "100%" }'
    result = scenario(write, f"timeout = 2\nrejoin = {rejoin}", event, duration=10)
    (disconnect,) = result.to_dict()["disconnects"]
    assert disconnect["time"] == pytest.approx(4, abs=0.15)
    assert disconnect["reason"]
    assert result.clients["a"]["disconnects"] == 1
    assert result.clients["a"]["uptime"] == pytest.approx(
        0.88 if rejoin == "true" else 0.4, abs=0.04
    )


def test_a_client_that_never_gets_in_fails_what_was_never_measured(write):
    rest = '[expect]\nclock_error_p99 = "< 5ms"'
    result = scenario(write, 'timeout = 1\nlink = { loss = "100%" }', rest)
    assert result.clients["a"]["failed_joins"] == 3
    assert result.clients["a"]["uptime"] == 0
    assert result.failures == [
        "a: clock_error_p99 was never measured, expected < 5ms",
        "a: uptime was 0%, expected > 0",
    ]


def test_leaving_as_planned_is_no_disconnect(write):
    rest = "[[events]]\nat = 2\nlasts = 1\nleave = true"
    metrics = scenario(write, "join = 1\nleave = 5", rest).clients["a"]
    assert metrics["disconnects"] == 0
    assert metrics["up_bytes"] / metrics["up_byte_rate"] == pytest.approx(3)


def test_overlapping_events_each_restore_only_their_own_fields(write):
    events = """
        [[events]]
        at = 1
        lasts = 3
        link = { delay = "100ms" }
        [[events]]
        at = 2
        down = { duplicate = "100%" }
        [[events]]
        at = 3
        lasts = 2
        up = { loss = "50%" }
    """
    from trionet.sim._lab.scenario import prepare
    from trionet.sim._lab.source import read_source

    path = write(f'duration = 9\n[[clients]]\nname = "a"\nlink = {{ delay = "10ms" }}\n{events}')
    steps = [step for step in prepare(read_source(path)).steps if step.action != "present"]
    assert [(s.time, s.action, s.value.delay, s.value.duplicate, s.value.loss) for s in steps] == [
        (1, "up", 0.1, 0, 0),
        (1, "down", 0.1, 0, 0),
        (2, "down", 0.1, 1, 0),
        (3, "up", 0.1, 0, 0.5),
        (4, "up", 0.01, 0, 0.5),
        (4, "down", 0.01, 1, 0),
        (5, "up", 0.01, 0, 0),
    ]


def test_a_frozen_server_skips_ticks(write):
    result = scenario(write, rest='[[events]]\nat = 2\nclient = "server"\nfreeze = "1s"')
    assert result.server["ticks_skipped"] == pytest.approx(60, abs=1)


def test_the_histogram_agrees_with_sorting():
    values = np.random.default_rng(1).lognormal(-7, 3, 20_000)
    histogram = Histogram()
    for part in np.split(values, 200):
        histogram.add(part)
    figures = histogram.describe("x")
    for percent in (50, 95, 99):
        exact = np.percentile(values, percent, method="inverted_cdf")
        assert exact <= figures[f"x_p{percent}"] <= exact * 1.01
    assert (figures["x_min"], figures["x_max"]) == (values.min(), values.max())
    assert figures["x_mean"] == pytest.approx(values.mean())


def test_wanderers_keep_their_speed_and_stay_inside():
    wander = Wander(200, 20, seed=1, moving=0.5)
    start, steps = wander.position.copy(), []
    for _ in range(600):
        before = wander.position.copy()
        wander.step(1 / 60)
        assert wander.position.min() >= 0 and wander.position.max() <= 20
        steps.append(np.linalg.norm(wander.position - before, axis=1)[:100])
    assert np.max(steps) == pytest.approx(5 / 60)
    assert np.mean(np.isclose(steps, 5 / 60)) > 0.98  # all but the reflections
    assert (wander.position[100:] == start[100:]).all()
    assert np.linalg.norm(wander.rotation, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.0123, "time", "12.3 ms"),
        (11.05, "time", "11.1 s"),
        (0.99996, "share", "99.996%"),
        (12345, "byte_rate", "12.3 kB/s"),
        (123456, "number", "123,456"),
        (None, "time", "-"),
    ],
)
def test_figures_read_as_people_write_them(value, unit, text):
    assert show(value, unit) == text
