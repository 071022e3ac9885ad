"""What holds on the simulated network, and on loopback with each kind of directory."""

from collections import Counter
from functools import partial

import pytest
import trio
from fleet_stage import ON_VALKEY, stage, until
from room_game import Say, drive

from trionet import Limits, RoomType


@pytest.fixture(params=["simulated", "memory", "embedded", ON_VALKEY])
def fleet(request):
    return partial(stage, request.param)


@pytest.fixture
def clock(request):
    """pytest-trio runs a test on the clock that is among its arguments."""
    simulated = request.node.callspec.params["fleet"] == "simulated"
    return trio.testing.MockClock(autojump_threshold=0) if simulated else None


async def test_players_meet_by_type_code_and_list_whichever_member_they_dial(fleet, clock):
    async with fleet() as s:
        a, b, c = s.members
        first = await s.join(a, room="duel", options={"map": "ice"})
        second = await s.join(b, room="duel", options={"map": "ice"}, server_key=b.public_key)
        assert first.room.code == second.room.code and s.holder(first) is a
        await second.send(Say(text="hello"))
        assert await second.receive() == Say(text="duel:hello")
        assert (await s.refusal(c, code=first.room.code)).code == "full"

        other = await s.join(a, room="duel", options={"map": "sand"})
        secret = await s.join(a, room="duel", private=True)
        assert {s.holder(other), s.holder(secret)} == {b, c}  # the least loaded
        friend = await s.join(a, code=secret.room.code.lower())
        assert friend.room.code == secret.room.code

        listed = [(room.code, room.players, room.options) for room in await s.listed(c)]
        assert listed == [
            (other.room.code, 1, {"map": "sand"}),
            (first.room.code, 2, {"map": "ice"}),
        ]
        a.rooms[first.room.code].close()
        room = s.holder(other).rooms[other.room.code]
        room.locked, room.metadata = True, {"score": 3}

        async def has_changed():
            return [(r.locked, r.metadata) for r in await s.listed(a)] == [(True, {"score": 3})]

        await until(has_changed)
        assert (await s.refusal(a, code=room.code)).code == "locked"
        assert (await s.join(a, room="duel", options={"map": "sand"})).room.code != room.code


async def test_a_rush_fills_rooms_exactly(fleet, clock):
    async with fleet(rooms=[RoomType("four", drive, capacity=4)]) as s:
        codes = []

        async def play(member):
            async with s.connect(member, room="four") as client:
                codes.append(client.room.code)
                await until(lambda: len(codes) == 12)

        async with trio.open_nursery() as players:
            for n in range(12):
                players.start_soon(play, s.members[n % 3])
        assert list(Counter(codes).values()) == [4, 4, 4]
        assert [len(member.rooms) for member in s.members] == [1, 1, 1]


async def test_a_token_is_used_once_and_brings_any_identity_back_through_any_member(fleet, clock):
    ann = object()
    tokens = {b"host": "host", b"ann": ann}
    async with fleet(authenticate=lambda token: tokens.pop(token, None), resume=30) as s:
        a, b, c = s.members
        assert (await s.refusal(a, room="duel", token="guess")).code == "refused"
        assert s.rooms() == []
        host = await s.join(a, room="duel", token="host")
        client = await s.join(b, room="duel", token="ann")
        assert (await s.refusal(c, room="duel", token="ann")).code == "refused"

        token = client.resume_token
        again = await s.join(c, resume_token=token, server_key=c.public_key)
        assert again.room.code == host.room.code
        assert [conn.identity for conn in s.rooms()[0].connections] == ["host", ann]
        for stale in (token, "0123456789abcdef.x", "x"):
            assert (await s.refusal(b, resume_token=stale)).code == "no_seat"


async def test_an_address_has_one_allowance_of_guesses_and_rooms_in_the_whole_fleet(fleet, clock):
    async with fleet(limits=Limits(address_wrong_codes=3, address_rooms=2)) as s:
        a, b, c = s.members
        mine = await s.join(a, room="duel", private=True)
        await s.join(b, room="duel", create=True)
        assert (await s.refusal(c, room="duel", create=True)).code == "too_many_rooms"
        for member in s.members:
            assert (await s.refusal(member, code="WRONG")).code == "no_such_room"
        for member in s.members:
            assert (await s.refusal(member, code=mine.room.code)).code == "too_many_guesses"


async def test_a_draining_member_fills_its_rooms_and_sends_the_rest_on(fleet, clock):
    async with fleet(members=2) as s:
        a, b = s.members
        waiting = await s.join(a, room="duel")
        drained = trio.Event()

        async def drain():
            await a.drain()
            drained.set()

        s.nursery.start_soon(drain)
        assert (await s.join(b, room="duel")).room.code == waiting.room.code
        for _ in range(2):
            assert s.holder(await s.join(a, room="duel", create=True)) is b
        assert not drained.is_set()
        a.rooms[waiting.room.code].close()
        await drained.wait()
        unlisted = await b.create_room("duel", listed=False)
        assert (await s.join(a, code=unlisted.code)).room.code == unlisted.code
        await s.remove(b)
        assert await s.listed(a) == []
        assert (await s.refusal(a, room="duel")).code == "draining"


async def test_a_member_gets_only_what_it_has_the_type_and_the_room_for(fleet, clock):
    async with fleet(members=0) as s:
        raid = RoomType("raid", drive)
        await s.add()
        small = await s.add(rooms=[raid], limits=Limits(clients=2))
        large = await s.add(rooms=[raid])
        clients = [await s.join(small, room="raid") for _ in range(4)]
        assert [s.holder(client) for client in clients] == [small, small, large, large]
        assert len(s.rooms()) == 2
