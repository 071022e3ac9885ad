"""The blocking client and server, on real loopback sockets."""

import _thread
import contextlib
import socket
import sys
import threading
import time

import pytest
import trio
from play_stage import Keys, Note, Target, game_of, own, runner_handler

import trionet

pytestmark = pytest.mark.portable

GAME = game_of()


@pytest.fixture(autouse=True)
def nothing_is_left(monkeypatch):
    opened, create = [], socket.socket.__init__

    def noting(self, *args, **kwargs):
        create(self, *args, **kwargs)
        opened.append(self)

    monkeypatch.setattr(socket.socket, "__init__", noting)
    threads = set(threading.enumerate())
    yield
    assert [thread for thread in set(threading.enumerate()) - threads if not thread.daemon] == []
    assert "trionet" not in [thread.name for thread in threading.enumerate()]
    assert [sock for sock in opened if sock.fileno() != -1] == []


@contextlib.contextmanager
def host_and_play(handler=runner_handler, *, game=GAME, loop=None, **options):
    with (
        trionet.serve_blocking(game, handler, loop=loop, port=0) as server,
        trionet.connect_blocking(game, "127.0.0.1", server.port, **options) as client,
    ):
        yield server, client


def until(condition, fps=100):
    """A game loop that runs until the condition holds."""
    deadline = time.monotonic() + 10
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(1 / fps)
    return result


@pytest.mark.parametrize("fps", [15, 144])
def test_a_loop_gets_every_tick_and_moves_at_once(fps):
    with host_and_play() as (server, client):
        until(lambda: client.self_id in client.view())
        ticks, drawn = [], []

        def frame():
            for tick in client.ticks():
                ticks.append(tick)
                client.submit(Keys(x=1))
            drawn.append(own(client).position[0])
            return len(ticks) >= 60 and server.call(has_moved)

        def has_moved(server):  # waited for, since a busy machine makes inputs late
            conn = server.connections[0]
            return conn.entity.position[0] > 4 and conn.stats.inputs_applied > 30

        until(frame, fps)
        assert ticks[-1].number - ticks[0].number == sum(1 + t.skipped for t in ticks[1:])
        assert drawn[-1] > 3


def test_frames_and_messages_come_in_order_and_reading_never_waits():
    async def orbit(server):
        target = server.world.spawn(Target())
        async for tick in server.ticks():
            target.position = (tick.number, 0, 0)

    with host_and_play(loop=orbit) as (_, client):
        assert list(client) == []
        sent, got, frames = [Note(text=str(n)) for n in range(300)], [], []
        for note in sent:
            client.send(note)

        def frame():
            for note in client:
                got.append(note)
                if len(got) % 100 == 0:
                    break  # loses nothing
            frames.extend(client.frames())
            return len(got) == len(sent) and len(frames) > 10

        until(frame)
        assert got == sent
        assert [f.tick for f in frames] == sorted({f.tick for f in frames})
        assert all(f.entities[1].position[0] == f.tick for f in frames)
        assert client.latest()[1].position[0] >= frames[-1].tick
        client.send(Note(text="again"))
        assert client.receive() == Note(text="again")


def test_reads_are_safe_from_several_threads():
    with host_and_play() as (_, client):
        client.submit(Keys(x=1))
        errors, end = [], time.monotonic() + 0.5

        def read():
            try:
                last = 0
                while time.monotonic() < end:
                    client.view(), client.latest(), client.stats, list(client.frames())
                    assert last <= (last := client.clock.now())
            except Exception as error:
                errors.append(error)

        readers = [threading.Thread(target=read) for _ in range(3)]
        for reader in readers:
            reader.start()
        for reader in readers:
            reader.join()
        assert errors == []
        assert client.clock.steps == 0


def test_threads_switch_quickly_until_the_last_block_ends():
    before = sys.getswitchinterval()
    with trionet.serve_blocking(GAME, runner_handler, port=0) as server:
        with trionet.connect_blocking(GAME, "127.0.0.1", server.port):
            pass
        assert sys.getswitchinterval() < 0.001 < before
    assert sys.getswitchinterval() == before


def test_a_failure_to_listen_or_join_is_raised_at_the_with():
    def refuse(token):
        raise trionet.Refused("members only")

    with trionet.serve_blocking(GAME, runner_handler, port=0, authenticate=refuse) as server:
        with (
            pytest.raises(trionet.ListenError),
            trionet.serve_blocking(GAME, runner_handler, port=server.port),
        ):
            pass
        with (
            pytest.raises(trionet.ConnectError, match="members only"),
            trionet.connect_blocking(GAME, "127.0.0.1", server.port),
        ):
            pass


