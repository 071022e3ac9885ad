"""Messages and endings, through the public API."""

from random import Random

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from inside import session_of
from link_pair import Blob, Chat, Cursor, Voice
from link_stories import GAME, connect, echo, idle, playing, serve, simulated, watch

import trionet
from trionet import Limits
from trionet.sim import Link


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("delay", [0.05, 0.1])
@simulated
async def test_a_megabyte_crosses_a_lossy_link_in_four_seconds(net, seed, delay):
    blob = Blob(data=Random(0).randbytes(1_000_000))
    async with playing(net, Link(bandwidth=5e6, delay=delay, loss=0.02)) as (_, client, conn):
        start = net.now()
        await conn.send(blob)
        assert await client.receive() == blob
        assert net.now() - start <= 4


@settings(max_examples=10)
@given(
    seed=st.integers(0, 1000),
    link=st.builds(
        Link,
        delay=st.floats(0, 0.1),
        loss=st.floats(0, 0.25),
        duplicate=st.floats(0, 0.3),
        reorder=st.floats(0, 0.3),
        corrupt=st.floats(0, 0.1),
    ),
    blackout=st.floats(0, 7),
)
@simulated
async def test_reliable_messages_arrive_once_and_in_order(net, seed, link, blackout):
    chats = [Chat(text=f"{n} " * (n * 37 % 900)) for n in range(40)]
    async with playing(net, handler=echo) as (_, client, _):
        net.host("phone").impair(link)
        for n, chat in enumerate(chats):
            await client.send(chat)
            if n == 20:
                await trio.sleep(0.15)
                net.host("phone").impair(Link(loss=1))
        await trio.sleep(blackout)
        net.host("phone").impair(link)
        assert [await client.receive() for _ in chats] == chats
        with trio.move_on_after(2):
            raise AssertionError(await client.receive())


@simulated
async def test_a_download_does_not_hold_up_chat(net):
    async with playing(net, Link(bandwidth=1e6, delay=0.02)) as (_, client, conn):
        await conn.send(Blob(data=bytes(2_000_000)))
        for n in range(20):
            await trio.sleep(0.25)
            start = net.now()
            await conn.send(Chat(text=str(n)))
            assert await client.receive() == Chat(text=str(n))
            assert net.now() - start < 0.3


@simulated
async def test_small_messages_share_datagrams(net):
    async with playing(net) as (_, client, conn):
        fates = watch(net)
        for n in range(100):
            await conn.send(Chat(text=f"line {n}"))
        for _ in range(100):
            await client.receive()
        assert sum(fate.source[0] == "server" for fate in fates) == 2


@simulated
async def test_the_largest_message_arrives_and_a_larger_one_is_refused(net):
    async with playing(net) as (_, client, conn):
        with pytest.raises(trionet.UsageError, match="4,194,304"):
            await client.send(Blob(data=bytes(4 << 20)))
        await client.send(Blob(data=bytes((4 << 20) - 7)))
        assert len((await conn.receive()).data) == (4 << 20) - 7


@simulated
async def test_a_message_over_the_receivers_limit_ends_that_connection_at_once(net):
    async with playing(net, limits=Limits(message_size=1000)) as (server, client, _):
        await client.send(Blob(data=bytes(1_000_000)))
        with pytest.raises(trionet.ConnectionClosed, match="over the receiver's limit of 1,000"):
            await client.receive()
        assert server.stats.bytes_received < 20_000


@simulated
async def test_an_undeclared_message_is_refused(net):
    class Stranger(Chat):
        pass

    async with playing(net) as (server, client, _):
        with pytest.raises(trionet.UsageError, match="Stranger is not one of"):
            await client.send(Stranger(text=""))
        with pytest.raises(trionet.UsageError, match="not the class"):
            server.broadcast(Chat)


@simulated
async def test_an_invalid_message_harms_only_its_sender(net):
    async with (
        serve(net) as server,
        connect(net.host("honest")) as honest,
        connect(net.host("cheat")) as cheat,
    ):
        session = session_of(cheat)
        session.send(session.codec.encode(Chat(text=""))._replace(data=b"\x82\0\1"))
        with pytest.raises(trionet.ConnectionClosed, match="protocol error: invalid Chat"):
            await cheat.receive()
        await honest.send(Chat(text="still here"))
        assert await honest.receive() == Chat(text="still here")
        assert (server.stats.clients, server.stats.drops["invalid"]) == (1, 1)


@simulated
async def test_unreliable_messages_are_not_sent_again(net):
    async with playing(net, Link(delay=0.02)) as (_, client, conn):
        for n in range(3):
            net.host("phone").impair(Link(delay=0.02, loss=float(n == 1)))
            await conn.send(Voice(n=n))
            await trio.sleep(0.5)
        conn.close()
        assert [voice.n async for voice in client] == [0, 2]


@pytest.mark.parametrize("size", [10, 5000])
@simulated
async def test_a_slow_reader_gets_only_the_latest(net, size):
    async with playing(net, Link(delay=0.02, loss=0.2)) as (_, client, conn):
        for n in range(100):
            await conn.send(Cursor(n=n, data=bytes(size)))
            await trio.sleep(0.01)
        conn.close()
        await trio.sleep(10)
        assert [cursor.n async for cursor in client] == [99]


@simulated
async def test_the_sender_waits_while_the_receiver_is_not_reading(net):
    sent = 0

    async def pour(conn):
        nonlocal sent
        for _ in range(60):
            await conn.send(Blob(data=bytes([sent]) * 50_000))
            sent += 1

    async with playing(net, handler=pour) as (_, client, _):
        await trio.sleep(30)
        assert sent * 50_000 < 1_800_000
        assert [blob.data[0] async for blob in client] == list(range(60))


