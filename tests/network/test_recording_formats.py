"""Reading recordings as each tool, system and spreadsheet writes them."""

# ruff: noqa: RUF001

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trionet._cli import main
from trionet._errors import UsageError
from trionet.sim import Link
from trionet.sim._traces import reader

# Every sample below records these four probes.
RTTS = (0.02, None, 0.035, 0.021)

LINUX = """\
PING example.org (192.0.2.1) 56(84) bytes of data.
64 bytes from 192.0.2.1: icmp_seq=1 ttl=57 time=20.0 ms
64 bytes from 192.0.2.1: icmp_seq=3 ttl=57 time=35.0 ms
64 bytes from 192.0.2.1: icmp_seq=4 ttl=57 time=21.0 ms

--- example.org ping statistics ---
4 packets transmitted, 3 received, 25% packet loss, time 600ms
rtt min/avg/max/mdev = 20.000/25.333/35.000/6.848 ms
"""
LINUX_STAMPED_IPV6 = """\
PING 2001:db8::12:34:56(2001:db8::12:34:56) 56 data bytes
[1700000000.020000] 64 bytes from 2001:db8::12:34:56: icmp_seq=1 ttl=57 time=20.0 ms
[1700000000.400000] no answer yet for icmp_seq=2
[1700000000.435000] 64 bytes from 2001:db8::12:34:56: icmp_seq=3 ttl=57 time=35.0 ms
[1700000000.436000] 64 bytes from 2001:db8::12:34:56: icmp_seq=3 ttl=57 time=36.0 ms (DUP!)
[1700000000.621000] 64 bytes from 2001:db8::12:34:56: icmp_seq=4 ttl=57 time=21.0 ms
"""
LINUX_GERMAN = """\
64 Bytes von 192.0.2.1: icmp_seq=65534 ttl=57 Zeit=20,0 ms
Von 192.0.2.9 icmp_seq=65535 Zielhost nicht erreichbar
64 Bytes von 192.0.2.1: icmp_seq=1 ttl=57 Zeit=21,0 ms
64 Bytes von 192.0.2.1: icmp_seq=0 ttl=57 Zeit=35,0 ms
64 Bytes von 192.0.2.1: icmp_seq=2 ttl=57 Zeit=2"""
MACOS = """\
PING example.org (192.0.2.1): 56 data bytes
23:59:59.820000 64 bytes from 192.0.2.1: icmp_seq=0 ttl=57 time=20.000 ms
Request timeout for icmp_seq 1
Request timeout for icmp_seq 2
00:00:00.235000 64 bytes from 192.0.2.1: icmp_seq=2 ttl=57 time=35.000 ms
00:00:00.421000 64 bytes from 192.0.2.1: icmp_seq=3 ttl=57 time=21.000 ms
^C
--- example.org ping statistics ---
4 packets transmitted, 3 packets received, 25.0% packet loss
"""
BUSYBOX = """\
PING 192.0.2.1 (192.0.2.1): 56 data bytes
64 bytes from 192.0.2.1: seq=0 ttl=57 time=20.000 ms
64 bytes from 192.0.2.1: seq=2 ttl=57 time=35.000 ms
64 bytes from 192.0.2.1: seq=3 ttl=57 time=21.000 ms
"""
ONE_PING_AT_A_TIME = "".join(
    "PING 192.0.2.1 (192.0.2.1) 56(84) bytes of data.\n"
    + (f"64 bytes from 192.0.2.1: icmp_seq=1 ttl=57 time={rtt * 1000:g} ms\n" if rtt else "")
    + f"1 packets transmitted, {int(bool(rtt))} received, {0 if rtt else 100}% loss, time 0ms\n"
    for rtt in RTTS
)
WINDOWS = {
    "ascii": (
        "Pinging 192.0.2.1 with 32 bytes of data:",
        "Reply from 192.0.2.1: bytes=32 time={}ms TTL=57",
        "Request timed out.",
        "Packets: Sent = 4, Received = 3, Lost = 1 (25% loss),",
        "Minimum = 20ms, Maximum = 35ms, Average = 25ms",
    ),
    "utf-16": (
        "Pinging 2001:db8::10:20:30 with 32 bytes of data:",
        "Reply from 2001:db8::10:20:30: time={}ms ",
        "Reply from 2001:db8::1: Destination host unreachable.",
        "Packets: Sent = 4, Received = 4, Lost = 0 (0% loss),",
        "Minimum = 20ms, Maximum = 35ms, Average = 25ms",
    ),
    "cp850": (
        "Envoi d'une requ\u00eate 'Ping'  192.0.2.1 avec 32 octets de donn\u00e9es\u00a0:",
        "R\u00e9ponse de 192.0.2.1\u00a0: octets=32 temps={} ms TTL=57",
        "D\u00e9lai d'attente de la demande d\u00e9pass\u00e9.",
        "Paquets\u00a0: envoy\u00e9s = 4, re\u00e7us = 3, perdus = 1 (perte 25%),",
        "Minimum = 20ms, Maximum = 35ms, Moyenne = 25ms",
    ),
    "cp866": (
        "Обмен пакетами с 192.0.2.1 по с 32 байтами данных:",
        "Ответ от 192.0.2.1: число байт=32 время={}мс TTL=57",
        "Превышен интервал ожидания для запроса.",
        "Пакетов: отправлено = 4, получено = 3, потеряно = 1\n    (25% потерь)",
        "Минимальное = 20мсек, Максимальное = 35 мсек, Среднее = 25 мсек",
    ),
    "gbk": (
        "正在 Ping 192.0.2.1 具有 32 字节的数据:",
        "来自 192.0.2.1 的回复: 字节=32 时间={}ms TTL=57",
        "请求超时。",
        "数据包: 已发送 = 4\uff0c已接收 = 3\uff0c丢失 = 1 (25% 丢失)\uff0c",
        "最短 = 20ms\uff0c最长 = 35ms\uff0c平均 = 25ms",
    ),
    "shift_jis": (
        "192.0.2.1 に ping を送信しています 32 バイトのデータ:",
        "192.0.2.1 からの応答: バイト数 =32 時間 ={}ms TTL=57",
        "要求がタイムアウトしました。",
        "パケット数: 送信 = 4、受信 = 3、損失 = 1 (25% の損失)、",
        "最小 = 20ms、最大 = 35ms、平均 = 25ms",
    ),
}
IRTT = json.dumps(
    {
        "config": {"params": {"interval": 200_000_000}},
        "round_trips": [
            {
                "seqno": i,
                "lost": "false" if rtt else "true_down",
                "timestamps": {"client": {"send": {"wall": 17 * 10**17 + i * 200_000_000}}},
                "delay": {"rtt": round(rtt * 1e9)} if rtt else {},
            }
            for i, rtt in enumerate(RTTS)
        ],
    }
)
TABLES = {
    "csv": "time_s,rtt_ms\n0,20\n0.2,\n0.4,35\n0.6,21\n",
    "no header": "0 20\n0.2 nan\n0.4 35\n0.6 21\n",
    "columns swapped": "20\t5.0\n-1\t5.2\n35\t5.4\n21\t5.6\n",
    "european": "sep=;\nMessung 7\n\nZeit (s);Ping (ms)\n0,0;20,0\n0,2;\n0,4;35,0\n0,6;21,0\n;\n",
    "spaces and commas": "0,0 20,0\n0,2 timeout\n0,4 35,0\n0,6 21,0\n",
    "units in cells": "t rtt\n0 s 20 ms\n200 ms lost\n400 ms 0.035 s\n600 ms 21000 us\n",
    "units row, total": "time,rtt\nms,s\n0,.02\n200,NA\n400,.035\n600,.021\nTotal,.076\n",
    "commented header": "# run 3\n# t[ms] rtt[us]\n0 20000\n200 *\n400 35000\n600 21000\n",
    "markdown": "| t (s) | rtt (ms) |\n|--|--|\n| 0 | 20 |\n| .2 | - |\n| .4 | 35 |\n| .6 | 21 |\n",
    "newest first": "time_s,rtt_ms\n0.6,21\n0.4,35\n0.2,\n0,20\n",
    "gap in seq": "seq,time_s,rtt_ms,jitter_ms\n1,0,20,1\n3,0.4,35,9\n4,0.6,21,2\n",
    "status": 't,Latency,Status\n0,20,ok\n.2,0,TimedOut\n.4,35,"o\nk"\n.6,21,ok\n',
    "lost flag": "t,rtt,lost\n0,20,0\n.2,0,1\n.4,35,0\n.6,21,0\n",
    "dates": "2024-02-29 23:59:59.8 20\n2024-03-01 00:00:00.0 -\n"
    "2024-03-01 00:00:00.2 35\n2024-03-01 00:00:00.4 21\n",
    "stamps belie the names": "sent(s) back(s) delay(s)\n1700000000000 1700000000020 20\n"
    "1700000000200 - -\n1700000000400 1700000000435 35\n1700000000600 1700000000621 21\n",
    "only stamps": "1700000000.0,1700000000.02\n1700000000.2,\n"
    "1700000000.4,1700000000.435\n1700000000.6,1700000000.621\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "recording"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Link.from_trace(path, **options).trace

    return read


def windows(encoding, rtts=RTTS):
    header, reply, timeout, packets, times = WINDOWS[encoding]
    probes = [reply.format(round(rtt * 1000)) if rtt else timeout for rtt in rtts]
    totals = ["", "192.0.2.1:", f"    {packets}", "(ms):", f"    {times}", "Control-C", "^C"]
    return [r"C:\Users\me>ping 192.0.2.1", "", header, *probes, *totals]


@pytest.mark.parametrize(
    ("content", "format", "interval"),
    [
        (LINUX, "ping", 0.2),
        (LINUX_STAMPED_IPV6, "ping", 0.2),
        (LINUX_GERMAN, "ping", 1),
        (MACOS, "ping", 0.2),
        (BUSYBOX, "ping", 1),
        (ONE_PING_AT_A_TIME, "ping", 1),
        (IRTT, "irtt", 0.2),
        ("20\nnan\n35\n21\n", "table", 0.1),
        ('My run\n""\n20,0\nlost\n35,0\n21,0\n', "table", 0.1),
        *(pytest.param(text, "table", 0.2, id=name) for name, text in TABLES.items()),
    ],
    ids=lambda value: str(value)[:12],
)
def test_each_format_however_it_is_saved(read, content, format, interval):
    recording = read(content)
    assert (recording.format, recording.rtts) == (format, RTTS)
    assert recording.times == pytest.approx([i * interval for i in range(4)], abs=2e-6)
    assert recording.duration == pytest.approx(4 * interval, abs=2e-6)
    for saved in (
        content.replace("\n", "\r\n").encode("utf-8-sig"),
        content.replace("\n", "\r"),
        content.encode("utf-16"),
        content.encode("utf-16-be"),
        content.encode("utf-32"),
        content.encode() + bytes(512),
        content.encode() + b"\x1a",
        content.replace("\n", "\x1b[0m\n"),
        gzip.compress(content.encode()),
    ):
        assert read(saved) == recording


@pytest.mark.parametrize("encoding", WINDOWS)
@pytest.mark.parametrize("rtts", [RTTS, (None, None, 0.02, 0.03, None)])
def test_windows_in_any_language(read, encoding, rtts):
    text = "\r\n".join(windows(encoding, rtts))
    assert read(text.encode(encoding)).rtts == read(text).rtts == rtts


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_cut_off_in_the_middle_of_a_letter(read, encoding):
    text = "\n".join([*windows("cp866")[:7], "ж"])
    assert read(text.encode(encoding)[:-1]).rtts == RTTS


def test_a_lone_micro_sign_in_a_windows_code_page(read):
    assert read("t,rtt_µs\n0,200\n1,300\n2,250\n".encode("cp1252")).rtts[0] == 0.0002


@pytest.mark.parametrize(
    "stamp",
    [
        "12/31/2024 12:59:{:02} PM - ",
        "31.12.2024 13:59:{:02},00 ",
        "[2024-12-31T13:59:{:02}+01:00] ",
        "Tue Dec 31 13:59:{:02} UTC 2024: ",
        "17000000{:02} ",
    ],
)
def test_a_time_stamp_before_each_line(read, stamp):
    lines = [stamp.format(2 * i) + line for i, line in enumerate(windows("ascii"))]
    recording = read("\n".join(lines))
    assert (recording.times, recording.rtts) == ((0, 2, 4, 6), RTTS)


def test_under_a_millisecond_is_half_of_one(read):
    assert read("Reply from ::1: time<1ms\nReply from ::1: time=1ms\n").rtts == (0.0005, 0.001)


def test_probes_that_share_a_coarse_stamp_are_spread_out(read):
    rows = "".join(f"12:00:{i // 4:02},{20 + i % 3}\n" for i in range(12))
    assert read(rows).times == tuple(i / 4 for i in range(12))


def test_probes_lost_at_either_end_count(read):
    lines = LINUX.replace("4 packets", "6 packets").replace("3 received", "2 received").splitlines()
    assert read("\n".join(lines[:1] + lines[2:])).rtts == (None, *RTTS[1:], None, None)
    silent = "\n".join(lines[:1] + lines[4:]).replace("2 received", "0 received")
    assert read(silent).rtts == (None,) * 6


def test_replies_that_only_the_summary_counts_are_not_losses(read):
    lines = LINUX.splitlines()
    assert read("\n".join(lines[:1] + lines[2:])).rtts == RTTS[2:]
    with pytest.raises(UsageError, match="without -q"):
        read("\n".join(lines[:1] + lines[4:]))


def test_mahimahi(read):
    recording = read("0\n5\n5\n12\n")
    assert (recording.format, recording.bandwidth) == ("mahimahi", pytest.approx(4e6))
    assert read("1\n").bandwidth == 12e6


@pytest.mark.parametrize(
    ("content", "name", "value", "first_rtt"),
    [
        ("0.03\n0.02\n", "unit", "s", 0.03),
        ("31000\n20000\n", "unit", "us", 0.031),
        ("20\n20\n20\n20\n20\n", "format", "table", 0.02),
        ("a,b\n30,50\n20,40\n", "column", "b", 0.05),
        ("30 50\n20 40\n", "column", 2, 0.05),
        ("rtt_wifi,rtt_lte\n30,50\n20,40\n", "column", "RTT_LTE", 0.05),
        ("t,rtt\n0,30\n10,20\n20,25\n", "time_unit", "ms", 0.03),
        ("a,b,rtt\n0,0.5,30\n2,0.7,20\n4,0.9,25\n", "time_column", "a", 0.03),
        ("time,rtt\n1.7E+12,30\n1.7E+12,20\n", "interval", 1, 0.03),
    ],
)
def test_doubt_names_the_option_that_settles_it(read, content, name, value, first_rtt):
    with pytest.raises(UsageError, match=f"option {name} .--{name.replace('_', '-')}"):
        read(content)
    assert read(content, **{name: value}).rtts[0] == first_rtt


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("Dear diary\n", {}, "no rows of numbers"),
        ("fping: Version 5.1\n", {}, "no rows of numbers"),
        ("time_s\n0\n0.5\n1\n1.5\n2\n", {}, "keeps rising"),
        (b"\x00\x01\x02" + bytes(range(256)), {}, "not text"),
        (b"PK\x03\x04", {}, "save the sheet as CSV"),
        (gzip.compress(b"1\n" * 99, mtime=0)[:-12], {}, "gzip"),
        ("t,rtt\n0,20\n1,2O\n2,20\n3,21\n", {}, "line 3: '2o' in 'rtt' is not a number"),
        ("#DIV/0!\n20\n19\n21\n", {}, "line 1"),
        ('t,rtt\n0,20\n1,"1,500"\n2,20\n', {}, "could be 1500 or 1.5"),
        ("\n".join(map(str, [*range(40), 7, *range(40, 80)])), {}, "keeps rising"),
        ("1\n3\n2\n", {"format": "mahimahi"}, "line 3: 2 is earlier"),
        ('{"round_trips": [{"delay": {"rtt": "soon"}}]}', {}, "round_trips.0.delay.rtt"),
        ('{"a":' * 5000, {}, "not irtt's JSON"),
        (LINUX.replace("seq=4", "seq=999999999"), {}, "limit of 2,000,000"),
        ("1" * 5000, {}, "line 1 is longer"),
        (LINUX, {"unit": "s"}, "does not apply to ping"),
        (TABLES["csv"], {"column": "nope"}, "among 'time_s', 'rtt_ms'"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, content, options, message):
    with pytest.raises(UsageError, match=f"recording: .*{message}"):
        read(content, **options)


def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reader, "LARGEST_FILE", 1 << 20)
    with pytest.raises(UsageError, match="limit of 1 MiB"):
        read(gzip.compress(b"1\n" * (1 << 20)))


