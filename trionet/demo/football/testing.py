"""The game as a scenario plays it: `game = "trionet.demo.football.testing:rig"`."""

from functools import partial

import trionet
from trionet.sim import Rig, measure

from .bots import steer
from .rules import GAME, Play
from .server import KICK_OFF, authenticate, lobby, match, player


async def bot(client: trionet.Client) -> None:
    async for _ in client.ticks():
        if not client.room.type:
            await client.request(Play())
        steer(client)
        for _ in client.events():
            measure("goals")


def rig(bots: int = 3, seconds: float = 180) -> Rig:
    loop = partial(match, bots=bots, seconds=seconds)
    football = trionet.RoomType("football", player, loop=loop, capacity=len(KICK_OFF))
    serve = {"authenticate": authenticate, "resume": 60}
    return Rig(GAME, lobby, rooms=[football], bot=bot, serve=serve)
