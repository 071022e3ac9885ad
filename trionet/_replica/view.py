"""The replica at any moment between ticks: interpolated, or guessed where nothing has arrived."""

import math
from typing import Any

from trionet._protocol.layout import ABSENT, PARENT, is_jump
from trionet._replica.blend import Blend
from trionet._replica.replica import Replica
from trionet._replica.track import OUT_OF_VIEW, State, Track, remove_orphans

BLEND_SECONDS = 0.2
"""How long a wrong guess takes to fade."""

Guess = tuple[State | None, State]
"""The two states along which an entity is carried on. With only the last, it stands still."""


class View:
    def __init__(self, replica: Replica, tick_rate: float, max_extrapolation: float) -> None:
        self._replica = replica
        self._reach = max_extrapolation * tick_rate
        self._blend_ticks = BLEND_SECONDS * tick_rate
        self.leaves_predicted = False
        """Whether the caller draws the entities of predicted types, which `at` gives as None."""
        self.reset()

    def reset(self) -> None:
        self._drawn = 0.0
        self._guesses: dict[Track, Guess] = {}
        self._blends: dict[Track, Blend] = {}

    def at(self, tick: float) -> dict[int, Any]:
        return self._draw(tick, False)

    def positions(self, tick: float) -> dict[int, tuple[float, ...]]:
        """The positions of `at(tick)`, at a fraction of its cost."""
        return self._draw(tick, True)

    def _draw(self, tick: float, positions_only: bool) -> dict[int, Any]:
        guesses, blends = self._guesses, self._blends
        if tick - self._drawn > 2 * self._blend_ticks:
            guesses, blends = {}, {}  # nobody saw them lately, so there is nothing to continue
        self._drawn, self._guesses, self._blends = tick, {}, {}
        drawn: dict[int, Any] = {}
        parents: dict[int, int] = {}
        whole_tick = math.floor(tick)
        for key, track in self._replica.tracks.items():
            index = track.index(whole_tick)
            if index < 0 or (boxes := track.boxes[index])[ABSENT]:
                continue
            if boxes[PARENT] is not None:
                parents[key] = boxes[PARENT]
            layout, table, row = track.layout, track.tables[index], track.rows[index]
            if self.leaves_predicted and layout.schema.predicted:
                drawn[key] = None  # it still counts as a parent
                continue
            fading, values = track in guesses or track in blends, None
            if (
                index + 1 < len(track.ticks)
                and (later := track.boxes[index + 1]) is not OUT_OF_VIEW
            ):
                until, ahead, to = (
                    track.untils[index],
                    track.tables[index + 1],
                    track.rows[index + 1],
                )
                if tick > until and not table.same(row, ahead, to) and not is_jump(boxes, later):
                    next_tick = track.ticks[index + 1]
                    share = (tick - until) / (next_tick - until)
                    if positions_only and not fading:
                        drawn[key] = layout.position(table, row, ahead, to, share)
                        continue
                    values = layout.between(key, table, row, ahead, to, boxes, share)
            elif tick > track.known() or tick > track.untils[index]:
                guess = self._guesses[track] = _guess(track, index)
                values = self._carry_on(track, guess) if guess[0] else None
            if fading:
                state = track.state(index)
                values = self._blend(track, state, values, guesses.get(track), blends.get(track))
            entity: Any = track.entity(index) if values is None else layout.entity(values)
            drawn[key] = entity.position if positions_only else entity
        self._add_own(drawn, parents, whole_tick, positions_only)
        remove_orphans(drawn, parents)
        return drawn

    def _add_own(
        self, drawn: dict[int, Any], parents: dict[int, int], tick: int, positions_only: bool
    ) -> None:
        """The player's entity and its parents do not wait for render time to reach their spawn."""
        key = self._replica.own.entity_id
        while key and (track := self._replica.tracks.get(key)) and track.present:
            if key not in drawn:
                first = track.index(tick) + 1
                while track.boxes[first][ABSENT]:
                    first += 1
                entity: Any = track.entity(first)
                drawn[key] = entity.position if positions_only else entity
                if entity.parent is not None:
                    parents[key] = entity.parent
            key = parents.get(key) if parents.get(key) not in drawn else None

    def _carry_on(self, track: Track, guess: Guess) -> dict[str, Any]:
        before, last = guess
        if before is None:
            return track.values(last)
        share = 1 + min(self._drawn - last.tick, self._reach) / (last.tick - before.until)
        return track.layout.mix(track.values(before), track.values(last), share)

    def _blend(
        self,
        track: Track,
        state: State,
        values: dict[str, Any] | None,
        guess: Guess | None,
        blend: Blend | None,
    ) -> dict[str, Any] | None:
        """When news replaces a guess, start from where the guess would have been drawn."""
        tick, row, boxes = self._drawn, state.row, state.boxes
        if guess is not None and (
            guess == self._guesses.get(track)
            or (values is None and guess[0] is None and guess[1].row == row)
        ):
            guess = None  # it still stands, or it was right
        if (guess is None and blend is None) or is_jump(blend.boxes if blend else boxes, boxes):
            return values
        actual = values or track.values(state)
        if guess is not None and not is_jump(guess[1].boxes, boxes):
            shown = self._carry_on(track, guess)
            shown = blend.apply(shown, tick) if blend else shown
            blend = Blend(shown, actual, tick, self._blend_ticks, boxes)
        if blend is None or blend.over(tick):
            return values
        self._blends[track] = blend
        return blend.apply(actual, tick)


def _guess(track: Track, index: int) -> Guess:
    last = track.state(index)
    if index and last.until == last.tick:
        before = track.state(index - 1)
        if before.row != last.row and not is_jump(before.boxes, last.boxes):
            return before, last
    return None, last
