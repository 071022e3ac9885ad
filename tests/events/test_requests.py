"""Every way in which a request can end."""

import gc
import weakref

import pytest
import trio
from room_game import DEAD, LAN, Say, stage

import trionet
from trionet import Refused, Unanswered, UsageError
from trionet.sim import Link


class Receipt(trionet.Message, channel="shop"):
    total: int


class Buy(trionet.Message, reply=Receipt):
    count: int = 1


class Vote(trionet.Request[Say]):
    pass


class Done(trionet.Message):
    pass


GAME = trionet.Game(messages=[Buy, Vote, Say, Done])  # Receipt comes with Buy


async def shop(conn):
    """Ignores a count of 0."""
    async for message in conn:
        if isinstance(message, Say):
            answer = await conn.request(Vote())
            await conn.send(Say(text=f"you said {answer.text}"))
        elif message.count:
            no = Refused("out of stock")
            await conn.reply(message, Receipt(total=3 * message.count) if message.count > 0 else no)


async def outcome(end, message, outcomes, **options):
    try:
        outcomes.append(await end.request(message, **options))
    except trionet.TrionetError as error:
        outcomes.append(error)


async def test_many_requests_on_a_bad_link_each_get_their_own_answer(autojump_clock):
    async with stage(shop, game=GAME) as s:
        client, totals = await s.join(s.host(Link(delay=0.05, loss=0.2))), {}

        async def buy(count):
            totals[count] = (await client.request(Buy(count=count))).total

        async with trio.open_nursery() as nursery:
            for count in range(1, 301):
                nursery.start_soon(buy, count)
        assert totals == {count: 3 * count for count in range(1, 301)}
        with pytest.raises(Refused, match=r"^out of stock$"):
            await client.request(Buy(count=-1))
        await client.send(Say(text=""))
        await client.reply(await client.receive(), Say(text="yes"))
        assert await client.receive() == Say(text="you said yes")


async def test_requests_that_are_given_up_leave_nothing_at_either_end(autojump_clock):
    seen = []

    async def deaf(conn):
        async for message in conn:
            seen.append(weakref.ref(message))
            if message.count:
                await conn.reply(message, Receipt(total=0))

    async with stage(deaf, game=GAME) as s:
        client, outcomes = await s.join(), []
        for _ in range(5):  # in all, more than either end would hold
            with trio.move_on_after(1):
                async with trio.open_nursery() as nursery:
                    for _ in range(260):
                        nursery.start_soon(outcome, client, Buy(count=0), outcomes)
        assert (outcomes, len(seen)) == ([], 5 * 256)
        start = s.net.now()
        with pytest.raises(Unanswered, match="Buy got no answer: it timed out"):
            await client.request(Buy(count=0), timeout=2)
        assert s.net.now() - start == pytest.approx(2, abs=0.01)
        assert await client.request(Buy()) == Receipt(total=0)
        gc.collect()
        assert sum(ref() is not None for ref in seen) == 1


async def test_a_late_answer_is_not_taken_for_the_next_one(autojump_clock):
    async def slow(conn):
        async for buy in conn:
            await conn.server.clock.sleep(1)
            await conn.reply(buy, Receipt(total=buy.count))

    async with stage(slow, game=GAME) as s:
        client = await s.join()
        for timeout in (0.5, 1.515):  # given up before the answer, and while it is on its way
            with pytest.raises(Unanswered):
                await client.request(Buy(count=1), timeout=timeout - 0.01)
        assert await client.request(Buy(count=2)) == Receipt(total=2)


async def test_a_move_ends_what_the_handler_had_read_and_passes_on_the_rest(autojump_clock):
    async def lobby(conn):
        _, second = await conn.receive(), await conn.receive()
        await conn.server.clock.sleep(0.5)
        conn.move(await conn.server.create_room("shop"))
        await conn.reply(second, Receipt(total=0))

    async with stage(lobby, game=GAME, rooms=[trionet.RoomType("shop", shop)]) as s:
        client, outcomes = await s.join(), [[], [], []]
        for each in outcomes:
            s.nursery.start_soon(outcome, client, Buy(), each)
            await s.sleep(0.01)
        await s.sleep(1)
        assert str(outcomes[0][0]) == "Buy got no answer: the player was moved"
        assert outcomes[1:] == [[Receipt(total=0)], [Receipt(total=3)]]


