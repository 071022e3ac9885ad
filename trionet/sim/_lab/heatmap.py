"""A sweep's results as heat maps: the last parameter across, the others down."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import htpy as h

from trionet.sim._lab.jobs import Row
from trionet.sim._lab.metrics import show, unit_of
from trionet.sim._lab.page import page
from trionet.sim._lab.sweep import label

DEFAULT_METRICS = ("position_error_p99", "clock_error_p99")
_LOW_IS_BAD = ("uptime", "buffer_depth", "entities_in_view")
_SHADES = ((255, 247, 224), (253, 187, 110), (227, 90, 51), (128, 16, 32))


@dataclass(frozen=True)
class Cell:
    """`heat` runs from 0, the best on its map, to 1. It is None where nothing was measured."""

    text: str
    heat: float | None

    @property
    def colours(self) -> tuple[str, str]:
        """Ink and background."""
        if self.heat is None:
            return "#5b6573", "#eceef1"
        place = self.heat * (len(_SHADES) - 1)
        low = min(int(place), len(_SHADES) - 2)
        pairs = zip(_SHADES[low], _SHADES[low + 1], strict=True)
        shade = bytes(round(a + (b - a) * (place - low)) for a, b in pairs)
        return "#ffffff" if self.heat > 0.62 else "#1c2430", f"#{shade.hex()}"


@dataclass(frozen=True)
class HeatMap:
    title: str
    note: str
    down: list[str]
    across: str
    columns: list[str]
    rows: list[tuple[tuple[str, ...], list[Cell]]]


def heat_maps(results: Mapping[str, Any], metrics: Sequence[str] = ()) -> list[HeatMap]:
    """A map of runs passed, then one for each of `metrics`, or of those with an expectation."""
    grid = {key: [label(v) for v in values] for key, values in results["grid"].items()}
    runs_at: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    expected: dict[str, str] = {}

    def point_of(run: Row) -> tuple[str, ...]:
        return tuple(label(run["parameters"][key]) for key in grid) or ("all",)

    missing = Counter(map(point_of, results.get("missing", ())))
    for run in results["runs"]:
        runs_at[point_of(run)].append(run)
        expected |= {check["metric"]: check["expected"] for check in run["checks"]}
    *down, across = grid or [""]
    columns = grid.get(across, ["all"])

    def lay_out(title: str, note: str, cells: Mapping[tuple[str, ...], Cell]) -> HeatMap:
        rows = [
            (row, [cells.get((*row, column), Cell("-", None)) for column in columns])
            for row in itertools.product(*(grid[key] for key in down))
        ]
        return HeatMap(title, note, down, across, columns, rows)

    passes = {point: Cell("not played", None) for point in missing}
    passes |= {point: _passes(runs, missing[point]) for point, runs in runs_at.items()}
    maps = [lay_out("Runs passed", "", passes)]
    for metric in metrics or expected or DEFAULT_METRICS:
        rule = expected.get(metric, "")
        low_is_bad = rule.startswith(">") if rule[:1] in ("<", ">") else None
        if low_is_bad is None:
            low_is_bad = metric.startswith(_LOW_IS_BAD)
        note = f"The {'lowest' if low_is_bad else 'highest'} in each run; the median over seeds."
        maps.append(lay_out(metric, note, _cells(runs_at, metric, low_is_bad)))
    return maps


def _passes(runs: list[Row], missing: int) -> Cell:
    passed = sum(run["passed"] for run in runs)
    errors = sum(bool(run["error"]) for run in runs)
    crashed = f" ({errors} crashed)" if errors else ""
    unplayed = f" ({missing} not played)" if missing else ""
    return Cell(f"{passed} of {len(runs)}{crashed}{unplayed}", 1 - passed / len(runs))


def _cells(
    runs_at: Mapping[tuple[str, ...], list[Row]], metric: str, low_is_bad: bool
) -> dict[tuple[str, ...], Cell]:
    worst = min if low_is_bad else max
    values: dict[tuple[str, ...], float] = {}
    for point, runs in runs_at.items():
        per_run = [
            [m[metric] for m in (*run["clients"].values(), run["server"]) if metric in m]
            for run in runs
        ]
        if any(per_run):
            values[point] = median(worst(found) for found in per_run if found)
    low, high = min(values.values(), default=0), max(values.values(), default=0)
    scale = math.log if low > 0 and high > 20 * low else float
    # A spread of under a fifth is left pale, so that noise does not look like a trend.
    spread = scale(high) - scale(low) if scale is math.log else max(high - low, abs(high) / 5)
    cells = {}
    for point, value in values.items():
        from_best = abs(scale(value) - scale(high if low_is_bad else low))
        cells[point] = Cell(show(value, unit_of(metric)), from_best / spread if spread else 0.0)
    return cells


def heat_page(results: Mapping[str, Any], maps: Sequence[HeatMap]) -> bytes:
    """The content of heatmap.html."""
    title = f"Sweep of {results['scenario']}"
    count = f"{len(results['runs'])} runs"
    if missing := results.get("missing"):
        title += " (incomplete)"
        count = (
            f"Stopped after {len(results['runs'])} of {len(results['runs']) + len(missing)} runs"
        )
    about = f"{count}. Darker is worse, on each map's own scale."
    parts = [h.h1[title], h.p(".note")[about]]
    for heat_map in maps:
        parts += [h.h2[heat_map.title], h.p(".note")[heat_map.note]]
        parts.append(h.div(".scroll")[_table(heat_map)])
    return page(title, parts)


def _table(heat_map: HeatMap) -> h.Element:
    across = h.th(".axis", colspan=len(heat_map.columns))[heat_map.across]
    rows = [
        h.tr[[h.th for _ in heat_map.down], across],
        h.tr[
            [h.th(".axis")[key] for key in heat_map.down],
            [h.th[column] for column in heat_map.columns],
        ],
    ]
    for names, cells in heat_map.rows:
        shaded = [h.td(style="color:{};background:{}".format(*c.colours))[c.text] for c in cells]
        rows.append(h.tr[[h.th[name] for name in names], shaded])
    return h.table(".heat")[rows]
