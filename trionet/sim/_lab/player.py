"""One client's life in a run: it joins, is sampled, leaves or is cut off, and joins again."""

import math
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

import numpy as np
import trio

from trionet import Client, ConnectError, Connection, ConnectionClosed, Server, connect
from trionet._client.client import core_of
from trionet.sim._host import Host
from trionet.sim._lab.metrics import SAMPLED, Histogram, describe, describe_own
from trionet.sim._lab.mistakes import at_key
from trionet.sim._lab.result import Disconnect
from trionet.sim._lab.rig import Rig
from trionet.sim._lab.scenario import ClientMachine
from trionet.sim._lab.series import Series
from trionet.sim._lab.timeline import SERVER
from trionet.sim._lab.truth import Picture, Truth, picture_of

RETRY_DELAY = 1.0
MAX_REPORTED = 100
_MAX_WAITING = 200


class Stopwatch:
    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._total = 0.0
        self.since: float | None = None

    def set(self, running: bool) -> None:
        if running != (self.since is not None):
            self._total = self.total
            self.since = self._now() if running else None

    @property
    def total(self) -> float:
        return self._total + (0 if self.since is None else self._now() - self.since)


class Player:
    def __init__(
        self,
        machine: ClientMachine,
        host: Host,
        rig: Rig,
        bot_arguments: Mapping[str, Any],
        series: Series,
        warmup: float,
    ) -> None:
        self.machine = machine
        self.disconnects: list[Disconnect] = []
        self._host = host
        self._rig = rig
        self._bot_arguments = bot_arguments
        self._series = series
        self._warmup = warmup
        self._now = host._network.now
        self._changed = host._signal()
        self._client: Client | None = None
        self._wanted = Stopwatch(self._now)
        self._online = Stopwatch(self._now)
        self._totals: dict[str, float] = {"disconnects": 0, "failed_joins": 0}
        self._counts: Counter[str] = Counter()  # of the connections that have ended
        self._refusal: str | None = None  # why the last attempt to join failed
        self._served: list[Connection] = []
        self._errors = Histogram()
        self._shown = self._ghosts = 0
        # Views of a time that the server has not reached yet: row, whether it counts, the view.
        self._waiting: deque[tuple[int, bool, Picture]] = deque(maxlen=_MAX_WAITING)

    def set_present(self, present: bool) -> None:
        """Join or leave, as the scenario says."""
        self._wanted.set(present)
        if not present:
            self._online.set(False)
        self._changed.notify()

    async def live(self, server: Server) -> None:
        """Be connected whenever the scenario wants it, until cancelled."""
        while True:
            while self._wanted.since is None:
                await self._changed.wait()
            visit = self._wanted.since
            try:
                reason = await self._visit(server, visit)
            except ConnectError as error:
                self._report("failed_joins", str(error))
            else:
                if reason is None:
                    continue
                self._report("disconnects", reason)
                while not self.machine.table.rejoin and self._wanted.since == visit:
                    await self._changed.wait()
            if self._wanted.since == visit:
                await self._changed.wait(self._host._now() + RETRY_DELAY)

    async def _visit(self, server: Server, visit: float) -> str | None:
        """Play until told to leave, or else return why the connection ended."""
        options = {**self._rig.connect, **self.machine.options}
        async with AsyncExitStack() as stack:
            with at_key(f"clients.{self.machine.table.name}"):
                joining = connect(self._rig.game, SERVER, server.port, via=self._host, **options)
                client = await stack.enter_async_context(joining)
            nursery = await stack.enter_async_context(trio.open_nursery())
            if self._wanted.since != visit:
                return None
            self._totals.setdefault("connect_time", self._now() - visit)
            self._client, self._refusal = client, None
            self._online.set(True)
            nursery.start_soon(self._play, client)
            while self._wanted.since == visit and client.close_reason is None:
                await self._changed.wait()
            self._client = None
            self._online.set(False)
            self._counts.update(_client_counts(client))
            reason = client.close_reason
            nursery.cancel_scope.cancel()
        return reason

    async def _play(self, client: Client) -> None:
        try:
            if self._rig.bot is not None:
                await self._rig.bot(client, **self._bot_arguments)
        except* ConnectionClosed:
            pass
        self._changed.notify()

    async def serve(self, conn: Connection) -> None:
        """The server's side: the game's handler."""
        self._served.append(conn)
        try:
            await self._rig.handler(conn)
        finally:
            self._served.remove(conn)
            self._counts.update(_server_counts(conn))

    def _report(self, kind: str, reason: str) -> None:
        self._totals[kind] += 1
        joining = kind == "failed_joins"
        repeated = joining and reason == self._refusal
        self._refusal = reason if joining else None
        if len(self.disconnects) < MAX_REPORTED and not repeated:
            self.disconnects.append(Disconnect(self.machine.name, self._now(), reason, joining))

    def sample(self, truth: Truth, server_time: float) -> None:
        """Look at what the client would draw now."""
        client, now, since = self._client, self._now(), self._online.since
        if client is None or since is None or now < self._host._frozen_until:
            return
        if client.close_reason is not None:
            self._changed.notify()
            return
        clock = client.clock
        view = core_of(client).state.peek(clock.render_time())
        clock_error = clock.now() - server_time
        counts = now - since >= self._warmup
        row = self._series.samples.add(
            now,
            counts,
            rtt=clock.rtt,
            clock_error=clock_error,
            tick_error=self._tick_error(client, clock_error),
            buffer_depth=clock.buffer_depth,
            interpolation_delay=clock.interpolation_delay,
            input_lead=core_of(client).state.input_lead,
            entities_in_view=len(view),
        )
        # A predicted entity is drawn ahead of the others, so the render time says nothing of it.
        predicted = client.self_id if client.predict and client.game.step else None
        if picture := picture_of(view, clock.render_time(), predicted):
            self._waiting.append((row, counts, picture))
        while self._waiting and self._waiting[0][2].time <= truth.newest:
            self._compare(truth, *self._waiting.popleft())

    def _tick_error(self, client: Client, clock_error: float) -> float:
        """How far the tick in progress is from where a perfect clock would have the client."""
        tick = core_of(client).state.last_tick
        if tick is None or not core_of(client).driver.attended:
            return math.nan
        target = (client.clock.now() + core_of(client).state.input_lead - clock_error) / tick.dt
        return min(max(target, tick.number), tick.number + 1) - target

    def _compare(self, truth: Truth, row: int, counts: bool, picture: Picture) -> None:
        errors = truth.errors(picture)
        if len(errors):
            self._series.samples.fill(row, "position_error", errors.max())
        if counts:
            self._shown += len(picture.ids)
            self._ghosts += len(picture.ids) - len(errors)
            if len(errors):
                self._errors.add(errors)

    def metrics(self) -> dict[str, float]:
        series, metrics = self._series, dict(self._totals)
        counts = self._counts.copy()
        for conn in self._served:
            counts.update(_server_counts(conn))
        if self._client is not None:
            counts.update(_client_counts(self._client))
        if "connect_time" in metrics:
            metrics["clock_steps"] = counts["clock_steps"]
            if self._rig.game.step is not None:
                metrics["corrections"] = counts["corrections"]
        if inputs := counts["applied"] + counts["missed"]:
            metrics["inputs_on_time"] = counts["applied"] / inputs
        for name in SAMPLED:
            values = series.samples.counted(name)
            metrics |= describe(name, np.abs(values) if name.endswith("_error") else values)
        # The series has each sample's worst entity; the metrics are over every entity.
        metrics |= self._errors.describe("position_error")
        if len(depths := series.samples.counted("buffer_depth")):
            metrics["starved"] = float(np.mean(depths < 0))
        if self._shown:
            metrics["ghosts"] = self._ghosts / self._shown
        if wanted := self._wanted.total:
            metrics["uptime"] = min(1.0, self._online.total / wanted)
            for way, traffic in (("down", series.down), ("up", series.up)):
                metrics[f"{way}_bytes"] = traffic.bytes
                metrics[f"{way}_byte_rate"] = traffic.bytes / wanted
                if traffic.sent:
                    metrics[f"{way}_loss"] = traffic.lost / traffic.sent
        return describe_own(series.own) | metrics


def _client_counts(client: Client) -> dict[str, int]:
    return {"clock_steps": client.clock.steps, "corrections": client.stats.corrections}


def _server_counts(conn: Connection) -> dict[str, int]:
    stats = conn.stats
    return {"applied": stats.inputs_applied, "missed": stats.inputs_missed}