@simulated
async def test_eight_megabytes_offered_to_a_slow_client(net):
    offered = 0

    async def handler(conn):
        nonlocal offered
        if conn.address[0] == "fast":
            await echo(conn)
        for _ in range(160):
            await conn.send(Blob(data=bytes(50_000)))
            offered += 50_000

    async with (
        serve(net, handler) as server,
        connect(net.host("slow", link=Link(bandwidth=256e3, delay=0.03, queue=200_000))) as slow,
        connect(net.host("fast", link=Link(delay=0.01))) as fast,
    ):
        for received in range(1, 21):
            await slow.receive()
            assert offered - received * 50_000 <= 200_000
            start = net.now()
            await fast.send(Chat(text="ping"))
            await fast.receive()
            assert net.now() - start < 0.021
        assert 20 * 50_000 * 8 / net.now() > 0.75 * 256e3
        assert server.connections[0].stats.rtt < 0.5, "the link could queue six seconds"
        session_of(server.connections[0]).abort("enough")


@simulated
async def test_broadcast_drops_only_the_player_who_is_too_far_behind(net):
    limits = Limits(message_size=100_000, backlog=400_000)
    async with (
        serve(net, idle, limits=limits) as server,
        connect(net.host("reader")) as reader,
        connect(net.host("sleeper"), limits=Limits(unread=1)) as sleeper,
    ):
        for n in range(40):
            server.broadcast(Blob(data=bytes([n]) * 40_000))
            assert (await reader.receive()).data[0] == n
        got = []
        with pytest.raises(trionet.ConnectionClosed, match="too far behind"):
            async for blob in sleeper:
                got.append(blob.data[0])
        assert got == list(range(len(got))), "nothing is skipped"
        assert [conn.address[0] for conn in server.connections] == ["reader"]


@simulated
async def test_when_memory_is_full_the_largest_holder_goes(net):
    async with (
        serve(net, idle, limits=Limits(reassembly_memory=500_000)) as server,
        connect(net.host("hog")) as hog,
        connect(net.host("modest")) as modest,
    ):
        await hog.send(Blob(data=bytes(400_000)))
        await trio.sleep(5)
        await modest.send(Blob(data=bytes(200_000)))
        await trio.sleep(5)
        assert "memory" in hog.close_reason
        assert modest.close_reason is None
        assert 200_000 < server.stats.reassembly_memory < 201_000


@pytest.mark.parametrize("seed", range(3))
@simulated
async def test_last_words_arrive_before_the_reason(net, seed):
    async with playing(net, Link(delay=0.05, loss=0.2)) as (_, client, conn):
        for n in range(20):
            await conn.send(Chat(text=f"{n}" * 500))
        conn.close("match over")
        with pytest.raises(trionet.ConnectionClosed, match="match over"):
            await conn.send(Chat(text="too late"))
        assert len([chat async for chat in client]) == 20
        assert client.close_reason == conn.close_reason == "match over"
        with pytest.raises(trionet.ConnectionClosed, match="match over"):
            await client.receive()


@simulated
async def test_leaving_delivers_what_the_client_sent(net):
    heard = []

    async def listen(conn):
        heard.extend([chat.text async for chat in conn])
        heard.append(conn.close_reason)

    async with serve(net, listen):
        async with connect(net.host("phone", link=Link(delay=0.05, loss=0.2))) as client:
            await client.send(Chat(text="x" * 10_000))
        await trio.sleep(1)
        assert heard == ["x" * 10_000, "the client left"]


@simulated
async def test_closing_gives_up_on_a_peer_that_never_reads(net):
    async with playing(net, timeout=3) as (_, client, conn):
        for _ in range(2):
            await conn.send(Blob(data=bytes(1_100_000)))
        conn.close("bye")
        await trio.sleep(10)
        assert client.close_reason == "bye (the last messages were not delivered)"


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
async def test_real_sockets_carry_every_kind_of_message(address):
    messages = [Chat(text="hi"), Blob(data=Random(0).randbytes(300_000)), Cursor(n=1), Voice(n=2)]
    try:
        with trio.socket.socket(
            trio.socket.AF_INET6 if ":" in address else trio.socket.AF_INET
        ) as s:
            await s.bind((address, 0))
    except OSError:
        pytest.skip(f"this machine has no {address}")
    with trio.fail_after(30):
        async with (
            trionet.serve(GAME, echo, host=address, port=0) as server,
            trionet.connect(GAME, address, server.port, server_key=server.public_key) as client,
        ):
            for message in messages:
                await client.send(message)
                assert await client.receive() == message


@pytest.mark.parametrize("kind", ["input", "time"])
@simulated
async def test_nonsense_for_the_layers_above_harms_only_its_sender(net, kind):
    class Steer(trionet.Input):
        x: float = 0.0

    game = trionet.Game(messages=[Chat], input=Steer)
    async with (
        trionet.serve(game, echo, via=net.host("server")),
        connect(net.host("honest"), game) as honest,
        connect(net.host("cheat"), game) as cheat,
    ):
        if kind == "input":
            session_of(cheat).send_input(b"\xff nonsense")
        else:
            session_of(cheat).send_time((-(2**64), -1, -1))
        with pytest.raises(trionet.ConnectionClosed, match="protocol error"):
            await cheat.receive()
        await honest.send(Chat(text="still here"))
        assert await honest.receive() == Chat(text="still here")
