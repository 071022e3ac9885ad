"""Chunks that need several datagrams. Only their missing pieces are sent again.

A fresh copy each block would be all or nothing, and on a thin link always nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

RETRY_SECONDS = 0.2
GIVE_UP_SECONDS = 0.9
"""Less than the time for which a client keeps pieces."""

MOST_TRANSFERS = 64

R = TypeVar("R")


@dataclass(slots=True, eq=False)
class Transfer(Generic[R]):
    receipt: R
    missing: dict[int, bytes]
    began: int
    sent: int


@dataclass(slots=True)
class Piece(Generic[R]):
    transfer: Transfer[R]
    index: int


class Transfers(Generic[R]):
    def __init__(self, tick_rate: float) -> None:
        self._retry = RETRY_SECONDS * tick_rate
        self._give_up = GIVE_UP_SECONDS * tick_rate
        self.open: list[Transfer[R]] = []

    def begin(self, receipt: R, bodies: list[bytes], tick: int) -> Iterator[tuple[bytes, Piece[R]]]:
        transfer = Transfer(receipt, dict(enumerate(bodies)), tick, tick)
        self.open = [*self.open[1 - MOST_TRANSFERS :], transfer]
        return ((body, Piece(transfer, index)) for index, body in enumerate(bodies))

    def due(self, tick: int, budget: int) -> list[tuple[bytes, Piece[R]]]:
        """The pieces to send again, up to about `budget` bytes."""
        self.open = [t for t in self.open if t.missing and tick - t.began < self._give_up]
        pieces = []
        for transfer in self.open:
            if budget > 0 and tick - transfer.sent >= self._retry:
                transfer.sent = tick
                pieces += [(body, Piece(transfer, n)) for n, body in transfer.missing.items()]
                budget -= sum(map(len, transfer.missing.values()))
        return pieces

    def delivered(self, piece: Piece[R]) -> R | None:
        """The receipt, if this was the last piece missing."""
        transfer = piece.transfer
        last = transfer.missing.pop(piece.index, None) is not None and not transfer.missing
        return transfer.receipt if last else None
