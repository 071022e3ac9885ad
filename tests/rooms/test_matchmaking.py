"""Which room a client gets, and what strangers cannot do to a server's rooms."""

import enum
from collections import Counter

import pytest
import trio
from pydantic import BaseModel, Field
from room_game import DUEL, GAME, Say, drive, stage

import trionet
from trionet import Limits, RoomType
from trionet.sim import Link


class Map(enum.Enum):
    GRASS = "grass"
    ICE = "ice"


class Rules(BaseModel):
    map: Map = Map.GRASS
    laps: int = Field(3, ge=1, le=9)


RACE = RoomType("race", drive, capacity=4, options=Rules)


async def test_equal_options_share_a_room_until_it_is_full(autojump_clock):
    async with stage(None, rooms=[DUEL]) as s:
        a = await s.join(room="duel", options={"map": "ice", "laps": 3})
        b = await s.join(room="duel", options={"map": "grass", "laps": 3})
        c = await s.join(room="duel", options={"laps": 3, "map": "ice"})
        d = await s.join(room="duel", options={"laps": 3, "map": "ice"})
        await s.sleep(0.5)
        assert a.room == c.room
        assert len({a.room.code, b.room.code, d.room.code}) == 3
        assert (a.room.type, a.room.players, a.room.capacity) == ("duel", 2, 2)
        assert s.server.rooms[a.room.code].options == a.room.options == {"map": "ice", "laps": 3}
        assert set(a.view()) == {a.self_id, c.self_id}
        assert set(b.view()) == {b.self_id}
        assert not s.server.connections and not s.server.world


async def test_a_seat_is_never_given_twice_however_many_dial_at_once(autojump_clock):
    async def authenticate(token):
        await trio.sleep(0.1)
        return True

    async def visit(host):
        async with s.connect(host, room="race") as client:
            codes.append(client.room.code)
            await trio.sleep(5)

    async with stage(None, rooms=[RACE], authenticate=authenticate) as s:
        codes = []
        for _ in range(42):
            s.nursery.start_soon(visit, s.host(Link(delay=0.02, loss=0.05)))
        await s.until(lambda: len(codes) == 42)
        assert sorted(Counter(codes).values()) == [2] + [4] * 10
        assert {len(room.connections) for room in s.server.rooms.values()} == {2, 4}


async def test_private_locked_and_full_rooms(autojump_clock):
    async with stage(None, rooms=[DUEL]) as s:
        host = await s.join(room="duel", private=True)
        room = s.server.rooms[code := host.room.code]
        assert await s.listed() == []
        public = await s.join(room="duel")
        made = await s.join(room="duel", create=True)
        assert len({code, public.room.code, made.room.code}) == 3
        room.locked = True
        assert (await s.refusal(code=code)).code == "locked"
        room.locked = False
        typed = f" {code[:4]}-{code[4:]} ".lower().replace("0", "o").replace("1", "l")
        assert (await s.join(code=typed)).room.code == code
        assert (await s.refusal(code=code)).code == "full"
        s.server.rooms[public.room.code].locked = True
        assert (await s.join(room="duel")).room.code == made.room.code


async def test_a_listing_and_the_players_see_metadata_as_it_changes(autojump_clock):
    async with stage(None, rooms=[DUEL, RACE]) as s:
        room = await s.server.create_room("race", options={"map": "ice"})
        await s.server.create_room(DUEL, listed=False)
        client = await s.join(code=room.code)
        room.metadata = {"name": "<b>ünï</b>"}
        room.metadata["score"] = [1, 0]
        await s.sleep(0.3)
        assert await s.listed() == [client.room]
        assert client.room == trionet.RoomInfo(
            code=room.code,
            type="race",
            options={"map": "ice", "laps": 3},
            metadata={"name": "<b>ünï</b>", "score": [1, 0]},
            players=1,
            capacity=4,
            locked=False,
        )
        for bad in ({"x": "y" * 2000}, {"x": object()}, {"x": float("nan")}, {"x": 2**70}, [1]):
            with pytest.raises(trionet.UsageError, match="metadata"):
                room.metadata = bad
        assert room.metadata == client.room.metadata


async def test_the_longest_listing_arrives_with_joinable_rooms_first(autojump_clock):
    async with stage(None, rooms=[DUEL]) as s:
        for n in range(410):
            room = await s.server.create_room("duel", options={"x": [0.1] * 110})
            room.metadata, room.locked = {"x": "y" * 1000}, n < 20
        listed = await s.listed()
        assert [room.locked for room in listed] == [False] * 390 + [True] * 10


async def test_a_long_listing_cannot_be_asked_for_without_pause(autojump_clock):
    async with stage(None, rooms=[DUEL]) as s:
        for _ in range(33):
            await s.server.create_room("duel")
        host = s.host(Link())
        with pytest.raises(trionet.ConnectError, match="less often"):
            for _ in range(7):
                assert len(await trionet.list_rooms(GAME, "server", via=host)) == 33
        assert len(await s.listed()) == 33


