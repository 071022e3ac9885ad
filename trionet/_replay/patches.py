"""A boxed field's change as plain CBOR: an array that holds the new value."""

from typing import Any

from trionet._schema.shapes import Orders, shape_of
from trionet._schema.tree import Type
from trionet._schema.values import freeze


class Patcher:
    def __init__(self, node: Type, orders: Orders) -> None:
        self._shape = shape_of(node, "entity", orders)

    def whole(self, value: Any) -> Any:
        return [self._shape.pack(value)]

    def diff(self, old: Any, new: Any) -> tuple[Any, Any, int]:
        """The new value, and its patch or None."""
        patch = self.whole(new)
        return new, None if patch == self.whole(old) else patch, 0

    def apply_untrusted(self, old: Any, patch: Any) -> Any:
        (plain,) = patch
        return freeze(self._shape.unpack(plain))


patcher_of = Patcher
