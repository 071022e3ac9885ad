"""Makes the value of an entity's field one that cannot change in place."""

from typing import Any, NoReturn

from pydantic import BaseModel

from trionet._errors import UsageError


class FrozenList(list[Any]):
    """A list field's value. A change in place would never reach the players, so it raises."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError("an entity's list cannot change in place; assign a new list to the field")

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __imul__ = _refuse

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return [*self, *other]

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)


def freeze(value: Any) -> Any:
    """The same value, with no list in it that can change."""
    if isinstance(value, list):
        return FrozenList(map(freeze, value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(freeze, value))  # a named tuple stays one
    if isinstance(value, BaseModel):
        return value.model_copy(update={k: freeze(v) for k, v in value.__dict__.items()})
    return value
