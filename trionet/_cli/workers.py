"""The options by which a command says where its many runs are played."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from trionet._cli.common import note, require

if TYPE_CHECKING:
    from trionet.sim._lab.workers import Workers

MOST_JOBS = 61  # Windows cannot wait for more processes

JobsOption = Annotated[
    int | None,
    typer.Option(min=1, max=MOST_JOBS, metavar="N", help="Runs at once. By default, one a core."),
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
]


def workers_of(jobs: int | None, scheduler: str | None) -> "Workers":
    from trionet.sim._lab.workers import on_dask, on_processes

    if scheduler:
        require("distributed", extra="dask", purpose="--scheduler")
        return on_dask(scheduler, jobs, note)
    return on_processes(jobs or min(os.cpu_count() or 1, MOST_JOBS))
