"""Lets a Python client come in as a browser does, so that only the way in differs."""

import socket
from collections.abc import Sequence

import trio
from wsproto import ConnectionType, WSConnection
from wsproto.events import BytesMessage, Request, TextMessage

from trionet._io import Address, Datagram, Socket
from trionet._io.real import RealHost
from trionet._web.websocket import SUBPROTOCOL

Headers = Sequence[tuple[bytes, bytes]]


class WebSocketHost(RealHost):
    """Connect with `via=Via(WebSocketHost())`, to a web port on loopback."""

    def __init__(self, headers: Headers = ()) -> None:
        super().__init__()
        self._headers = headers

    def socket_for(self, remote: Address) -> Socket:
        return _Tunnel(remote, self._headers)


class _Tunnel(Socket):
    def __init__(self, remote: Address, headers: Headers) -> None:
        self._remote = remote
        self._socket = socket.create_connection(remote[:2], timeout=10)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._ws, self._message = WSConnection(ConnectionType.CLIENT), b""
        request = Request("x", "/trionet", extra_headers=[*headers], subprotocols=[SUBPROTOCOL])
        self._socket.sendall(self._ws.send(request))
        while not any(isinstance(event, TextMessage) for event in self._ws.events()):
            self._ws.receive_data(self._receive())
        self._socket.setblocking(False)

    @property
    def port(self) -> int:
        return int(self._socket.getsockname()[1])

    def send(self, data: bytes, address: Address) -> None:
        self._socket.sendall(self._ws.send(BytesMessage(data)))

    async def wait_readable(self) -> None:
        await trio.lowlevel.wait_readable(self._socket)

    def read(self) -> list[Datagram]:
        self._ws.receive_data(self._receive())
        batch = []
        for event in self._ws.events():
            if isinstance(event, BytesMessage):
                self._message += event.data
                if event.message_finished:
                    batch.append((self._message, self._remote, trio.current_time()))
                    self._message = b""
        return batch

    def close(self) -> None:
        if self._socket.fileno() != -1:
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()

    def _receive(self) -> bytes:
        if not (data := self._socket.recv(65_536)):
            raise ConnectionError("the server closed the WebSocket")
        return data
