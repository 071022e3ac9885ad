"""How a game of your own takes part in a scenario."""

import inspect
import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, SupportsFloat

from trionet import Connection, Game, RoomType, Server, connect, serve
from trionet._errors import UsageError
from trionet.sim._lab.metrics import SAMPLED
from trionet.sim._spelling import suggest

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")

# Set by the run for each bot, handler and loop, and inherited by the tasks that they start.
sink: ContextVar[Callable[[str, float, Connection | None], None]] = ContextVar("trionet.measure")


@dataclass(frozen=True)
class Rig:
    """Your game, ready for a scenario, which names it as `game = "module:name"`.

    - `handler(conn)` runs for each connection, as in `serve`. With `rooms` it may be None.
    - `loop(server)` is the server's own loop, if it has one.
    - `bot(client, **params)` plays for each client. When it returns, its client stays and watches.
    - `serve` and `connect` hold further keywords for those two calls. The scenario's own win.

    The name may also be that of a function annotated `-> Rig`. It is called once a run with the
    scenario's `[params]`, which makes it the place to create the game's state.
    """

    game: Game
    handler: Callable[[Connection], Awaitable[object]] | None = None
    _: KW_ONLY
    loop: Callable[[Server], Awaitable[object]] | None = None
    bot: Callable[..., Awaitable[object]] | None = None
    serve: Mapping[str, Any] = field(default_factory=dict)
    connect: Mapping[str, Any] = field(default_factory=dict)
    rooms: Sequence[RoomType] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.game, Game):
            raise UsageError(f"Rig: game must be a trionet.Game, not {self.game!r}")
        rooms = self.serve.get("rooms", self.rooms)
        if not (isinstance(rooms, Sequence) and all(isinstance(r, RoomType) for r in rooms)):
            raise UsageError(f"Rig: rooms must be a list of trionet.RoomType, not {rooms!r:.80}")
        if self.rooms and "rooms" in self.serve:
            raise UsageError("Rig: give rooms once, as Rig(..., rooms=[...])")
        for name in ("handler", "loop", "bot"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or (name == "handler" and not rooms)):
                raise UsageError(f"Rig: {name} must be an async function, not {value!r}")
        for key in (*self.serve, *self.connect):
            if key in ("host", "port", "via"):
                raise UsageError(f"Rig: the scenario chooses {key}")
        for function, keys in ((serve, self.serve), (connect, self.connect)):
            known = inspect.signature(function).parameters
            for key in keys.keys() - known.keys():
                raise UsageError(f"Rig: {function.__name__} has no {key!r}.{suggest(key, known)}")


def measure(name: str, value: SupportsFloat = 1, *, player: Connection | None = None) -> None:
    """Record a value that a scenario's expectations can name, as `hit_mean` or `hit_count`.

    From a bot or a handler it belongs to that client, and from a loop to the server, unless
    `player` says whose it is. Outside a scenario, this does nothing.
    """
    record = sink.get(None)
    if record is None:
        return
    if not _NAME.fullmatch(name):
        raise UsageError(f"measure: a name is up to 64 letters, digits and _, not {name!r}")
    if name in SAMPLED:
        raise UsageError(f"measure: {name!r} is one of the built-in metrics")
    number = float(value)
    if not math.isfinite(number):
        raise UsageError(f"measure: {name} must be finite, not {number}")
    record(name, number, player)
