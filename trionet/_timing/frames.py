"""The four time frames. Each is a few integers, told apart by direction and length.

    client to server   probe       (id,)
                       subscribe   (0, interval)
    server to client   reply       (id, time the probe was read, time it was held)
                       stamp       (time of sending,)

Times are microseconds, on the server's clock.
"""

from typing import NamedTuple

from trionet._errors import MalformedError
from trionet._timing.settings import LONGEST_INTERVAL, SHORTEST_INTERVAL

TimeFrame = tuple[int, ...]

PROBE_IDS = 1 << 16
_MICRO = 1_000_000
_LATEST = (1 << 63) - 1

BURST = 48
"""How many probes or stamps open a connection at a quicker pace."""


def burst_gap(sent: int, interval: float) -> float:
    """The wait after `sent` frames. The first few are close, since `connect` waits for them."""
    if sent >= BURST:
        return interval
    return min(interval, 0.02 if sent < 8 else 0.05)


class Probe(NamedTuple):
    id: int

    def pack(self) -> TimeFrame:
        return (self.id,)


class Subscribe(NamedTuple):
    interval: float

    def pack(self) -> TimeFrame:
        return (0, round(self.interval * _MICRO))


class Reply(NamedTuple):
    id: int
    received: float
    held: float


class Stamp(NamedTuple):
    sent: float

    def pack(self) -> TimeFrame:
        return (round(self.sent * _MICRO),)


def reply_to_untrusted_probe(frame: TimeFrame, arrived: float, now: float) -> TimeFrame:
    probe = _integer("probe id", frame[0], 0, PROBE_IDS - 1)
    return probe, round(arrived * _MICRO), round((now - arrived) * _MICRO) if now > arrived else 0


def parse_untrusted_subscription(frame: TimeFrame) -> float:
    """The interval that a client asks for."""
    if len(frame) != 2:
        raise MalformedError(f"a client's time frame has 1 or 2 items, not {len(frame)}")
    _integer("subscription kind", frame[0], 0, 0)
    low, high = round(SHORTEST_INTERVAL * _MICRO), round(LONGEST_INTERVAL * _MICRO)
    return _integer("stamp interval", frame[1], low, high) / _MICRO


def parse_untrusted_answer(frame: TimeFrame) -> Reply | Stamp:
    """Read a frame from the server."""
    if len(frame) == 1:
        return Stamp(_integer("server time", frame[0], -_LATEST, _LATEST) / _MICRO)
    if len(frame) == 3:
        return Reply(
            _integer("probe id", frame[0], 0, PROBE_IDS - 1),
            _integer("server time", frame[1], -_LATEST, _LATEST) / _MICRO,
            _integer("hold time", frame[2], 0, _LATEST) / _MICRO,
        )
    raise MalformedError(f"a server's time frame has 1 or 3 items, not {len(frame)}")


def _integer(name: str, value: object, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise MalformedError(f"{name} must be an integer from {low} to {high}")
    return value
