"""Encodes every chunk of one layout that a block needs, in one vectorised pass.

The pass is over jobs, not over baselines or clients, so any mix of round trips shares it.
A *row* is one entity in one job. A *section* is the kept rows of a job, or its added rows.
A *lane* is one column in one frame. docs/snapshots.md gives the format.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trionet._replication import chunk
from trionet._replication.bits import HIGHEST_ORDER, ChunkWriter, Grid, digits, varint, zigzag
from trionet._replication.chunk import Block, Jobs
from trionet._replication.history import ID, PAGE, SINCE, SLOT, UNTIL, History
from trionet._replication.layout import OWN_BOXES
from trionet._replication.record import FOREVER, NEVER, Record
from trionet._replication.store import Ints
from trionet._wire.cbor import encode

Bools = NDArray[np.bool_]

_ORDER_BIAS = 0.2
"""A lane's order is its numbers' mean length, plus this, rounded down."""

_HEADER_ORDERS = np.array(
    [[chunk.PAGE_ORDER], [chunk.AGE_ORDER], [chunk.GAP_ORDER]] + [[chunk.COUNT_ORDER]] * 5
)


@dataclass(frozen=True, slots=True)
class _Rows:
    """The rows whose values are sent, by job: first the kept ones that changed, then the added."""

    job: Ints
    slot: Ints
    added: Bools
    first: Ints  # by job


def encode_chunks(history: History, block: Block, jobs: Jobs) -> list[bytes]:
    pages, lean = jobs.page, jobs.lean
    baselines, olders = block.baselines.take(jobs.baseline), block.baselines.take(jobs.older)
    header = np.zeros((8, len(pages)), np.int64)
    structure: list[tuple[Ints, Ints, int]] = []
    rows = _find_rows(history, pages, baselines, header[5:], structure)
    boxes = _encode_boxes(history, block, rows, baselines, lean)

    delta = baselines != NEVER
    header[0] = pages
    header[1] = (block.tick - baselines) * delta
    header[2] = (baselines - olders) * (olders != NEVER)
    header[3] = history.layout.index
    header[4, list(boxes)] = 1
    present = np.ones(header.shape, np.bool_)
    present[2] = present[5] = present[6] = delta
    present[3] = ~delta
    writer = ChunkWriter(len(pages))
    which, owners = present.nonzero()
    writer.add(owners, header[present], _HEADER_ORDERS.take(which))
    for part in structure:
        writer.add(*part)
    grid = None
    if len(rows.job):
        residuals = _residuals(history, block, jobs, header[1], header[2], rows)
        grid = _choose_orders(writer, history, rows, residuals, lean)

    chunks = writer.finish(grid)
    for job, entries in boxes.items():
        data = encode(entries)
        chunks[job] += varint(len(data)) + data
    return chunks


def _find_rows(
    history: History,
    pages: Ints,
    baselines: Ints,
    counts: Ints,
    structure: list[tuple[Ints, Ints, int]],
) -> _Rows:
    """Compare each page with its baseline. Fills in the header's counts, and who left or came."""
    members, jobs = history.members, len(pages)
    starts = members[PAGE].searchsorted(pages)
    sizes = members[PAGE].searchsorted(pages, "right") - starts
    first = sizes.cumsum() - sizes
    job = np.arange(jobs).repeat(sizes)
    stay = np.arange(len(job)) + (starts - first).take(job)
    slot, until, baseline = members[SLOT].take(stay), members[UNTIL].take(stay), baselines.take(job)
    known = (members[SINCE].take(stay) <= baseline) & (baseline < until)
    here = until == FOREVER
    kept, added = known & here, here & ~known
    changed = kept & (history.touched.take(slot) > baseline)

    def rank(among: Bools, rows: Ints) -> Ints:
        """Each row's place among those of its job."""
        before = among.cumsum() - among
        return before.take(rows) - before.take(first.take(job.take(rows)))  # type: ignore[no-any-return]

    removed = np.flatnonzero(known & ~here)
    if len(removed):
        counts[0] = np.bincount(job.take(removed), minlength=jobs)
        structure.append((job.take(removed), rank(known, removed), chunk.INDEX_ORDER))
    still = kept & ~changed
    if still.any():
        some_still = np.bincount(job[still], minlength=jobs) > 0
        counts[1] = (np.bincount(job[changed], minlength=jobs) + 1) * some_still
        picked = np.flatnonzero(changed & some_still.take(job))
        owners, places = job.take(picked), rank(kept, picked)
        places[1:] -= (places[:-1] + 1) * (owners[1:] == owners[:-1])  # rows skipped before each
        structure.append((owners, places, chunk.SKIP_ORDER))
    new = np.flatnonzero(added)
    if len(new):
        counts[2] = np.bincount(job.take(new), minlength=jobs)
        structure.append((job.take(new), members[ID].take(stay.take(new)), chunk.ID_ORDER))

    sent = np.flatnonzero(changed | added)
    job = job.take(sent)
    return _Rows(job, slot.take(sent), added.take(sent), job.searchsorted(np.arange(jobs)))


