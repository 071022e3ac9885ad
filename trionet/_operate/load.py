"""`trionet load`: shares the bots out among processes, and sums up what they report."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import AsyncExitStack

import numpy as np
import trio

from trionet._errors import TrionetError, UsageError
from trionet._operate.bots import Plan, Report
from trionet._operate.children import Child, start_child
from trionet._runtime.nursery import background
from trionet.sim._lab.metrics import SAMPLED, describe, describe_own

JOINS_A_SECOND = 80
"""Under a server's default limit for one address."""
MOST_SAMPLES = 200_000
"""Of each metric. A longer or larger run samples less often, and keeps no more of a game's own."""
MOST_NAMES = 100
"""Of a game's own metrics, and of reasons."""


class BotFailed(TrionetError):
    """A process of bots ended early. Its traceback has been printed."""


class Tally:
    def __init__(self, players: int) -> None:
        self.players = players
        self.online: dict[Child, int] = {}
        self.counts: defaultdict[str, float] = defaultdict(float)
        self.samples: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self.own: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self.reasons: Counter[str] = Counter()

    def add(self, child: Child, report: Report) -> None:
        if report.error is not None:
            raise UsageError(report.error)
        self.online[child] = report.online
        for name, count in report.counts.items():
            self.counts[name] += count
        for table, more in ((self.samples, report.samples), (self.own, report.own)):
            for name, values in more.items():
                if name in table or len(table) < MOST_NAMES:
                    table[name].extend(values[: MOST_SAMPLES - len(table[name])])
        for reason, times in report.reasons.items():
            if reason in self.reasons or len(self.reasons) < MOST_NAMES:
                self.reasons[reason] += times

    @property
    def joined(self) -> int:
        return len(self.samples["connect_time"])

    @property
    def passed(self) -> bool:
        return self.joined == self.players and not self.counts["disconnects"]

    def metrics(self) -> dict[str, float]:
        """Named as a scenario's, over all players. Rates are for each, and times the longest."""
        counts, metrics = self.counts, describe_own(self.own)
        for name in SAMPLED.keys() & self.samples.keys():
            metrics |= describe(name, np.array(self.samples[name]))
        for name in ("connect_time", "seat_time"):
            if self.samples[name]:
                metrics[name] = max(self.samples[name])
        for name in ("disconnects", "failed_joins", "resumes", "corrections", "clock_steps"):
            metrics[name] = int(counts[name])
        if depths := self.samples["buffer_depth"]:
            metrics["starved"] = float(np.mean(np.array(depths) < 0))
        if counts["planned_seconds"]:
            metrics["uptime"] = min(counts["online_seconds"] / counts["planned_seconds"], 1.0)
        if online := counts["online_seconds"]:
            for way in ("down", "up"):
                metrics[f"{way}_bytes"] = int(counts[f"{way}_bytes"])
                metrics[f"{way}_byte_rate"] = counts[f"{way}_bytes"] / online
            metrics["up_loss"] = counts["up_lost"] / max(counts["up_datagrams"], 1)
        return dict(sorted(metrics.items()))


def sample_interval(players: int, seconds: float) -> float:
    return max(0.2, players * seconds / MOST_SAMPLES)


async def run_load(
    plan: Plan, tally: Tally, processes: int, show: Callable[[float], object]
) -> None:
    """`show` is called once a second with the time so far."""

    async def listen(child: Child, done: trio.Event) -> None:
        async for report in child.reports:
            tally.add(child, Report(**report))
        if await child.process.wait():
            raise BotFailed("a bot raised an exception, or its process was killed")
        done.set()

    async def keep_showing() -> None:
        start = trio.current_time()
        for second in range(1, math.ceil(plan.seconds) + 1):
            await trio.sleep_until(start + second)
            show(second)

    async with AsyncExitStack() as stack:
        children = []
        for first in range(processes):
            children.append(await stack.enter_async_context(start_child("trionet._operate.bots")))
            joins = {n + 1: n / JOINS_A_SECOND for n in range(first, tally.players, processes)}
            await children[-1].order(plan.model_copy(update={"joins": joins}).model_dump())
        for child in children:
            if (ready := await anext(child.reports, None)) is None:
                raise BotFailed("a process of bots could not start")
            tally.add(child, Report(**ready))
        ended = [trio.Event() for _ in children]
        async with background() as nursery:
            for child, done in zip(children, ended, strict=True):
                await child.order("start")
                nursery.start_soon(listen, child, done)
            nursery.start_soon(keep_showing)
            for done in ended:
                await done.wait()
