"""One player as the server's world knows it: what it follows, sees, owns and presses."""

from collections.abc import Mapping, Sequence
from typing import Any

from trionet._errors import UsageError
from trionet._protocol.chunk import NEVER, Block
from trionet._protocol.input_type import InputType
from trionet._protocol.layout import Layout
from trionet._protocol.own import Own, shortest
from trionet._publish import plan
from trionet._publish.feed import Delivery, Feed
from trionet._publish.input_buffer import InputBuffer
from trionet._publish.interest import Interest
from trionet._publish.pages import Page
from trionet._publish.publisher import Publisher
from trionet._publish.rewind import PastWorld
from trionet._schema.entity import EntityBase
from trionet._world.record import Record

_TIDY_FROM = 64


class Player:
    __slots__ = (
        "_ended", "_game", "_hidden", "_home", "_owned", "_publisher", "_self_id", "_self_id_since",
        "_shown", "_tidy_at", "feed", "followed", "inputs", "interest", "position", "serial",
        "steers",
    )  # fmt: skip

    def __init__(self, publisher: Publisher, serial: int) -> None:
        game = self._game = publisher.game
        self._publisher = publisher
        self.serial = serial
        self.feed = Feed(publisher.directory, publisher.subscriptions, serial, game.tick_rate)
        self.interest = Interest(game.grid)
        self.inputs: InputBuffer | None = None
        if game.input is not None:
            self.inputs = InputBuffer(InputType(game), game.tick_rate)
        self.followed: Record | None = None
        self.steers = False
        self.position: Sequence[float] | None = None  # in zones; None is out of the game
        self._shown: Record | None = None  # `followed`, as of the last block
        self._ended: tuple[Record, ...] = ()  # what it was until despawned, for one block more
        self._home: list[Page] | None = None  # its pages then, if they tell which zone it is in
        self._owned: dict[int, Record] = {}
        self._hidden: dict[int, Record] = {}
        self._tidy_at = _TIDY_FROM
        self._self_id: int | None = None
        self._self_id_since = NEVER

    def spawn(self, entity: Any) -> Any:
        world = self._publisher.world
        live = world._spawn(entity, self.serial)
        self._owned[live.id] = world._record(live)
        self._tidy()
        return live

    def set_hidden(self, record: Record, hidden: bool) -> None:
        if hidden:
            self._hidden[record.id] = record
            self._publisher.set_hidden(record, record.hidden | {self.serial})
            self._tidy()
        elif self._hidden.pop(record.id, None):
            self._publisher.set_hidden(record, record.hidden - {self.serial})

    def leave(self) -> None:
        self.followed = self.position = None
        for record in self._owned.values():
            self._publisher.world.despawn(record.entity)
        for record in list(self._hidden.values()):
            self.set_hidden(record, False)
        self._owned.clear()
        self.feed.close()

    def advance(self, tick: int) -> None:
        """Take this tick's input, and move the player's entity by it."""
        assert self.inputs is not None
        self.inputs.advance(tick)
        step, followed = self._game.step, self.followed
        if step is not None and self.steers and followed is not None and followed.alive:
            result = step(followed.entity, self.inputs.current.input, 1 / self._game.tick_rate)
            if isinstance(result, EntityBase) and result is not followed.entity:
                raise UsageError("step must assign to its entity's fields, not return a new entity")

    def past(self, tick: int, most_ticks: float) -> Mapping[int, Any]:
        lag = min(self.inputs.current.lag, most_ticks) if self.inputs else 0
        return PastWorld(self._publisher, tick - lag, self.serial, self.feed.view)

    def look(self, block: Block) -> None:
        """Call it straight after the cut. A view taken later could see what was hidden since."""
        followed = self.followed
        if followed and followed.pages is self._home and self.position and self.interest.settled:
            self.feed.look(self.feed.view, block)  # placing an entity anew replaces its list
            return
        self._home = None
        if self._shown is not None and not self._shown.alive:
            self._ended = (self._shown,)
        if followed is not None and not followed.alive:
            followed = None
        if followed is not None:
            self.position = self._publisher.where(followed)
            place = followed.pages[0].place
            if not place.admits(self.serial):
                followed = None
            elif place.box is not None and place.box[0] == place.box[1]:
                self._home = followed.pages
        view = None
        if self.position is not None:
            view = self.interest.view(self.position, block.tick / self._game.tick_rate)
        self._shown = followed
        self.feed.look(view, block)

    def delivery(self, block: Block, budget: int | None) -> Delivery | None:
        """Yet to be filled. None if there is nothing to say, or no budget to say it.

        A budget of 0 is for the player's own entity alone.
        """
        followed = self._shown if self._shown is not None and self._shown.alive else None
        foremost = (*self._ended, followed) if followed else self._ended
        self._ended = ()
        if budget is None or (budget == 0 and not foremost):
            return None
        feed, own = self.feed, self._own(followed, block.tick)
        if feed.view is None and own is None and not feed.drops:
            return None
        return Delivery(feed, block, budget, own, self.interest.cell, foremost)

    def _own(self, followed: Record | None, tick: int) -> bytes | None:
        self_id = followed.id if followed else None
        if self_id != self._self_id:
            self._self_id, self._self_id_since = self_id, tick
        exact = None
        if followed is not None and self.steers and self._game.step is not None:
            exact = exact_floats(followed, followed.layout_for(self.serial))
        report = self.inputs.take_report() if self.inputs else None
        if exact or report or self.feed.own_acked < self._self_id_since:
            return Own(self_id, exact, report).encode()
        return None

    def _tidy(self) -> None:
        """Forget despawned entities, so that a long game of bullets does not grow."""
        if len(self._owned) + len(self._hidden) > self._tidy_at:
            self._owned = {key: record for key, record in self._owned.items() if record.alive}
            self._hidden = {key: record for key, record in self._hidden.items() if record.alive}
            self._tidy_at = 2 * (len(self._owned) + len(self._hidden)) + _TIDY_FROM


def exact_floats(record: Record, layout: Layout) -> tuple[float, ...]:
    """As of the last frame."""
    floats: list[float] = []
    for numeric, _ in layout.fields:
        if numeric.smooth:
            floats += record.store.saved[numeric.name][record.row : record.row + 1].ravel().tolist()
    return tuple(map(shortest, floats))


def prepare(
    publisher: Publisher, block: Block, players: Sequence[Player], budgets: Sequence[int | None]
) -> list[Delivery | None]:
    """Each player's share of a block, in order, within about its budget of bytes."""
    deliveries = [p.delivery(block, budget) for p, budget in zip(players, budgets, strict=True)]
    plan.fill(publisher, block, [delivery for delivery in deliveries if delivery is not None])
    return deliveries
