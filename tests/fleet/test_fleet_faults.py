"""Members and Valkey as real processes, which are killed, stopped, emptied and replaced."""

import contextlib
import signal
import subprocess
import sys
from functools import partial

import fleet_member
import pytest
import trio
from fleet_member import GAME, Say
from fleet_stage import ON_VALKEY, directory, needs_valkey, until

import trionet
from trionet._bench.valkey import Valkey
from trionet._runtime.nursery import background


class Processes:
    def __init__(self, url, stack):
        self._url, self._stack, self.members = url, stack, {}

    async def start(self, count=1):
        """Returns their ports."""
        command = [sys.executable, fleet_member.__file__, self._url]
        started, ports = [], []
        for _ in range(count):
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            started.append(self._stack.enter_context(process))
            self._stack.callback(process.kill)
        for process in started:
            ports.append(int(await trio.to_thread.run_sync(process.stdout.readline)))
            self.members[ports[-1]] = process
        return ports

    async def join(self, port, **options):
        return await self._stack.enter_async_context(connect(port, **options))


@contextlib.asynccontextmanager
async def processes(url):
    async with contextlib.AsyncExitStack() as stack:
        yield Processes(url, stack)


connect = partial(trionet.connect, GAME, "127.0.0.1")


async def visit(port, **options):
    """Joins and leaves, and returns the room's code."""
    async with connect(port, **options) as client:
        return client.room.code


async def lists(port, *clients):
    listed = await trionet.list_rooms(GAME, "127.0.0.1", port)
    return {room.code for room in listed} == {client.room.code for client in clients}


@contextlib.asynccontextmanager
async def undisturbed(*clients):
    """They chat throughout. A member that waited for the directory would be silent for 2 s."""

    async def chat(client):
        while True:
            with trio.fail_after(1.9):
                await client.send(Say(text="still there?"))
                assert await client.receive() == Say(text="still there?")
            await trio.sleep(0.2)

    async with background() as nursery:
        for client in clients:
            nursery.start_soon(chat, client)
        yield


@pytest.mark.parametrize("kind", ["embedded", ON_VALKEY])
async def test_a_killed_members_rooms_leave_and_nobody_else_notices(kind):
    async with directory(kind) as url, processes(url) as fleet:
        [doomed] = await fleet.start()
        victim = await fleet.join(doomed, room="chat", timeout=3)
        [survivor] = await fleet.start()
        bystander = await fleet.join(doomed, room="chat", create=True)  # sent to the survivor
        assert await lists(survivor, victim, bystander)
        fleet.members[doomed].kill()
        killed = trio.current_time()
        async with undisturbed(bystander):
            # A newcomer is sent to the dead one first.
            assert await visit(survivor, room="chat") == bystander.room.code
            while not await lists(survivor, bystander):
                await trio.sleep(0.5)
            assert trio.current_time() - killed < 10
        with pytest.raises(trionet.ConnectError) as caught:
            await visit(survivor, resume_token=victim.resume_token)
        assert caught.value.code == "no_seat"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot stop a process by a signal")
@needs_valkey
async def test_matches_play_on_while_valkey_is_emptied_restarted_and_stopped():
    with Valkey() as valkey:
        async with processes(valkey.url) as fleet:
            a, b = await fleet.start(2)
            on_a, on_b = [await fleet.join(port, room="chat", create=True) for port in (a, b)]

            async def is_whole():
                return await lists(a, on_a, on_b) and await lists(b, on_a, on_b)

            async with undisturbed(on_a, on_b):
                async with valkey.client() as client:
                    await client.flushall()
                await visit(a, code=on_b.room.code)  # at once, before `b` has noticed
                await until(is_whole, 10)

                valkey.stop()
                assert await visit(b, room="chat") == on_b.room.code
                await visit(a, code=on_a.room.code)
                for wish in ({"code": on_b.room.code}, {"resume_token": on_b.resume_token}):
                    with pytest.raises(trionet.ConnectError, match="directory") as caught:
                        await visit(a, **wish)
                    assert caught.value.code == "busy"
                valkey.start()
                await until(is_whole, 10)

                valkey.process.send_signal(signal.SIGSTOP)
                assert await lists(a, on_a) and await lists(b, on_b)
                valkey.process.send_signal(signal.SIGCONT)
                await until(is_whole, 10)
                await visit(b, code=on_a.room.code)


@needs_valkey
async def test_every_member_is_replaced_under_load_and_no_match_is_cut_short():
    endings = []

    async def play(n):
        while True:
            async with connect(ports[n % len(ports)], room="match") as client:
                async for _ in client:
                    pass
                endings.append(client.close_reason)

    async with directory("valkey") as url, processes(url) as fleet, background() as players:
        ports = await fleet.start(2)
        for n in range(7):  # an odd number, so that someone is always waiting for an opponent
            players.start_soon(play, n)
        for old in list(ports):
            await until(partial(lambda count: len(endings) >= count, len(endings) + 2))
            ports += await fleet.start()
            ports.remove(old)
            await trio.sleep(0.3)  # for those who have just dialled it
            process = fleet.members[old]
            process.stdin.write(b"\n")
            process.stdin.flush()
            await until(partial(lambda process: process.poll() is not None, process))
            assert process.returncode == 0
        before = len(endings)
        await until(lambda: len(endings) >= before + 6)
    assert set(endings) == {"played out"}
