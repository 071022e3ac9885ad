"""What stands around a table, one-way delays, and long recordings."""

import json
import pickle
from random import Random

import pytest

from trionet import UsageError
from trionet._cli import main
from trionet.sim import Link, run_scenario
from trionet.sim._lane import Lane

HOPS = """\
Host Information
1,router.example,192.0.2.1
2,,-
3,edge.example,198.51.100.7
4,game.example,203.0.113.20
Sample Information
2026-03-02 19:00:00Z,1.10,*,12.40,30.90
2026-03-02 19:00:02Z,1.32,*,N/A,31.50
2026-03-02 19:00:05Z,0.98,*,12.10,33.20
2026-03-02 19:00:07Z,1.05,*,12.90,*
2026-03-02 19:00:10Z,1.21,*,13.00,30.10
2026-03-02 19:00:12Z,1.14,*,12.30,35.70
"""
ROWS = "0,20\n1,\n2,35\n3,21\n"
RTTS = (0.02, None, 0.035, 0.021)
BOTH_WAYS = "time_s,up_ms,down_ms\n0,30,10\n1,lost,11\n2,45,12\n3,31,lost\n"


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "table.csv").write_text(text)
        return tmp_path / "table.csv"

    return write


@pytest.fixture
def read(write):
    return lambda text, **options: Link.from_trace(write(text), **options).trace


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as raised:
        main(list(map(str, arguments)))
    return raised.value.code, capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        HOPS,
        HOPS.replace("Sample Information\n", ""),
        HOPS.replace("Sample Information\n", "\nSample Information,,,,\n,1,2,3,4\n"),
        HOPS.replace(",", ";"),
        HOPS.replace("*,", "timeout,"),
    ],
    ids=["as exported", "no second title", "numbered columns", "semicolons", "a hop times out"],
)
def test_a_column_for_each_hop_gives_the_last(read, text):
    trace = read(text)
    assert trace.rtts == (0.0309, 0.0315, 0.0332, None, 0.0301, 0.0357)
    assert trace.times == (0, 2, 5, 7, 10, 12)
    assert read(text, column=5, time_column=1) == trace
    assert read(text, column="router.example").rtts[:2] == (0.0011, 0.00132)


def test_a_silent_destination_is_not_replaced_by_the_hop_before(read):
    lines = HOPS.splitlines()
    silent = lines[:6] + [line.rpartition(",")[0] + ",*" for line in lines[6:]]
    assert read("\n".join(silent)).rtts == (None,) * 6


def test_a_scenario_plays_to_its_end_on_a_hops_export(write, capsys):
    _, output = command(capsys, "run", "commute", "--trace", write(HOPS), "--json")
    result = json.loads(output)
    assert result["duration"] == 40
    assert result["clients"]["phone"]["rtt_p50"] == pytest.approx(0.0315, abs=0.002)


@pytest.mark.parametrize(
    "text",
    [
        "2026\n" + ROWS,
        "2026,\n" + ROWS,
        ",0\n" + ROWS,
        "Run 7\n# t rtt\n" + ROWS.replace(",", " "),
        "2026-03-02 19:00:00\n" + ROWS,
        "2026\nt,rtt\n" + ROWS,
        "interval,count\n1000,4\nt,rtt\n" + ROWS,
        "Hosts\n1,a.example\n2,-\n3,b.example\nt,rtt\n" + ROWS,
        ROWS + "1000\n",
        ROWS.replace("2,35", "reconnected\n2,35"),
        ROWS.replace("2,35", "reconnected,\n2,35"),
        ROWS.replace(",", " ").replace("2 35", "reconnected\n2 35"),
        "".join(f"a,{row}\n" for row in ROWS.split()).replace("a,2", "reconnected\na,2"),
    ],
    ids=lambda text: repr(text[:30]),
)
def test_lines_that_are_not_rows_are_neither_samples_nor_losses(read, text):
    assert (read(text).rtts, read(text).times) == (RTTS, (0, 1, 2, 3))
    assert read(text, interval=1).rtts == RTTS


def test_the_lone_time_of_a_lost_probe_is_a_row_even_at_the_ends(read):
    assert read("0\n1 20\n2\n3 35\n4 21\n5 22\n6\n").rtts == (None, *RTTS, 0.022, None)


