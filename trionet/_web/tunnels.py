"""The server's socket, with browsers' tunnels beside its UDP port.

A tunnel's address is the browser's real one, so limits by address work as ever. Its port has a
serial number above bit 16, which a relay's guests set, so it is nobody else's address.
"""

import itertools
from collections.abc import Callable

import trio

from trionet._io import BATCH, Address, Datagram, Socket

MOST_UNREAD = 8 * BATCH
RELAYED = 1 << 16


class TunnelSocket(Socket):
    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self.stamped = socket.stamped
        self._senders: dict[Address, Callable[[bytes], None]] = {}
        self._serials = itertools.count(1)
        self._unread: list[Datagram] = []
        self._waiting: trio.CancelScope | None = None

    def add(self, browser: Address, send: Callable[[bytes], None]) -> Address:
        """Returns the tunnel's address. `send` raises `OSError` for a datagram that it drops."""
        address = (browser[0], next(self._serials) << 17 | browser[1], *browser[2:])
        self._senders[address] = send
        return address

    def remove(self, address: Address) -> None:
        del self._senders[address]

    def deliver(self, data: bytes, address: Address, arrived: float) -> None:
        if len(self._unread) < MOST_UNREAD:
            self._unread.append((data, address, arrived))
        if self._waiting is not None:
            self._waiting.cancel()

    @property
    def port(self) -> int:
        return self._socket.port

    def send(self, data: bytes, address: Address) -> None:
        if address[1] <= 0xFFFF or address[1] & RELAYED:
            self._socket.send(data, address)
        elif send := self._senders.get(address):
            send(data)

    async def wait_readable(self) -> None:
        if self._unread:
            await trio.lowlevel.checkpoint()
            return
        with trio.CancelScope() as self._waiting:
            await self._socket.wait_readable()
        self._waiting = None

    def read(self) -> list[Datagram]:
        batch = self._socket.read()
        # Even a flood on the UDP port leaves browsers a share.
        batch += self._unread[:BATCH]
        del self._unread[:BATCH]
        return batch

    def close(self) -> None:
        self._socket.close()
