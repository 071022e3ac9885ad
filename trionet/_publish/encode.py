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

from trionet._protocol import chunk
from trionet._protocol.bits import HIGHEST_ORDER, ChunkWriter, Grid, digits, varint, zigzag
from trionet._protocol.cbor import encode
from trionet._protocol.chunk import FOREVER, NEVER, Block, Jobs
from trionet._protocol.layout import OWN_BOXES
from trionet._publish.history import ID, PAGE, SINCE, SLOT, UNTIL, History
from trionet._world.record import Record
from trionet._world.store import Ints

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
    counts: Ints  # by job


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
        places = among.nonzero()[0]
        ranks: Ints = places.searchsorted(rows) - places.searchsorted(first.take(job.take(rows)))
        return ranks

    removed = (known & ~here).nonzero()[0]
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
    new = added.nonzero()[0]
    if len(new):
        counts[2] = np.bincount(job.take(new), minlength=jobs)
        structure.append((job.take(new), members[ID].take(stay.take(new)), chunk.ID_ORDER))

    sent = (changed | added).nonzero()[0]
    job = job.take(sent)
    return _Rows(job, slot.take(sent), added.take(sent), np.bincount(job, minlength=jobs))


def _residuals(
    history: History, block: Block, jobs: Jobs, ages: Ints, gaps: Ints, rows: _Rows
) -> Ints:
    """(used columns, frames from last to first, rows): each value less its prediction."""
    ticks, used = block.ticks, history.used_columns
    _, columns, capacity = history.baselines.shape
    ring, older_ring = block.rings.take(jobs.baseline), block.rings.take(jobs.older)
    per_job = [ring * (columns * capacity), older_ring * capacity, jobs.page]
    per_job.append(chunk.slopes(ages, gaps))
    if len(ticks) > 1:
        per_job.append(chunk.slopes(ticks[-1] - ticks[-2], ages))
    start, older_start, pages, *slopes = np.array(per_job).repeat(rows.counts, axis=1)
    stepped = [n for n, column in enumerate(used.tolist()) if not history.layout.smooth[column]]
    added = rows.added.nonzero()[0]

    # All (used columns, rows).
    frames = [frame[used].take(rows.slot, axis=1) for frame in reversed(history.frames)]
    place = (used * capacity)[:, None] + rows.slot
    baseline = history.baselines.take(place + start)
    baseline[:, added] = 0
    place += older_start * columns
    older = history.baselines.take(place)
    slopes[0] *= history.page_at.take(older_start + rows.slot) == pages
    for slope in slopes:
        slope[added] = 0

    # Each frame is predicted from one point, and the way to it from another.
    lines: list[tuple[Ints, Ints, Ints | int]] = [(baseline, baseline - older, slopes[0])]
    if len(ticks) > 1:
        lines.append((frames[0], baseline - frames[0], slopes[1]))
    for n in range(2, len(ticks)):
        steepness = chunk.slope(ticks[-n] - ticks[-n - 1], ticks[1 - n] - ticks[-n])
        lines.append((frames[n - 1], frames[n - 1] - frames[n - 2], steepness))
    residuals = np.empty((len(used), len(ticks), len(rows.job)), np.int64)
    for n, (origin, way, fraction) in enumerate(lines):
        for column in stepped:
            way[column] = 0
        np.subtract(frames[n], chunk.along(origin, way, fraction), out=residuals[:, n])
    return residuals


def _choose_orders(
    writer: ChunkWriter, history: History, rows: _Rows, residuals: Ints, lean: Ints
) -> Grid:
    """Write which columns each section has, and the order of each of its lanes."""
    used, (columns, frames, count) = history.used_columns, residuals.shape
    numbers = zigzag(residuals)
    sizes = np.bincount(rows.job * 2 + rows.added)
    job = sizes.nonzero()[0]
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
    entries: dict[int, list[list[Any]]] = {}
    touched = history.boxes_touched.take(rows.slot)
    if touched.max(initial=NEVER) == NEVER:
        return entries
    since = np.where(rows.added, NEVER, baselines.take(rows.job))
    first = rows.counts.cumsum() - rows.counts
    shared: dict[tuple[int, int, bool], list[tuple[int, int, Any]]] = {}
    for row in (touched > since).nonzero()[0].tolist():
        job = rows.job.item(row)
        key = slot, tick, is_lean = rows.slot.item(row), since.item(row), bool(lean.item(job))
        if key not in shared:
            record = history.store.by_slot[slot]
            assert record is not None
            shared[key] = _changes(history, record, tick, block.ticks[-1 if is_lean else 0 :])
        for change in shared[key]:
            entries.setdefault(job, []).append([row - first.item(job), *change])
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
