"""How the lab's commands show progress, tables and results."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from trionet._cli.common import console, plain

if TYPE_CHECKING:
    from trionet.sim._lab.journal import Divergence
    from trionet.sim._lab.result import Result

MOST_LINES = 12
LOG_INTERVAL = 10.0


def settings(pairs: Iterable[str], option: str) -> Iterator[tuple[str, str]]:
    """The key and the value of each KEY=VALUE."""
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (equals and key.strip() and value.strip()):
            raise typer.BadParameter(f"write KEY=VALUE, not {pair!r}", param_hint=option)
        yield key.strip(), value


def rig_params(pairs: Iterable[str] | None, option: str) -> dict[str, object]:
    """Each KEY=VALUE, with its value read as in a scenario."""
    from trionet.sim._lab.source import parse_value

    return {key: parse_value(value) for key, value in settings(pairs or (), option)}


@contextmanager
def progress(name: str, total: float, unit: str) -> Iterator[Callable[[float], None]]:
    """Yields what to call with the amount done: a bar on a terminal, and in a log a line at times.

    Meanwhile, whatever a game prints goes to stderr, to keep it out of the JSON.
    """
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    if sys.stderr.isatty():
        amount = TextColumn(f"{{task.completed:.0f}} of {total:g} {unit}")
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), amount)
        with Progress(
            *columns, TimeRemainingColumn(), console=console(stderr=True), transient=True
        ) as bar:
            task = bar.add_task(plain(name), total=total)
            with redirect_stdout(sys.stderr):
                yield lambda done: bar.update(task, completed=done)
        return
    last = time.monotonic()

    def log(done: float) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_INTERVAL:
            last = time.monotonic()
            print(f"{plain(name)}: {done:.0f} of {total:g} {unit}", file=sys.stderr)

    with redirect_stdout(sys.stderr):
        yield log


def table(heading: Sequence[str], rows: Iterable[Sequence[str | Text]], *, left: int = 1) -> Table:
    """A table whose first `left` columns are text and whose others are figures."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(heading):
        result.add_column(Text(title), justify="left" if index < left else "right", overflow="fold")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else Text(plain(cell)) for cell in row))
    return result


def say(text: str = "", style: str = "") -> None:
    console().print(plain(text), style=style, soft_wrap=True)


def show_result(result: "Result", *, every_metric: bool = False) -> None:
    from trionet.sim._lab.result import disconnects_of, hints_of
    from trionet.sim._lab.summary import HEADINGS, client_rows, every_figure, verdicts

    out = console()
    say(f"{result.name}: {result.duration:g} s, seed {result.seed}", "bold")
    say()
    if every_metric:
        out.print(table(*every_figure(result)))
    else:
        out.print(table(["\n".join(filter(None, h)) for h in HEADINGS], client_rows(result)))
    say()
    if disconnects := disconnects_of(result):
        for disconnect in disconnects[:MOST_LINES]:
            say(str(disconnect), "yellow")
        if len(disconnects) > MOST_LINES:
            say(f"and {len(disconnects) - MOST_LINES} more, which --json lists")
        say()
    if lines := verdicts(result):
        marks = {True: Text("ok", "green"), False: Text("FAILED", "bold red")}
        rows = [(marks[v.passed], v.metric, v.expected, v.measured, v.who) for v in lines]
        out.print(table(("", "metric", "expected", "measured", "for"), rows, left=5))
        say()
    for hint in hints_of(result):
        say(hint)
    for line in (result.error or "").splitlines():
        say(line)
    say(f"digest {result.digest}")


def show_divergence(divergence: "Divergence", first: str, second: str) -> None:
    from trionet.sim._lab.determinism import HINT

    say(f"The runs part at {divergence.time:.3f} s: {divergence.what}.", "bold red")
    if divergence.first != divergence.second:
        say(f"  {first:<10} {divergence.first}")
        say(f"  {second:<10} {divergence.second}")
    say(HINT)
