"""Tables of round trips or one-way delays: which column is which, and in what unit.

Values are trusted over headings: a Unix time is known by its size, and where a table has the times
of both sending and reply, their difference gives the unit of the round trip.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from trionet._errors import UsageError
from trionet.sim._traces.cells import Column, words
from trionet.sim._traces.layout import Table, read_table
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.options import UNITS, Options, option
from trionet.sim._traces.probes import Floats, Probes, check_count
from trionet.sim._traces.stamps import epoch_unit

DEFAULT_INTERVAL = 0.1

_RTT_WORDS = ({"rtt", "round", "roundtrip"}, {"latency", "ping", "delay", "lag", "response"})
_TIME_WORDS = {"time", "timestamp", "t", "ts", "date", "datetime", "elapsed", "epoch", "sent"}
_SEQUENCE_WORDS = {"seq", "seqno", "sequence"}
_COUNT_WORDS = _SEQUENCE_WORDS | {"index", "id", "n", "no", "number", "count", "sample", "row"}
_ONE_WAY_WORDS = {"owd", "way", "oneway"}
_DIRECTION_WORDS = {"up", "down", "uplink", "downlink", "ul", "dl", "forward", "reverse"}
_DELAY_WORDS = _ONE_WAY_WORDS.union(_DIRECTION_WORDS, *_RTT_WORDS)
_OTHER_WORDS = _COUNT_WORDS | _ONE_WAY_WORDS | {"jitter", "loss", "ttl", "bytes", "size"}
_REPLY_WORDS = {"recv", "receive", "received", "reply", "rx", "arrival"}


def parse_untrusted(lines: Lines, options: Options) -> Probes:
    table = read_table(lines)
    columns, notes = table.columns, table.notes
    chosen = _find(columns, options.column, "column")
    if chosen is None and (chosen := table.last_hop):
        notes.append(f"took the last hop, {chosen}; {option('column')} picks another")
    timed = _find(columns, options.time_column, "time_column")
    stamps = [column for column in columns if column is not chosen and _stamp_scale(column)]
    others = [column for column in columns if column is not timed and column not in stamps]
    measured = _difference(*stamps[:2]) if len(stamps) >= 2 else None

    rtt = chosen or _delay_column(others, options, needed=measured is None)
    one_way = _is_one_way(rtt, options, notes)
    if rtt is None:
        assert measured is not None
        rtts = measured
        what = "delay" if one_way else "round trip"
        notes.append(f"took the {what} as the time between {stamps[0]} and {stamps[1]}")
    else:
        rtts = rtt.values * _delay_scale(rtt, measured, options, notes)
        if one_way and len(np.unique(rtts[rtts < 0])) > 1:
            raise UsageError(
                f"{rtt} has one-way delays below zero, so the two clocks disagreed; "
                "take their offset out first"
            )
        rtts[rtts < 0] = np.nan
    rtts[_marked_lost(table)] = np.nan

    others = [column for column in others if column is not rtt]
    sent: Floats = np.empty(0)
    if options.interval is None:
        timed = timed or _time_column(stamps, others)
        if timed is None:
            notes.append(
                f"no times: took samples as {DEFAULT_INTERVAL} s apart; "
                f"{option('interval')} sets that"
            )
        else:
            sent = _send_times(timed, rtts, options, notes)

    rtts, sent = _in_order(rtts, sent, others, notes)
    return Probes("table", rtts, sent, options.interval or DEFAULT_INTERVAL, notes, one_way=one_way)


def _listed(columns: Iterable[Column]) -> str:
    return ", ".join(map(str, itertools.islice(columns, 20)))


def _find(columns: list[Column], wanted: str | int | None, name: str) -> Column | None:
    if wanted is None:
        return None
    text = str(wanted).strip().lower()
    for found in (
        [c for c in columns if text in (c.name.lower(), str(c.number))],
        [c for c in columns if words(text) and words(c.name)[: len(words(text))] == words(text)],
    ):
        if len(found) == 1:
            return found[0]
    raise UsageError(
        f"{option(name)} is {wanted!r}, which does not name one column of numbers; "
        f"give a name or a position among {_listed(columns)}"
    )


def _present(column: Column) -> Floats:
    """The column's numbers; none if it does not parse, which matters only once it is chosen."""
    try:
        return _known(column.values)
    except UsageError:
        return np.empty(0)


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _step(values: Floats) -> float:
    """The usual distance between distinct values."""
    steps = np.diff(np.sort(values))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def _rises(column: Column) -> bool:
    values = _present(column)
    falls = np.count_nonzero(values[:-1] > values[1:])
    return bool(len(values) > 1 and values[-1] > values[0] and 20 * falls < len(values))


