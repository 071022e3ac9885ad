"""Everything that can be measured, by name. Each run gives a dict of figures."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import trionet
from trionet._bench.against import client, simulated
from trionet._bench.meter import Meter
from trionet._bench.replication import server
from trionet._bench.replication.workload import CASES, Case

ROOMS = 20
ROOM = Case("room", entities=40, clients=8, size=64, inputs=True, zoned=False)
ONE_TYPE = Case("one-type", entities=250, clients=1, size=128, zoned=False)
MANY_TYPES = replace(ONE_TYPE, name="25-types", types=25)


@dataclass(frozen=True)
class Settings:
    seconds: float
    speed: float = 1.0
    scale: float = 1.0
    seed: int = 0
    meter: Meter = field(default_factory=Meter)


def _server(case: Case, settings: Settings) -> dict[str, Any]:
    return server.measure(case, settings.seconds, settings.speed, meter=settings.meter)


def _scaled_server(case: Case, settings: Settings) -> dict[str, Any]:
    return _server(case.scaled(settings.scale), settings)


def _rooms(settings: Settings) -> dict[str, Any]:
    if not hasattr(trionet, "RoomType"):
        return {"missing": "this trionet has no rooms"}
    rooms = max(round(ROOMS * settings.scale), 1)
    figures = _server(replace(ROOM, rooms=rooms, clients=rooms * ROOM.clients), settings)
    return figures | {"cpu": figures["cpu"] / rooms}


def _client(case: Case, settings: Settings) -> dict[str, Any]:
    return client.measure(case, settings.seconds, settings.speed, settings.meter)


def _simulation(clients: int, settings: Settings) -> dict[str, Any]:
    return simulated.speed(clients, 2 * settings.seconds, settings.meter)


def _quality(settings: Settings) -> dict[str, Any]:
    return simulated.quality(6 * settings.seconds, settings.seed)


RUNS: dict[str, Callable[[Settings], dict[str, Any]]] = {
    **{name: partial(_scaled_server, case) for name, case in CASES.items()},
    "room": partial(_server, ROOM),
    "rooms": _rooms,
    "one-type-server": partial(_server, ONE_TYPE),
    "25-types-server": partial(_server, MANY_TYPES),
    "one-type-client": partial(_client, ONE_TYPE),
    "25-types-client": partial(_client, MANY_TYPES),
    "sim-1": partial(_simulation, 1),
    "sim-8": partial(_simulation, 8),
    "quality": _quality,
}
