"""A game that has gained types and fields, and its first version on the released trionet."""

from pathlib import Path

GAMES = Path(__file__).parents[1] / "versions"

SERVER = """
async def player(conn):
    sword = Item(rare=True, name="sword")
    car = conn.spawn(Car(title="ace", name="me", cargo=(sword,), nitro=9, fuel=50, laps=4))
    car.paint = dict.fromkeys(range(2000), "red")  # far more than a released client can take
    conn.follow(car)
    conn.spawn(Crate(parent=(drone := conn.spawn(Drone()))))
    crate = conn.spawn(Crate(code=7, item=sword))
    async for message in conn:
        for entity in (drone, crate):  # their owner-only fields are nothing to this client
            conn.server.world.set_owner(entity, None)
        await conn.server.clock.sleep(0.1)
        conn.server.broadcast(Emote(face="x"))
        await conn.send(Say(colour="red", text=f"{conn.version} {message.colour} {conn.input}"))

if __name__ == "__main__":
    import sys
    try:
        with trionet.connect_blocking(GAME, "127.0.0.1", int(sys.argv[1])):
            pass
    except trionet.ConnectError as error:
        print(error.code, error)
"""
CLIENT = """
async def bot(client):
    async for _ in client.ticks():
        client.submit(Keys(stick=Stick(x=3)))
        if (car := client.latest().get(client.self_id)) and car.speed:
            break
    await client.send(Say(text="hi"))
    [crate] = [entity for entity in client.latest().values() if entity.id != car.id]
    drawn, answer = client.view()[car.id], await client.receive()
    return [car.name, car.laps, round(car.fuel, -1), drawn.speed, crate.item.name, answer.text]
"""


def test_a_released_client_plays_on_the_third_version_and_not_the_reverse(release, today, tmp_path):
    old, new = tmp_path / "old.py", tmp_path / "new.py"
    old.write_text((GAMES / "game_v1.py").read_text() + CLIENT)
    new.write_text((GAMES / "game_v3.py").read_text() + SERVER)
    with today.serve(new) as server:
        heard = "1 white boost=False brake=0.0 stick=Stick(y=0.5, x=3.0) honk=False"
        assert release.join(old, server.port) == {"played": ["me", 4, 50, 1, "sword", heard]}
    with release.serve(old) as server:
        printed = today.run(new, server.port)
        assert printed.startswith("version ") and "version (server none, client 3)" in printed
