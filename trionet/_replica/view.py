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
        self.reset()

    def reset(self) -> None:
        self._drawn = 0.0
        self._guesses: dict[int, Guess] = {}
        self._blends: dict[int, Blend] = {}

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
            index, states = track.index(whole_tick), track.states
            state = states[index]
            if index < 0 or state.boxes[ABSENT]:
                continue
            if state.boxes[PARENT] is not None:
                parents[key] = state.boxes[PARENT]
            later = states[index + 1] if index + 1 < len(states) else None
            fading, values = key in guesses or key in blends, None
            if later is not None and later.boxes is not OUT_OF_VIEW:
                moving = tick > state.until and not state.same_numbers(later)
                if moving and not is_jump(state.boxes, later.boxes):
                    share = (tick - state.until) / (later.tick - state.until)
                    if positions_only and not fading:
                        drawn[key] = track.layout.position(
                            state.table, state.row, later.table, later.row, share
                        )
                        continue
                    values = track.between(state, later, share)
            elif tick > track.known() or tick > state.until:
                guess = self._guesses[key] = _guess(states[index - 1] if index else None, state)
                values = self._carry_on(track, guess) if guess[0] else None
            if fading:
                values = self._blend(track, state, values, guesses.get(key), blends.get(key))
            entity = track.entity(state) if values is None else track.layout.entity(values)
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
                coming = [s for s in track.states if s.tick > tick and not s.boxes[ABSENT]]
                entity = track.entity(coming[0])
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
        tick, boxes = self._drawn, state.boxes
        if guess is not None and (
            guess == self._guesses.get(track.id)
            or (values is None and guess[0] is None and guess[1].same_numbers(state))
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
        self._blends[track.id] = blend
        return blend.apply(actual, tick)


def _guess(before: State | None, last: State) -> Guess:
    if before is None or last.until > last.tick or before.same_numbers(last):
        return None, last
    return None if is_jump(before.boxes, last.boxes) else before, last
