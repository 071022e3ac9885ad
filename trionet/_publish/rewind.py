"""The world as one player saw it a moment ago, rebuilt as that player's view built it."""

from bisect import bisect_right
from collections import ChainMap
from collections.abc import Iterator, Mapping
from typing import Any

from trionet._protocol.layout import ABSENT, PARENT, is_jump
from trionet._publish.blocks import Blocks
from trionet._publish.pages import Box, layout_for
from trionet._world.record import Record
from trionet._world.state import WorldFrame


class PastWorld(Mapping[int, Any]):
    """Read-only entities by id, each built when it is asked for."""

    def __init__(self, blocks: Blocks, tick: float, player: int, view: Box | None) -> None:
        frames = list(blocks.recent)
        index = max(bisect_right(frames, tick, key=lambda frame: frame.tick) - 1, 0)
        self._frames = frames[index : index + 2]
        self._tick = tick
        self._player = player
        self._records: dict[int, Record] = {}
        if view is None or not frames:
            return
        pages = blocks.directory.visible(player, view)
        living = blocks.world.records
        nearby = [living[key] for page in pages.values() for key in page.weights if key in living]
        dead = [record for frame in frames[index + 1 :] for record in frame.died]
        dead += blocks.world.died
        for record in dead:
            if (
                record.pages
                and (place := record.pages[0].place).admits(player)
                and place.touches(view)
            ):
                nearby.append(record)
        then = frames[index].tick
        everyone = ChainMap(living, {record.id: record for record in dead})
        for record in nearby:
            if record.box_at(ABSENT, then) is None:
                # With its parents of that moment, wherever they are now: they give it its place.
                line = [record]
                while (parent := line[-1].box_at(PARENT, then)) is not None:
                    line.append(everyone[parent])
                if all(member.pages for member in line):
                    self._records |= {member.id: member for member in line}

    def __iter__(self) -> Iterator[int]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, entity_id: int) -> Any:
        record = self._records[entity_id]
        layout = layout_for(record, self._player)

        def values(frame: WorldFrame, boxes: tuple[Any, ...]) -> dict[str, Any]:
            row = frame.numbers[record.store][layout.source_columns, record.slot]
            return layout.values(entity_id, tuple(row.tolist()), boxes)

        first, last = self._frames[0], self._frames[-1]
        boxes, later = record.boxes_at(first.tick), record.boxes_at(last.tick)
        result = values(first, boxes)
        if first.tick < self._tick < last.tick and not (later[ABSENT] or is_jump(boxes, later)):
            share = (self._tick - first.tick) / (last.tick - first.tick)
            result = layout.mix(result, values(last, later), share)
        return layout.entity(result)
