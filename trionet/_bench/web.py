"""What a player costs the server by WebSocket and by UDP, with the same client and game."""

import json
import math
import sys
from contextlib import ExitStack

import trio
from pydantic import Field

import trionet
from trionet._bench.child import child
from trionet._bench.meter import Meter
from trionet._io import Via

SETTLE = 1.0


class Ship(trionet.Entity2D):
    pass


class Controls(trionet.Input):
    thrust: float = Field(0, ge=-1, le=1)


def step(ship: Ship, controls: Controls, dt: float) -> None:
    x, y = ship.position
    ship.position = (x + 5 * controls.thrust * dt, y)


GAME = trionet.Game(entities=[Ship], input=Controls, step=step)


async def _player(conn: trionet.Connection) -> None:
    conn.follow(conn.spawn(Ship()))
    await trio.sleep_forever()


async def load_of(players: int, seconds: float, *, websocket: bool) -> float:
    """The share of a core that a server takes. Native players get one with no web port."""
    web = trionet.Web(port=0) if websocket else None
    async with trionet.serve(GAME, _player, port=0, web=web, grace=0, timeout=2) as server:
        with ExitStack() as stack, trio.fail_after(seconds + 60):
            if players:
                stack.enter_context(
                    child(__name__, server.web_port or server.port, players, websocket)
                )
            while len(server.connections) < players:
                await trio.sleep(0.1)
            await trio.sleep(SETTLE)
            meter = Meter()
            with meter:
                await trio.sleep(seconds)
            if len(server.connections) < players:
                raise trionet.TrionetError("players were lost: is this machine overloaded?")
            return meter.cpu / seconds


async def _play(port: int, players: int, websocket: bool) -> None:
    from trionet._bench.websocket_host import WebSocketHost

    async def play(number: int) -> None:
        via = Via(WebSocketHost()) if websocket else None
        async with trionet.connect(GAME, "127.0.0.1", port, via=via) as client:
            async for tick in client.ticks():
                client.submit(Controls(thrust=math.sin(tick.time + number)))

    async with trio.open_nursery() as nursery:
        for number in range(players):
            nursery.start_soon(play, number)
        await trio.to_thread.run_sync(sys.stdin.read)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    trio.run(_play, *json.loads(sys.argv[1]))
