"""A TCP connection, with or without TLS, that can be written to without waiting."""

import contextlib
import socket
import ssl
import sys

import trio

READ_SIZE = 4096
KERNEL_UNSENT = 4096
"""The most that the kernel should hold unsent. Whatever waits there goes stale."""
KERNEL_BUFFER = 32_768
"""For systems that can only bound sent and unsent bytes together."""

# Without this, Linux appends to a waiting packet however much is unsent.
_SEND_FLAGS = socket.MSG_EOR if sys.platform == "linux" else 0


class Stream:
    """Its methods raise `OSError` once the connection is broken."""

    def __init__(self, connection: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._socket = connection
        connection.setblocking(False)
        self._unsent = b""
        self._from_peer, self._to_peer = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = tls.wrap_bio(self._from_peer, self._to_peer, server_side=True) if tls else None

    def keep_fresh(self) -> None:
        """Have the kernel send at once, and take little that it cannot send."""
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if (option := getattr(socket, "TCP_NOTSENT_LOWAT", None)) and sys.platform == "linux":
            with contextlib.suppress(OSError):
                self._socket.setsockopt(socket.IPPROTO_TCP, option, KERNEL_UNSENT)
                return
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, KERNEL_BUFFER)

    def send_or_drop(self, data: bytes) -> None:
        """Send it whole or, while the last is still unsent, raise `BlockingIOError`."""
        if self._unsent and not self._flush():
            raise BlockingIOError("the connection has stalled")
        self._unsent = self._sealed(data)
        self._flush()

    async def send_all(self, data: bytes) -> None:
        self._unsent += self._sealed(data)
        await self._drain()

    async def receive(self) -> bytes:
        """Empty at the end."""
        if self._tls is None:
            return await self._receive_raw()
        await trio.lowlevel.checkpoint()
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                return self._tls.read(READ_SIZE)
            if self._to_peer.pending:
                self._unsent += self._to_peer.read()
                await self._drain()
            if not (data := await self._receive_raw()):
                return b""
            self._from_peer.write(data)

    def close(self) -> None:
        if self._socket.fileno() != -1:
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()

    async def _receive_raw(self) -> bytes:
        while True:
            await trio.lowlevel.wait_readable(self._socket)
            try:
                return self._socket.recv(READ_SIZE)
            except BlockingIOError:
                continue

    def _sealed(self, data: bytes) -> bytes:
        if self._tls is None:
            return data
        self._tls.write(data)
        return self._to_peer.read()

    def _flush(self) -> bool:
        try:
            self._unsent = self._unsent[self._socket.send(self._unsent, _SEND_FLAGS) :]
        except BlockingIOError:
            return False
        return not self._unsent

    async def _drain(self) -> None:
        while self._unsent and not self._flush():
            await trio.lowlevel.wait_writable(self._socket)
