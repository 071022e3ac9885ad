import pytest
from hypothesis import given
from hypothesis import strategies as st

from trionet._errors import UsageError
from trionet.sim import Link
from trionet.sim._units import parse_bandwidth, parse_duration, parse_link, parse_share, parse_size

RIGHT = {
    parse_duration: {
        "40ms": 0.04,
        " 40 MS ": 0.04,
        "40\u00a0ms": 0.04,
        "250\u00b5s": 0.00025,
        "1m30s": 90,
        "1h 30min": 5400,
        "-3h": -10800,
        "\u22121.5 seconds": -1.5,
        "30 days": 2_592_000,
        "1e3ms": 1,
        ".5s": 0.5,
        "60": 60,
        0.25: 0.25,
    },
    parse_share: {"2%": 0.02, "0.1 %": 0.001, "100%": 1, "0.02": 0.02, 1: 1, 1e-05: 1e-5},
    parse_bandwidth: {
        "256kbit/s": 256e3,
        "1.5 Mbps": 1.5e6,
        "1mbit": 1e6,
        "100kB/s": 8e5,
        "1 MiB/s": 8 * 2**20,
        "2 Gb/s": 2e9,
        9600: 9600,
    },
    parse_size: {1200: 1200, "1200 B": 1200, "64kB": 64_000, "1.5KiB": 1536, "900 bytes": 900},
}


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [(parse, *case) for parse, cases in RIGHT.items() for case in cases.items()],
)
def test_quantities_as_people_type_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_duration, "40 parsecs", "not a duration"),
        (parse_duration, "1m30", "not a duration"),
        (parse_duration, "1,5s", "with a point: '1.5s'"),
        (parse_duration, "1,500ms", "ambiguous"),
        (parse_duration, "1e999s", "too large"),
        (parse_duration, float("nan"), "not a duration"),
        (parse_duration, True, "not a duration"),
        (parse_share, 5, 'write "5%"'),
        (parse_share, "-1%", "between"),
        (parse_bandwidth, "3 ms", "not a bandwidth"),
        (parse_size, "1.5", "not a size"),
    ],
)
def test_what_is_not_a_quantity(parse, text, message):
    with pytest.raises(UsageError, match=message):
        parse(text)


@given(st.sampled_from(list(RIGHT)), st.text("0123456789.,-+e% mskbB/i\u0663\u00b2", max_size=8))
def test_any_text_is_a_number_or_a_usage_error(parse, text):
    try:
        assert abs(parse(text)) < float("inf")
    except UsageError as error:
        assert str(error)


def test_settings_override_a_preset_or_a_base():
    assert parse_link("LTE") == Link.preset("lte")
    assert parse_link({"preset": "lte", "loss": "9%"}) == Link.preset("lte", loss=0.09)
    base = Link(delay=0.1, bandwidth=1e6)
    assert parse_link({"loss": "100%", "bandwidth": "none"}, base=base) == Link(delay=0.1, loss=1)


def test_a_trace_is_found_in_the_folder_and_read_with_the_options(tmp_path):
    (tmp_path / "rtt.txt").write_text("0.03\n0.02\n")
    link = parse_link({"trace": "rtt.txt", "unit": "s", "interval": "2s"}, folder=tmp_path)
    assert (link.trace.times, link.trace.rtts) == ((0, 2), (0.03, 0.02))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dealy": "1ms"}, "^dealy: .*Did you mean 'delay'"),
        ({"qqq": "1ms"}, "^qqq: .*Choose from: .*delay"),
        ({"latency": "1ms"}, "^latency: .*Did you mean 'delay'"),
        ({"delay": 40}, '^delay: 40 needs a unit: "40ms"'),
        ({"delay": "-1ms"}, "^delay: must be"),
        ({"loss": "lots"}, "^loss: "),
        ({"preset": "4g"}, "^preset: "),
        ({"unit": "ms"}, "^unit: .*none is given"),
        ({"trace": "absent.txt"}, "^trace: absent.txt: cannot read"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(UsageError, match=message):
        parse_link(settings)
