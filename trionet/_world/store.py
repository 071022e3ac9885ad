"""One entity type's numbers: the columns that the game writes, checked and quantised each tick."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trionet._protocol import rotation
from trionet._schema.schema import Numeric, Schema
from trionet._world.record import Record
from trionet._world.table import Table

Ints = NDArray[np.int64]

_DTYPES = {"int": np.int64, "enum": np.int64, "bool": np.bool_}
_FIRST_CAPACITY = 16


class Store:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.numerics = {numeric.name: numeric for numeric in schema.numerics}
        self.records: list[Record] = []  # by row
        self.by_slot: list[Record | None] = []
        self.columns: dict[str, NDArray[Any]] = {
            numeric.name: np.zeros(
                (_FIRST_CAPACITY, *numeric.shape), _DTYPES.get(numeric.kind, np.float64)
            )
            for numeric in schema.numerics
        }
        # As `columns` stood at the last frame: what a bad value falls back to.
        self.saved = {name: column.copy() for name, column in self.columns.items()}
        self.frame: Ints = np.zeros((sum(n.width for n in schema.numerics), 0), np.int64)
        """(columns, slots), quantised. Replaced, never changed, so history can share it."""
        self._slots: Ints = np.zeros(_FIRST_CAPACITY, np.int64)  # by row
        self._free_slots: list[int] = []
        self._spawned = False
        self._in_slot_order = True  # until the first despawn
        self._table: Table | None = None

    def add(self, record: Record, values: dict[str, Any]) -> None:
        self._expire_table()
        record.row = len(self.records)
        if record.row == len(self._slots):
            self._slots = _doubled(self._slots)
            for arrays in (self.columns, self.saved):
                arrays.update({name: _doubled(array) for name, array in arrays.items()})
        if not self._free_slots:
            self._free_slots.append(len(self.by_slot))
            self.by_slot.append(None)
        record.slot = self._slots[record.row] = self._free_slots.pop()
        self.by_slot[record.slot] = record
        self.records.append(record)
        for name, numeric in self.numerics.items():
            self.write(numeric, record.row, values[name])
            self.saved[name][record.row] = self.columns[name][record.row]
        self._spawned = True

    def remove(self, record: Record) -> None:
        """Give the record's row to the last one. Its slot keeps its last frame until released."""
        self._expire_table()
        self._in_slot_order = False
        last = self.records.pop()
        if last is not record:
            for array in (*self.columns.values(), *self.saved.values(), self._slots):
                array[record.row] = array[last.row]
            self.records[record.row] = last
            last.row = record.row

    def release(self, record: Record) -> None:
        self.by_slot[record.slot] = None
        self._free_slots.append(record.slot)

    def read(self, numeric: Numeric, row: int) -> Any:
        value = self.columns[numeric.name][row].tolist()
        if numeric.shape:
            return tuple(value)
        return numeric.members.get(value, value) if numeric.members else value

    def write(self, numeric: Numeric, row: int, value: Any) -> None:
        self.columns[numeric.name][row] = getattr(value, "value", value)

    def table(self) -> Table:
        if self._table is None:
            count = len(self.records)
            ids = np.fromiter((record.id for record in self.records), np.int64, count)
            columns = {name: column[:count] for name, column in self.columns.items()}
            self._table = Table(self.schema.name, ids, columns)
        return self._table

    def commit(self, report: Callable[[Record, str, str], None]) -> Ints:
        """The next frame. Each bad value is reported, and its last good one put back."""
        count, first, frame = len(self.records), 0, self.frame
        for name, numeric in self.numerics.items():
            column, saved = self.columns[name][:count], self.saved[name][:count]
            if count and (self._spawned or _differ(column, saved)):
                for row in _bad_rows(numeric, column):
                    report(self.records[row], name, numeric.fault(self.read(numeric, row)) or "")
                    column[row] = saved[row]
                saved[:] = column
                if frame is self.frame:
                    frame = widened(frame, len(self.by_slot))
                targets = frame[first : first + numeric.width]
                if self._in_slot_order:
                    _quantise(numeric, column, targets[:, :count])
                else:
                    _quantise(numeric, column, numbers := np.empty((len(targets), count), np.int64))
                    for target, source in zip(targets, numbers, strict=True):
                        target[self._slots[:count]] = source
            first += numeric.width
        self.frame, self._spawned = frame, False
        return frame

    def _expire_table(self) -> None:
        if self._table is not None:
            self._table._expire()
            self._table = None


def widened(array: Ints, slots: int, fill: int = 0) -> Ints:
    """A copy whose last axis has at least this many slots."""
    if array.shape[-1] >= slots:
        return array.copy()
    result = np.full((*array.shape[:-1], slots), fill, array.dtype)
    result[..., : array.shape[-1]] = array
    return result


def _doubled(array: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([array, np.zeros_like(array)])


def _differ(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """Where most rows move, the first few tell."""
    return a[:16].tobytes() != b[:16].tobytes() or a.tobytes() != b.tobytes()


def _bad_rows(numeric: Numeric, column: NDArray[Any]) -> list[int]:
    if numeric.kind == "bool":
        return []
    good: Any
    if numeric.members:
        good = np.isin(column, list(numeric.members))
    elif numeric.low <= column.min() and column.max() <= numeric.high:  # false for NaN
        if numeric.kind != "rotation":
            return []
        good = rotation.squared_lengths(column) >= 1e-12
    else:
        good = ((column >= numeric.low) & (column <= numeric.high)).reshape(len(column), -1)
        good = good.all(axis=1)
        if numeric.kind == "rotation":
            good[good] = rotation.squared_lengths(column[good]) >= 1e-12
    return [] if good.all() else np.flatnonzero(~good).tolist()


def _quantise(numeric: Numeric, column: NDArray[Any], out: Ints) -> None:
    """(rows, ...) values to (width, rows) whole numbers."""
    if numeric.kind == "rotation":
        rotation.quantise(column, out)
    elif numeric.smooth:
        out[:] = np.rint(column * numeric.scale).T
        if numeric.step_range:
            out.clip(*numeric.step_range, out=out)
    else:
        out[:] = column.T
