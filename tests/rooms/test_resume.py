"""Players who lose their link, or their process, and come back to their seat."""

from random import Random

import pytest
import trio
from room_game import DEAD, DUEL, GAME, LAN, Blob, Keys, Say, drive, stage

import trionet
from trionet.sim import Link, open_network

HELD = {"resume": 30, "timeout": 2}


@pytest.mark.parametrize("outage", [1, 2.1, 5, 25])
@pytest.mark.parametrize("fault", ["both", "up", "down", "rebind", "freeze", "impatient server"])
async def test_play_resumes_within_a_second_and_three_round_trips(autojump_clock, fault, outage):
    link = Link(delay=0.075)
    async with stage(rooms=[DUEL], **HELD) as s:
        host = s.host(link)
        client = await s.join(host, room="duel", timeout=60 if "server" in fault else 2)
        await s.sleep(1)
        conn, car = s.conn_of(client), client.self_id
        if fault == "freeze":
            host.freeze(outage)
        else:
            host.impair(up=link if fault == "down" else DEAD, down=link if fault == "up" else DEAD)
        await s.sleep(outage)
        assert conn.room.connections == (conn,)
        if outage > 4.5 and fault != "freeze":
            assert not conn.online and not client.online
        conn.entity.fuel = 5
        if fault == "rebind":
            host.rebind()
        host.impair(link)
        assert await s.until(lambda: client.latest()[car].fuel == 5) < 1 + 3 * 0.15
        await s.sleep(0.5)
        assert conn.online and client.online
        assert (client.self_id, client.close_reason, conn.close_reason) == (car, None, None)


@pytest.mark.parametrize("seed", range(5))
async def test_every_reliable_message_arrives_once_and_in_order_both_ways(autojump_clock, seed):
    random, link = Random(seed), Link(delay=0.03, loss=0.1, reorder=0.1, duplicate=0.05)
    sent = [Blob(data=random.randbytes(random.choice([1, 50, 9000]))) for _ in range(300)]

    async def send():
        for blob in sent:
            await client.send(blob)
            await client.clock.sleep(0.1)

    async def weather():
        while True:
            await s.sleep(random.uniform(1, 3))
            host.impair(up=random.choice([DEAD, link]), down=DEAD)
            await s.sleep(random.uniform(2, 6))
            host.impair(link)
            await s.until(lambda: client.online)

    async with stage(seed=seed, **HELD) as s:
        host = s.host(link)
        client = await s.join(host, timeout=2)
        tokens = set()
        s.nursery.start_soon(send)
        s.nursery.start_soon(weather)
        for blob in sent:
            assert await client.receive() == blob
            tokens.add(client.resume_token)
        assert len(tokens) > 2, "it came back over several links"
        client.close()


async def test_an_absent_players_inputs_are_the_defaults_and_its_seat_runs_out(autojump_clock):
    async with stage(resume=5, timeout=2) as s:
        host = s.host()
        client = await s.join(host, timeout=2)
        [conn] = s.server.connections
        client.submit(Keys(x=1))
        await s.sleep(1)
        host.impair(DEAD)
        await s.sleep(6.5)
        assert conn.input == Keys() and len(s.server.world) == 1
        assert client.close_reason is conn.close_reason is None
        with pytest.raises(trionet.ConnectionClosed, match=r"timed out.*not back within 5 s"):
            async for _ in client.ticks():
                pass
        await s.sleep(0.3)
        assert "not back within 5 s" in conn.close_reason
        assert not s.server.world and not s.server.stats.clients


async def test_what_waits_for_an_absent_player_is_bounded(autojump_clock):
    limits = trionet.Limits(message_size=20_000, backlog=100_000)
    async with stage(limits=limits, **HELD) as s:
        host = s.host()
        client = await s.join(host, timeout=2)
        [conn] = s.server.connections
        host.impair(DEAD)
        await s.sleep(3)
        for _ in range(14):
            s.server.broadcast(Blob(data=bytes(10_000)))
        assert "too far behind" in conn.close_reason
        host.impair(LAN)
        with pytest.raises(trionet.ConnectionClosed, match="no seat is held"):
            await client.receive()