@pytest.mark.parametrize("line", ["t,jitter", "4;22"])
def test_a_second_table_or_a_damaged_row_is_refused(read, line):
    with pytest.raises(UsageError, match="line 6 is not like the table's rows"):
        read(f"t,rtt\n{ROWS}{line}\n{ROWS}", interval=1)


def test_a_status_among_numbers_still_marks_a_loss(read):
    assert read("t,rtt,status\n0,20,200\n1,5000,timeout\n2,35,200\n3,21,200\n").rtts == RTTS


@pytest.mark.parametrize("direction", ["up", "down"])
def test_a_column_of_one_way_delays_gives_that_direction_exactly(write, direction):
    link = Link.from_trace(write(BOTH_WAYS), column=direction, one_way=True)
    lane = Lane(1, "host", direction, link)
    fates = [lane.cross(time, b"", None) for time in range(8)]
    delays = [None if fate == "trace" else fate[0][0] - time for time, fate in enumerate(fates)]
    expected = {"up": [0.03, None, 0.045, 0.031], "down": [0.01, 0.011, 0.012, None]}[direction]
    assert delays == pytest.approx(expected * 2)


def test_a_heading_that_says_one_way_is_believed_unless_overruled(read):
    text = "t,one-way delay (ms)\n" + ROWS
    assert read(text).describe()["delay_median"] == 0.021
    assert read(text, one_way=False).describe()["rtt_median"] == 0.021
    assert read("t,owd\n" + "".join(f"{i},{20 + i % 3}\n" for i in range(30))).one_way
    assert "--one-way" in read(BOTH_WAYS, column="up").notes[0]
    both = "t,rtt,owd\n0,50,20\n1,60,35\n"
    assert (read(both).rtts[0], read(both, one_way=True).rtts[0]) == (0.05, 0.02)


@pytest.mark.parametrize(
    ("text", "value", "message"),
    [
        ("Reply from ::1: time=1ms\n", True, "does not apply to ping"),
        ("t,owd\n0,-3\n1,2\n2,-4\n3,5\n", True, "clocks disagreed"),
        (BOTH_WAYS, True, "which column is the one-way delay"),
        (ROWS, "up", "true or false"),
    ],
)
def test_what_cannot_be_one_way_is_refused(read, text, value, message):
    with pytest.raises(UsageError, match=message):
        read(text, one_way=value)


def test_one_way_delays_in_a_scenario_its_recording_and_the_commands(write, tmp_path, capsys):
    table = write("time_s,up_ms,down_ms\n0,70,10\n1,70,10\n")
    scenario, tape = tmp_path / "s.toml", tmp_path / "tape"
    scenario.write_text(
        'duration = "3s"\n[[clients]]\nname = "phone"\n'
        'up = { trace = "table.csv", column = "up", one_way = true }\n'
        'down = { trace = "table.csv", column = "down", one_way = true }\n'
    )
    assert run_scenario(scenario).clients["phone"]["rtt_p50"] == pytest.approx(0.08, abs=0.001)
    assert command(capsys, "run", scenario, "--record", tape)[0] == 0
    assert command(capsys, "replay", tape)[0] == 0
    assert "one way     min 70 ms" in command(capsys, "trace", table, "--column=2", "--one-way")[1]


def test_one_way_delays_are_stored_in_a_version_that_older_readers_refuse(read):
    trace = read(ROWS, one_way=True)
    assert (trace.to_data()["version"], read(ROWS).to_data()["version"]) == (2, 1)
    assert trace.from_data(trace.to_data()) == trace == pickle.loads(pickle.dumps(trace))
    assert trace != read(ROWS)


@pytest.mark.parametrize("count", [199, 200, 399, 400, 401, 600, 30_000])
def test_a_long_table_is_read_whole(read, count):
    random = Random(count)
    tenths = [random.randrange(100, 900) if index % 7 != 3 else None for index in range(count)]
    rows = [f"{i},{n / 10},ok" if n else f"{i},0,timeout" for i, n in enumerate(tenths)]
    rows[-20:-20] = ["t,rtt,state", "# restarted", "reconnected"]
    text = "\n".join(["t,rtt,state", *rows, "Total,7", "Saved by me"])
    assert read(text).rtts == tuple(n and round(n / 1e4, 9) for n in tenths)
    assert read(text).times == tuple(range(count))
    with pytest.raises(UsageError, match=f"line {count + 3}: '2o'"):
        read(text.replace(f"\n{count - 2},", f"\n{count - 2},2O,"))
