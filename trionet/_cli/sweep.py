"""`trionet sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from trionet._cli.common import console, note, plain
from trionet._cli.run import DurationOption, ScenarioArgument, SetOption, TraceOption, source_of
from trionet._cli.showing import MOST_LINES, progress, say, settings, table
from trionet._cli.workers import JobsOption, SchedulerOption, workers_of
from trionet._errors import UsageError

if TYPE_CHECKING:
    from trionet.sim._lab.heatmap import HeatMap


def sweep(
    scenario: ScenarioArgument,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="An axis, as in clients.phone.link.loss=0%,2%,5%."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs at each point.")] = 1,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The first seed.")] = None,
    duration: DurationOption = None,
    trace: TraceOption = None,
    set_: SetOption = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="What to map. By default, all that has an expectation."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where results go. By default, NAME-sweep.")
    ] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no earlier runs.")] = False,
) -> None:
    """Play a scenario over a grid of parameters and seeds.

    Writes results.csv, results.json and heatmap.html. The same command again resumes.
    """
    from trionet.sim._lab.expect import unit_of_expected
    from trionet.sim._lab.heatmap import DEFAULT_METRICS, heat_maps, heat_page
    from trionet.sim._lab.outputs import Outputs
    from trionet.sim._lab.sweep import Sweep, files_in

    workers = workers_of(jobs, scheduler)
    folder = out or Path(f"{Path(scenario).stem}-sweep")
    grid = _grid(vary or [])
    outputs = Outputs(files_in(folder))
    outputs.check_apart()
    with outputs:
        plan = Sweep(source_of(scenario, seed, duration, trace, set_, grid), grid, seeds, folder)
        outputs.check(plan.trace_files)
    for text in plan.notes():
        note(text)
    for name in metric or ():
        try:
            unit_of_expected(name, server=None, own_game=plan.scenario.table.game is not None)
        except UsageError as error:
            raise UsageError(f"--metric {name}: {error}") from None
    if reused := 0 if fresh else plan.resume():
        say(f"Reusing {reused} of {len(plan)} runs from {folder}; --fresh plays them again.")
    stopped = False
    try:
        with progress(plan.scenario.name, len(plan), "runs") as done:
            done(reused)
            plan.run(workers, done)
    except KeyboardInterrupt:
        stopped = True
    results = plan.results()
    maps = heat_maps(results, metric or ())
    plan.save(heat_page(results, maps))
    if stopped:
        say(f"Stopped after {len(results['runs'])} of {len(plan)} runs. The same command resumes.")
        raise KeyboardInterrupt
    failed = {c["metric"] for run in results["runs"] for c in run["checks"] if not c["passed"]}
    for heat_map in maps:
        if heat_map is maps[0] or metric or heat_map.title in (failed or DEFAULT_METRICS):
            _show(heat_map)
    _show_crashes(results["runs"])
    _note_gaps(results, metric or [])
    if failed:
        say(f"Expectations that failed: {', '.join(sorted(failed))}.", "red")
    passed = sum(run["passed"] for run in results["runs"])
    say(
        f"{passed} of {len(plan)} runs passed. In {folder}: results.csv, results.json, heatmap.html"
    )
    raise typer.Exit(0 if passed == len(plan) else 1)


def _grid(pairs: list[str]) -> dict[str, list[object]]:
    from trionet.sim._lab.source import parse_value
    from trionet.sim._lab.sweep import label

    grid: dict[str, list[object]] = {}
    for key, text in settings(pairs, "--vary"):
        values = parse_value(f"[{text}]")  # so that a table or a quoted string may hold commas
        if not isinstance(values, list):
            values = [parse_value(part) for part in text.split(",") if part.strip()]
        try:
            distinct = len(set(map(label, values)))
        except TypeError:
            raise UsageError(f"--vary {key}: put dates and times in quotes") from None
        if key in grid or not values or distinct < len(values):
            raise UsageError(f"--vary {key}: give each key once, with one or more distinct values")
        grid[key] = values
    return grid


def _show(heat_map: "HeatMap") -> None:
    say(heat_map.title + (f", by {heat_map.across}" if heat_map.across else ""), "bold")
    rows: list[list[str | Text]] = [
        [*names, *(Text(f" {cell.text} ", "{} on {}".format(*cell.colours)) for cell in cells)]
        for names, cells in heat_map.rows
    ]
    heading = [plain(title) for title in (*heat_map.down, *heat_map.columns)]
    console().print(table(heading, rows, left=len(heat_map.down)))
    say()


def _show_crashes(runs: list[dict[str, Any]]) -> None:
    from trionet.sim._lab.sweep import label

    crashed = [run for run in runs if run["error"]]
    for run in crashed[:MOST_LINES]:
        point = "".join(f"{key}={label(value)}, " for key, value in run["parameters"].items())
        say(f"{point}seed {run['seed']}: {run['error'].strip().splitlines()[-1]}", "red")
    if len(crashed) > MOST_LINES:
        say(f"and {len(crashed) - MOST_LINES} more, which results.json lists", "red")


def _note_gaps(results: dict[str, Any], metrics: list[str]) -> None:
    """What the maps cannot show: a metric that nobody measured, and workers unlike this machine."""
    from trionet.sim._spelling import suggest

    runs, ours = results["runs"], results["versions"]
    measured = {n for run in runs for m in (*run["clients"].values(), run["server"]) for n in m}
    for name in metrics:
        if name not in measured:
            note(f"nothing measured {name}.{suggest(name, sorted(measured), listing=False)}")
    theirs = {pair for run in runs for pair in run.get("versions", {}).items()} - ours.items()
    for name, version in sorted(theirs):
        note(f"some runs had {name} {version}, and may not repeat here on {ours.get(name)}")
