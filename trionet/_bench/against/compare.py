"""Runs two versions in turns, and sets the ratios of their figures beside the targets."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from trionet._bench.against.checkout import TODAY, Checkout, copy_of

SPEEDS = (1.0, 0.5, 0.2, 0.1)
FIRST_SPEED = {"large": 0.2}


class Run(NamedTuple):
    version: str  # "today" or "other"
    name: str


@dataclass(frozen=True)
class Row:
    """One figure of `run`, over the same of `base`. With no base, the figure itself."""

    what: str
    run: Run
    base: Run | None
    figure: str = "cpu"
    unit: str = "ms/s"
    most: float | None = None
    least: float | None = None


def _beside(name: str, what: str, *args: Any, **target: Any) -> Row:
    return Row(what, Run("today", name), Run("other", name), *args, **target)


def _types(end: str) -> Row:
    many, one, what = f"25-types-{end}", f"one-type-{end}", f"25 types over one, {end}"
    return Row(what, Run("today", many), Run("today", one), most=1.5)


_LARGE = Run("today", "large")
CASES = {
    "inputs": [_beside("inputs", "100 players with 60 Hz inputs", most=0.4)],
    "reference": [_beside("reference", "reference", most=0.6)],
    "large": [
        _beside("large", "large", most=0.5),
        Row("large, longest collector pause", _LARGE, None, "gc_pause", "ms", most=0.02),
        _beside("large", "large, a forced full collection", "gc_full", "ms"),
    ],
    "rooms": [
        Row("a room of 20, over a server", Run("today", "rooms"), Run("other", "room"), most=0.3)
    ],
    "types": [_types("server"), _types("client")],
    "sim": [
        _beside("sim-1", "simulated, 1 client", most=1 / 2.5),
        _beside("sim-8", "simulated, 8 clients", most=1 / 3),
    ],
    # No worse, give or take what another draw of the network's losses and delays changes.
    "quality": [
        _beside("quality", "bits per update", "bits_per_update", "bits", most=1.01),
        _beside("quality", "inputs on their tick", "inputs_on_time", "%", least=0.999),
        _beside("quality", "input lead", "input_lead_mean", "ms", most=1.02),
        _beside("quality", "clock error, p99", "clock_error_p99", "ms", most=1.15),
    ],
}

Round = dict[Run, dict[str, Any]]


def compare(
    other: str,
    names: Sequence[str],
    seconds: float,
    rounds: int,
    scale: float,
    say: Callable[[str], None],
) -> dict[str, Any]:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        versions = {"today": Checkout(TODAY), "other": copy_of(other, Path(folder))}
        compiled = {version: checkout.compiled for version, checkout in versions.items()}

        def measure(run: Run, speed: float, seed: int) -> dict[str, Any]:
            say(f"{run.name}, {run.version}, round {seed + 1} of {rounds}, clock at {speed:g}x")
            options = {"seconds": seconds, "scale": scale, "speed": speed, "seed": seed}
            return versions[run.version].run(run.name, **options)

        for name in names:
            played, speed = _in_turns(name, rounds, measure)
            rows += [{"case": name, "speed": speed, **_judge(row, played)} for row in CASES[name]]
    settings = {"against": other, "seconds": seconds, "rounds": rounds, "scale": scale}
    return {"version": 1, **settings, "compiled": compiled, "rows": rows}


def _in_turns(
    name: str, rounds: int, measure: Callable[[Run, float, int], dict[str, Any]]
) -> tuple[list[Round], float]:
    """A server that sheds load looks cheap, so then all start again on a slower clock."""
    runs = list(dict.fromkeys(run for row in CASES[name] for run in (row.run, row.base) if run))
    speeds = [speed for speed in SPEEDS if speed <= FIRST_SPEED.get(name, 1)]
    played: list[Round] = []
    while len(played) < rounds:
        figures: Round = {}
        for run in runs[:: -1 if len(played) % 2 else 1]:
            figures[run] = measure(run, speeds[0], len(played))
            if "missing" in figures[run]:
                return [figures], speeds[0]
            if not figures[run]["counts"] and len(speeds) > 1:
                played, speeds = [], speeds[1:]
                break
        else:
            played.append(figures)
    return played, speeds[0]


def _judge(row: Row, played: list[Round]) -> dict[str, Any]:
    """The median of each round's ratio, since a machine's speed drifts from round to round."""
    about = {"what": row.what, "unit": row.unit, "most": row.most, "least": row.least}
    for figures in played[0].values():
        if "missing" in figures:
            return about | {"met": None, "missing": figures["missing"]}
    values = [each[row.run][row.figure] for each in played]
    bases = [each[row.base][row.figure] for each in played] if row.base else []
    ratios = [value / base for value, base in zip(values, bases, strict=False) if base]
    counts = all(figures["counts"] for each in played for figures in each.values())
    judged, met = median(ratios or values), None
    if row.most is not None:
        met = counts and judged <= row.most
    elif row.least is not None:
        met = counts and judged >= row.least
    return about | {
        "value": median(values),
        "base": median(bases) if bases else None,
        "ratio": median(ratios) if ratios else None,
        "ratios": ratios,
        "counts": counts,
        "met": met,
    }
