"""Where a sweep's runs are played: in local processes, or on a Dask cluster."""

import importlib
import itertools
import logging
import multiprocessing
import os
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import trio
import trio_parallel

from trionet._errors import UsageError
from trionet.sim._lab.jobs import Job, Row, Traces, failed, play_job
from trionet.sim._lab.outputs import Overwrite
from trionet.sim._lab.run import sole_cause

Finished = Callable[[int, Row], None]
Workers = Callable[[Sequence[Job], Traces, Finished], None]
"""Plays jobs, and reports each one's index and row as it ends. No run outlives the call."""

STOP_CHECK_INTERVAL = 1.0


def on_processes(count: int) -> Workers:
    """`count` local processes. The standard pools fail every run, or hang, when a process dies."""

    async def play_all(jobs: Sequence[Job], traces: Traces, finished: Finished) -> None:
        waiting, limiter = enumerate(jobs), trio.CapacityLimiter(count)

        async def work(pool: trio_parallel.WorkerContext) -> None:
            for index, job in waiting:
                needed = {name: traces[name] for name in job.trace_names}
                try:
                    row = await pool.run_sync(
                        play_job, job, needed, kill_on_cancel=True, limiter=limiter
                    )
                except trio_parallel.BrokenWorkerError as error:
                    row = failed(f"its process died with exit code {error.args[-1].exitcode}")
                finished(index, row)

        cause = None
        # An idle process that will not leave is killed, which costs no run.
        with suppress(trio_parallel.BrokenWorkerError):
            async with trio_parallel.open_worker_context(init=_start, grace_period=5) as pool:
                try:
                    async with trio.open_nursery() as nursery:
                        for _ in range(count):
                            nursery.start_soon(work, pool)
                except BaseExceptionGroup as group:
                    cause = sole_cause(group)
        if cause:
            raise cause

    return lambda jobs, traces, finished: trio.run(play_all, jobs, traces, finished)


def _start() -> None:
    def leave_with_the_parent() -> None:  # which may be killed with no chance to stop us
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    logging.getLogger("trionet").setLevel(logging.ERROR)
    threading.Thread(target=leave_with_the_parent, daemon=True).start()


def on_dask(address: str, most: int | None, note: Callable[[str], None]) -> Workers:
    """The workers of the Dask scheduler at `address`, playing up to `most` runs at once.

    They need trionet and the game's modules.
    """

    def workers(jobs: Sequence[Job], traces: Traces, finished: Finished) -> None:
        distributed: Any = importlib.import_module("distributed")
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot use the Dask scheduler at {address}: {error}") from None
        with client:
            if not client.nthreads():
                note(f"the Dask scheduler at {address} has no workers yet; waiting for one")
            # Dask cannot interrupt a task, so each run watches this to know that it is wanted.
            wanted = distributed.Event(f"trionet-{uuid.uuid4()}", client)
            wanted.set()
            try:
                _play_on_cluster(client, wanted.name, jobs, traces, finished, most)
            finally:
                if client.status == "running":
                    with suppress(OSError):
                        wanted.clear()

    return workers


def _play_on_cluster(
    client: Any,
    event: str,
    jobs: Sequence[Job],
    traces: Traces,
    finished: Finished,
    most: int | None,
) -> None:
    distributed: Any = importlib.import_module("distributed")
    with warnings.catch_warnings():
        # Dask advises `scatter`, but scattered data is lost when its worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = {name: client.submit(bytes, data, pure=False) for name, data in traces.items()}
    waiting, running = enumerate(jobs), {}
    ended = distributed.as_completed(loop=client.loop)

    def submit(count: int | None) -> None:
        for index, job in itertools.islice(waiting, count):
            needed = {name: sent[name] for name in job.trace_names}
            future = client.submit(_play_while_wanted, job, needed, event, pure=False)
            running[future] = index
            ended.add(future)

    submit(most)
    for future in ended:
        if future.cancelled():
            raise UsageError("the Dask scheduler went away. The same command resumes")
        try:
            row = future.result()
        except Overwrite:
            raise
        except Exception as error:  # a worker died, or cannot import trionet
            row = failed(f"{type(error).__name__}: {error}")
        finished(running.pop(future), row)
        submit(1)


def _play_while_wanted(job: Job, traces: Traces, event: str) -> Row:
    distributed: Any = importlib.import_module("distributed")
    checked = time.monotonic()

    def check(_: float) -> None:
        nonlocal checked
        if time.monotonic() - checked >= STOP_CHECK_INTERVAL:
            if not distributed.Event(event, distributed.get_client()).is_set():
                raise UsageError("the sweep was stopped")
            checked = time.monotonic()

    return play_job(job, traces, check)
