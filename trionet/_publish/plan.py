"""Chooses what every player gets of one block, and has each chunk that they need encoded once.

Rules:
- A page is sent in every block until the client has acknowledged two blocks since it last changed.
  The second tells it that the entities have stopped. After that the page costs nothing.
- When the budget is short, in-between frames go first. If that is not enough, the player's own
  pages are sent, then the others by how long they have waited over how far away they are.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trionet._protocol import snapshot
from trionet._protocol.chunk import FOREVER, NEVER, Block
from trionet._publish.blocks import Blocks
from trionet._publish.feed import PlayerSnapshot
from trionet._publish.subscriptions import ROW_SIZE, joined, unpacked
from trionet._world.store import Ints

_DEFERRAL = 4


def fill(blocks: Blocks, block: Block, deliveries: Sequence[PlayerSnapshot]) -> None:
    """Give each delivery its rows and their chunks."""
    table = blocks.subscriptions
    table.settle()
    rows, counts = joined([delivery.feed.rows for delivery in deliveries])
    firsts = _running(counts)
    due, costs = _due(blocks, block, rows)  # places in `rows`, and bytes
    edges = due.searchsorted(firsts)  # where each delivery's share of `due` starts, then the end
    totals = _running(costs).take(edges)
    lean = totals[1:] - totals[:-1] >= [delivery.budget for delivery in deliveries]
    if lean.any():
        shares = np.split(due, edges[1:-1])
        for n in lean.nonzero()[0].tolist():
            places, its_costs = shares[n] - firsts[n], costs[edges[n] : edges[n + 1]]
            shares[n] = _most_urgent(blocks, deliveries[n], places, its_costs) + firsts[n]
            deliveries[n].lean = True
        due, edges = np.concatenate(shares), _running(np.array(list(map(len, shares))))

    rows = rows.take(due)
    table.sent[rows] = block.tick
    baselines = table.acked.take(rows), table.older.take(rows)
    chunks = blocks.encode(
        block, table.page.take(rows), *baselines, lean.repeat(edges[1:] - edges[:-1])
    )
    every_row = rows.tobytes()
    for delivery, (start, stop) in zip(deliveries, pairwise(edges.tolist()), strict=True):
        delivery.rows = every_row[start * ROW_SIZE : stop * ROW_SIZE]
        delivery.chunks = chunks[start:stop]


def _running(numbers: NDArray[Any]) -> NDArray[Any]:
    """0, then the sum so far after each."""
    totals = np.zeros(len(numbers) + 1, numbers.dtype)
    numbers.cumsum(out=totals[1:])
    return totals


def _due(blocks: Blocks, block: Block, rows: Ints) -> tuple[Ints, NDArray[np.float64]]:
    """The places of the rows that must be sent, and about how many bytes each takes."""
    table, directory = blocks.subscriptions, blocks.directory
    pages = table.page.take(rows)
    changed = directory.changed.take(pages)
    wanted = changed > table.older.take(rows)
    due = wanted.nonzero()[0]
    if len(due) < len(rows):
        # The client's copy is as good as one of these last two blocks.
        quiet = rows[~wanted]
        table.acked[quiet], table.older[quiet] = block.tick, block.previous
        rows, pages, changed = rows.take(due), pages.take(due), changed.take(due)
    costs = directory.cost.take(pages)
    acked = table.acked.take(rows)
    for place in (acked < block.oldest).nonzero()[0].tolist():
        if changed[place] <= acked[place]:
            table.acked[rows[place]] = block.previous
        else:
            page = directory.pages[pages.item(place)]
            costs[place] = page.weight * page.fill
    return due, costs


def _most_urgent(
    blocks: Blocks, delivery: PlayerSnapshot, places: Ints, costs: NDArray[np.float64]
) -> Ints:
    """Of these places in the player's rows, those that its budget allows, most urgent first."""
    table, feed, block = blocks.subscriptions, delivery.feed, delivery.block
    rows, due = unpacked(feed.rows).take(places), len(places)
    if receipts := [transfer.receipt for transfer in feed.transfers.open]:
        under_way, counts = joined([its_rows for *_, its_rows in receipts])
        ticks = np.repeat([tick for tick, *_ in receipts], counts)
        free = ~np.isin(rows, under_way[table.since.take(under_way) < ticks])
        rows, places, costs = rows[free], places[free], costs[free]
    sent = table.sent.take(rows)
    # Moving things go before a costly first copy, or a repeat of what is on its way.
    acked = table.acked.take(rows)
    first = acked < block.oldest
    repeat = blocks.directory.changed.take(table.page.take(rows)) <= sent
    waited = block.tick - np.maximum(sent, table.since.take(rows))
    # But a page that an entity moved into holds up every removal, so it skips a backlog.
    awaited = (acked == NEVER) & (feed.awaited_since(rows) != FOREVER)
    deferral = _DEFERRAL ** np.add(first & ~awaited, repeat, dtype=np.int64)
    urgency = waited / ((1 + feed.distances(delivery.centre).take(places)) * deferral)
    for row in feed.rows_of(delivery.foremost):
        urgency[rows == row] = np.inf
    order = (-urgency).argsort(kind="stable")

    spent = np.where(first, costs, costs * block.lean_share).take(order).cumsum()
    budget = delivery.budget - sum(len(body) for body, _ in delivery.again)
    count = int(np.isinf(urgency).sum())
    if not delivery.overdrawn:  # one more page goes whatever it costs, so that nothing starves
        count = max(int(spent.searchsorted(budget)), count) + 1
    chosen: Ints = places.take(order[:count])
    if len(chosen) < due:
        delivery.flags |= snapshot.PARTIAL
    return chosen
