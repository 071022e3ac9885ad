"""One player's share of the world: which pages it follows, their datagrams, and what arrived.

A page that leaves the view is sent as an empty chunk until that is acknowledged.
"""

from collections.abc import Sequence

import numpy as np

from trionet._protocol import snapshot
from trionet._protocol.bits import varint
from trionet._protocol.chunk import FOREVER, NEVER, Block, empty_chunk
from trionet._publish.pages import Box, Cell, Directory, Page
from trionet._publish.subscriptions import ROW_SIZE, Rows, Subscriptions, packed, unpacked
from trionet._publish.transfer import Piece, Transfers
from trionet._world.record import Record
from trionet._world.store import Ints

Receipt = tuple[int, bool, tuple[int, ...], Rows]
"""What the client has once a body is acknowledged: the tick, its own section, drops, and pages.

A plain tuple of plain values, which the garbage collector forgets while it waits for the ack.
"""

Token = Receipt | Piece[Receipt]
Bodies = list[tuple[bytes, Token]]
"""Each datagram's body, and what to pass to `Feed.delivered` when it is acknowledged."""


class Feed:
    __slots__ = (
        "_directory", "_distances", "_player", "_row_of", "drops", "own_acked", "rows",
        "subscriptions", "transfers", "view",
    )  # fmt: skip

    def __init__(
        self, directory: Directory, subscriptions: Subscriptions, player: int, tick_rate: float
    ) -> None:
        self.transfers = Transfers[Receipt](tick_rate)
        self.subscriptions = subscriptions
        self._directory = directory
        self._player = player
        self._row_of: dict[Page, int] = {}
        self._distances: tuple[Cell, Ints] | None = None
        self.rows: Rows = b""  # in `subscriptions`
        self.drops: dict[int, int] = {}  # pages that left the view, and when
        self.view: Box | None = None
        self.own_acked = NEVER  # the newest block whose own section arrived

    def update_interest(self, view: Box | None, block: Block) -> None:
        """Follow the pages in `view`, or none at all. Call it for every block."""
        if view == self.view and (view is None or not self._directory.stirred(view)):
            return
        self.view = view
        pages = {} if view is None else self._directory.visible(self._player, view)
        row_of, table = self._row_of, self.subscriptions
        for page in [page for page in row_of if pages.get(page.number) is not page]:
            table.close(row := row_of.pop(page))
            if table.sent[row] != NEVER:
                self.drops[page.number] = block.tick
        for number, page in pages.items():
            if page not in row_of:
                row = row_of[page] = table.open(number, block.previous)
                if self.drops.pop(number, None) is not None:
                    table.sent[row] = block.previous  # the client may still hold it
        self.rows, self._distances = packed(row_of.values()), None

    def close(self, tick: int) -> None:
        """Follow no pages, and have the client drop those that it holds."""
        for page, row in self._row_of.items():
            self.subscriptions.close(row)
            if self.subscriptions.sent[row] != NEVER:
                self.drops[page.number] = tick
        self._row_of, self.rows, self.view = {}, b"", None
        self.transfers.open = []

    def distances(self, centre: Cell) -> Ints:
        """How many zones from `centre` each of `rows` is."""
        if self._distances is None or self._distances[0] != centre:
            found = [page.place.distance(centre) for page in self._row_of]
            self._distances = centre, np.array(found, np.int64)
        return self._distances[1]

    def rows_of(self, records: Sequence[Record]) -> list[int]:
        """Those of these entities and of their ancestors, without which they have no place."""
        pages = [page for record in records for one in record.ancestry() for page in one.pages]
        return [self._row_of[page] for page in pages if page in self._row_of]

    def awaited_since(self, rows: Ints) -> Ints:
        """For each, a block after which an entity moved in unknown to the client, or FOREVER."""
        table = self.subscriptions
        known = np.maximum(table.acked.take(rows), table.since.take(rows))
        return np.where(self._directory.entered.take(table.page.take(rows)) > known, known, FOREVER)

    def delivered(self, token: Token) -> None:
        receipt = self.transfers.delivered(token) if isinstance(token, Piece) else token
        if receipt is None:
            return
        tick, own, drops, rows = receipt
        if rows:
            self.subscriptions.note_ack(tick, rows)
        for number in drops:
            if self.drops.get(number, tick + 1) <= tick:
                del self.drops[number]
        if own and tick > self.own_acked:
            self.own_acked = tick


class PlayerSnapshot:
    """What one player gets of one block. `plan.fill` chooses its pages and gives it their bytes."""

    __slots__ = (
        "again", "block", "budget", "centre", "chunks", "drops", "feed", "flags", "foremost",
        "lean", "overdrawn", "own", "rows",
    )  # fmt: skip

    rows: Rows
    chunks: list[bytes]

    def __init__(
        self,
        feed: Feed,
        block: Block,
        budget: int,
        own: bytes | None,
        centre: Cell,
        foremost: Sequence[Record],
    ) -> None:
        self.feed = feed
        self.block = block
        self.budget = budget
        self.overdrawn = budget == 0  # so it has only the player's own pages
        self.own = own
        self.centre = centre
        self.foremost = foremost  # entities whose pages go first
        self.flags = snapshot.IDLE if feed.view is None else 0
        if own is not None:
            self.flags |= snapshot.OWN
            self.budget -= len(own)
        self.drops = tuple(feed.drops)
        self.again = feed.transfers.due(block.tick, self.budget) if feed.transfers.open else ()
        self.lean = False  # whether it has only the block's last frame

    @property
    def defer_ack(self) -> bool:
        """Whether the next block's ack may do for this one too."""
        return self.block.defer_ack and not self.lean

    def bodies(self, room: int) -> Bodies:
        """Each of at most `room` bytes."""
        block, own, items = self.block, self.own, self.chunks
        if self.drops:
            items = [*map(empty_chunk, self.drops), *items]
        if own is not None:
            items = [varint(len(own)) + own, *items]
        elif self.overdrawn and not items:
            return []
        start = block.lean_start if self.lean else block.start
        body = snapshot.whole(start, self.flags, b"".join(items))
        if len(body) > room or self.flags & snapshot.PARTIAL:
            return [*self.again, *self._split(start, items, room)]
        return [*self.again, (body, (block.tick, own is not None, self.drops, self.rows))]

    def _split(self, start: bytes, items: list[bytes], room: int) -> Bodies:
        tick = self.block.tick
        settled = self.feed.awaited_since(unpacked(self.feed.rows)).min(initial=tick)
        first_row = len(items) - len(self.chunks)
        first_drop = first_row - len(self.drops)
        result: Bodies = []
        for group, bodies in snapshot.split(start, self.flags, tick - int(settled), items, room):
            drops = self.drops[_within(group, first_drop)]
            its_rows = self.rows[_within(group, first_row, ROW_SIZE)]
            receipt = tick, group.start < first_drop, drops, its_rows
            if len(bodies) == 1:
                result.append((bodies[0], receipt))
            else:
                result += self.feed.transfers.begin(receipt, bodies, tick)
        return result


def _within(group: range, first: int, size: int = 1) -> slice:
    """The group's share of the items from `first` on, when each takes `size` places."""
    return slice(max(group.start - first, 0) * size, max(group.stop - first, 0) * size)
