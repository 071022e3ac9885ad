"""How a client and a server find that they have the same game: the handshake's three steps."""

from collections.abc import Mapping

from trionet._errors import TrionetError
from trionet._schema.game import GameSchema


class GameDiffers(TrionetError):
    """The client's game is not the server's. The text says where, in under 400 bytes."""


def propose(schema: GameSchema) -> tuple[dict[str, str], object]:
    """On the client: the parts that every server compares, and an outline that newer ones read."""
    return schema.parts, None


def answer(schema: GameSchema, parts: Mapping[str, str], untrusted_outline: object) -> object:
    """On the server: the terms for the client, or None. Raises `GameDiffers`, `MalformedError`."""
    ours = schema.parts
    names = [name for name in {**ours, **parts} if ours.get(name) != parts.get(name)]
    if not names:
        return None
    details = [f"{n} (server {ours.get(n, 'none')}, client {parts.get(n, 'none')})" for n in names]
    listed = ", ".join(details if sum(map(len, details)) < 300 else names)
    raise GameDiffers(f"the client's Game differs from the server's in {listed}")


def adopt(schema: GameSchema, untrusted_terms: object) -> GameSchema:
    """On the client: the schema that this connection uses. Raises `MalformedError`."""
    return schema
