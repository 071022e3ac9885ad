"""What all the rooms and connections of one server share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import trio

from trionet._io import Host
from trionet._link.limits import Limits
from trionet._publish.publisher import Publisher
from trionet._runtime.failures import Failures
from trionet._runtime.sender import Sender
from trionet._runtime.ticks import TickDriver
from trionet._server.clock import ServerTime
from trionet._session.codec import MessageCodec


@dataclass(frozen=True, kw_only=True)
class ServerContext:
    host: Host
    time: ServerTime
    publisher: Publisher
    codec: MessageCodec
    limits: Limits
    sender: Sender
    driver: TickDriver
    failures: Failures
    nursery: trio.Nursery
    grace: float
    resume: float
    public_room: Callable[[Any], Any]
    """Makes the `Room` that game code gets, and the next makes its `Connection`."""
    public_connection: Callable[[Any], Any]
