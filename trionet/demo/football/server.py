"""The lobby, and each match in a room of its own."""

import math
import tempfile
from pathlib import Path

import trionet

from .bots import drive
from .rules import END, GAME, Ball, Body, Car, Ghost, Goal, Play, Score, Seat

KICK_OFF = [(-7.0, 3.0), (7.0, -3.0), (-13.0, -2.0), (13.0, 2.0)]
REPLAY_SECONDS = 3.0


def authenticate(token: bytes) -> str:
    """There are no accounts: the token is the player's name."""
    return "".join(filter(str.isprintable, token.decode(errors="replace")))[:12] or "player"


async def lobby(conn: trionet.Connection) -> None:
    async for play in conn:
        if isinstance(play, Play):
            while not (room := with_a_seat(conn.server, play.code)) and not play.code:
                if conn.server.draining:
                    conn.close("this server is closing: join again")
                    return
                await conn.server.create_room("football")
            if room:
                conn.move(room)
                await conn.reply(play, Seat(code=room.code))
            else:
                await conn.reply(play, trionet.Refused("no match with that code has a free seat"))


def with_a_seat(server: trionet.Server, code: str) -> trionet.Room | None:
    rooms = (room for room in server.rooms.values() if code.upper() in ("", room.code))
    return next((r for r in rooms if len(r.connections) < len(KICK_OFF) and not r.locked), None)


async def player(conn: trionet.Connection) -> None:
    """Takes over a bot's car if there is one, and leaves it to a bot afterwards."""
    world = conn.room.world
    car = next((c for c in world.of(Car).values() if not world.owner(c)), None) or add_car(world)
    world.set_owner(car, conn)
    conn.follow(car)
    car.name = conn.identity
    try:
        async for _ in conn:
            pass
    finally:
        world.set_owner(car, None)
        car.name = "bot"


def add_car(world: trionet.World) -> Car:
    n = len(world.of(Car))
    return world.spawn(Car(position=KICK_OFF[n], angle=math.pi * (n % 2), team=n % 2))


async def match(room: trionet.Room, bots: int, seconds: float) -> None:
    world, score = room.world, room.world.spawn(Score())
    for _ in range(min(1 + bots, len(KICK_OFF))):
        add_car(world)
    with tempfile.TemporaryDirectory() as folder:
        while seconds > 0 and room.close_reason is None:
            with world.record(path := Path(folder, "last.replay")):
                seconds = await play_to_a_goal(room, score, seconds)
            if seconds > 0:
                await show_replay(room, path)
    room.locked = True
    await room.server.clock.sleep(REPLAY_SECONDS)  # with the final score on show
    for conn in room.connections:
        conn.move(room.server.room)


async def play_to_a_goal(room: trionet.Room, score: Score, seconds: float) -> float:
    """Returns the seconds that are left."""
    world, empty_for = room.world, 0.0
    ball = world.spawn(Ball(velocity=(0, room.random.uniform(-2, 2))))
    for car, spot in zip(world.of(Car).values(), KICK_OFF, strict=False):
        world.teleport(car, spot)
        car.angle, car.velocity = math.pi * car.team, (0, 0)
    async for tick in room.ticks():
        for car in world.of(Car).values():
            if not world.owner(car):
                controls = drive(car, ball)
                car.held = controls.throttle, controls.turn
        empty_for = 0 if room.connections else empty_for + tick.dt
        seconds = 0 if empty_for > 5 else seconds - tick.dt
        score.seconds = math.ceil(seconds)
        if scored := abs(ball.position[0]) > END + ball.radius:
            team = int(ball.position[0] < 0)
            score.goals = score.goals[0] + 1 - team, score.goals[1] + team
            world.emit(Goal(team=team))
        if scored or seconds <= 0:
            break
    world.despawn(ball)
    return seconds


async def show_replay(room: trionet.Room, path: Path) -> None:
    ghosts: dict[int, Ghost] = {}
    with trionet.open_replay(GAME, path) as replay:
        time = max(replay.start, replay.end - REPLAY_SECONDS)
        async for tick in room.ticks():
            for id, body in replay.view(time).of(Body).items():
                if id not in ghosts:
                    looks = body.model_dump(include={"team", "name"})
                    ghosts[id] = room.world.spawn(Ghost(**looks))
                ghosts[id].position, ghosts[id].angle = body.position, body.angle
            if (time := time + 0.75 * tick.dt) > replay.end:
                break
    for ghost in ghosts.values():
        room.world.despawn(ghost)
