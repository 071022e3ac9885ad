"""What `view()`, `latest()` and a frame hand to the game."""

from typing import TYPE_CHECKING, Any


class Entities(dict[int, Any]):
    """Entities by id. The id may be None, as `client.self_id` can be: there is no such entity."""

    __slots__ = ()

    if TYPE_CHECKING:

        def __getitem__(self, id: int | None, /) -> Any: ...

        def get(self, id: int | None, default: Any = None, /) -> Any | None: ...
