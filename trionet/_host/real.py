"""This machine: UDP sockets, trio's clock and the operating system's randomness."""

import contextlib
import math
import os
import socket
import struct
import sys
import time
from random import Random

import trio

from trionet._host.seam import Address, Datagram, Host, Signal, Socket

BATCH = 512
"""Datagrams read per wake-up, so that a flood cannot starve other tasks."""

LARGEST_DATAGRAM = 65_535
KERNEL_BUFFER = 4 << 20

LONGEST_UNREAD = 0.02
MOST_UNREAD = 128
"""While a socket is polled, how long and about how many datagrams may wait in the kernel."""

POLLING_ENDS = 0.25
OLDEST_STAMP = 0.1
"""Stamps are on the wall clock, which can step. One older than this is not believed."""

_SO_TIMESTAMP = 29  # Linux's, which Python does not name
_TIMEVAL = struct.Struct("ll")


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


class RealSocket(Socket):
    """A plain non-blocking socket: trio's own costs ten times as much per datagram."""

    def __init__(self, family: int, local: Address) -> None:
        self._now = trio.lowlevel.current_clock().current_time
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        try:
            self._socket.setblocking(False)
            # Each option is a nicety that some system lacks or caps.
            if family == socket.AF_INET6:
                with contextlib.suppress(OSError):
                    self._socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
                with contextlib.suppress(OSError):
                    self._socket.setsockopt(socket.SOL_SOCKET, option, KERNEL_BUFFER)
            if sys.platform == "win32":  # or a second server could share the port unnoticed
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
            self._socket.bind(local)
        except BaseException:
            self._socket.close()
            raise
        self._port: int = self._socket.getsockname()[1]
        self._stamped: bool | None = None  # unknown until the first poll
        self._polled_at = self._read_at = self._read_by = -math.inf
        self._standing_by = trio.CancelScope()

    @property
    def port(self) -> int:
        return self._port

    def send(self, data: bytes, address: Address) -> None:
        self._socket.sendto(data, address)

    async def receive(self) -> list[Datagram]:
        batch: list[Datagram] = []
        while not batch:
            if self._now() < self._polled_at + POLLING_ENDS:
                with trio.move_on_at(self._read_by) as self._standing_by:
                    await trio.sleep_forever()
            else:
                await trio.lowlevel.wait_readable(self._socket)
            batch = self._read_stamped() if self._stamped else self._read()
        return batch

    def poll(self) -> list[Datagram]:
        if self._stamped is None:
            self._stamped = False
            if sys.platform == "linux":
                with contextlib.suppress(OSError):
                    self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
                    self._stamped, self._read_at = True, self._now()
        if not self._stamped:
            return []
        batch = self._read_stamped()
        self._polled_at, self._standing_by.deadline = self._read_at, self._read_by
        return batch

    def _read(self) -> list[Datagram]:
        batch: list[Datagram] = []
        for _ in range(BATCH):
            try:
                data, address = self._socket.recvfrom(LARGEST_DATAGRAM)
            except BlockingIOError:
                break
            except OSError:
                if not batch:
                    raise
            else:
                batch.append((data, address, self._now()))
        return batch

    def _read_stamped(self) -> list[Datagram]:
        assert sys.platform != "win32"
        messages, read = [], self._socket.recvmsg
        with contextlib.suppress(OSError):  # Linux tells an unconnected socket of no other error
            for _ in range(BATCH):
                messages.append(read(LARGEST_DATAGRAM, 64))
        wall, now = time.time(), self._now()
        batch: list[Datagram] = []
        for data, notes, _, address in messages:
            age = 0.0
            if notes and len(notes[0][2]) == _TIMEVAL.size:
                seconds, microseconds = _TIMEVAL.unpack(notes[0][2])
                age = wall - seconds - microseconds / 1e6
            batch.append((data, address, now - age if 0 < age < OLDEST_STAMP else now))
        filling = (now - self._read_at) * MOST_UNREAD / len(batch) if batch else math.inf
        wait = 0.0 if len(batch) == BATCH else min(filling, LONGEST_UNREAD)
        self._read_at, self._read_by = now, now + wait
        return batch

    def close(self) -> None:
        if self._socket.fileno() != -1:
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()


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