def test_a_graceful_close_delivers_its_messages_and_ends_quietly():
    async def farewell(conn):
        await conn.receive()
        await conn.send(Note(text="bye"))
        conn.close("closing time")

    with host_and_play(farewell) as (_, client):
        client.send(Note())
        assert until(lambda: client.close_reason) == "closing time"
        assert list(client) == [Note(text="bye")]
        assert list(client) == list(client.ticks()) == []
        with pytest.raises(trionet.ConnectionClosed):
            client.send(Note())
        with pytest.raises(trionet.ConnectionClosed):
            client.receive()


def test_a_lost_connection_is_raised_by_each_iterator():
    async def broken(conn):
        await conn.receive()
        raise ZeroDivisionError

    with host_and_play(broken) as (_, client):
        client.send(Note())
        until(lambda: client.close_reason and not client.online)
        for iterable in (client, client.ticks(), client.frames()):
            with pytest.raises(trionet.ConnectionClosed, match="hit an error"):
                list(iterable)


def test_an_error_in_the_servers_loop_comes_out_in_the_players_thread():
    async def doomed(server):
        async for _ in server.ticks():
            if any(conn.input.jump or conn.input.x for conn in server.connections):
                raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), host_and_play(loop=doomed) as (_, client):
        client.submit(Keys(x=1))
        until(lambda: list(client.ticks()) is None)


def test_an_error_in_the_clients_background_comes_out_at_its_next_call():
    def fragile(runner, keys, dt):
        if keys.x:
            raise ZeroDivisionError

    with (
        trionet.serve_blocking(GAME, runner_handler, port=0) as server,
        trionet.connect_blocking(game_of(fragile), "127.0.0.1", server.port) as client,
    ):
        until(lambda: client.self_id in client.view())
        time.sleep(0.1)
        client.submit(Keys(x=1))
        with pytest.raises(ZeroDivisionError):
            until(lambda: client.latest() is None)


def test_call_returns_raises_and_refuses_misuse():
    with trionet.serve_blocking(GAME, runner_handler, port=0) as server:
        assert server.call(lambda s: s.world.spawn(Target()).id) == 1
        with pytest.raises(KeyError):
            server.call(lambda s: s.world[99])
        with pytest.raises(trionet.UsageError, match="inside trio"):
            server.call(lambda _: server.call(len))
    with pytest.raises(trionet.UsageError, match="has ended"):
        server.call(len)


@pytest.mark.parametrize("way_out", ["end", "exit", "error", "ctrl-c"])
def test_every_way_out_tells_the_server_and_leaves_nothing(way_out):
    heard, reasons = [], []

    async def listener(conn):
        heard.extend([note async for note in conn])
        reasons.append(conn.close_reason)

    raised = {"exit": SystemExit, "error": ZeroDivisionError, "ctrl-c": KeyboardInterrupt}
    long = Note(text="x" * 50_000)
    with trionet.serve_blocking(GAME, listener, port=0) as server:
        with (
            pytest.raises(raised[way_out]) if way_out in raised else contextlib.nullcontext(),
            trionet.connect_blocking(GAME, "127.0.0.1", server.port) as client,
        ):
            client.send(long)
            if way_out == "exit":
                sys.exit()
            elif way_out == "error":
                raise ZeroDivisionError
            elif way_out == "ctrl-c":
                threading.Timer(0.05, _thread.interrupt_main).start()
                client.receive()
        assert until(lambda: reasons) == ["the client left"]
    if way_out in ("end", "exit"):
        assert heard == [long]


def test_ctrl_c_ends_the_wait_for_a_silent_server():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        timer = threading.Timer(0.2, _thread.interrupt_main)
        timer.start()
        with (
            pytest.raises(KeyboardInterrupt),
            trionet.connect_blocking(GAME, *silent.getsockname(), timeout=60),
        ):
            pass
        timer.join()


@pytest.mark.parametrize("with_ticks", [False, True])
def test_pace_keeps_the_network_fed_when_drawing_takes_the_whole_frame(with_ticks):
    async def main(port):
        async with (
            trionet.connect(GAME, "127.0.0.1", port) as client,
            trio.open_nursery() as nursery,
        ):

            async def play():
                async for _ in client.ticks():
                    client.submit(Keys(x=1))

            if with_ticks:
                nursery.start_soon(play)
            frames = 0
            async for _ in client.pace(60):
                time.sleep(0.08)
                if (frames := frames + 1) == 20:
                    break
            nursery.cancel_scope.cancel()
            return client.stats

    with trionet.serve_blocking(GAME, runner_handler, port=0) as server:
        stats = trio.run(main, server.port)
    # In 1.6 s there are 96 ticks and 32 snapshots. A starved loop gets 20 of each, or fewer.
    assert stats.datagrams_sent > 35
    assert stats.datagrams_received > 25
