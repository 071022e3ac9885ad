"""Holds a client's events until the view shows their tick, and the entities of that tick."""

import math
from collections import deque
from typing import NamedTuple

from trionet._replica.replica import Replica
from trionet._schema.message import Message

PARTIAL_SECONDS = 0.5
"""How much newer state, none of it whole, an event waits through. A thin link may send no other."""

SILENT_SECONDS = 3.0
"""How long after its moment an event waits, if no state comes at all."""


class _Held(NamedTuple):
    tick: int
    with_state: bool
    message: Message
    cost: int


class Reach(NamedTuple):
    """How far a view had got: its tick, and the last one whose entities it had."""

    drawn: float
    known: float


EVERYTHING = Reach(math.inf, math.inf)


class EventQueue:
    def __init__(self, replica: Replica, tick_rate: float) -> None:
        self._replica = replica
        self._rate = tick_rate
        self._held: deque[_Held] = deque()  # in order of tick
        self._cost = 0
        self._asked_at = -math.inf  # these two on the host's clock
        self._viewed: tuple[float, Reach] | None = None

    def reset(self) -> None:
        self._held.clear()
        self._cost, self._viewed = 0, None

    def add(self, tick: int, with_state: bool, message: Message, cost: int, capacity: int) -> int:
        """Returns how many of the oldest were dropped to make room."""
        self._held.append(_Held(tick, with_state, message, cost))
        self._cost += cost
        count = len(self._held)
        while self._cost > capacity and len(self._held) > 1:
            self._cost -= self._held.popleft().cost
        return count - len(self._held)

    def note_view(self, local: float, tick: float) -> None:
        self._viewed = local, self._reach(tick)

    def reach(self, local: float, tick: float) -> Reach:
        """That of this frame's view, whether the game has just taken it or is about to.

        A view belongs to the call that it is nearer to: this one, or the one before.
        """
        asked_at, self._asked_at = self._asked_at, local
        if self._viewed is not None:
            viewed_at, reach = self._viewed
            if local - viewed_at < min(viewed_at - asked_at, 0.25):
                return reach
        return self._reach(tick)

    def pop(self, reach: Reach) -> Message | None:
        if not self._held:
            return None
        event = self._held[0]
        if event.tick > (reach.known if event.with_state else reach.drawn):
            return None
        self._cost -= self._held.popleft().cost
        return event.message

    def _reach(self, tick: float) -> Reach:
        replica, rate = self._replica, self._rate
        known = max(replica.newest - PARTIAL_SECONDS * rate, tick - SILENT_SECONDS * rate)
        # What a lost block would have brought shows from the first tick of the next whole one.
        for first, last in reversed(replica.whole_blocks):
            if first <= tick:
                known = max(known, last)
                break
        return Reach(tick, min(tick, known))
