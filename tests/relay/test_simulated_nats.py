import pytest
from relay_stage import Stranger

import trionet
from trionet.sim import open_network


async def seen_as(inside, outside):
    await inside.say(b"out", outside.address)
    [(_, source, _)] = outside.socket.read()
    return source


async def gets_in(outside, address, inside):
    await outside.say(b"in", address)
    return bool(inside.socket.read())


@pytest.mark.parametrize(
    ("kind", "open_to_all", "one_port"),
    [("full-cone", True, True), ("port-restricted", False, True), ("symmetric", False, False)],
)
async def test_what_each_kind_maps_and_lets_in(kind, open_to_all, one_port, autojump_clock):
    async with open_network() as net:
        net.host("home", nat=kind)
        inside, first, beside, far = (Stranger(net, name) for name in ("home", "a", "a", "b"))
        assert not await gets_in(first, inside.address, inside)
        public = await seen_as(inside, first)
        assert not await gets_in(first, inside.address, inside)
        assert await gets_in(first, public, inside)
        assert await gets_in(beside, public, inside) == open_to_all
        assert await gets_in(far, public, inside) == open_to_all
        assert (await seen_as(inside, far) == public) == one_port
        assert await gets_in(Stranger(net, "home"), inside.address, inside)


@pytest.mark.parametrize("kind", ["full-cone", "port-restricted", "symmetric"])
async def test_only_traffic_from_inside_keeps_a_mapping(kind, autojump_clock):
    async with open_network() as net:
        net.host("home", nat=kind)
        inside, outside = Stranger(net, "home"), Stranger(net, "a")
        public = await seen_as(inside, outside)
        await inside.machine.sleep_until(20)
        assert await seen_as(inside, outside) == public
        await inside.machine.sleep_until(49)
        assert await gets_in(outside, public, inside)
        await inside.machine.sleep_until(51)
        assert not await gets_in(outside, public, inside)
        assert (second := await seen_as(inside, outside)) != public
        net.host("home").rebind()
        assert not await gets_in(outside, second, inside)


async def test_a_wrong_kind_is_refused(autojump_clock):
    async with open_network() as net:
        with pytest.raises(trionet.UsageError, match="nat: must be one of 'full-cone'"):
            net.host("home", nat="cone")
        net.host("home")
        with pytest.raises(trionet.UsageError, match="already a host"):
            net.host("home", nat="symmetric")
