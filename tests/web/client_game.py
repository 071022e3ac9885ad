"""The game that the browser client's stories play."""

import trio

import trionet

DT = 0.02


class Dot(trionet.Entity2D):
    pass


class Push(trionet.Input):
    speed: float = 0.0


class Note(trionet.Message):
    number: int = 0
    text: str = ""


class Bulk(trionet.Message, channel="bulk"):
    data: bytes


class Step(trionet.Message, delivery="unreliable"):
    text: str


class Cursor(trionet.Message, delivery="latest"):
    number: int
    text: str


class Bang(trionet.Message):
    pass


class Ask(trionet.Request[Note]):
    what: str


GAME = trionet.Game(entities=[Dot], messages=[Note, Bulk, Step, Cursor, Bang, Ask], input=Push)


async def answer(conn, ask):
    match ask.what:
        case "refuse":
            await conn.reply(ask, trionet.Refused("not today"))
        case "ask back":
            try:
                await conn.reply(ask, await conn.request(Ask(what="well?")))
            except trionet.Refused as no:
                await conn.reply(ask, Note(text=f"refused: {no}"))
        case "bang":
            conn.room.world.emit(Bang())
            await conn.reply(ask, Note())
        case "move":
            conn.move(await conn.server.create_room("duel"))
        case "close":
            await conn.send(Note(text="last words"))
            conn.close("time is up")


async def player(conn):
    """Echoes messages, and moves a dot whose y is the server's time."""
    dot = conn.spawn(Dot())
    conn.follow(dot)

    async def drive():
        while True:
            dot.position = (dot.position[0] + conn.input.speed * DT, conn.server.clock.now())
            await trio.sleep(DT)

    conn.nursery.start_soon(drive)
    async for message in conn:
        if isinstance(message, Ask):
            conn.nursery.start_soon(answer, conn, message)
        else:
            await conn.send(message)


DUEL = trionet.RoomType("duel", player, capacity=2)
