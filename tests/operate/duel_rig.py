"""A rig for the commands to serve: matches for two, which last as long as they are told to."""

import os
import time

import trionet
from trionet.sim import Rig, measure


class Dot(trionet.Entity2D):
    pid: int = 0


class Stall(trionet.Message):
    seconds: float


GAME = trionet.Game(entities=[Dot], messages=[Stall])


async def player(conn):
    conn.follow(conn.spawn(Dot(pid=os.getpid())))
    async for stall in conn:
        time.sleep(stall.seconds)


async def bot(client, fail=False):
    measure("played")
    if fail:
        raise RuntimeError("the bot broke")


def rig(seconds: float = 60) -> Rig:
    async def match(room):
        await room.server.clock.sleep(seconds)
        room.close("full time")

    return Rig(GAME, rooms=[trionet.RoomType("duel", player, loop=match, capacity=2)], bot=bot)


one_world = Rig(GAME, player)
