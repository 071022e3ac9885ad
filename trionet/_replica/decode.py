"""Reads one chunk against the client's earlier copies of its page. The inverse of `encode`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from trionet._errors import MalformedError
from trionet._protocol import chunk
from trionet._protocol.bits import HIGHEST_ORDER
from trionet._protocol.cbor import decode_untrusted
from trionet._protocol.chunk import FOREVER, NEVER
from trionet._protocol.layout import ABSENT, Boxes, Layout, Row
from trionet._protocol.reader import UntrustedReader

_Index = Annotated[StrictInt, Field(ge=0)]
_ENTRIES = TypeAdapter(list[tuple[_Index, _Index, _Index, Any]])


class Version(NamedTuple):
    """A page as of the last frame of one block."""

    tick: int
    layout: Layout | None  # None if it is empty
    ids: list[int]
    rows: list[Row]
    boxes: list[Boxes]


class Chunk(NamedTuple):
    page: int
    baseline: int
    older: int  # the older of the baselines that it names
    version: Version
    updates: list[tuple[int, Sequence[Row], Sequence[Boxes]]]
    """For each entity that was sent: its id, and its values in each frame."""


class MissingBaseline(Exception):
    """The chunk came so late that its baseline is gone. Nobody's fault."""


def parse_untrusted_chunk(
    reader: UntrustedReader,
    ticks: list[int],
    layouts: Sequence[Layout],
    version_at: Callable[[int, int], Version],
) -> Chunk:
    read, tick = reader.number, ticks[-1]
    page = read(chunk.PAGE_ORDER, chunk.MOST_PAGES)
    age = read(chunk.AGE_ORDER, chunk.LONGEST_AGE)
    baseline, older, gap = NEVER, None, 0
    if age:
        baseline, gap = tick - age, read(chunk.GAP_ORDER, chunk.LONGEST_AGE)
        base = version_at(page, baseline)
        older = version_at(page, baseline - gap) if gap else None
        layout = base.layout
        if layout is None or baseline >= ticks[0] or (older and older.layout is not layout):
            raise MalformedError("a chunk names an impossible baseline")
    else:
        layout = layouts[read(chunk.COUNT_ORDER, len(layouts) - 1)]
        base = Version(NEVER, None, [], [], [])
    has_boxes = read(chunk.COUNT_ORDER, 1)
    ids, rows, boxes, changed, added = _read_members(reader, base, delta=age > 0)

    columns = len(layout.columns)
    masks = [read(columns - 1, (1 << columns) - 1) for count in (changed, added) if count]
    orders = iter(
        reader.numbers(
            sum(map(int.bit_count, masks)) * len(ticks), chunk.ORDER_ORDER, HIGHEST_ORDER
        )
    )
    frames: list[Sequence[Row]] = []  # by sent row
    if changed:
        before = [rows[index] for index in changed]
        earlier = before
        if older is not None and older.ids is ids:
            earlier = [older.rows[index] for index in changed]
        elif older is not None:
            known = dict(zip(older.ids, older.rows, strict=True))
            earlier = [known.get(ids[index], rows[index]) for index in changed]
        frames += _read_section(
            reader, layout, masks[0], orders, _slopes(ticks, age, gap), before, earlier
        )
    if added:
        zeros = [(0,) * columns] * added
        frames += _read_section(
            reader, layout, masks[-1], orders, _slopes(ticks, 0, 0), zeros, zeros
        )
        changed += range(len(rows), len(rows) + added)
        rows += zeros
        boxes += [(None,) * layout.box_count] * added
    boxes_by_frame = [[boxes[index]] * len(ticks) for index in changed]
    reader.take(0)
    if has_boxes:
        _read_boxes(reader, layout, boxes_by_frame)
    if layout.required:
        _check_required(layout, boxes_by_frame)

    updates: list[tuple[int, Sequence[Row], Sequence[Boxes]]] = []
    for index, its_rows, its_boxes in zip(changed, frames, boxes_by_frame, strict=True):
        rows[index], boxes[index] = its_rows[-1], its_boxes[-1]
        updates.append((ids[index], its_rows, its_boxes))
    version = Version(tick, layout if ids else None, ids, rows, boxes)
    return Chunk(page, baseline, baseline - gap, version, updates)