def _looks_like_times(column: Column) -> bool:
    """Whether it rises for longer than delays would by chance."""
    sure_at = 5 if _TIME_WORDS & set(words(column.name)) else 20
    return _rises(column) and len(column.lines) >= sure_at


def _stamp_scale(column: Column) -> float | None:
    """Seconds per unit, if the column holds dates, times of day or Unix times."""
    if column.is_clock:
        return 1.0
    first = next((cell for cell in column.cells if cell[:1].isdigit()), "")
    if sum(map(str.isdigit, first)) < 10 and "e+" not in first:
        return None
    values = _present(column)
    unit = epoch_unit(values[0]) if len(values) else None
    return UNITS[unit] if unit and 0 < _step(values) * UNITS[unit] <= 3600 else None


def _seconds(column: Column) -> Floats:
    """The column's time stamps. A zero is how some tools say that there is none."""
    return np.where(column.values == 0, np.nan, column.values * (_stamp_scale(column) or 1.0))


def _difference(first: Column, second: Column) -> Floats | None:
    gaps: Floats = abs(_seconds(second) - _seconds(first)).round(6)
    known = _known(gaps)
    return gaps if len(known) and 0 < np.median(known) < 600 else None


def _marked_lost(table: Table) -> list[int]:
    """The rows that some cell calls lost. A column of delays speaks only for itself."""
    delays = [c.number for c in table.columns if not c.name or _DELAY_WORDS & set(words(c.name))]
    if table.last_hop:
        return []
    return [row for n, rows in table.marked_lost.items() if n not in delays for row in rows]


def _is_one_way(column: Column | None, options: Options, notes: list[str]) -> bool:
    if options.one_way is not None or column is None:
        return bool(options.one_way)
    name = set(words(column.name))
    if name & _RTT_WORDS[0] or "two" in name:
        return False
    if name & _ONE_WAY_WORDS:
        notes.append(f"took {column} as one-way delays, by its name; {option('one_way')} sets that")
        return True
    if name & _DIRECTION_WORDS:
        notes.append(f"took {column} as round trips; if it is one way, set {option('one_way')}")
    return False


def _delay_column(columns: list[Column], options: Options, *, needed: bool) -> Column | None:
    ranks, unwanted = _RTT_WORDS, _OTHER_WORDS
    if options.one_way:
        ranks = (_ONE_WAY_WORDS | _DIRECTION_WORDS, _RTT_WORDS[1])
        unwanted = _OTHER_WORDS - _ONE_WAY_WORDS | _RTT_WORDS[0]
    possible = [c for c in columns if not unwanted & set(words(c.name))]
    named = ([c for c in possible if names & set(words(c.name))] for names in ranks)
    found = next(filter(None, named), [])
    if not found and not needed:
        return None
    if not found:
        found = [c for c in possible if not _rises(c)]
        found = found or [c for c in columns if _ONE_WAY_WORDS & set(words(c.name))]
    if not found and len(possible) == 1 and _looks_like_times(only := possible[0]):
        raise UsageError(
            f"{only} keeps rising, like times rather than round trips; for a mahimahi trace set "
            f"{option('format')}, and for round trips {option('column')}"
        )
    found = found or possible[-1:]
    if len(found) != 1:
        what = "one-way delay" if options.one_way else "round trip"
        raise UsageError(
            f"cannot tell which column is the {what}; set {option('column')} to one of "
            + _listed(found or columns)
        )
    return found[0]


