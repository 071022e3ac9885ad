"""Plays variants of one scenario on workers, with answers that do not depend on their timing."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from trionet.sim._lab.jobs import Job, Row, pack
from trionet.sim._lab.result import versions
from trionet.sim._lab.source import Source
from trionet.sim._lab.workers import Workers


class _Enough(Exception):
    pass


class Trials:
    """Each source must have been through `prepare`, or name only recordings that one has."""

    def __init__(self, workers: Workers, outputs: dict[str, str]) -> None:
        self.played = 0
        self.on_run: Callable[[], object] = lambda: None
        self._workers = workers
        self._outputs = outputs
        self._versions = versions()
        self._traces: dict[str, bytes] = {}

    def play(
        self, sources: Sequence[Source], until: Callable[[Row], bool] | None = None
    ) -> list[Row]:
        """The rows in order. With `until`, the last is the first for which it holds, if any."""
        rows: list[Row] = []
        early: dict[int, Row] = {}

        def finished(index: int, row: Row) -> None:
            self.played += 1
            self.on_run()
            early[index] = row
            while len(rows) in early and not (rows and until and until(rows[-1])):
                rows.append(early.pop(len(rows)))
            if rows and until and until(rows[-1]):
                raise _Enough

        if jobs := list(map(self._job, sources)):
            with suppress(_Enough):
                self._workers(jobs, self._traces, finished)
        return rows

    def _job(self, source: Source) -> Job:
        for name, trace in source.traces.items():
            if name not in self._traces:
                self._traces[name] = pack(trace)
        return Job(
            origin=source.origin,
            folder=str(source.folder),
            table=source.table,
            shortened=source.shortened,
            seed=source.table.get("seed", 0),
            trace_names=list(source.traces),
            outputs=self._outputs,
            versions=self._versions,
        )
