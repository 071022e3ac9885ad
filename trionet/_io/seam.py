"""What the server and client need from a machine, real or simulated.

Everything above waits through a `Signal`. That lets a simulated host wake one task at a time in a
fixed order, so a run repeats exactly however trio shuffles its tasks.
"""

import math
from abc import ABC, abstractmethod
from random import Random
from typing import Any

Address = tuple[Any, ...]
"""A socket address: (host, port), with two more items for IPv6."""

Datagram = tuple[bytes, Address, float]
"""Payload, sender, and the time on the host's clock when it arrived, or else was read."""


class Signal(ABC):
    """A condition variable. It keeps no state: check the condition, then wait, in a loop."""

    @abstractmethod
    def notify(self) -> None:
        """Wake every task that is waiting now."""

    @abstractmethod
    async def wait(self, deadline: float = math.inf) -> None:
        """Wait for `notify`, or until the host's clock reads at least `deadline`."""


class Socket(ABC):
    """A bound datagram socket."""

    @property
    @abstractmethod
    def port(self) -> int:
        """The local port."""

    @abstractmethod
    def send(self, data: bytes, address: Address) -> None:
        """Send without waiting. May raise `OSError`, which callers count as loss."""

    @abstractmethod
    async def receive(self) -> list[Datagram]:
        """Wait for a bounded batch of datagrams. May raise `OSError` and still be usable."""

    def poll(self) -> list[Datagram]:
        """Take what has arrived, for a caller that is awake at short intervals anyway.

        While it keeps calling, `receive` does not wake for each datagram. A socket that cannot
        tell when a waiting datagram arrived, or that wakes for free, leaves them all to `receive`.
        """
        return []

    @abstractmethod
    def close(self) -> None:
        """Release the port. Closing twice is harmless."""


class Host(ABC):
    """A machine. Its methods are private because simulated hosts are handed to users."""

    _simulated: bool

    @abstractmethod
    def _now(self) -> float:
        """This machine's clock, in seconds from an arbitrary origin."""

    @abstractmethod
    def _signal(self) -> Signal:
        """A new condition variable on this machine's clock."""

    @abstractmethod
    async def _resolve(self, name: str, port: int) -> list[Address]:
        """The addresses of `name`, best first. Raises `OSError` where there are none."""

    @abstractmethod
    async def _listen(self, name: str | None, port: int) -> Socket:
        """A server's socket on `name`, or on loopback for None. Raises `OSError`."""

    @abstractmethod
    def _socket_for(self, remote: Address) -> Socket:
        """A client's socket, on any port, that can reach `remote`. Raises `OSError`."""

    @abstractmethod
    def _secret(self, size: int) -> bytes:
        """Key material."""

    @abstractmethod
    def _random(self, purpose: str) -> Random:
        """A generator for game code. Never used for keys."""

    async def _sleep_until(self, deadline: float) -> None:
        await self._signal().wait(deadline)
