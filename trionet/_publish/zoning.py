"""The zones that each entity touches. A zone is numbered only on the axes that are not flat."""

import numpy as np
from numpy.typing import NDArray

from trionet._protocol.bits import Ints
from trionet._protocol.layout import PARENT
from trionet._schema.game import GameSchema
from trionet._world.frames import FrameBuilder, widened
from trionet._world.record import Record

Zone = tuple[int, ...]
ZoneRange = tuple[Zone, Zone]
"""The lowest and highest zone on each axis."""

BOUNDS = PARENT + 1
_FARTHEST = 2**52


class Zoning:
    def __init__(self, game: GameSchema, slots: FrameBuilder) -> None:
        self._slots = slots
        self._axes = [axis for axis, size in enumerate(game.grid.size) if size]
        self._sizes = [
            [game.grid.size[axis] * schema.numerics[0].scale for axis in self._axes]
            for schema in game.entities
        ]  # by type: of a zone, in steps of its position
        axes = len(self._axes)
        # These four are (axes, slots), and the last two have that for each of two corners.
        self._places: Ints = np.zeros((axes, 0), np.int64)
        self._steps: NDArray[np.float64] = np.zeros((axes, 0))
        self._reach: Ints = np.zeros((2, axes, 0), np.int64)  # less and plus the bounds
        self._zones: Ints = np.zeros((2, axes, 0), np.int64)
        self._bounded = False  # until an entity has bounds, the corners are the same
        self._zoned: Ints | None = None  # the frame that `_zones` is of

    def begin_block(self) -> None:
        slots, first = self._slots, self._places.shape[1]
        if self._axes and first < (count := len(slots.by_slot)):
            places = np.add.outer(self._axes, slots.slot_places[first:])
            steps = np.array([self._sizes[number] for number in slots.slot_types[first:]]).T
            self._places = np.concatenate([self._places, places], axis=1)
            self._steps = np.concatenate([self._steps, steps], axis=1)
            self._reach, self._zones = widened(self._reach, count), widened(self._zones, count)

    def note_bounds(self, record: Record) -> None:
        schema, bounds = record.store.schema, record.boxes[BOUNDS]
        if self._axes and not schema.everywhere and (bounds or self._bounded):
            scale = schema.numerics[0].scale
            reach = [round(min(bounds[a] * scale, _FARTHEST)) if bounds else 0 for a in self._axes]
            self._reach[:, :, record.slot] = [-steps for steps in reach], reach
            self._bounded, self._zoned = True, None

    def update(self) -> list[Record]:
        """Returns the entities whose zones have changed."""
        frame = self._slots.numbers
        if not self._axes or frame is self._zoned or not len(frame):
            return []
        # A slot that was in no frame lies past the end.
        self._zoned, corners = frame, frame.take(self._places, mode="clip")[None]
        if self._bounded:
            corners = corners + self._reach
        zones = np.floor(corners / self._steps).astype(np.int64)
        differs = (zones != self._zones[: len(zones)]).reshape(-1, zones.shape[2])
        moved = np.logical_or.reduce(differs).nonzero()[0]
        if len(moved):
            self._zones[:] = zones
        return [record for slot in moved.tolist() if (record := self._slots.by_slot[slot])]

    def where(self, record: Record) -> list[float]:
        """Its position in zones, as of the last frame and by the arithmetic that places it."""
        number, sizes = self._slots.numbers.item, self._sizes[record.store.number]
        return [number(record.place + axis) / sizes[n] for n, axis in enumerate(self._axes)]

    def zones_of(self, record: Record) -> ZoneRange | None:
        """None is everywhere."""
        if not self._axes or record.store.schema.everywhere:
            return None
        low, high = self._zones[:, :, record.slot].tolist()
        return tuple(low), tuple(high)
