"""A tunnel over WebSocket: each binary message is one datagram."""

import contextlib
import json

import trio
from wsproto.frame_protocol import CloseReason, FrameProtocol, Opcode, ParseFailed

from trionet._io import Address
from trionet._link.limits import Settings
from trionet._protocol.packets import MAX_MTU
from trionet._web.stream import Stream
from trionet._web.tunnels import TunnelSocket

SUBPROTOCOL = "trionet.1"


class WebSocketTunnel:
    def __init__(self, stream: Stream, tunnels: TunnelSocket, settings: Settings) -> None:
        self._stream = stream
        self._tunnels = tunnels
        self._settings = settings
        self._frames = FrameProtocol(client=False, extensions=[])
        self._message = b""

    async def run(self, browser: Address, greeting: object, early: bytes) -> None:
        """Until it is closed, falls silent or breaks a rule. `early` came with the request."""
        self._stream.keep_fresh()
        await self._stream.send_all(bytes(self._frames.send_data(json.dumps(greeting))))
        address = self._tunnels.add(browser, self._send)
        try:
            await self._read(address, early)
        except ParseFailed as error:
            self._say(self._frames.close(error.code))
        except _Closed:
            self._say(self._frames.close(CloseReason.NORMAL_CLOSURE))
        finally:
            self._tunnels.remove(address)

    async def _read(self, address: Address, data: bytes) -> None:
        clock, settings = trio.lowlevel.current_clock().current_time, self._settings
        second_ends, frames = clock() + 1, 0
        with trio.move_on_at(second_ends + settings.timeout) as silence:
            while True:
                now = clock()
                if now >= second_ends:
                    second_ends, frames = now + 1, 0
                    silence.deadline = second_ends + settings.timeout
                frames += self._on_bytes(data, address, now)
                if frames > settings.limits.address_packet_rate:
                    await trio.sleep_until(second_ends)
                if not (data := await self._stream.receive()):
                    return

    def _on_bytes(self, data: bytes, address: Address, now: float) -> int:
        """Returns how many frames, or parts of one, they held."""
        self._frames.receive_bytes(data)
        count = 0
        for frame in self._frames.received_frames():
            count += 1
            payload = frame.payload
            if frame.opcode is Opcode.CLOSE:
                raise _Closed
            if not isinstance(payload, bytes | bytearray):
                raise ParseFailed("text", CloseReason.UNSUPPORTED_DATA)
            if frame.opcode is Opcode.BINARY:
                self._message += payload
                if len(self._message) > MAX_MTU:
                    raise ParseFailed("no datagram is so long", CloseReason.MESSAGE_TOO_BIG)
                if frame.message_finished:
                    self._tunnels.deliver(self._message, address, now)
                    self._message = b""
            elif frame.opcode is Opcode.PING:
                self._say(self._frames.pong(payload))
        return count

    def _send(self, datagram: bytes) -> None:
        self._stream.send_or_drop(bytes(self._frames.send_data(datagram)))

    def _say(self, frame: bytes | bytearray) -> None:
        with contextlib.suppress(OSError):
            self._stream.send_or_drop(bytes(frame))


class _Closed(Exception):
    """The browser has closed the WebSocket."""
