"""Real sockets: the server here, `trionet proxy`, and processes of clients that get killed."""

import logging
import multiprocessing
import random
import sys
from collections.abc import Callable
from typing import Any

import trio

import trionet
from trionet._bench.proxied import proxy_process
from trionet._bench.soak.game import SAMPLES, Town, make_game, require, visit
from trionet._protocol.refusals import SHUTDOWN
from trionet._runtime.nursery import background
from trionet._server.api import core_of

CLIENTS_PER_PROCESS = 10
SPARE_SECONDS = 30
"""How long after the end a process stops by itself, should this one be gone."""


def soak(clients: int, duration: float, progress: Callable[[float], None]) -> Town:
    town = Town(clients, duration)
    errors = _Errors(logging.WARNING)
    logging.getLogger("trionet").addHandler(errors)
    try:
        trio.run(_run, town, clients, duration, progress, errors)
    finally:
        logging.getLogger("trionet").removeHandler(errors)
    return town


class _Errors(logging.Handler):
    """A real server only logs a handler's failure."""

    first: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)
        if record.levelno >= logging.ERROR:
            self.first = self.first or record.getMessage()


async def _run(
    town: Town, clients: int, duration: float, progress: Callable[[float], None], errors: _Errors
) -> None:
    context, draw = multiprocessing.get_context("spawn"), random.Random(1)
    sizes = [min(CLIENTS_PER_PROCESS, left) for left in range(clients, 0, -CLIENTS_PER_PROCESS)]
    workers: dict[int, Any] = {}

    def restart(index: int) -> None:
        if index in workers:
            workers[index].kill()
            workers[index].join()
            town.counts["processes killed"] += 1
        left = duration - server.clock.now() + SPARE_SECONDS
        workers[index] = context.Process(target=_work, args=(port, sizes[index], left), daemon=True)
        workers[index].start()

    async def supervise() -> None:
        while True:
            await server.clock.sleep(max(duration / SAMPLES, 10))
            progress(server.clock.now())
            check()
            await trio.to_thread.run_sync(restart, draw.randrange(len(sizes)))

    def check() -> None:
        require(errors.first is None, errors.first or "")
        require(all(worker.is_alive() for worker in workers.values()), "a client process failed")

    async with trionet.serve(make_game(inputs=False), town.player, port=0) as server:
        with proxy_process(server.port, ["--preset", "wifi"], duration + SPARE_SECONDS) as port:
            try:
                for index in range(len(sizes)):
                    restart(index)
                async with background() as nursery:
                    nursery.start_soon(supervise)
                    await town.run(server)
                check()
            finally:
                for worker in workers.values():
                    worker.kill()
                    worker.join()
                core_of(server).abort(SHUTDOWN, graceful=True)


def _work(port: int, clients: int, seconds: float) -> None:
    game = make_game(inputs=False)

    async def player() -> None:
        while True:
            async with trionet.connect(game, "127.0.0.1", port) as client:
                await visit(client, random.uniform(10, 120))

    async def main() -> None:
        async with background() as nursery:
            for _ in range(clients):
                nursery.start_soon(player)
            await trio.sleep(seconds)

    trio.run(main)
