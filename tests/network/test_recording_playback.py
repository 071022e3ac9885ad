"""A recording, used both ways, gives back what was recorded."""

from random import Random

import numpy as np
import pytest
import trio

from trionet._io import host_of
from trionet.sim import Link, open_network
from trionet.sim._lane import Lane
from trionet.sim._traces import Recording


def echo(link, times, seed=1):
    """The round trip of a probe sent at each of `times`, or NaN."""
    up, down = Lane(seed, "host", "up", link), Lane(seed, "host", "down", link)
    rtts = []
    for sent in times:
        fate = up.cross(sent, b"", None)
        if not isinstance(fate, str):
            fate = down.cross(fate[0][0], b"", None)
        rtts.append(np.nan if isinstance(fate, str) else fate[0][0] - sent)
    return np.array(rtts)


def recording(rtts, interval=0.1):
    times = tuple(i * interval for i in range(len(rtts)))
    return Recording("table", times, tuple(rtts), len(rtts) * interval)


def noisy(floor, count=2000):
    random = Random(1)
    return [
        None if random.random() < 0.1 else floor + random.uniform(0, 0.09) for _ in range(count)
    ]


@pytest.mark.parametrize(
    "rtts",
    [
        noisy(0.02),
        [0.02] * 50 + noisy(0.6, 500) + [0.6 - i * 0.09 for i in range(7)] + [0.02] * 9,
        [0.02] * 9 + [5 - i * 0.099 for i in range(50)] + [0.02] * 9,
    ],
    ids=["noise", "long queue", "stall"],
)
def test_probes_sent_at_the_recorded_times_get_the_recorded_fates_on_every_loop(rtts):
    trace = recording(rtts)
    times = [loop * trace.duration + time for loop in range(2) for time in trace.times]
    expected = np.array(rtts * 2, dtype=float)
    assert echo(Link(trace=trace), times) == pytest.approx(expected, abs=0.03, nan_ok=True)
    assert np.nanmedian(abs(echo(Link(trace=trace), times) - expected)) < 1e-9


def test_the_floor_is_split_evenly_and_the_rest_at_random():
    rtts = [0.04, 0.06] * 1000
    lane = Lane(1, "host", "up", Link(trace=recording(rtts)))
    ups = np.array([lane.cross(i * 0.1, b"", None)[0][0] - i * 0.1 for i in range(2000)])
    assert ups[::2] == pytest.approx(0.02)
    assert np.quantile(ups[1::2], [0, 0.25, 0.75, 1]) == pytest.approx(
        [0.02, 0.025, 0.035, 0.04], abs=0.001
    )


def test_an_outage_takes_both_directions_and_a_single_loss_one():
    link = Link(trace=recording([0.02, None] * 200 + [0.02] + [None] * 20 + [0.02]))
    lanes = [Lane(1, "host", direction, link) for direction in ("up", "down")]
    lost = np.array(
        [[lane.cross(i * 0.1 + 0.05, b"", None) == "trace" for lane in lanes] for i in range(422)]
    )
    assert (lost[1:400:2].sum(axis=1) == 1).all()
    assert 70 < lost[1:400:2, 0].sum() < 130
    assert lost[401:421].all()


def test_other_fields_act_on_top_and_a_trace_may_start_part_way():
    link = Link(trace=recording([0.02, 0.02, None, 0.02], 1), delay=0.1, trace_start=1)
    assert echo(link, [0, 1, 2]) == pytest.approx([0.22, np.nan, 0.22], nan_ok=True)


async def test_a_trace_keeps_its_place_across_impair(autojump_clock):
    link = Link(trace=recording([0.02] * 5 + [None] * 3 + [0.02] * 2, 1))
    async with open_network() as net:
        dropped = []
        net._observers.append(lambda fate: fate.dropped == "trace" and dropped.append(fate.sent))
        host = net.host("a")
        socket = host_of(host).socket_for(("b", 1))
        for _ in range(10):
            host.impair(Link())
            host.impair(link)
            socket.send(b"", ("b", 1))
            await trio.sleep(1)
    assert dropped == [5, 6, 7]


@pytest.mark.parametrize(
    "name", ["starlink-linux-ping.txt", "5g-oran-linux-ping.txt", "5g-rural-driving.txt"]
)
def test_a_real_recording_probed_at_other_times_keeps_its_figures(shared, name):
    link = Link.from_trace(shared / "traces" / name)
    facts = link.trace.describe()
    rtts = echo(link, np.arange(0, facts["duration"], 0.0731).tolist())
    assert np.isnan(rtts).mean() == pytest.approx(facts["loss"], abs=0.005)
    assert np.nanmedian(rtts) == pytest.approx(facts["rtt_median"], rel=0.04)
    assert np.nanquantile(rtts, 0.99) == pytest.approx(facts["rtt_p99"], rel=0.15)


def test_the_starlink_outage_comes_at_614_seconds(shared):
    link = Link.from_trace(shared / "traces" / "starlink-linux-ping.txt")
    times = np.arange(614, 629.55, 0.025)
    silent = times[np.isnan(echo(link, times.tolist()))]
    assert (silent[0], silent[-1]) == pytest.approx((614.25, 629.4), abs=0.06)
    assert len(silent) > 600


def test_a_saturated_capacity_trace_carries_its_mean_bandwidth(shared):
    link = Link.from_trace(shared / "traces" / "att-lte-driving-2016.up", queue=10**8)
    lane = Lane(1, "host", "up", link)
    fates = [lane.cross(0, bytes(1472), None) for _ in range(20_000)]
    carried = sum(fate != "queue" and fate[0][0] <= 120 for fate in fates)
    assert carried * 1500 * 8 / 120 == pytest.approx(1.91e6, rel=0.001)