SAMPLES = [LINUX, LINUX_STAMPED_IPV6, MACOS, IRTT, "\n".join(windows("ascii")), *TABLES.values()]


@settings(max_examples=400)
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.text('09.,-e:=" \n;%', max_size=4))),
)
def test_a_damaged_file_gives_a_sound_recording_or_a_usage_error(tmp_path_factory, text, edits):
    for place, removed, added in edits[:4]:
        at = int(place * len(text))
        text = text[:at] + added + text[at + removed :]
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_text(text)
    try:
        link = Link.from_trace(path)
    except UsageError:
        return
    stored = json.dumps(link.trace.to_data(), allow_nan=False)
    assert link.trace.from_data(json.loads(stored)) == link.trace


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as raised:
        main(["trace", *map(str, arguments)])
    return raised.value.code, *capsys.readouterr()


def test_the_command_describes_a_file_or_exits_2(tmp_path, capsys):
    path = tmp_path / "rtt.csv"
    path.write_text("0.02\nlost\n0.035\n0.021\n")
    code, _, errors = command(capsys, path)
    assert (code, "--unit" in errors) == (2, True)
    code, output, _ = command(capsys, path, "--unit", "s", "--interval", "500ms")
    assert code == 0
    for expected in ("4 over 2 s", "median 21 ms", "1 (25%)"):
        assert expected in output