async def test_a_restarted_process_takes_the_seat_once(autojump_clock):
    tickets, starts = {b"ticket": "ann"}, []

    async def player(conn):
        starts.append(conn)
        await drive(conn)

    async with stage(
        rooms=[trionet.RoomType("duel", player)], authenticate=tickets.pop, **HELD
    ) as s:
        host = s.host()
        old = await s.join(host, room="duel", token="ticket", timeout=2)
        await old.send(Say(text="one"))
        assert await old.receive() == Say(text="duel:one")
        await s.sleep(0.5)
        [conn], car, token = starts, old.self_id, old.resume_token
        host.impair(DEAD)
        conn.send_nowait(Blob(data=bytes(5000)))
        await s.sleep(0.5)

        new = await s.join(resume_token=f"{token}\n")
        assert await new.receive() == Blob(data=bytes(5000))
        await new.send(Say(text="two"))
        assert await new.receive() == Say(text="duel:two")
        new.submit(Keys(x=1))
        await s.sleep(1)
        assert (new.self_id, new.view()[car].fuel, new.room) == (car, 77, old.room)
        assert conn.entity.position[0] > 0.5
        assert (starts, conn.identity) == ([conn], "ann")

        assert (await s.refusal(resume_token=token)).code == "no_seat"
        host.impair(LAN)
        await s.until(lambda: old.close_reason)
        assert new.online and new.resume_token != token


async def test_a_token_is_worth_nothing_once_its_client_has_come_back_or_left(autojump_clock):
    async with stage(**HELD) as s:
        host = s.host()
        async with s.connect(host, timeout=2) as client:
            stolen = client.resume_token
            host.impair(DEAD)
            await s.sleep(3)
            host.impair(LAN)
            await s.sleep(1.5)
            assert (await s.refusal(resume_token=stolen)).code == "no_seat"
            assert client.online
        assert (await s.refusal(resume_token=client.resume_token)).code == "no_seat"
        assert not s.server.connections


async def test_a_lost_welcome_does_not_cost_the_seat(autojump_clock):
    async with stage(**HELD) as s:
        host = s.host()
        client = await s.join(host, timeout=2)
        [conn] = s.server.connections
        host.impair(DEAD)
        await s.sleep(5)
        host.impair(LAN)
        while not s.server.stats.pending_handshakes:
            await s.sleep(0.001)
        await s.sleep(0.012)  # the reply has arrived, and the join is on its way
        token = client.resume_token
        host.impair(down=DEAD)
        await s.sleep(0.5)
        assert conn.online and client.resume_token == token
        await s.sleep(5)
        host.impair(LAN)
        await client.send(Say(text="hi"))
        assert await client.receive() == Say(text="lobby:hi")


async def test_a_client_that_crashes_keeps_its_seat_even_on_a_full_server(autojump_clock):
    async with stage(limits=trionet.Limits(clients=1), **HELD) as s:
        with pytest.raises(KeyError):
            async with s.connect() as client:
                raise KeyError
        await s.sleep(0.1)
        [conn] = s.server.connections
        assert not conn.online
        assert (await s.refusal()).code == "full"
        await s.join(resume_token=client.resume_token)
        assert conn.online


async def test_a_player_who_is_closed_while_away_gets_the_last_word(autojump_clock):
    async with stage(**HELD) as s:
        host = s.host()
        client = await s.join(host, timeout=2)
        [conn] = s.server.connections
        host.impair(DEAD)
        await s.sleep(3)
        conn.send_nowait(Say(text="you lost"))
        conn.close("the match is over")
        await s.sleep(1)
        assert not s.server.connections and not s.server.world
        host.impair(LAN)
        assert [message.text async for message in client] == ["you lost"]
        assert client.close_reason == "the match is over"


async def test_neither_end_waits_for_the_other_to_come_back_before_leaving(autojump_clock):
    async with open_network(seed=1) as net:
        host = net.host("phone", link=LAN)
        async with (
            trionet.serve(GAME, drive, via=net.host("server"), **HELD),
            trionet.connect(GAME, "server", via=host, timeout=2) as client,
        ):
            host.impair(DEAD)
            await trio.sleep(3)
        assert net.now() < 4
        assert client.close_reason == "the client left"


async def test_without_resume_there_is_no_token_and_no_second_chance(autojump_clock):
    async with stage(timeout=2) as s:
        host = s.host()
        client = await s.join(host, timeout=2)
        assert client.resume_token is None
        host.impair(DEAD)
        await s.sleep(2.5)
        assert "timed out" in client.close_reason and not s.server.connections
