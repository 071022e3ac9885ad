"""The reference workload and its variants."""

import functools
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pydantic

import trionet
from trionet.sim._lab.wander import Wander

ZONE = 32
SEND_RATE = 20


class Body(trionet.Entity):
    pass


@functools.cache
def body_types(count: int) -> list[type[Body]]:
    """Types that differ only in name."""
    return [Body, *(pydantic.create_model(f"Body{n}", __base__=Body) for n in range(1, count))]


class Stick(trionet.Input):
    x: float = 0.0
    z: float = 0.0


@dataclass(frozen=True)
class Case:
    name: str
    entities: int = 2000
    clients: int = 100
    size: float = 512
    tick_rate: int = 60
    moving: float = 1.0
    rtts: tuple[float, float] = (0.1, 0.1)  # the clients' round trips are spread between these
    loss: float = 0.0  # each way
    erratic: bool = False
    hidden: float = 0.0
    inputs: bool = False
    bandwidth: float | None = None
    crowded: bool = False  # every client watches the middle
    zoned: bool = True
    types: int = 1
    rooms: int = 0  # if any, the clients are shared among them, and each has all the entities

    def game(self) -> trionet.Game:
        return trionet.Game(
            entities=body_types(self.types),
            input=Stick if self.inputs else None,
            tick_rate=self.tick_rate,
            send_rate=SEND_RATE,
            zones=trionet.Zones(size=(ZONE, 0, ZONE)) if self.zoned else None,
        )

    def movement(self) -> Wander:
        kind = Erratic if self.erratic else Wander
        return kind(self.entities, self.size, seed=1, moving=self.moving)

    def rtt(self, client: int) -> float:
        low, high = self.rtts
        return low + (high - low) * client / max(self.clients - 1, 1)

    def hidden_from(self, client: int) -> Iterator[int]:
        """Rows. Each hidden entity is hidden from a tenth of the players, drawn anew for each."""
        draw = random.Random(client)
        rows = range(self.entities - round(self.hidden * self.entities), self.entities)
        return (row for row in rows if draw.random() < 0.1)

    def scaled(self, share: float) -> "Case":
        """A smaller world of the same density."""
        return replace(
            self,
            entities=round(self.entities * share),
            clients=max(round(self.clients * share), 1),
            size=self.size if self.crowded else self.size * share**0.5,
        )


CASES = {
    case.name: case
    for case in (
        Case("reference"),
        Case("20hz", tick_rate=20),
        Case("tenth-moving", moving=0.1),
        Case("still", moving=0.0),
        Case("spread", rtts=(0.02, 0.3), loss=0.02),
        Case("large", entities=10_000, clients=500, size=1152),
        Case("crowded", size=3 * ZONE, crowded=True, bandwidth=500_000),
        Case("erratic", erratic=True),
        Case("hidden", hidden=0.1),
        Case("inputs", inputs=True),
    )
}


class Erratic(Wander):
    """Each tick, a new random acceleration of about 20 m/s² on each axis. At most 10 m/s."""

    def step(self, dt: float) -> None:
        if not hasattr(self, "_velocity"):
            self._velocity = self._random.normal(0, 3, (len(self.position), 2))
        velocity, flat = self._velocity, self.position[:, ::2]
        velocity += self._random.normal(0, 20 * dt, velocity.shape)
        velocity /= np.maximum(np.hypot(*velocity.T) / 10, 1)[:, None]
        velocity[(flat + velocity * dt < 0) | (flat + velocity * dt > self._size)] *= -1
        flat += velocity * dt
        half = np.arctan2(*velocity.T) / 2
        self.rotation[:, 1], self.rotation[:, 3] = np.sin(half), np.cos(half)


def _shares(movement: Wander, types: int) -> Iterator[tuple[type[Body], slice]]:
    edges = [len(movement.position) * n // types for n in range(types + 1)]
    return zip(body_types(types), itertools.starmap(slice, itertools.pairwise(edges)), strict=True)


def populate(world: trionet.World, movement: Wander, types: int = 1) -> list[Any]:
    positions, turns = movement.position.tolist(), movement.rotation.tolist()
    return [
        world.spawn(kind(position=position, rotation=turn))
        for kind, rows in _shares(movement, types)
        for position, turn in zip(positions[rows], turns[rows], strict=True)
    ]


def write(world: trionet.World, movement: Wander, types: int = 1) -> None:
    for kind, rows in _shares(movement, types):
        table = world.table(kind)
        table.position, table.rotation = movement.position[rows], movement.rotation[rows]