async def test_a_connection_that_ends_ends_its_requests(autojump_clock):
    async def once(conn):
        await conn.reply(await conn.receive(), Receipt(total=1))
        await conn.receive()

    async with stage(once, game=GAME) as s:
        client = await s.join()
        await client.request(Buy())
        for _ in range(2):
            with pytest.raises(trionet.ConnectionClosed, match="the server closed"):
                await client.request(Buy())
        client = await s.join(host := s.host())
        host.impair(link=DEAD)
        with pytest.raises(trionet.ConnectionClosed, match="timed out"):
            await client.request(Buy())


async def test_requests_outlast_a_lost_link(autojump_clock):
    async with stage(shop, game=GAME, resume=60) as s:
        client, outcomes = await s.join(host := s.host()), []
        host.impair(link=DEAD)
        s.nursery.start_soon(outcome, client, Buy(), outcomes)
        s.nursery.start_soon(outcome, s.server.connections[0], Vote(), outcomes)
        await s.sleep(40)
        host.impair(link=LAN)
        await client.reply(await client.receive(), Say(text="back"))
        await s.sleep(1)
        assert sorted(outcomes, key=repr) == [Receipt(total=3), Say(text="back")]


async def test_a_restarted_process_gets_no_answer_that_was_for_the_last(autojump_clock):
    async with stage(shop, game=GAME, resume=60) as s:
        old, outcomes = await s.join(host := s.host()), []
        host.impair(down=DEAD)
        s.nursery.start_soon(outcome, old, Buy(count=1), [])
        s.nursery.start_soon(outcome, s.server.connections[0], Vote(), outcomes)
        await s.sleep(1)
        host.impair(link=DEAD)
        new = await s.join(resume_token=old.resume_token)
        assert await new.request(Buy(count=2)) == Receipt(total=6)
        assert list(map(str, outcomes)) == ["Vote got no answer: the other end restarted"]


async def test_slips_are_named(autojump_clock):
    async with stage(shop, game=GAME) as s:
        client = await s.join()
        await client.send(Say(text=""))
        vote = await client.receive()
        for text, slip in {
            "only be sent with request": lambda: client.send(Buy()),
            "not a request: declare": lambda: client.request(Done()),
            "timeout is": lambda: client.request(Buy(), timeout=float("nan")),
            "the very object": lambda: client.reply(vote.model_copy(), Say(text="")),
            "is a Say or a Refused": lambda: client.reply(vote, Done()),
        }.items():
            with pytest.raises(UsageError, match=text):
                await slip()
        await client.reply(vote, Say(text=""))
        with pytest.raises(UsageError, match="answered already"):
            await client.reply(vote, Say(text=""))


@pytest.mark.parametrize(
    "keywords", [{"reply": int}, {"reply": Buy}, {"reply": Done, "delivery": "latest"}]
)
def test_a_request_that_could_not_work_is_refused(keywords):
    class Ask(trionet.Message, **keywords):
        pass

    with pytest.raises(UsageError, match="Ask: "):
        trionet.Game(messages=[Ask])


async def test_ends_that_disagree_about_a_reply_do_not_play(autojump_clock):
    class Buy(trionet.Message):
        count: int = 1

    other = trionet.Game(messages=[Buy, Vote, Say, Done, Receipt])
    async with stage(shop, game=GAME) as s:
        with pytest.raises(trionet.ConnectError, match=r"Buy, which .* reply=Receipt"):
            async with trionet.connect(other, "server", via=s.host()):
                pass


def test_blocking_twins_on_real_sockets():
    with (
        trionet.serve_blocking(GAME, shop, port=0) as server,
        trionet.connect_blocking(GAME, "127.0.0.1", server.port) as client,
    ):
        assert client.request(Buy(count=2)) == Receipt(total=6)
        with pytest.raises(Refused):
            client.request(Buy(count=-1))
        with pytest.raises(Unanswered):
            client.request(Buy(count=0), timeout=0.25)
        client.send(Say(text=""))
        client.reply(client.receive(), Say(text="no"))
        assert client.receive() == Say(text="you said no")
        server.call(lambda server: server.world.emit(Done()))
        while not (events := list(client.events())):
            client.request(Buy())
        assert events == [Done()]