REAL = {
    "starlink-linux-ping.txt": {
        "samples": 8882,
        "duration": 900,
        "rtt_median": 0.0337,
        "loss": 0.152,
    },
    "5g-oran-linux-ping.txt": {"samples": 878, "replies": 874, "duration": 912, "rtt_max": 11.051},
    "macos-ping-duplicates.txt": {"samples": 2, "duplicates": 13, "loss": 0},
    "5g-urban-driving.txt": {"samples": 6277, "duration": 363, "rtt_median": 0.016},
    "5g-rural-driving.txt": {"samples": 2042, "rtt_median": 0.028, "rtt_p99": 9.209},
    "wifi-moving-robot.csv": {"samples": 18933, "rtt_median": 0.00492},
    "att-lte-driving-2016.down": {"duration": 120, "bandwidth": 4.56e6, "longest_gap": 1.123},
    "att-lte-driving-2016.up": {"duration": 120, "bandwidth": 1.91e6, "longest_gap": 4.061},
}


@pytest.mark.parametrize(("name", "expected"), REAL.items())
def test_real_recordings(shared, capsys, name, expected):
    facts = json.loads(command(capsys, shared / "traces" / name, "--json")[1])
    assert facts["samples"] == expected.get("samples", facts["samples"])
    assert {key: facts[key] for key in expected} == pytest.approx(expected, rel=0.002)
