"""What a client knows of a room."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trionet._protocol.control import RoomFacts


@dataclass(frozen=True, kw_only=True)
class RoomInfo:
    """A room, as `client.room` and `list_rooms` give it. Its text may come from other players."""

    code: str
    """What to pass as `code` to join it. Empty for the server's own room, as is `type`."""
    type: str
    options: Mapping[str, Any]
    metadata: Mapping[str, Any]
    players: int
    capacity: int | None
    locked: bool


def info_of(facts: RoomFacts) -> RoomInfo:
    return RoomInfo(**facts.model_dump())
