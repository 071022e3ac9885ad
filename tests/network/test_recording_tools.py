"""What ping's options, Windows' timeouts and fping do to a log."""

import pytest

from trionet import UsageError
from trionet.sim import Link

pytestmark = pytest.mark.portable

FPING = """\
game.example : [0], 64 bytes, 20.9 ms (20.9 avg, 0% loss)
game.example : [1], 64 bytes, 21.4 ms (21.2 avg, 0% loss)
game.example : [2], timed out (21.2 avg, 33% loss)
game.example : [3], 64 bytes, 25.0 ms (22.4 avg, 25% loss)
game.example : [4], 64 bytes, 20.1 ms (21.9 avg, 20% loss)
game.example : [5], 64 bytes, 22.6 ms (22.0 avg, 16% loss)
""".splitlines()
TOTALS = "game.example : xmt/rcv/%loss = 6/5/16%, min/avg/max = 20.1/22.0/25.0"
LIST = "game.example : 20.9 21.4 - 25.0 20.1 22.6"
RTTS = (0.0209, 0.0214, None, 0.025, 0.0201, 0.0226)
OLD_FPING = [line for line in FPING if "timed out" not in line]


@pytest.fixture
def read(tmp_path):
    def read(lines, **options):
        path = tmp_path / "log"
        path.write_text("\n".join(lines) + "\n")
        return Link.from_trace(path, **options).trace

    return read


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param([*FPING, "", TOTALS], id="-c"),
        pytest.param(FPING, id="-l"),
        pytest.param([*FPING, "", LIST], id="-C"),
        pytest.param([LIST], id="-C -q"),
        pytest.param([*OLD_FPING, TOTALS], id="version 4"),
        pytest.param([*FPING[:2], FPING[3], FPING[2], *FPING[4:]], id="late timeout"),
        pytest.param(
            [line.replace("game.example", "2001:db8::10:20:30") for line in FPING], id="6"
        ),
        pytest.param([line.replace(" :", " (192.0.2.1)   :") for line in FPING], id="-A -n"),
        pytest.param(
            ["$ fping -c6 game.example", "ICMP Host Unreachable from 192.0.2.9", *FPING], id="noise"
        ),
        pytest.param(
            [f"a is alive ({rtt * 1000:.1f} ms)" if rtt else "a is unreachable" for rtt in RTTS],
            id="-e",
        ),
    ],
)
def test_fping(read, lines):
    trace = read(lines)
    assert (trace.format, trace.rtts, trace.duration) == ("fping", RTTS, 6)
    assert trace.describe()["rtt_median"] == 0.0214


@pytest.mark.parametrize(
    "stamp", ["[17724780{:08.5f}] ", "[2026-03-02T19:00:{:08.5f}+0100] ", "Mar 2 19:00:{:08.5f} "]
)
def test_fping_with_time_stamps(read, stamp):
    arrivals = [index / 2 + (rtt or 0.5) for index, rtt in enumerate(RTTS)]
    trace = read([*(stamp.format(t) + s for t, s in zip(arrivals, FPING, strict=True)), TOTALS])
    assert trace.rtts == RTTS
    assert trace.times == pytest.approx([0, 0.5, 1, 1.5, 2, 2.5], abs=1e-5)


def test_a_stamp_leaves_an_ipv6_address_whole(read):
    lines = [f"[177247800{i}.5] {line}" for i, line in enumerate(FPING)] + [TOTALS]
    assert read([line.replace("game.example", "::1") for line in lines]).rtts == RTTS


def test_fping_counts_losses_at_the_ends_but_not_lines_that_were_cut(read):
    assert read([*OLD_FPING[:3], TOTALS.replace("6/5", "6/3")]).rtts == (*RTTS[:4], None, None)
    assert read([FPING[3].replace("25%", "75%")]).rtts == (None, None, None, 0.025)
    assert read([*FPING[3:], TOTALS]).rtts == RTTS[3:]


def test_fping_run_twice_and_with_a_duplicate(read):
    again = "game.example : duplicate for [5], 64 bytes, 30.0 ms"
    trace = read([*FPING, again, TOTALS, *FPING, *FPING])
    assert (trace.rtts, trace.duplicates) == (RTTS * 3, 1)


def test_fping_lists_thousands_of_probes_on_one_line(read):
    assert read(["game.example :" + " 20.9 -" * 3000]).rtts == (0.0209, None) * 3000


