"""What players and the server say to each other, apart from the world's state."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict

from trionet._errors import UsageError
from trionet._schema.options import checked_version
from trionet._schema.shapes import Shape
from trionet._schema.tree import Type

Delivery = Literal["reliable", "unreliable", "latest"]


class Message(BaseModel):
    """A typed message, validated on receipt. Either side may send it.

    Class keywords choose how it travels: `class Map(Message, channel="assets")`.

    - `delivery="reliable"` (the default): once, in order within its `channel`.
    - `delivery="unreliable"`: at most once, in any order.
    - `delivery="latest"`: the newest of its type arrives; older ones may be skipped.
    - `since=2`: clients before version 2 of the game are not sent it.
    """

    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    _delivery: ClassVar[Delivery] = "reliable"
    _channel: ClassVar[str] = "default"
    _since: ClassVar[int] = 1

    def __init_subclass__(
        cls,
        *,
        delivery: Delivery | None = None,
        channel: str | None = None,
        since: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init_subclass__(**kwargs)
        if delivery is not None:
            if delivery not in get_args(Delivery):
                choices = ", ".join(map(repr, get_args(Delivery)))
                raise UsageError(f"{cls.__name__}: delivery is one of {choices}, not {delivery!r}")
            cls._delivery = delivery
        if channel is not None:
            if cls._delivery != "reliable":
                raise UsageError(f"{cls.__name__}: only reliable messages have a channel")
            cls._channel = channel
        if since is not None:
            cls._since = checked_version(f"{cls.__name__}: since", since)


@dataclass(frozen=True)
class MessageSchema:
    cls: type[Message]
    type: Type
    shape: Shape
    delivery: Delivery
    channel: str
