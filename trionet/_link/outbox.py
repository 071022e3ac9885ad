"""Messages on their way from the game to datagrams.

Reliable ones go on their channel's stream. The others travel loose, whole in one datagram, or on
the overflow stream if they do not fit. Streams and loose messages take turns to go first.
"""

from collections import deque
from collections.abc import Callable
from typing import Any

from trionet._errors import MalformedError
from trionet._link.codec import CONTROL, OVERFLOW, Encoded
from trionet._link.stats import Counters
from trionet._link.streams import CONTROL_WINDOW, WINDOW, SendStream
from trionet._protocol.cbor import encode
from trionet._protocol.packets import Loose, Segment

Cargo = tuple[Callable[..., None] | None, Callable[..., None] | None, tuple[Any, ...]]
"""Something in a datagram whose fate matters: what to call if acked, if lost, and with what."""

UNSENT_WINDOW = 64 << 10
"""`send` waits while its channel has this much that has not been sent once."""
UNRELIABLE_QUEUE = 128 << 10
UNRELIABLE_LIFE = 1.0
SEGMENT_HEADER = 16
LOOSE_HEADER = 13
SMALLEST_SEGMENT = 16


class Outbox:
    __slots__ = (
        "_counters", "_latest", "_latest_due", "_serial", "_streams", "_turn", "_unreliable",
        "_unreliable_size", "active",
    )  # fmt: skip

    def __init__(self, stream_count: int, counters: Counters) -> None:
        self._counters = counters
        self._streams = [SendStream(CONTROL_WINDOW)]
        self._streams += [SendStream(WINDOW) for _ in range(1, stream_count)]
        self._unreliable: deque[tuple[float, bytes]] = deque()
        self._unreliable_size = 0
        self._serial = 0
        self._latest: dict[int, Loose] = {}  # by type: the newest, until it is acked
        self._latest_due: dict[int, None] = {}  # an ordered set of types
        self._turn = 0
        self.active = False
        """False only if nothing is ready. Lets a connection with no messages skip the search."""

    @property
    def delivered(self) -> bool:
        """Whether everything has been sent, and acked if it must be."""
        return not (self._unreliable or self._latest or any(s.unacked for s in self._streams))

    @property
    def all_unacked(self) -> int:
        return sum(stream.unacked for stream in self._streams)

    def unacked(self, stream: int) -> int:
        return self._streams[stream].unacked

    def has_room(self, message: Encoded) -> bool:
        reliable = message.delivery == "reliable"
        return not reliable or self._streams[message.stream].unsent < UNSENT_WINDOW

    def greet(self, record: bytes) -> None:
        self._streams[CONTROL].write(record)
        self.active = True

    def add(self, message: Encoded, now: float) -> None:
        self.active = True
        if message.delivery == "reliable":
            self._streams[message.stream].write(message.data)
        elif message.delivery == "latest":
            self._serial += 1
            self._latest[message.kind] = (self._serial, message.data)
            self._latest_due[message.kind] = None
        else:
            while self._unreliable_size > UNRELIABLE_QUEUE:
                self._drop_unreliable()
            self._unreliable.append((now, message.data))
            self._unreliable_size += len(message.data) + LOOSE_HEADER

    def abandon(self) -> None:
        """Free what a connection that has ended will never send."""
        self._streams.clear()
        self._unreliable.clear()
        self._latest.clear()
        self._latest_due.clear()

    def on_grant(self, stream: int, offset: int) -> None:
        if stream >= len(self._streams):
            raise MalformedError("an unknown stream")
        self._streams[stream].granted = max(self._streams[stream].granted, offset)
        self.active = True

    def ready(self, now: float, largest: int) -> bool:
        """Whether `fill` has anything to put in `largest`, the room in an empty datagram."""
        while self._unreliable and self._unreliable[0][0] < now - UNRELIABLE_LIFE:
            self._drop_unreliable()
        self._divert_oversized(largest - LOOSE_HEADER)
        self.active = (
            bool(self._unreliable)
            or any(len(self._latest[k][1]) <= largest - LOOSE_HEADER for k in self._latest_due)
            or any(stream.ready for stream in self._streams)
        )
        return self.active

    def fill(self, room: int, cargo: list[Cargo]) -> tuple[list[Segment], list[Loose]]:
        """Take up to `room` bytes, headers included, and note in `cargo` what must arrive."""
        segments: list[Segment] = []
        loose: list[Loose] = []
        lanes = [n for n, stream in enumerate(self._streams) if stream.ready]
        if self._unreliable or self._latest_due:
            lanes.append(-1)
        self._turn += 1
        for i in range(len(lanes)):
            number = lanes[(self._turn + i) % len(lanes)]
            if number < 0:
                room = self._fill_loose(room, loose, cargo)
                continue
            stream = self._streams[number]
            while room >= SEGMENT_HEADER + SMALLEST_SEGMENT and stream.ready:
                offset, data = stream.take(room - SEGMENT_HEADER)
                room -= SEGMENT_HEADER + len(data)
                segments.append((number, offset, data))
                span = (stream, offset, offset + len(data))
                cargo.append((SendStream.on_acked, self._on_segment_lost, span))
        return segments, loose

    def _fill_loose(self, room: int, loose: list[Loose], cargo: list[Cargo]) -> int:
        for kind in list(self._latest_due):
            serial, data = self._latest[kind]
            if len(data) + LOOSE_HEADER <= room:
                room -= len(data) + LOOSE_HEADER
                del self._latest_due[kind]
                loose.append((serial, data))
                cargo.append((self._on_latest_acked, self._on_latest_lost, (kind, serial)))
        while self._unreliable and len(self._unreliable[0][1]) + LOOSE_HEADER <= room:
            data = self._pop_unreliable()
            room -= len(data) + LOOSE_HEADER
            loose.append((0, data))
        return room

    def _divert_oversized(self, largest: int) -> None:
        overflow = self._streams[OVERFLOW]
        for kind in list(self._latest_due):
            # Until the stream is free, a newer one can still take its place.
            if len(self._latest[kind][1]) > largest and not overflow.unsent:
                del self._latest_due[kind]
                overflow.write(encode(self._latest.pop(kind)))
        while self._unreliable and len(self._unreliable[0][1]) > largest:
            if overflow.unsent < UNSENT_WINDOW:
                overflow.write(encode((0, self._pop_unreliable())))
            else:
                self._drop_unreliable()

    def _pop_unreliable(self) -> bytes:
        _, data = self._unreliable.popleft()
        self._unreliable_size -= len(data) + LOOSE_HEADER
        return data

    def _drop_unreliable(self) -> None:
        self._pop_unreliable()
        self._counters.drops["unsent"] += 1

    def _on_segment_lost(self, stream: SendStream, start: int, end: int) -> None:
        stream.on_lost(start, end)
        self.active = True

    def _is_newest(self, kind: int, serial: int) -> bool:
        return kind in self._latest and self._latest[kind][0] == serial

    def _on_latest_acked(self, kind: int, serial: int) -> None:
        if self._is_newest(kind, serial):
            del self._latest[kind]
            self._latest_due.pop(kind, None)

    def _on_latest_lost(self, kind: int, serial: int) -> None:
        if self._is_newest(kind, serial):
            self._latest_due[kind] = None
            self.active = True
