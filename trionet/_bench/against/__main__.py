"""`python -m trionet._bench.against RUN`: one run, with the measured side in this process."""

import cProfile
import json
from pathlib import Path
from typing import Annotated

import typer

import trionet
from trionet._bench.against.runs import RUNS, Settings
from trionet._bench.meter import Meter


def main(
    run: Annotated[str, typer.Argument(help=", ".join(RUNS))],
    seconds: float = 5,
    speed: Annotated[float, typer.Option(help="The game's clock, against real time.")] = 1,
    scale: float = 1,
    seed: int = 0,
    profile: Annotated[
        Path | None, typer.Option(help="Save a cProfile of the measured seconds here.")
    ] = None,
) -> None:
    """Print the figures of one run as JSON."""
    if run not in RUNS:
        raise typer.BadParameter(f"choose from {', '.join(RUNS)}")
    meter = Meter(cProfile.Profile() if profile else None)
    figures = RUNS[run](Settings(seconds, speed, scale, seed, meter))
    if profile and meter.profiler:
        meter.profiler.dump_stats(profile)
    print(json.dumps(figures | {"code": str(Path(trionet.__file__).parent)}))


if __name__ == "__main__":
    typer.run(main)
