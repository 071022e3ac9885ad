"""The replica at any moment between ticks: interpolated, or guessed where nothing has arrived."""

from bisect import bisect_right
from typing import Any

from trionet._protocol.layout import ABSENT, Boxes, Row, is_jump
from trionet._replica.blend import Blend
from trionet._replica.replica import Replica
from trionet._replica.track import OUT_OF_VIEW, State, Track, without_orphans

BLEND_SECONDS = 0.2
"""How long a wrong guess takes to fade."""

Guess = tuple[State | None, State]
"""The two states along which an entity is carried on. With only the last, it stands still."""


class View:
    def __init__(self, replica: Replica, tick_rate: float, max_extrapolation: float) -> None:
        self._replica = replica
        self._reach = max_extrapolation * tick_rate
        self._blend_ticks = BLEND_SECONDS * tick_rate
        self.reset()

    def reset(self) -> None:
        self._drawn = 0.0
        self._guesses: dict[int, Guess] = {}
        self._blends: dict[int, Blend] = {}

    def at(self, tick: float) -> dict[int, Any]:
        guesses, blends = self._guesses, self._blends
        if tick - self._drawn > 2 * self._blend_ticks:
            guesses, blends = {}, {}  # nobody saw them lately, so there is nothing to continue
        self._drawn, self._guesses, self._blends = tick, {}, {}
        entities = {}
        for key, track in self._replica.tracks.items():
            ticks, layout = track.ticks, track.layout
            index = bisect_right(ticks, tick) - 1
            if index < 0 or (boxes := track.boxes[index])[ABSENT]:
                continue
            row, values = track.rows[index], None
            if index + 1 < len(ticks) and track.boxes[index + 1] is not OUT_OF_VIEW:
                until, ahead = track.untils[index], track.rows[index + 1]
                if tick > until and row != ahead and not is_jump(boxes, track.boxes[index + 1]):
                    share = (tick - until) / (ticks[index + 1] - until)
                    values = layout.between(key, row, ahead, boxes, share)
            elif tick > track.known() or tick > track.untils[index]:
                guess = self._guesses[key] = _guess(track, index)
                values = self._carry_on(track, guess) if guess[0] else None
            if key in guesses or key in blends:
                values = self._blend(track, row, boxes, values, guesses.get(key), blends.get(key))
            entities[key] = track.entity(row, boxes) if values is None else layout.entity(values)
        # The player's own entity and its parents do not wait for render time to reach their spawn.
        own = self._replica.own.entity_id
        while own and (early := self._replica.tracks.get(own)) and early.present:
            if own not in entities:
                first = bisect_right(early.ticks, tick)
                first = next(
                    n for n in range(first, len(early.ticks)) if not early.boxes[n][ABSENT]
                )
                entities[own] = early.entity(early.rows[first], early.boxes[first])
            own = entities[own].parent if entities[own].parent not in entities else None
        return without_orphans(entities)

    def _carry_on(self, track: Track, guess: Guess) -> dict[str, Any]:
        before, last = guess
        if before is None:
            return track.values(last)
        share = 1 + min(self._drawn - last.tick, self._reach) / (last.tick - before.until)
        return track.layout.mix(track.values(before), track.values(last), share)

    def _blend(
        self,
        track: Track,
        row: Row,
        boxes: Boxes,
        values: dict[str, Any] | None,
        guess: Guess | None,
        blend: Blend | None,
    ) -> dict[str, Any] | None:
        """When news replaces a guess, start from where the guess would have been drawn."""
        tick = self._drawn
        if guess is not None and (
            guess == self._guesses.get(track.id)
            or (values is None and guess[0] is None and guess[1].row == row)
        ):
            guess = None  # it still stands, or it was right
        if (guess is None and blend is None) or is_jump(blend.boxes if blend else boxes, boxes):
            return values
        actual = values or track.layout.values(track.id, row, boxes)
        if guess is not None and not is_jump(guess[1].boxes, boxes):
            shown = self._carry_on(track, guess)
            shown = blend.apply(shown, tick) if blend else shown
            blend = Blend(shown, actual, tick, self._blend_ticks, boxes)
        if blend is None or blend.over(tick):
            return values
        self._blends[track.id] = blend
        return blend.apply(actual, tick)


def _guess(track: Track, index: int) -> Guess:
    last = track.state(index)
    if index and last.until == last.tick:
        before = track.state(index - 1)
        if before.row != last.row and not is_jump(before.boxes, last.boxes):
            return before, last
    return None, last
