"""`trionet export`: write a game's types as TypeScript."""

import importlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from trionet._errors import UsageError
from trionet._export.typescript import typescript_of
from trionet._schema.game import Game, schema_of


def export(
    game: Annotated[
        str, typer.Argument(metavar="MODULE:GAME", help="A trionet.Game, such as rules:GAME.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The file to write, such as game.ts. Without it, print.")
    ] = None,
) -> None:
    """Write a game's types as TypeScript, for the browser client."""
    source = typescript_of(schema_of(_find(game)))
    if out is None:
        print(source, end="")
    else:
        out.write_text(source, "utf-8")


def _find(reference: str) -> Game:
    module_name, _, name = reference.partition(":")
    if not (name and all(part.isidentifier() for part in module_name.split("."))):
        raise UsageError(f"name the game as MODULE:GAME, such as rules:GAME, not {reference!r}")
    sys.path.insert(0, "")
    try:
        module = importlib.import_module(module_name)
    except ImportError as error:
        raise UsageError(f"cannot import {module_name}: {error}") from None
    finally:
        sys.path.remove("")
    if not isinstance(game := getattr(module, name, None), Game):
        games = [key for key, value in vars(module).items() if isinstance(value, Game)]
        hint = f". It has {', '.join(games)}" if games else ""
        raise UsageError(f"{module_name} has no trionet.Game called {name}{hint}")
    return game
