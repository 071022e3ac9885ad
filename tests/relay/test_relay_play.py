"""Hosting from behind simulated NATs."""

import itertools
from contextlib import suppress

import pytest
from relay_stage import Service, echo, home
from room_game import DEAD, DUEL, GAME, LAN, Blob, Say, drive, stage

import trionet
from trionet._runtime.nursery import background
from trionet.sim import Link, open_network
from trionet.sim._host import kill

SLOW = trionet.Game(messages=[Say], tick_rate=1, send_rate=1)
KINDS = [None, "full-cone", "port-restricted", "symmetric"]
NO_WAY_THROUGH = [{"symmetric"}, {"symmetric", "port-restricted"}]


@pytest.mark.parametrize(("host_nat", "guest_nat"), list(itertools.product(KINDS, KINDS)))
async def test_every_pair_of_nats_plays_and_is_relayed_only_if_it_must_be(
    host_nat, guest_nat, autojump_clock
):
    async with home(host_nat) as s:
        client = await s.join(s.host(nat=guest_nat), server_key=s.server.public_key)
        assert await echo(client) == "lobby:hi"
        assert await s.is_relayed() == ({host_nat, guest_nat} in NO_WAY_THROUGH)
        assert s.server.connections[0].address[0] == "player1"
        assert 0 < s.server.connections[0].address[1] <= 65535


async def test_the_switch_to_a_direct_path_has_no_pause_and_loses_nothing(autojump_clock):
    async with home("port-restricted") as s:
        # With probes lost for a while, the switch comes in the middle of play.
        post, blocked = s.net._post, True

        def filtered(data, source, destination):
            if not blocked or "relay" in (source[0], destination[0]):
                post(data, source, destination)

        s.net._post = filtered
        client = await s.join(s.host(nat="port-restricted"))
        [conn], arrivals, blocked = s.server.connections, [], True
        address = conn.address
        assert await s.is_relayed()

        async def listen():
            async for message in client:
                arrivals.append((s.net.now(), message.text))

        s.nursery.start_soon(listen)
        blocked = False
        for number in range(100):
            await client.send(Say(text=str(number)))
            await s.sleep(0.02)
        assert not await s.is_relayed()
        assert [text for _, text in arrivals] == [f"lobby:{n}" for n in range(100)]
        assert max(b[0] - a[0] for a, b in itertools.pairwise(arrivals)) < 0.021
        assert (conn.address, client.stats.loss) == (address, 0)

        blocked = True  # and back again, when the direct path fails
        start = s.net.now()
        await client.send(Say(text="back"))
        await s.until(lambda: len(arrivals) == 101)
        assert s.net.now() - start < 2.5
        assert await s.is_relayed()


@pytest.mark.parametrize("seed", range(3))
async def test_punching_gets_through_loss(seed, autojump_clock):
    lossy = Link(delay=0.03, jitter=0.01, loss=0.1)
    async with home("port-restricted", link=lossy, seed=seed) as s:
        client = await s.join(s.host(lossy, "port-restricted"))
        assert await echo(client) == "lobby:hi"
        await s.sleep(1)
        start, before = s.net.now(), s.stats.datagrams_forwarded
        await s.sleep(2)
        direct = [f for f in s.fates if f.sent > start and f.destination[0] == "player1"]
        assert s.stats.datagrams_forwarded - before < len(direct) / 2


async def test_a_large_message_crosses_the_relay(autojump_clock):
    async with home() as s:
        client, blob = await s.join(), Blob(data=bytes(range(256)) * 800)
        await client.send(blob)
        assert await client.receive() == blob


async def test_a_host_with_no_guests_outlasts_its_nats_memory(autojump_clock):
    async with home(game=SLOW, handler=parrot) as s:
        await s.sleep(100)
        await s.join()
        assert len(s.server.connections) == 1


async def parrot(conn):
    async for message in conn:
        await conn.send(message)


@pytest.mark.parametrize("nat", ["full-cone", "symmetric"])
@pytest.mark.parametrize("who", ["home", "player1"])
async def test_play_goes_on_when_a_router_forgets(who, nat, autojump_clock):
    async with home(nat) as s:
        client = await s.join(s.host(nat=nat))
        [conn] = s.server.connections
        s.net.host(who).rebind()
        start = s.net.now()
        assert await echo(client) == "lobby:hi"
        assert s.net.now() - start < 3
        assert list(s.server.connections) == [conn]
        await s.sleep(0.5)
        assert await s.is_relayed() == (nat == "symmetric")


async def test_relayed_play_goes_on_through_a_restart_of_the_relay(autojump_clock):
    async with home() as s:
        client = await s.join()
        await s.relay.stop()
        await s.sleep(2)
        await s.relay.start()
        start = s.net.now()
        assert await echo(client) == "lobby:hi"
        assert s.net.now() - start < 2


async def test_a_guest_who_comes_just_after_a_restart_waits_for_the_host_to_be_back(autojump_clock):
    async with home() as s:
        await s.relay.stop()
        await s.relay.start()
        assert await echo(await s.join()) == "lobby:hi"
        assert s.stats.drops["no_such_host"] > 0