async def test_options_fit_the_types_model_and_are_compared_with_its_defaults(autojump_clock):
    async with stage(None, rooms=[RACE]) as s:
        a, b = await s.join(room="race"), await s.join(room="race", options=Rules(laps=3))
        assert a.room.code == b.room.code
        assert s.server.rooms[a.room.code].options == Rules()
        for options, named in (({"laps": 99}, "laps"), ({"lap": 3}, "lap"), ({"map": 1}, "map")):
            error = await s.refusal(room="race", options=options)
            assert (error.code, named in str(error)) == ("bad_options", True)
        with pytest.raises(trionet.UsageError, match="laps"):
            await s.server.create_room("race", options={"laps": 0})
        assert len(s.server.rooms) == 1


async def test_what_does_not_exist_is_named(autojump_clock):
    async with stage(None, rooms=[DUEL]) as s:
        for asked in ({}, {"room": "dual"}, {"code": "AAAAAAAA"}, {"code": ""}, {"code": "é" * 99}):
            assert (await s.refusal(**asked)).code == "no_such_room"
        with pytest.raises(trionet.UsageError, match="'dual' is not among"):
            await s.server.create_room("dual")


@pytest.mark.parametrize(
    "asked",
    [
        {"options": {"a": 1}},
        {"private": True},
        {"room": "duel", "code": "A"},
        {"room": "duel", "options": {"a": "b" * 2000}},
        {"room": "duel", "options": {"a": {1, 2}}},
        {"code": 1234},
    ],
    ids=str,
)
async def test_a_request_that_makes_no_sense_is_refused_before_dialling(asked):
    with pytest.raises(trionet.UsageError):
        async with trionet.connect(GAME, "127.0.0.1", 9, **asked):
            pass


async def test_rooms_are_limited_for_each_address_and_for_the_server(autojump_clock):
    async with stage(None, rooms=[DUEL], limits=Limits(rooms=3, address_rooms=2)) as s:
        greedy = s.host()
        first = await s.join(greedy, room="duel", create=True)
        await s.join(greedy, room="duel", create=True)
        assert "from this address" in str(await s.refusal(greedy, room="duel", create=True))
        await s.join(room="duel", create=True)
        assert (await s.refusal(room="duel", create=True)).code == "too_many_rooms"
        s.server.rooms[first.room.code].close()
        await s.join(greedy, room="duel", create=True)


async def test_a_guesser_learns_nothing_until_it_has_waited(autojump_clock):
    async with stage(None, rooms=[DUEL], limits=Limits(address_wrong_codes=3)) as s:
        code, guesser = (await s.server.create_room("duel")).code, s.host()
        answers = [(await s.refusal(guesser, code=f"{n:08}")).code for n in range(5)]
        assert answers == ["no_such_room"] * 4 + ["too_many_guesses"]
        assert (await s.refusal(guesser, code=code)).code == "too_many_guesses"
        await s.join(code=code)
        await s.sleep(21)
        await s.join(guesser, code=code)


async def test_authenticate_comes_before_any_room_is_made_or_listed(autojump_clock):
    async with stage(None, rooms=[DUEL], authenticate=lambda token: token == b"ok") as s:
        assert (await s.refusal(room="duel")).code == "refused"
        assert not s.server.rooms
        await s.join(room="duel", token="ok")
        with pytest.raises(trionet.ConnectError, match="refused"):
            await s.listed()
        assert len(await s.listed(token="ok")) == 1
        await s.sleep(1)
        assert (s.server.stats.clients, s.server.stats.pending_handshakes) == (1, 0)


async def test_each_cause_has_its_word(autojump_clock):
    async with stage(limits=Limits(clients=1)) as s:
        assert (await s.refusal(s.host(Link(loss=1)), timeout=1)).code == "timeout"
        assert (await s.refusal(server_key="0" * 64)).code == "wrong_key"
        assert (await s.refusal(resume_token="nonsense")).code == "no_seat"
        for game, host, code in (
            (trionet.Game(), "server", "game_differs"),
            (GAME, "x", "unknown_host"),
        ):
            with pytest.raises(trionet.ConnectError) as caught:
                async with trionet.connect(game, host, via=s.host()):
                    pass
            assert caught.value.code == code
        await s.join()
        assert (await s.refusal()).code == "full"


def test_rooms_without_async_on_real_sockets():
    with trionet.serve_blocking(GAME, rooms=[DUEL], port=0, resume=5) as server:
        where = GAME, "127.0.0.1", server.port
        code = server.create_room("duel", options={"map": "ice"}).code
        assert [room.code for room in trionet.list_rooms_blocking(*where)] == [code]
        with trionet.connect_blocking(*where, code=code) as first:
            first.send_nowait(Say(text="hi"))
            assert first.receive() == Say(text="duel:hi")
            assert first.online and first.room.options == {"map": "ice"}
            with trionet.connect_blocking(*where, resume_token=first.resume_token) as second:
                second.send(Say(text="again"))
                assert second.receive() == Say(text="duel:again")
                assert second.room.code == code
                assert "took this seat" in first.close_reason