def _delay_scale(
    column: Column, measured: Floats | None, options: Options, notes: list[str]
) -> float:
    values = column.values[column.values >= 0]
    if column.has_units or not len(values):
        return 1.0
    if options.unit:
        return UNITS[options.unit]
    median = float(np.median(values, overwrite_input=True))
    if measured is not None and median:
        ratio = np.median(_known(measured)) / median
        for unit, scale in UNITS.items():
            if math.isclose(ratio, scale, rel_tol=0.1):
                if column.named_unit not in (None, unit):
                    notes.append(f"the time stamps show that {column} is in {unit}")
                return scale
    if column.named_unit:
        return UNITS[column.named_unit]
    what = "delays" if options.one_way else "round trips"
    if not 1 <= median < 1000:
        choices = "s or ms" if median < 1 else "ms, us or ns"
        raise UsageError(
            f"the {what} in {column} (median {median:g}) could be in {choices}; "
            f"set {option('unit')}"
        )
    notes.append(f"took {what} as milliseconds; {option('unit')} sets that")
    return UNITS["ms"]


def _time_column(stamps: list[Column], others: list[Column]) -> Column | None:
    if stamps:
        return min(stamps, key=lambda column: np.nan_to_num(_seconds(column)[0], nan=math.inf))
    possible = [c for c in others if not _OTHER_WORDS & set(words(c.name))]
    found = [c for c in possible if _TIME_WORDS & set(words(c.name))][:1]
    if not found:
        found = [c for c in possible if _rises(c)]
        # Beside another rising column, one that goes up by exactly 1 only counts the rows.
        found = [c for c in found if _step(_present(c)) != 1] or found[:1]
    if len(found) > 1:
        raise UsageError(
            f"cannot tell which column is the time; set {option('time_column')} to one of "
            f"{_listed(found)}, or {option('interval')} if none is"
        )
    return found[0] if found else None


def _send_times(column: Column, rtts: Floats, options: Options, notes: list[str]) -> Floats:
    values = _known(column.values)
    step = _step(values)
    if len(rtts) == 1:
        return np.empty(0)
    if not step:
        raise UsageError(f"the times in {column} do not advance; set {option('interval')}")
    scale = 1.0 if column.has_units else UNITS.get(options.time_unit or "") or _stamp_scale(column)
    if scale is None and column.named_unit:
        scale = UNITS[column.named_unit]
    if scale is None:
        if not (0.001 <= step <= 5 or 60 < step <= 5000):
            raise UsageError(
                f"the times in {column} go up by {step:g}, which leaves their unit in doubt; "
                f"set {option('time_unit')} to s, ms, us, ns, or d for a spreadsheet's dates"
            )
        unit = "s" if step <= 5 else "ms"
        notes.append(f"took {column} as times in {unit}; {option('time_unit')} sets that")
        scale = UNITS[unit]
    sent: Floats = (column.values - values[0]) * scale
    return sent - np.nan_to_num(rtts) if _REPLY_WORDS & set(words(column.name)) else sent


def _in_order(
    rtts: Floats, sent: Floats, others: list[Column], notes: list[str]
) -> tuple[Floats, Floats]:
    """The probes by sequence number, with a lost one for each that is missing, or else by time."""
    counter = next((c for c in others if _SEQUENCE_WORDS & set(words(c.name))), None)
    if counter and _rises(counter) and _step(numbers := _present(counter)) <= 2:
        places = np.trunc(numbers) - np.trunc(numbers.min())
        if len(np.unique(places)) == len(rtts) and (np.diff(places) != 1).any():
            count = int(places.max()) + 1
            check_count(count)
            notes.append(f"took the {count - len(rtts)} gaps in {counter} as lost probes")
            filled = np.full((2, count), np.nan)
            filled[0, places.astype(int)] = rtts
            filled[1, places.astype(int)] = sent if len(sent) else np.nan
            return filled[0], filled[1]
    if len(sent) and not np.isnan(sent).any():
        order = np.argsort(sent, kind="stable")
        return rtts[order], sent[order]
    return rtts, sent