@pytest.mark.parametrize("ours", [FPING, [LIST]])
def test_fping_to_several_hosts_needs_one_named(read, ours):
    other = [line.replace("game.example", "192.0.2.1").replace("20.9", "1.5") for line in ours]
    lines = [line for pair in zip(other, ours, strict=True) for line in pair]
    with pytest.raises(UsageError, match=r"--column.*'192.0.2.1', 'game.example'"):
        read(lines)
    assert read(lines, column="Game.Example").rtts == read(lines, column=2).rtts == RTTS
    assert read(lines, column="192.0.2.1").rtts[0] == 0.0015


@pytest.mark.parametrize("lines", [[TOTALS], ["[19:00:01]", TOTALS, "[19:00:02]", TOTALS]])
def test_fping_totals_alone_are_refused(read, lines):
    with pytest.raises(UsageError, match="without -q or -Q, or with -C"):
        read(lines)


def test_a_label_and_a_colon_do_not_make_a_table_fping(read):
    trace = read(["rtt : 0.5 20", "rtt : 1.0 35", "rtt : 1.5 21"])
    assert (trace.format, trace.rtts) == ("table", (0.02, 0.035, 0.021))


REPLY = "Reply from 192.0.2.1: bytes=32 time=20ms TTL=57"
TIMEOUT = "Request timed out."


@pytest.mark.parametrize(
    ("above", "loss", "seconds"),
    [
        ("", TIMEOUT, 20),
        ("", "Zeitüberschreitung der Anforderung.", 20),
        (r"C:\>ping -t -w 2000 192.0.2.1", TIMEOUT, 10),
        ("", "Reply from 192.0.2.9: Destination net unreachable.", 5),
        ("", "Antwort von 192.0.2.9: Zielnetz nicht erreichbar.", 5),
        ("", "General failure.", 5),
    ],
)
def test_windows_sends_nothing_while_it_waits_for_a_reply(read, above, loss, seconds):
    for after in ([REPLY] * 9, []):
        facts = read([above, *[REPLY] * 9, *[loss] * 5, *after]).describe()
        assert (facts["longest_gap_at"], facts["longest_gap"]) == (9, seconds)


def test_windows_timeouts_between_stamps_and_at_a_given_interval(read):
    log = {0: REPLY, 1: REPLY, 2: REPLY, 7: TIMEOUT, 8: REPLY, 9: REPLY, 14: TIMEOUT}
    lines = [f"12:00:{second:02} {line}" for second, line in log.items()]
    assert (read(lines).times, read(lines).duration) == ((0, 1, 2, 3, 8, 9, 10), 14)
    assert read(lines, interval=2).duration == 14 == read(log.values(), interval=2).duration


def test_the_route_under_a_windows_reply_is_no_loss(read):
    assert read([REPLY, "    Route: 192.0.2.1", REPLY]).rtts == (0.02, 0.02)


def replies(first=1, end=" ttl=64 time=0.05 ms"):
    return [f"64 bytes from ::1: icmp_seq={first + index}{end}" for index in range(10)]


ALL_ANSWERED = "10 packets transmitted, 10 received, 0% packet loss, time 9000ms"


@pytest.mark.parametrize(
    ("heading", "first"),
    [
        ("PING ::1(::1) from ::1 lo: 56 data bytes", 1),
        ("PING ::1 (::1) from ::1 : 56 data bytes", 1),
        ("PING 127.0.0.1 (127.0.0.1) from 127.0.0.1 lo: 56(84) bytes of data.", 1),
        ("PING 127.0.0.1 (127.0.0.1) from 127.0.0.1: 56 data bytes", 0),
    ],
)
def test_a_ping_from_a_chosen_interface_loses_nothing(read, heading, first):
    for totals in ([ALL_ANSWERED], []):
        assert read([heading, *replies(first), *totals]).rtts == (0.00005,) * 10
    assert read([heading, *replies(first)[1:]]).rtts == (None,) + (0.00005,) * 9


@pytest.mark.parametrize("end", [" ttl=64", " hlim=64", " ttl=57 (truncated)", ""])
def test_replies_without_times_are_not_losses(read, end):
    with pytest.raises(UsageError, match=r"replies have no times.*-s"):
        read(["PING ::1(::1) 8 data bytes", *replies(end=end), ALL_ANSWERED])
    trace = read([*replies()[:9], replies(end=end)[9], ALL_ANSWERED])
    assert trace.rtts == (0.00005,) * 10
    assert "no time" in trace.notes[0]
