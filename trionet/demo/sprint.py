"""The smallest game with a lobby and matches: `game = "trionet.demo.sprint:rig"`.

Players wait in the lobby until there are two. Those race in a room of their own, and come back.
"""

import trionet
from trionet.sim import Rig, measure

SPEED = 5.0
FINISH = 60.0
REST = 2.0


class Runner(trionet.Entity2D):
    pass


class Keys(trionet.Input):
    run: bool = False


def step(runner: Runner, keys: Keys, dt: float) -> None:
    x, lane = runner.position
    runner.position = (x + SPEED * dt * keys.run, lane)


GAME = trionet.Game(entities=[Runner], input=Keys, step=step)


async def player(conn: trionet.Connection) -> None:
    """In the lobby and in a race alike."""
    conn.follow(conn.spawn(Runner(position=(0, len(conn.room.connections)))))
    async for _ in conn:
        pass


async def race(room: trionet.Room) -> None:
    async for _ in room.ticks():
        runners = [conn.entity for conn in room.connections if conn.entity]
        if not room.connections or any(runner.position[0] >= FINISH for runner in runners):
            break
    for conn in room.connections:
        measure("races", player=conn)
        conn.move(room.server.room)


RACE = trionet.RoomType("race", player, loop=race, capacity=2)


async def pair_up(server: trionet.Server) -> None:
    while True:
        await server.clock.sleep(REST)
        while len(waiting := [conn for conn in server.connections if conn.online]) >= 2:
            if server.draining:
                break
            room = await server.create_room(RACE, listed=False)
            for conn in waiting[:2]:
                conn.move(room)


async def bot(client: trionet.Client) -> None:
    async for _ in client.ticks():
        client.submit(Keys(run=client.room.type == "race"))


rig = Rig(GAME, player, rooms=[RACE], loop=pair_up, bot=bot, serve={"resume": 30})
