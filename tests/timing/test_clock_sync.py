import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from timing_rig import FRAME, Rig, queues

from trionet._errors import MalformedError
from trionet._timing import ClockSync, TimeService, Timing

both_modes = pytest.mark.parametrize("mode", ["probe", "push"])
MONTH = 30 * 86_400


def rates(readings):
    return [(b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.pairwise(readings)]


@both_modes
def test_syncs_within_two_round_trips(mode):
    rig = Rig(queues(0.05, 0.05, 0.001), Timing(mode=mode))
    rig.run(0.1)
    assert not rig.clock.synced
    rig.run(0.1)
    assert rig.clock.synced
    assert abs(rig.error) < 0.002
    assert rig.clock.steps == 0


@pytest.mark.parametrize("server_at", [0, MONTH, -MONTH, 1.8e9])
@pytest.mark.parametrize("local_at", [-7, 1e6])
def test_origins_do_not_matter(server_at, local_at):
    rig = Rig(queues(), server_at=server_at, local_at=local_at)
    rig.run(10)
    assert rig.worst(5) < 0.0005
    assert rig.clock.offset(rig.local) == pytest.approx(rig.local - rig.server, abs=0.0005)


@pytest.mark.parametrize("drift_ppm", [-10_000, -500, 0, 200, 10_000])
def test_drift_carries_the_clock_through_an_outage(drift_ppm):
    rig = Rig(queues(), drift_ppm=drift_ppm)
    rig.run(60)
    bound = rig.clock.error_bound(rig.local)
    rig.path = lambda *_: None
    assert rig.worst(60) < 0.0005
    assert rig.clock.error_bound(rig.local) > bound + 0.005


@both_modes
@pytest.mark.parametrize("delay", [0, 0.025, 1.5])
def test_a_steady_path_is_measured_exactly(mode, delay):
    rig = Rig(lambda *_: (delay, delay), Timing(mode=mode), drift_ppm=0)
    rig.run(10)
    assert rig.worst(20) < 1e-5
    assert rig.clock.rtt == pytest.approx(2 * delay, abs=1e-5)


def test_the_servers_hold_time_is_subtracted():
    clock, service = ClockSync(Timing(), 0.0), TimeService()
    for local in range(8):
        server = 100 + local / 4
        reply = service.receive(clock.poll(local / 4), server + 0.01, server + 0.06)
        clock.receive(reply, local / 4 + 0.07, local / 4 + 0.07, 0)
    assert clock.rtt == pytest.approx(0.02)
    assert clock.offset(2.0) == pytest.approx(-100, abs=1e-4)


@pytest.mark.parametrize(
    "after", [queues(0.1, 0.1), queues(0.005, 0.005), queues(0.032, 0.032), queues(0.23, 0.03)]
)
def test_a_change_of_route_or_a_standing_queue_is_not_taken_for_drift(after):
    rig = Rig(queues(0.03, 0.03))
    rig.run(60)
    before, rig.path = rig.path, after
    assert rig.worst(80) < 0.001
    rig.path = before
    assert rig.worst(40) < 0.001


def test_a_better_route_corrects_what_a_lopsided_one_hid():
    rig = Rig(queues(0.02, 0.1))
    rig.run(40)
    assert rig.error == pytest.approx(-0.04, abs=0.001)
    rig.path = queues(0.02, 0.02)
    rig.run(6)
    assert rig.worst(20) < 0.001


def test_a_lopsided_route_that_lasts_is_followed_in_the_end_within_the_bound():
    rig = Rig(queues(0.02, 0.02))
    rig.run(30)
    rig.path = queues(0.1, 0.02)
    readings = rig.run(220)
    assert all(abs(error) <= bound for _, _, error, bound in readings)
    assert rig.error == pytest.approx(0.04, abs=0.001)


def test_bell_shaped_jitter_that_differs_each_way_is_averaged():
    rig = Rig(lambda random, _: (random.gauss(0.05, 0.002), random.gauss(0.05, 0.01)))
    rig.run(30)
    assert rig.worst(60) < 0.002


@pytest.mark.parametrize("interval", [0.01, 5])
def test_the_probe_interval_is_kept_after_the_burst(interval):
    rig = Rig(queues(), Timing(probe_interval=interval))
    rig.run(5)
    before = rig.requests
    assert rig.worst(30) < 0.003
    assert rig.requests - before == pytest.approx(30 / interval, abs=1)


@pytest.mark.parametrize("slew_rate", [0.01, 0.2])
@pytest.mark.parametrize("step", [-0.1, -0.008, 0.008, 0.1])
def test_corrections_are_slewed_at_the_set_rate(slew_rate, step):
    rig = Rig(queues(), Timing(slew_rate=slew_rate))
    rig.run(20)
    rig.server_at += step
    seen = rates(rig.run(20, every=FRAME))
    assert max(abs(rate - 1) for rate in seen) == pytest.approx(slew_rate, abs=0.003)
    assert abs(rig.error) < 0.001
    assert rig.clock.steps == 0


@both_modes
@pytest.mark.parametrize("step", [-3600, -5, -0.3, 0.3, 5, 3600])
def test_a_step_of_the_local_clock_leaves_server_time_alone(mode, step):
    rig = Rig(queues(), Timing(mode=mode))
    readings = rig.run(20)
    rig.local_at += step
    readings += rig.run(30)
    assert min(rates(readings)) >= 0
    assert max(abs(error) for _, _, error, _ in readings) < 0.31
    assert abs(rig.error) < 0.002
    assert rig.clock.rtt == pytest.approx(0.038, abs=0.005)


@both_modes
@pytest.mark.parametrize("clock_stops", [False, True], ids=["freeze", "suspend"])
@pytest.mark.parametrize("seconds", [5, 600])
def test_after_a_pause_the_clock_steps_forward_once(mode, clock_stops, seconds):
    rig = Rig(queues(0.05, 0.05, 0.001), Timing(mode=mode))
    rig.run(20.03)
    rig.run(seconds, frozen=True)
    if clock_stops:
        rig.local_at -= seconds * rig.rate
    for _ in range(10):
        rig.run(0.1)
        assert rig.clock.rtt == pytest.approx(0.102, abs=0.003)
    assert rig.worst(5) < 0.003
    assert rig.clock.steps == 1


def test_many_replies_read_late_after_a_short_stall_stay_out_of_the_round_trip():
    rig = Rig(lambda *_: (0.15, 0.15), Timing(probe_interval=0.02))
    rig.run(2)
    rig.run(0.4, frozen=True)
    assert rig.worst(0.2) < 1e-4
    assert rig.clock.rtt == pytest.approx(0.3, abs=1e-4)


def test_a_process_that_keeps_pausing_still_keeps_time():
    rig = Rig(queues())
    rig.run(20)
    for _ in range(20):
        rig.run(0.9, frozen=True)
        rig.run(0.001)
    assert abs(rig.error) < 0.002


def test_sleeping_until_a_server_time_wakes_on_it_while_slewing():
    rig = Rig(queues())
    rig.run(10)
    rig.server_at -= 0.015 + 0.05
    rig.run(0.7)
    start = rig.clock.now(rig.local)
    assert rig.error > 0.01
    for ahead in (0.01, 0.2, 0.5, 0.8, 1.1, 1.4):
        late = rig.clock.now(rig.clock.local_at(start + ahead)) - (start + ahead)
        assert 0 <= late < 1e-5


def test_push_mode_stops_asking_once_stamps_arrive():
    rig = Rig(lambda _, time: None if time < 0.25 else (0.01, 0.01), Timing(mode="push"))
    rig.run(30)
    assert rig.requests == 4
    assert abs(rig.error) < 0.001


@pytest.mark.parametrize("bad", ["stamp", "round trip"])
def test_one_bad_first_sample_does_not_spoil_push_mode(bad):
    clock = ClockSync(Timing(mode="push"), 0.0)
    for index in range(6):
        local = 0.04 + index * 0.02
        age = 2.0 if (index, bad) == (0, "stamp") else 0.02
        rtt = 1.0 if bad == "round trip" else 0.04
        clock.receive((round((50 + local - age) * 1e6),), local, local, rtt)
    assert clock.offset(local) == pytest.approx(-50, abs=1e-4)
    assert (clock.synced, clock.steps) == (True, 0)


def test_push_mode_rides_out_queues_and_a_change_of_route():
    def path(random, time):
        floor = 0.02 if time < 50 else 0.06
        return queues(floor, floor + 0.03 * max(0, time % 20 - 10))(random, time)

    rig = Rig(path, Timing(mode="push"))
    rig.run(5)
    assert rig.worst(100) < 0.005


def test_replies_that_answer_nothing_are_ignored():
    rig = Rig(queues())
    rig.run(5)
    rtt = rig.clock.rtt
    for frame in [(0, 10**15, 0), (60_000, -(10**15), 0), (10**15,)]:
        rig.clock.receive(frame, rig.local, rig.local, 0)
    assert (rig.clock.rtt, rig.clock.steps) == (rtt, 0)
    assert abs(rig.error) < 0.001


@pytest.mark.parametrize(
    "frame",
    [(), (1, 2), (1, 2, 3, 4), (-1, 0, 0), (1 << 16, 0, 0), (0, 1 << 63, 0), (0, 0, -1), (1.0,)],
)
def test_a_malformed_answer_is_refused(frame):
    with pytest.raises(MalformedError):
        ClockSync(Timing(), 0).receive(frame, 0, 0, 0)


@pytest.mark.parametrize(
    "frame", [(), (-1,), (1 << 16,), (True,), (1, 50_000), (0, 9_999), (0, 10**9), (0, 0, 0)]
)
def test_a_malformed_request_is_refused(frame):
    with pytest.raises(MalformedError):
        TimeService().receive(frame, 0, 0)


def test_the_frames_are_as_documented():
    assert ClockSync(Timing(), 0).poll(0) == (0,)
    assert ClockSync(Timing(mode="push"), 0).poll(0) == (0, 170_000)
    service = TimeService()
    assert service.receive((7,), 12.5, 12.50025) == (7, 12_500_000, 250)
    assert service.receive((0, 170_000), 12.5, 12.5) is None
    assert [service.poll(12.50025) for _ in range(2)] == [(12_500_250,), None]


def test_a_flood_of_subscriptions_brings_no_more_stamps():
    service, stamps = TimeService(), 0
    for _ in range(1000):
        service.receive((0, 10_000), 0, 0)
        stamps += service.poll(0) is not None
    assert stamps == 1


_waits = st.sampled_from([0, 1e-6, 0.02, 0.02, 0.17, 0.17, 3, 1e5, -0.01, -1e5])
_wild = st.sampled_from([0, 0, 0, 0, 1, 999, -999, 10**7, 2**62, -(2**62)])


@both_modes
@settings(max_examples=30)
@given(st.lists(st.tuples(_waits, _waits, _wild, st.integers(1, 30)), max_size=12))
def test_whatever_the_server_says_the_clock_is_finite_and_never_falls(mode, script):
    clock, local, last = ClockSync(Timing(mode=mode), 0.0), 0.0, -math.inf
    for wait, trip, lie, repeats in script:
        for _ in range(repeats):
            local += wait
            request = clock.poll(local) or (0,)
            stamp = round(local * 1e6) + lie
            local += trip
            answer = (stamp,) if mode == "push" else (request[0], stamp, 0)
            clock.receive(answer, local, local, abs(trip))
            if clock.synced:
                assert last <= (last := clock.now(local)) < math.inf
                assert 0 <= clock.error_bound(local) < math.inf