async def test_direct_play_needs_no_relay(caplog, autojump_clock):
    async with home("port-restricted", game=SLOW, handler=parrot) as s:
        client = await s.join(s.host(nat="port-restricted"))
        await s.relay.stop()
        await s.sleep(27)
        assert await echo(client) == "hi"
        assert "nobody can join through the relay" in caplog.text
        await s.relay.start()
        assert await echo(await s.join()) == "hi"


async def test_rooms_through_a_relay(autojump_clock):
    async with home(rooms=[DUEL]) as s:
        code = s.server.join_code
        first = await s.join(room="duel")
        [listed] = await trionet.list_rooms(GAME, "relay", code=code, via=s.host())
        assert listed.code == first.room.code
        second = await s.join(code=f" {code} {listed.code}\n".lower())
        assert (second.room.code, await echo(second)) == (listed.code, "duel:hi")
        assert not any(listed.code.encode() in fate.data for fate in s.fates)
        assert (await s.refusal(code=f"{code}-00000000")).code == "no_such_room"
        assert (await s.refusal(code=code[:-1], room="duel")).code == "no_such_host"
        s.conn_of(second).move(s.server.room)
        await s.until(lambda: second.room.code == "")
        assert await echo(second) == "lobby:hi"


@pytest.mark.parametrize("nat", ["full-cone", "symmetric"])
async def test_a_seat_is_resumed_through_the_relay(nat, autojump_clock):
    async with home(nat, resume=30, timeout=2) as s:
        phone = s.host(nat=nat)
        client = await s.join(phone, timeout=2)
        [conn] = s.server.connections
        phone.impair(DEAD)
        await s.sleep(3)
        phone.impair(LAN)
        assert await echo(client) == "lobby:hi"
        phone.impair(DEAD)
        again = await s.join(resume_token=client.resume_token)
        assert (await echo(again), list(s.server.connections)) == ("lobby:hi", [conn])


async def test_a_host_with_a_key_keeps_its_code_and_its_guests_learn_of_its_restart(autojump_clock):
    async with open_network() as net, trionet.serve_relay(via=net.host("relay")):
        via = net.host("home", link=LAN, nat="symmetric")
        options = {"via": via, "key": bytes(32), "relay": "relay:7777", "grace": 0}
        async with background() as nursery:
            hosting = Service(nursery, lambda: trionet.serve(GAME, drive, **options))
            code = (await hosting.start()).join_code
            phone = net.host("phone", link=LAN, nat="symmetric")
            async with trionet.connect(GAME, "relay", code=code, via=phone) as client:
                kill(via)
                await hosting.stop()
                assert (await hosting.start()).join_code == code
                start = net.now()
                with suppress(trionet.ConnectionClosed):
                    await client.receive()
                assert "restarted" in client.close_reason
                assert net.now() - start < 2.5


async def test_those_who_leave_are_forgotten(autojump_clock):
    async with open_network() as net, trionet.serve_relay(via=net.host("relay")) as relay:
        via, phone = net.host("home", nat="symmetric"), net.host("phone", nat="symmetric")
        async with trionet.serve(GAME, drive, via=via, relay="relay") as server:
            async with trionet.connect(GAME, "relay", code=server.join_code, via=phone):
                assert (relay.stats.hosts, relay.stats.guests) == (1, 1)
            await server.clock.sleep(6)
            assert (relay.stats.hosts, relay.stats.guests) == (1, 0)
        with pytest.raises(trionet.ConnectError, match="none at this relay has that join code"):
            async with trionet.connect(GAME, "relay", code=server.join_code, via=phone):
                pass


async def test_each_mistake_is_named(autojump_clock):
    async with home() as s:
        for code in (None, "7Q2M-X0KD"):
            error = await s.refusal(code=code)
            assert (error.code, "this is a relay" in str(error)) == ("no_such_host", True)
        s.net.host("home").impair(DEAD)
        error = await s.refusal(timeout=2)
        assert (error.code, "its host did not answer" in str(error)) == ("timeout", True)
    async with stage() as s:
        assert s.server.join_code is None
        error = await s.refusal(code="7Q2M-X0KD-94TB")
        assert (error.code, "that is a game server" in str(error)) == ("no_such_room", True)
        for relay, kind, words in [
            ("server", trionet.ListenError, "that is a game server"),
            ("server:9", trionet.ListenError, "no answer in 1 s"),
            ("nowhere", trionet.ListenError, "unknown host"),
            ("udp://server:1", trionet.UsageError, "relay takes HOST, HOST:PORT"),
            (("server", 1), trionet.UsageError, "relay takes HOST, HOST:PORT"),
        ]:
            with pytest.raises(kind, match=words):
                async with trionet.serve(GAME, drive, via=s.host(), relay=relay, timeout=1):
                    pass


async def test_a_run_through_nats_and_a_relay_repeats(autojump_clock):
    async def run():
        async with home("port-restricted", link=Link(delay=0.02, jitter=0.01, loss=0.05)) as s:
            for nat in ("symmetric", "full-cone"):
                await echo(await s.join(s.host(nat=nat)))
            return s.net.digest()

    assert await run() == await run()