def _residuals(
    history: History, block: Block, jobs: Jobs, ages: Ints, gaps: Ints, rows: _Rows
) -> Ints:
    """(used columns, frames from last to first, rows): each value less its prediction."""
    ticks, used = block.ticks, history.used_columns
    _, columns, capacity = history.baselines.shape
    pages = jobs.page
    table = np.array(
        [
            block.rings.take(jobs.baseline),
            block.rings.take(jobs.older),
            chunk.slopes(ages, gaps),
            chunk.slopes(ticks[-1] - ticks[-2:][0], ages),
        ]
    )
    ring, older_ring, forward, back = table.take(rows.job, axis=1)
    smooth = np.array(history.layout.smooth).take(used)[:, None]
    kept = ~rows.added

    frames = history.frames.take(used, axis=1).take(rows.slot, axis=2)
    place = (used * capacity)[:, None] + rows.slot
    baseline = history.baselines.take(place + ring * (columns * capacity)) * kept
    older = history.baselines.take(place + older_ring * (columns * capacity))
    was_here = history.page_at.take(older_ring * capacity + rows.slot) == pages.take(rows.job)

    residuals = np.empty((len(used), len(ticks), len(rows.job)), np.int64)
    last = frames[-1]
    velocity = (baseline - older) * smooth
    residuals[:, 0] = last - chunk.along(baseline, velocity, forward * (kept & was_here))
    if len(ticks) > 1:
        residuals[:, 1] = frames[-2] - chunk.along(last, (baseline - last) * smooth, back * kept)
    for n in range(3, len(ticks) + 1):
        slope = chunk.slope(ticks[1 - n] - ticks[-n], ticks[2 - n] - ticks[1 - n])
        step = (frames[1 - n] - frames[2 - n]) * smooth
        residuals[:, n - 1] = frames[-n] - chunk.along(frames[1 - n], step, slope)
    return residuals


def _choose_orders(
    writer: ChunkWriter, history: History, rows: _Rows, residuals: Ints, lean: Ints
) -> Grid:
    """Write which columns each section has, and the order of each of its lanes."""
    used, (columns, frames, count) = history.used_columns, residuals.shape
    numbers = zigzag(residuals)
    sizes = np.bincount(rows.job * 2 + rows.added)
    job = np.flatnonzero(sizes)
    sizes, job = sizes.take(job), job >> 1  # by section
    wanted = np.ones((frames, len(job)), np.bool_)
    if frames > 1 and lean.any():
        wanted[1:] = lean.take(job) == 0
        numbers *= wanted.repeat(sizes, axis=1)
    # All (columns, frames, sections).
    total_digits = np.add.reduceat(digits(numbers), sizes.cumsum() - sizes, axis=2)
    orders = np.minimum(total_digits / sizes + _ORDER_BIAS, HIGHEST_ORDER).astype(np.int64)
    active = total_digits.sum(axis=1) > 0
    lanes = (columns * frames, len(job))
    sent, orders = (active[:, None] & wanted).reshape(lanes), orders.reshape(lanes)

    writer.add(job, (active << used[:, None]).sum(axis=0), len(history.layout.columns) - 1)
    writer.add(job.repeat(sent.sum(axis=0)), orders.T[sent.T], chunk.ORDER_ORDER)
    return Grid(job, sizes, numbers.reshape(columns * frames, count), orders, sent)


def _encode_boxes(
    history: History, block: Block, rows: _Rows, baselines: Ints, lean: Ints
) -> dict[int, list[list[Any]]]:
    """By job: [row, frame, box, value] for each boxed field that the client may not have."""
    since = np.where(rows.added, NEVER, baselines.take(rows.job))
    entries: dict[int, list[list[Any]]] = {}
    shared: dict[tuple[int, int, bool], list[tuple[int, int, Any]]] = {}
    for row in np.flatnonzero(history.boxes_touched.take(rows.slot) > since).tolist():
        job = rows.job.item(row)
        key = slot, tick, is_lean = rows.slot.item(row), since.item(row), bool(lean.item(job))
        if key not in shared:
            record = history.store.by_slot[slot]
            assert record is not None
            shared[key] = _changes(history, record, tick, block.ticks[-1 if is_lean else 0 :])
        for change in shared[key]:
            entries.setdefault(job, []).append([row - rows.first.item(job), *change])
    return entries


def _changes(
    history: History, record: Record, since: int, ticks: list[int]
) -> list[tuple[int, int, Any]]:
    found = []
    for number, past in record.past.items():
        if number >= OWN_BOXES and number not in history.layout.boxed:
            continue
        for change in reversed(past):
            if since != NEVER and change.tick <= since:
                break
            at_start = change.tick <= ticks[0]
            if not (at_start and since == NEVER and change.plain is None):
                found.append((bisect_left(ticks, change.tick), number, change.plain))
            if at_start:
                break
    return found
