"""What the server keeps about one entity, besides its numbers."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from trionet._world.store import Store


class Change(NamedTuple):
    tick: int
    value: Any
    plain: Any


class Record:
    __slots__ = (
        "boxes",
        "children",
        "entity",
        "hidden",
        "id",
        "last_values",
        "owner",
        "pages",
        "parent",
        "past",
        "row",
        "sizes",
        "slot",
        "store",
        "unsaved",
        "veil",
    )

    def __init__(self, entity_id: int, store: "Store", owner: int | None, boxes: int) -> None:
        self.id = entity_id
        self.store = store
        self.owner = owner
        self.entity: Any = None
        self.row = 0  # in the game's columns, which stay dense
        self.slot = 0  # in frames and history; stable while anyone may need it
        self.last_values: dict[str, Any] | None = None  # set at despawn
        self.parent: Record | None = None
        self.children: dict[int, Record] = {}
        self.hidden: frozenset[int] = frozenset()  # from these players
        self.veil: frozenset[int] = frozenset()  # all who were in `hidden` in a frame of this block
        self.pages: list[Any] = []
        self.boxes: list[Any] = [None] * boxes
        self.sizes = [0] * boxes  # encoded, in bytes
        self.unsaved: dict[int, Any] = {}  # plain values of boxes set since the last frame
        self.past: dict[int, list[Change]] = {}  # by box, oldest first

    @property
    def alive(self) -> bool:
        return self.last_values is None

    @property
    def name(self) -> str:
        return f"{self.store.schema.name} {self.id}"

    def ancestry(self) -> list["Record"]:
        """This record, its parent, and so on up to the root."""
        line = [self]
        while line[-1].parent is not None:
            line.append(line[-1].parent)
        return line

    def family(self) -> list["Record"]:
        """This record and all its descendants, parents first."""
        family = [self]
        for member in family:
            family += member.children.values()
        return family

    def set_box(self, number: int, value: Any, plain: Any) -> None:
        self.boxes[number] = value
        self.unsaved[number] = plain

    def save_boxes(self, tick: int, forget_before: int) -> list[int]:
        """Date the boxes set since the last frame. Returns those that really changed."""
        changed = []
        for number, plain in self.unsaved.items():
            past = self.past.get(number)
            if plain == (past[-1].plain if past else None):
                continue
            past = self.past.setdefault(number, [])
            past.append(Change(tick, self.boxes[number], plain))
            while len(past) > 1 and past[1].tick <= forget_before:
                del past[0]
            changed.append(number)
        self.unsaved.clear()
        return changed

    def box_at(self, number: int, tick: int) -> Any:
        return next((c.value for c in reversed(self.past.get(number, ())) if c.tick <= tick), None)

    def boxes_at(self, tick: int) -> tuple[Any, ...]:
        return tuple([self.box_at(number, tick) for number in range(len(self.boxes))])