def _read_members(
    reader: UntrustedReader, base: Version, *, delta: bool
) -> tuple[list[int], list[Row], list[Boxes], list[int], int]:
    """The page's ids; the rows and boxes of those kept; which of these changed; how many came."""
    read = reader.number
    removed = read(chunk.COUNT_ORDER, len(base.ids)) if delta else 0
    listed = read(chunk.COUNT_ORDER, len(base.ids) - removed + 1) if delta else 0
    added = read(chunk.COUNT_ORDER, chunk.MOST_ROWS - len(base.ids) + removed)
    ids, rows, boxes = base.ids, base.rows.copy(), base.boxes.copy()
    if removed:
        ids = ids.copy()
        gone = {read(chunk.INDEX_ORDER, len(ids) - 1) for _ in range(removed)}
        if len(gone) < removed:
            raise MalformedError("a chunk removes an entity twice")
        for index in sorted(gone, reverse=True):
            del ids[index], rows[index], boxes[index]
    changed = [] if listed else list(range(len(ids)))
    index = -1
    for _ in range(listed - 1):
        index += 1 + read(chunk.SKIP_ORDER, len(ids) - index - 2)
        changed.append(index)
    if added:
        ids = ids + [read(chunk.ID_ORDER, FOREVER) for _ in range(added)]
        if len(set(ids)) < len(ids):
            raise MalformedError("a chunk holds an entity twice")
    return ids, rows, boxes, changed, added


def _slopes(ticks: list[int], age: int, gap: int) -> list[int]:
    """From the last frame back, each is predicted on the line through two known points.

    Its slope is towards the second point, so it is negative where the line is carried on.
    """
    slopes = [-chunk.slope(age, gap) if gap else 0]
    if len(ticks) > 1:
        slopes.append(chunk.slope(ticks[-1] - ticks[-2], age) if age else 0)
    for n in range(3, len(ticks) + 1):
        slopes.append(-chunk.slope(ticks[1 - n] - ticks[-n], ticks[2 - n] - ticks[1 - n]))
    return slopes


def _read_section(
    reader: UntrustedReader,
    layout: Layout,
    mask: int,
    orders: Iterator[int],
    slopes: list[int],
    before: list[Row],
    earlier: list[Row],
) -> Iterator[Sequence[Row]]:
    """Each row's values in each frame, oldest first."""
    flat = [0] * len(slopes)
    lanes_by_column: list[list[Sequence[int]]] = []
    columns = zip(zip(*before), zip(*earlier), layout.smooth)  # noqa: B905
    for column, (start, other, smooth) in enumerate(columns):
        active = mask >> column & 1
        if not active and (start == other or not smooth):
            lanes_by_column.append([start] * len(slopes))
            continue
        lanes: list[Any] = []
        for slope in slopes if smooth else flat:
            if active:
                lanes.append(reader.lane(next(orders), start, other, slope))
            else:
                lanes.append([chunk.along(a, b - a, slope) for a, b in zip(start, other)])  # noqa: B905
            start, other = lanes[-1], start
        layout.check_untrusted_column(column, sum(lanes, []))  # noqa: RUF017
        lanes_by_column.append(lanes[::-1])
    return zip(*[zip(*lanes) for lanes in zip(*lanes_by_column)])  # noqa: B905


def _read_boxes(reader: UntrustedReader, layout: Layout, boxes: list[list[Boxes]]) -> None:
    try:
        entries = _ENTRIES.validate_python(decode_untrusted(reader.take(reader.varint(2**24))))
    except ValidationError:
        raise MalformedError("a chunk's boxed fields are not a list of entries") from None
    for row, frame, number, plain in sorted(entries, key=lambda entry: entry[1]):
        if row >= len(boxes) or frame >= len(boxes[row]):
            raise MalformedError("a boxed field belongs to no row or frame")
        value, old = layout.parse_untrusted_box(number, plain), boxes[row][frame]
        new = (*old[:number], value, *old[number + 1 :])
        boxes[row][frame:] = [new] * (len(boxes[row]) - frame)


def _check_required(layout: Layout, boxes_by_frame: list[list[Boxes]]) -> None:
    for frames in boxes_by_frame:
        checked = None
        for boxes in frames:
            if boxes is not checked and not boxes[ABSENT]:
                if any(boxes[number] is None for number in layout.required):
                    raise MalformedError("an entity lacks a field")
                checked = boxes
