"""One process of `trionet load`: plays its share of the bots, and reports what they measure."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any

import trio
from pydantic import BaseModel

from trionet import Client, ConnectError, Connection, ConnectionClosed, TrionetError, connect
from trionet._client.client import core_of
from trionet._operate.children import Parent
from trionet._operate.rigs import load_rig
from trionet._runtime.nursery import background
from trionet.sim._lab.loading import check_arguments
from trionet.sim._lab.mistakes import blaming
from trionet.sim._lab.rig import sink

REPORT_INTERVAL = 0.5
RETRY_DELAY = 1.0
MOST_OWN_VALUES = 10_000
"""In one report."""


class Plan(BaseModel):
    rig: str
    params: dict[str, Any]
    bot_params: dict[str, Any]
    host: str
    port: int
    options: dict[str, Any]
    """Keywords for `connect`. They replace the rig's. `{n}` in a token is the player's number."""
    joins: dict[int, float]
    """By player: when it first dials."""
    seconds: float
    sample_interval: float
    warmup: float


class Report(BaseModel):
    """What has happened since the last."""

    online: int = 0
    counts: dict[str, float] = {}
    samples: dict[str, list[float]] = {}
    own: dict[str, list[float]] = {}
    reasons: dict[str, int] = {}
    error: str | None = None


class Crowd:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._rig = rig = load_rig(plan.rig, plan.params)
        with blaming(plan.rig):
            given = plan.bot_params
            self._arguments = (
                check_arguments(rig.bot, given, "--bot-param", skip=1) if rig.bot else {}
            )
        self._online: dict[Client, None] = {}
        self._reset()

    def _reset(self) -> None:
        self._counts: defaultdict[str, float] = defaultdict(float)
        self._samples: defaultdict[str, list[float]] = defaultdict(list)
        self._own: defaultdict[str, list[float]] = defaultdict(list)
        self._reasons: Counter[str] = Counter()

    def take_report(self) -> Report:
        report = Report(
            online=sum(client.online for client in self._online),
            counts=self._counts,
            samples=self._samples,
            own=self._own,
            reasons=self._reasons,
        )
        self._reset()
        return report

    async def run(self) -> None:
        sink.set(self._measure)
        end = trio.current_time() + self._plan.seconds
        async with trio.open_nursery() as nursery:
            for number, delay in self._plan.joins.items():
                nursery.start_soon(self._live, number, delay, end)

    def _measure(self, name: str, value: float, player: Connection | None) -> None:
        if sum(map(len, self._own.values())) < MOST_OWN_VALUES:
            self._own[name].append(value)

    async def _live(self, number: int, delay: float, end: float) -> None:
        """Play until the end, joining again whenever a match is over or the link is lost."""
        plan, options = self._plan, {**self._rig.connect, **self._plan.options}
        if isinstance(token := plan.options.get("token"), str):
            options["token"] = token.replace("{n}", str(number))
        await trio.sleep(delay)
        self._counts["planned_seconds"] += max(end - trio.current_time(), 0)
        began: float | None = trio.current_time()
        while trio.current_time() < end:
            try:
                with trio.move_on_at(end) as scope:
                    async with connect(self._rig.game, plan.host, plan.port, **options) as client:
                        scope.deadline = end + 2  # time for a goodbye
                        if began is not None:
                            self._samples["connect_time"].append(trio.current_time() - began)
                        await self._visit(client, began, end)
                        began = None
            except ConnectError as error:
                self._counts["failed_joins"] += 1
                self._reasons[str(error)] += 1
            await trio.sleep_until(min(trio.current_time() + RETRY_DELAY, end))

    async def _visit(self, client: Client, began: float | None, end: float) -> None:
        plan, joined, counted = self._plan, trio.current_time(), Counter[str]()
        last, was_online = joined, True
        self._online[client] = None
        async with background() as nursery:
            nursery.start_soon(self._play, client)
            while client.close_reason is None and last < end:
                await trio.sleep_until(min(last + plan.sample_interval, end))
                now, online = trio.current_time(), client.online
                self._counts["online_seconds"] += (min(now, end) - last) * online
                self._counts["resumes"] += online and not was_online and bool(client.resume_token)
                last, was_online = now, online
                if began is not None and client.room.type:
                    self._samples["seat_time"].append(now - began)
                    began = None
                totals = _totals(client)
                for name, total in totals.items():
                    self._counts[name] += total - counted[name]
                counted = totals
                if online and now - joined >= plan.warmup:
                    self._sample(client)
        del self._online[client]
        if client.close_reason is not None:
            self._counts["closes" if core_of(client).session.graceful else "disconnects"] += 1
            self._reasons[client.close_reason] += 1

    def _sample(self, client: Client) -> None:
        clock, state = client.clock, core_of(client).state
        for name, value in (
            ("rtt", clock.rtt),
            ("buffer_depth", clock.buffer_depth),
            ("interpolation_delay", clock.interpolation_delay),
            ("input_lead", state.input_lead),
            ("entities_in_view", len(state.peek(clock.render_time()))),
        ):
            self._samples[name].append(value)

    async def _play(self, client: Client) -> None:
        try:
            if self._rig.bot is not None:
                await self._rig.bot(client, **self._arguments)
        except* ConnectionClosed:
            pass


def _totals(client: Client) -> Counter[str]:
    stats = client.stats
    return Counter(
        down_bytes=stats.bytes_received,
        up_bytes=stats.bytes_sent,
        up_datagrams=stats.datagrams_sent,
        up_lost=stats.datagrams_lost,
        corrections=stats.corrections,
        clock_steps=client.clock.steps,
        bot_ticks_skipped=stats.ticks_skipped,
    )


async def _work() -> None:
    parent = Parent()

    async def stop_with_parent() -> None:
        async for _ in parent.orders:
            pass
        nursery.cancel_scope.cancel()

    async def keep_reporting() -> None:
        while True:
            await trio.sleep(REPORT_INTERVAL)
            parent.report(crowd.take_report().model_dump())

    try:
        crowd = Crowd(Plan(**await anext(parent.orders)))
        parent.report(Report().model_dump())
        with suppress(StopAsyncIteration):
            await anext(parent.orders)  # all the processes start together
            async with background() as nursery:
                nursery.start_soon(stop_with_parent)
                nursery.start_soon(keep_reporting)
                await crowd.run()
            parent.report(crowd.take_report().model_dump())
    except TrionetError as error:
        parent.report(Report(error=str(error)).model_dump())


if __name__ == "__main__":
    trio.run(_work)
