"""What changed between two stored results or sweeps, beyond the spread of their seeds."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from trionet._errors import UsageError
from trionet._text import decode
from trionet.sim._lab.metrics import CLIENT_METRICS, SERVER_METRICS
from trionet.sim._lab.sweep import label

MAX_FILE_SIZE = 2**28

_MORE_IS_BETTER = ("passed", "uptime", "inputs_on_time")
_NEITHER = ("entities_in_view", "buffer_depth", "resumes", "peak_connections")

Key = tuple[str, str, str]
"""The point of the grid, the machine, and the metric."""


class _Check(BaseModel):
    metric: str
    expected: str


class _Run(BaseModel):
    parameters: dict[str, Any] = {}
    passed: bool
    clients: dict[str, dict[str, float]]
    server: dict[str, float]
    checks: list[_Check]


class _Sweep(BaseModel):
    runs: list[_Run]


@dataclass(frozen=True)
class Change:
    key: Key
    before: float
    after: float
    verdict: Literal["worse", "better", "changed"]


class Figures:
    """Each metric's values, one for each seed."""

    def __init__(self, path: Path) -> None:
        self.values: defaultdict[Key, list[float]] = defaultdict(list)
        self.expected: dict[str, str] = {}
        for run in _read(path):
            point = ", ".join(f"{k}={label(v)}" for k, v in sorted(run.parameters.items()))
            self.values[point, "", "passed"].append(run.passed)
            self.expected |= {check.metric: check.expected for check in run.checks}
            for who, metrics in {**run.clients, "server": run.server}.items():
                for metric, value in metrics.items():
                    self.values[point, who, metric].append(value)

    @property
    def machines(self) -> set[tuple[str, str]]:
        return {key[:2] for key in self.values}


def _read(path: Path) -> list[_Run]:
    path = path / "results.json" if path.is_dir() else path
    if path.stat().st_size > MAX_FILE_SIZE:
        raise UsageError(f"{path} is over {MAX_FILE_SIZE >> 20} MiB")
    try:
        stored = json.loads(decode(path.read_bytes(), str(path)))
        if isinstance(stored, dict) and stored.get("version", 1) != 1:
            raise UsageError(f"{path}: this trionet reads version 1, not {stored['version']!r:.20}")
        is_sweep = isinstance(stored, dict) and "runs" in stored
        return _Sweep.model_validate(stored).runs if is_sweep else [_Run.model_validate(stored)]
    except ValidationError:
        raise UsageError(f"{path} is not from `trionet run --json` or `trionet sweep`") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}") from None


def changes(before: Figures, after: Figures, threshold: float) -> list[Change]:
    """Those whose ranges over seeds lie apart, and whose medians differ by over `threshold`."""
    found = []
    for key in sorted(before.values.keys() & after.values.keys()):
        old, new = before.values[key], after.values[key]
        if key[2] == "passed":
            a, b = sum(old) / len(old), sum(new) / len(new)
            differs = a != b
        else:
            a, b = median(old), median(new)
            apart = max(old) < min(new) or max(new) < min(old)
            # From 99.9% to 99% is a small change of a share, and a large one of what it misses.
            ends = (1 - a, 1 - b) if key[2] in _MORE_IS_BETTER else (a, b)
            differs = apart and not math.isclose(*ends, rel_tol=threshold, abs_tol=1e-9)
        if differs:
            sign = _good_direction(key[2], (before.expected | after.expected).get(key[2], ""))
            gain = (b - a) * sign
            found.append(
                Change(key, a, b, "better" if gain > 0 else "worse" if gain else "changed")
            )
    return sorted(found, key=lambda change: ("worse", "better", "changed").index(change.verdict))


def _good_direction(metric: str, expected: str) -> int:
    if expected[:1] in ("<", ">") and " and " not in expected:
        return 1 if expected[0] == ">" else -1
    if metric in _MORE_IS_BETTER:
        return 1
    built_in = metric in CLIENT_METRICS or metric in SERVER_METRICS
    return -1 if built_in and not metric.startswith(_NEITHER) else 0
