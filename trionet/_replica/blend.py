"""Hides a jump in an entity's position and rotation, by letting the difference fade."""

import math
from typing import Any

from trionet._protocol.layout import Boxes, mix_rotations


class Blend:
    """Starts by showing `shown` where the truth is `actual`, and shows the truth from `end`."""

    __slots__ = ("_end", "_length", "_offset", "_turn", "boxes")

    def __init__(
        self,
        shown: dict[str, Any],
        actual: dict[str, Any],
        start: float,
        length: float,
        boxes: Boxes,
    ) -> None:
        self.boxes = boxes  # a jump from these ends the blend
        self._end, self._length = start + length, length
        self._offset = [a - b for a, b in zip(shown["position"], actual["position"], strict=True)]
        self._turn: Any
        if len(self._offset) == 2:
            self._turn = math.remainder(shown["angle"] - actual["angle"], math.tau)
        else:
            near = mix_rotations(actual["rotation"], shown["rotation"], 1.0)
            self._turn = [a - b for a, b in zip(near, actual["rotation"], strict=True)]

    def over(self, now: float) -> bool:
        return now >= self._end

    def apply(self, actual: dict[str, Any], now: float) -> dict[str, Any]:
        left = min(max((self._end - now) / self._length, 0.0), 1.0)
        shown = actual.copy()
        pairs = zip(actual["position"], self._offset, strict=True)
        shown["position"] = tuple([x + offset * left for x, offset in pairs])
        if len(self._offset) == 2:
            shown["angle"] += self._turn * left
        else:
            parts = [x + t * left for x, t in zip(actual["rotation"], self._turn, strict=True)]
            norm = math.hypot(*parts) or 1.0
            shown["rotation"] = tuple([part / norm for part in parts])
        return shown
