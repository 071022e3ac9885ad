"""Child processes that speak lines of JSON with their parent, and end when it does.

Orders go over standard input, which keeps keys out of the list of processes. Reports take the
child's standard output, so whatever its game prints goes to standard error.
"""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import trio


async def _lines(chunks: AsyncIterator[bytes | bytearray]) -> AsyncIterator[Any]:
    rest = b""
    async for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        for line in whole:
            yield json.loads(line)


class Child:
    def __init__(self, process: trio.Process) -> None:
        self.process = process
        assert process.stdout is not None
        self.reports = _lines(process.stdout)

    async def order(self, item: object) -> None:
        assert self.process.stdin is not None
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            await self.process.stdin.send_all(json.dumps(item).encode() + b"\n")


@asynccontextmanager
async def start_child(module: str) -> AsyncIterator[Child]:
    """Leaving the block hangs up on it, and kills it if it has not gone in a few seconds."""
    process = await trio.lowlevel.open_process(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl-C is for the parent, which passes it on
    )
    child = Child(process)
    try:
        yield child
    finally:
        assert process.stdin is not None and process.stdout is not None
        with trio.CancelScope(shield=True):
            await process.stdin.aclose()
            with trio.move_on_after(3):
                async for _ in process.stdout:
                    pass
                await process.wait()
            if process.poll() is None:
                process.kill()
                await process.wait()
            await process.stdout.aclose()


class Parent:
    """As a child sees it."""

    def __init__(self) -> None:
        self._reports = os.fdopen(os.dup(1), "w", encoding="ascii")
        os.dup2(2, 1)
        self.orders = _lines(self._read())

    def report(self, item: object) -> None:
        with suppress(OSError):  # it has gone, which `orders` will show
            print(json.dumps(item), file=self._reports, flush=True)

    async def _read(self) -> AsyncIterator[bytes]:
        while chunk := await trio.to_thread.run_sync(os.read, 0, 65536, abandon_on_cancel=True):
            yield chunk
