"""This machine: UDP sockets, trio's clock and the operating system's randomness."""

import math
import os
import socket
from random import Random

import trio

from trionet._io.seam import Address, Host, Signal, Socket
from trionet._io.udp import RealSocket


class RealSignal(Signal):
    def __init__(self) -> None:
        self._lot = trio.lowlevel.ParkingLot()

    def notify(self) -> None:
        if self._lot:
            self._lot.unpark_all()

    async def wait(self, deadline: float = math.inf) -> None:
        if deadline == math.inf:
            await self._lot.park()
        else:
            with trio.move_on_at(deadline):
                await self._lot.park()


class RealHost(Host):
    _simulated = False

    def __init__(self) -> None:
        # Unlike trio.current_time, this can be read from the thread of a blocking game loop.
        self._read_clock = trio.lowlevel.current_clock().current_time

    def _now(self) -> float:
        return self._read_clock()

    def _signal(self) -> Signal:
        return RealSignal()

    async def _resolve(self, name: str, port: int) -> list[Address]:
        try:
            found = await trio.socket.getaddrinfo(name, port, type=socket.SOCK_DGRAM)
        except UnicodeError as error:
            raise OSError(f"not a host name: {error}") from None
        return list(dict.fromkeys(entry[4] for entry in found))

    async def _listen(self, name: str | None, port: int) -> Socket:
        addresses = await self._resolve("127.0.0.1" if name is None else name or "0.0.0.0", port)
        # Of a name with both families, IPv4 is the one that every client can reach.
        local = min(addresses, key=len)
        return RealSocket(_family(local), local)

    def _socket_for(self, remote: Address) -> Socket:
        return RealSocket(_family(remote), ("", 0))

    def _secret(self, size: int) -> bytes:
        return os.urandom(size)

    def _random(self, purpose: str) -> Random:
        return Random()


def _family(address: Address) -> int:
    return socket.AF_INET if len(address) == 2 else socket.AF_INET6
