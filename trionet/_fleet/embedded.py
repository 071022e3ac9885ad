"""The directory that needs no other program: within one process, or served to others beside it.

On its socket, each message is a 4-byte length and that many bytes. The first is the URL's secret.
"""

import contextlib
import hmac
import secrets
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from urllib.parse import urlsplit

import trio
from pydantic import ValidationError

from trionet._fleet.directory import Directory
from trionet._fleet.records import DirectoryError, Exchange, Reply, Report
from trionet._runtime.nursery import background

LOOPBACK = "127.0.0.1"
LARGEST_MESSAGE = 16 << 20
LONGEST_SECRET = 64
SECRET_WAIT = 5.0
MOST_CONNECTIONS = 512

_BROKEN = (OSError, trio.BrokenResourceError, ValidationError)

_lock = threading.Lock()  # as blocking servers each have a thread
_shared: dict[object, Directory] = {}
_users: Counter[object] = Counter()


@contextlib.asynccontextmanager
async def in_process(url: str, *, simulated: bool) -> AsyncIterator[Exchange]:
    """Members that give one URL share a directory. Simulated ones do so within their own run."""
    name = (url, trio.lowlevel.current_trio_token() if simulated else None)
    now = trio.current_time if simulated else time.monotonic

    async def exchange(report: Report) -> Reply:
        with _lock:
            return directory.exchange(report, now())

    with _lock:
        directory = _shared.setdefault(name, Directory())
        _users[name] += 1
    try:
        yield exchange
    finally:
        with _lock:
            _users[name] -= 1
            if not _users[name]:
                del _users[name], _shared[name]


@contextlib.asynccontextmanager
async def hosting_directory() -> AsyncIterator[str]:
    """Serve a directory to this machine's processes, and yield its URL, which holds a secret."""
    directory, secret = Directory(), secrets.token_urlsafe(24)
    places = trio.CapacityLimiter(MOST_CONNECTIONS)

    async def serve(stream: trio.SocketStream) -> None:
        with contextlib.suppress(DirectoryError, trio.TooSlowError, trio.WouldBlock, *_BROKEN):
            places.acquire_nowait()
            try:
                with trio.fail_after(SECRET_WAIT):
                    given = await _receive(stream, LONGEST_SECRET)
                while hmac.compare_digest(given, secret.encode()):
                    report = Report.model_validate_json(await _receive(stream, LARGEST_MESSAGE))
                    reply = directory.exchange(report, trio.current_time())
                    await _send(stream, reply.model_dump_json())
            finally:
                places.release()

    async with background() as nursery:
        [listener] = await nursery.start(partial(trio.serve_tcp, serve, 0, host=LOOPBACK))
        yield f"embedded://:{secret}@{LOOPBACK}:{listener.socket.getsockname()[1]}"


@contextlib.asynccontextmanager
async def hosted(url: str) -> AsyncIterator[Exchange]:
    """A connection to `hosting_directory`."""
    parts = urlsplit(url)

    async def exchange(report: Report) -> Reply:
        await _send(stream, report.model_dump_json())
        return Reply.model_validate_json(await _receive(stream, LARGEST_MESSAGE))

    try:
        async with await trio.open_tcp_stream(LOOPBACK, parts.port or 0) as stream:
            await _send(stream, parts.password or "")
            yield exchange
    except _BROKEN as error:
        raise DirectoryError(str(error)) from None


async def _send(stream: trio.SocketStream, text: str) -> None:
    data = text.encode()
    await stream.send_all(len(data).to_bytes(4) + data)


async def _receive(stream: trio.SocketStream, most: int) -> bytes:
    if (size := int.from_bytes(await _read(stream, 4))) > most:
        raise DirectoryError("a message is too long")
    return await _read(stream, size)


async def _read(stream: trio.SocketStream, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (more := await stream.receive_some(size - len(data))):
            raise DirectoryError("it closed the connection")
        data += more
    return bytes(data)
