"""A relay, a host at home and its guests, on a simulated network that is listened in on."""

from contextlib import AsyncExitStack, asynccontextmanager

import trio
from room_game import GAME, LAN, Say, Stage, drive

import trionet
from trionet._io import host_of
from trionet._relay import wire
from trionet._runtime.nursery import background
from trionet.sim import open_network

RELAY = ("relay", 7777)


class Service:
    """An async context that a test can start and stop at will."""

    def __init__(self, nursery, open):
        self._nursery, self._open = nursery, open

    async def start(self):
        self._scope, self._ended = trio.CancelScope(), trio.Event()
        return await self._nursery.start(self._run)

    async def stop(self):
        self._scope.cancel()
        await self._ended.wait()

    async def _run(self, task_status):
        with self._scope:
            async with self._open() as self.value:
                task_status.started(self.value)
                await trio.sleep_forever()
        self._ended.set()


class Home(Stage):
    def host(self, link=LAN, nat="symmetric"):
        self._hosts += 1
        return self.net.host(f"player{self._hosts}", link=link, nat=nat)

    def connect(self, host=None, **options):
        options.setdefault("code", self.server.join_code)
        return trionet.connect(self.server.game, "relay", via=host or self.host(), **options)

    @property
    def stats(self):
        return self.relay.value.stats

    async def is_relayed(self):
        before = self.stats.datagrams_forwarded
        await self.sleep(0.5)
        return self.stats.datagrams_forwarded > before


@asynccontextmanager
async def home(nat="symmetric", *, relay_limits=None, link=LAN, seed=1, game=GAME, **options):
    async with open_network(seed=seed) as net, background() as nursery:
        via, limits = net.host("relay", link=LAN), relay_limits or trionet.RelayLimits()
        relay = Service(nursery, lambda: trionet.serve_relay(via=via, limits=limits))
        await relay.start()
        fates = overhear(net)
        via_home, handler = net.host("home", link=link, nat=nat), options.pop("handler", drive)
        async with (
            trionet.serve(game, handler, via=via_home, relay="relay", **options) as server,
            AsyncExitStack() as stack,
        ):
            stage = Home(net, server, stack, nursery)
            stage.relay, stage.fates = relay, fates
            yield stage


def overhear(net):
    fates = []
    net._observers.append(fates.append)
    return fates


async def echo(client, text="hi"):
    await client.send(Say(text=text))
    with trio.fail_after(30):
        return (await client.receive()).text


class Stranger:
    """A bare socket, for saying to a relay what no host or guest would."""

    def __init__(self, net, name, ticket=b"stranger"):
        self.machine, self.ticket = host_of(net.host(name)), ticket
        self.socket = self.machine.socket_for(RELAY)
        self.address = (name, self.socket.port)

    async def say(self, message, to=RELAY):
        """Returns the datagrams that came back."""
        self.socket.send(message if isinstance(message, bytes) else wire.write(message), to)
        await self.machine.sleep_until(self.machine.now() + 0.1)
        return [data for data, _, _ in self.socket.read()]

    async def cookie(self):
        return wire.parse_control((await self.say(wire.Knock(self.ticket)))[0]).cookie

    async def call(self, code):
        call = wire.Call(self.ticket, await self.cookie(), code.replace("-", ""))
        return wire.parse_control((await self.say(call))[0])
