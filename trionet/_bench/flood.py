"""A server on loopback, its players, and a flood of junk and handshakes: three processes.

The flood goes only to the server that this benchmark starts, and stops by itself.
"""

import contextlib
import math
import multiprocessing
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection as Pipe
from random import Random

import cbor2
import trio

import trionet
from trionet._bench.memory import resident_memory
from trionet._bench.replication.member import COOKIE, TO_SERVER, hello

LOOPBACK = "127.0.0.1"
PLAYERS = 10
SOCKETS = 16
BURST = 0.005
STARTUP = 60.0
ECHO_SIZE = 8


class Ping(trionet.Message):
    sent: float


GAME = trionet.Game(entities=[trionet.Entity], messages=[Ping])


@dataclass(frozen=True)
class Sample:
    """The server at one moment."""

    cpu: float
    memory: float
    received: int
    pending: int
    drops: Mapping[str, int]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    sent: int
    stayed: int
    join_time: float | None
    """How long a new player took to join during the flood. None if it could not."""
    echoes: list[float]
    before: Sample
    halfway: Sample
    after: Sample


def run(seconds: float, rate: int) -> Outcome:
    context = multiprocessing.get_context("spawn")
    to_server, servers_end = context.Pipe()
    to_flood, floods_end = context.Pipe()
    processes = [
        context.Process(target=_run_server, args=(servers_end,), daemon=True),
        context.Process(target=_flood, args=(floods_end, seconds, rate), daemon=True),
    ]
    for process in processes:
        process.start()
    servers_end.close()
    floods_end.close()
    try:
        return trio.run(_play, to_server, to_flood, seconds)
    finally:
        for process in processes:
            process.terminate()
            process.join()


async def _hear(pipe: Pipe) -> object:
    with trio.fail_after(STARTUP):
        while not pipe.poll():
            await trio.sleep(0.02)
    return pipe.recv()


async def _play(server: Pipe, flood: Pipe, seconds: float) -> Outcome:
    async def sample() -> Sample:
        server.send(None)
        answer = await _hear(server)
        assert isinstance(answer, Sample)
        return answer

    async def chat(client: trionet.Client) -> None:
        with contextlib.suppress(trionet.ConnectionClosed):
            while True:
                await client.send(Ping(sent=trio.current_time()))
                answer = await client.receive()
                assert isinstance(answer, Ping)
                echoes.append(trio.current_time() - answer.sent)
                await trio.sleep(0.1)

    port = await _hear(server)
    assert isinstance(port, int)
    await _hear(flood)
    echoes: list[float] = []
    join_time = None
    async with contextlib.AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(trionet.connect(GAME, LOOPBACK, port))
            for _ in range(PLAYERS)
        ]
        before = await sample()
        flood.send(port)
        start = trio.current_time()
        async with trio.open_nursery() as nursery:
            for client in clients:
                nursery.start_soon(chat, client)
            await trio.sleep(seconds / 4)
            asked = trio.current_time()
            with contextlib.suppress(trionet.ConnectError):
                async with trionet.connect(GAME, LOOPBACK, port, timeout=max(seconds / 2, 2)):
                    join_time = trio.current_time() - asked
            # After the join, so that the newcomer's memory is not put down to the flood.
            await trio.sleep_until(start + seconds / 2)
            halfway = await sample()
            await trio.sleep_until(start + seconds)
            sent = await _hear(flood)
            assert isinstance(sent, int)
            after = await sample()
            nursery.cancel_scope.cancel()
        stayed = sum(client.close_reason is None for client in clients)
    return Outcome(seconds, sent, stayed, join_time, echoes, before, halfway, after)


def _run_server(pipe: Pipe) -> None:
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        trio.run(_serve, pipe)


async def _serve(pipe: Pipe) -> None:
    async def player(conn: trionet.Connection) -> None:
        conn.follow(conn.spawn(trionet.Entity()))
        async for message in conn:
            await conn.send(message)

    async with trionet.serve(GAME, player, host=LOOPBACK, port=0) as server:
        pipe.send(server.port)
        async for tick in server.ticks():
            server.world.table(trionet.Entity).position[:, 0] = tick.time
            if pipe.poll():
                pipe.recv()
                stats = server.stats
                figures = (stats.datagrams_received, stats.pending_handshakes, stats.drops)
                pipe.send(Sample(time.process_time(), resident_memory() or math.nan, *figures))


def _flood(pipe: Pipe, seconds: float, rate: int) -> None:
    """Equal parts noise, forged packets, first hellos, and hellos with the cookie they earned."""
    with contextlib.suppress(EOFError, KeyboardInterrupt), contextlib.ExitStack() as stack:
        random = Random(0)
        sockets = [
            stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(SOCKETS)
        ]
        pipe.send(None)
        port = pipe.recv()
        for each in sockets:
            each.connect((LOOPBACK, port))
            each.setblocking(False)
        sent, start = 0, time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            # Catching up after a stall is capped, so that the rate is also an upper bound.
            for _ in range(min(int(elapsed * rate) - sent, rate // 10 + 1)):
                each = sockets[sent // 4 % SOCKETS]
                with contextlib.suppress(OSError):
                    each.send(_nuisance(sent % 4, each, random))
                sent += 1
            time.sleep(BURST)
        pipe.send(sent)


def _nuisance(kind: int, source: socket.socket, random: Random) -> bytes:
    if kind == 0:
        return random.randbytes(random.randrange(1, 1200))
    if kind == 1:
        return cbor2.dumps((1, TO_SERVER, random.getrandbits(32), 0, random.randbytes(40)))
    # The key is its own echo four times over, so nothing need be remembered.
    with contextlib.suppress(OSError):
        while kind == 3:
            answer = cbor2.loads(source.recv(2048))
            if answer[1] == COOKIE:
                return hello(answer[2] * 4, answer[3])
    return hello(random.randbytes(ECHO_SIZE) * 4, b"")
