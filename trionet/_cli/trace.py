"""`trionet trace`: describe a recording of a real network."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from trionet._cli.common import plain


def trace(
    file: Annotated[Path, typer.Argument(help="From ping, fping, irtt or mahimahi, or a table.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, in seconds, fractions and bit/s.")
    ] = False,
    format: Annotated[
        str | None, typer.Option(help="ping, fping, table, mahimahi or irtt, if in doubt.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(help="Of a table's round trips: s, ms, us or ns.")
    ] = None,
    column: Annotated[
        str | None,
        typer.Option(help="A table's column or fping's host: a name, or a number from 1."),
    ] = None,
    time_column: Annotated[str | None, typer.Option(help="The column of sending times.")] = None,
    time_unit: Annotated[str | None, typer.Option(help="Of the sending times.")] = None,
    interval: Annotated[
        str | None, typer.Option(help="The time between samples, such as 100ms.")
    ] = None,
    one_way: Annotated[
        bool | None,
        typer.Option("--one-way/--round-trip", help="What a table's column of delays holds."),
    ] = None,
) -> None:
    """Describe a recording of a real network."""
    from trionet.sim._traces import Options, read_recording
    from trionet.sim._units import parse_setting

    given = {
        "format": format,
        "unit": unit,
        "column": column,
        "time_column": time_column,
        "time_unit": time_unit,
        "interval": interval,
        "one_way": one_way,
    }
    options = {key: parse_setting(key, text) for key, text in given.items() if text is not None}
    facts = read_recording(file, Options(**options)).describe()
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        for label, text in _lines(facts):
            print(f"{label:<12}{plain(text)}")


def _lines(facts: dict[str, Any]) -> list[tuple[str, str]]:
    lines = [
        ("format", facts["format"]),
        ("samples", f"{facts['samples']:,} over {_figure(facts['duration'])} s"),
    ]
    if "bandwidth" in facts:
        lines.append(("bandwidth", f"{_figure(facts['bandwidth'] / 1e6)} Mbit/s on average"))
    for key, label in (("rtt", "round trip"), ("delay", "one way")):
        if f"{key}_median" in facts:
            names = ("min", "median", "p99", "max")
            figures = (f"{name} {_figure(facts[f'{key}_{name}'] * 1000)} ms" for name in names)
            lines.append((label, ", ".join(figures)))
    if "loss" in facts:
        lost = facts["samples"] - facts["replies"]
        run = f", at most {facts['most_lost_in_a_row']:,} in a row" if lost else ""
        lines.append(("lost", f"{lost:,} ({_figure(facts['loss'] * 100)}%){run}"))
    if facts.get("duplicates"):
        lines.append(("duplicates", f"{facts['duplicates']:,}"))
    if "longest_gap" in facts:
        gap, start = _figure(facts["longest_gap"]), _figure(facts["longest_gap_at"])
        lines.append(("longest gap", f"{gap} s, from {start} s"))
    return lines + [("note", note) for note in facts["notes"]]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
