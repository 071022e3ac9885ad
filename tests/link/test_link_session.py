"""The state machines alone, driven as a connected pair."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from link_pair import CLIENT, SERVER, Blob, Chat, Cursor, Pair, Voice, Weather, send_body

from trionet._link.acks import Window
from trionet._link.limits import Limits
from trionet._link.streams import WINDOW, ReceiveStream
from trionet._protocol.cbor import encode

weathers = st.builds(
    Weather,
    delay=st.floats(0, 0.3),
    spread=st.floats(0, 0.3),
    loss=st.floats(0, 0.3),
    duplicate=st.floats(0, 0.5),
    corrupt=st.floats(0, 0.1),
    blackouts=st.tuples(
        st.tuples(st.floats(0.3, 3), st.floats(0, 6)), st.tuples(st.floats(14, 16), st.floats(0, 6))
    ),
    mtu=st.sampled_from([1200, 1200, 900, 512]),
)
sizes = st.sampled_from([0, 1, 100, 430, 1100, 1200, 5000, 30_000])
scripts = st.lists(
    st.tuples(
        st.booleans(), st.sampled_from([Chat, Blob, Voice, Cursor]), sizes, st.floats(0, 0.3)
    ),
    max_size=40,
)


@settings(max_examples=120)
@given(st.integers(0, 2**32), weathers, scripts)
def test_each_delivery_keeps_its_promise_in_any_weather(seed, weather, script):
    pair = Pair(seed).connect()
    pair.weather = weather
    ends = [pair.client, pair.server]
    sent, got = [[], []], [[], []]

    def read():
        for side in (0, 1):
            got[side] += pair.read(ends[1 - side])
        return not any(end.undelivered for end in ends)

    for n, (side, kind, size, pause) in enumerate(script):
        data = Random(n).randbytes(size)
        fields = {Chat: {"text": f"{n}{data.hex()}"}, Blob: {"data": data}}
        sent[side].append(kind(**fields.get(kind, {"n": n, "data": data})))
        pair.send(ends[side], sent[side][-1])
        pair.run(pause)
        read()
    assert pair.run(600, until=read)
    assert [end.close_reason for end in ends] == [None, None]

    for side in (0, 1):
        mine, theirs = (
            {
                kind: [m for m in messages[side] if type(m) is kind]
                for kind in (Chat, Blob, Voice, Cursor)
            }
            for messages in (sent, got)
        )
        assert theirs[Chat] == mine[Chat]
        assert theirs[Blob] == mine[Blob]
        assert all(m in mine[Voice] and theirs[Voice].count(m) == 1 for m in theirs[Voice])
        assert theirs[Cursor] == [m for m in mine[Cursor] if m in theirs[Cursor]]
        assert theirs[Cursor][-1:] == mine[Cursor][-1:]
    assert max(len(data) for _, _, data in pair.log) <= 1200


@settings(max_examples=40)
@given(st.integers(0, 2**32), weathers)
def test_the_handshake_finishes_in_any_weather(seed, weather):
    pair = Pair(seed)
    pair.weather = weather
    assert pair.run(30, until=lambda: pair.client)
    assert pair.dialer.server_key == pair.key.public


@settings(max_examples=30)
@given(st.integers(0, 2**32), weathers)
def test_only_state_that_was_stored_is_reported_delivered_and_in_order(seed, weather):
    pair = Pair(seed).connect()
    pair.weather = weather
    stored, delivered = [], []

    def on_state(body, arrived):
        if body[0] % 3 == 0:
            return False
        stored.append(body[0])
        return True

    pair.client.on_body, pair.server.on_delivered = on_state, delivered.append
    for n in range(250):
        send_body(pair.server, bytes([n]), n)
        pair.run(0.05)
    assert delivered == sorted(set(delivered))
    assert set(delivered) <= set(stored)
    assert len(stored) == len(set(stored))
    assert delivered


@given(st.lists(st.integers(0, 60)))
def test_the_window_agrees_with_a_set(numbers):
    window, seen = Window(16), set()
    for number in numbers:
        new = number not in seen and number >= max(seen, default=0) - 16
        assert window.add(number) == new
        seen.add(number)


def test_a_replay_of_everything_does_nothing():
    pair = Pair().connect()
    pair.send(pair.client, Voice(n=1))
    pair.run(1)
    for _, address, data in list(pair.log):
        pair.transmit(data, address)
    pair.run(1)
    assert pair.read(pair.server) == [Voice(n=1)]
    assert pair.server.stats.drops["duplicate"] >= 3


def test_nothing_said_is_readable_on_the_wire():
    pair = Pair().connect()
    pair.send(pair.client, Chat(text="attack at dawn"))
    pair.run(1)
    assert b"secret" in pair.join
    wire = b"".join(data for _, _, data in pair.log)
    assert not any(word in wire for word in (b"secret", b"dawn", b"tick_rate", pair.key.public))


def test_the_bytes_around_state_and_time():
    pair = Pair().connect()
    pair.client.on_body = lambda body, arrived: True
    for _ in range(300):
        send_body(pair.server, bytes(300))
        pair.run(0.05)
    del pair.log[:]
    for _ in range(100):
        send_body(pair.server, bytes(300))
        send_body(pair.client, b"input")
        pair.run(0.05)
    sizes = [len(data) - 300 for _, address, data in pair.log if address == CLIENT]
    assert len(sizes) == 100, "inputs, acks and keepalives cost the server no datagram"
    assert min(sizes) == 29
    assert sum(sizes) / 100 < 30
    pair.server.send_time((2**31, 2**31, 500))
    assert len(pair.log[-1][2]) == 41


def test_an_ack_can_wait_for_the_next_input():
    pair = Pair().connect()
    pair.client.on_body = lambda body, arrived: True
    pair.client.link.ack_delay = 0.03
    delivered = []
    pair.server.on_delivered = delivered.append
    del pair.log[:]
    for n in range(40):
        if n < 30 and n % 3 == 0:
            send_body(pair.server, b"state", n)
        send_body(pair.client, b"input")
        pair.run(1 / 60)
    assert len(delivered) == 10
    assert sum(address == SERVER for _, address, _ in pair.log) <= 41
    assert pair.server.link.rtt.smoothed == pytest.approx(0.04, abs=1e-4)


def send_blocks(pair, count, size=300):
    """Returns how many were reported delivered after each, when all of them may go unacked."""
    delivered, counts = [], []
    pair.client.on_body, pair.server.on_delivered = lambda *_: True, delivered.append
    for n in range(count):
        pair.server.link.state_allowance(pair.now, 0.05)
        send_body(pair.server, bytes(size), n, defer_ack=True)
        pair.run(2 * pair.weather.delay + 0.01)
        counts.append(len(delivered))
    return counts


def test_no_two_blocks_in_a_row_go_without_an_ack_and_none_does_behind_a_queue():
    pair = Pair().connect()
    assert send_blocks(pair, 6) == [0, 2, 2, 4, 4, 6]
    pair.weather.delay += 0.03
    assert send_blocks(pair, 6) == [0, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("spare", [0, 10, 27, 28])
def test_an_ack_that_rides_unasked_never_takes_a_datagram_past_the_mtu(spare):
    pair = Pair().connect()
    assert send_blocks(pair, 40, pair.server.link.body_room - spare)[-1] >= 39
    assert max(len(data) for _, _, data in pair.log) <= 1200


def test_time_spent_unread_is_in_neither_ends_round_trip():
    pair, stamps = Pair().connect(), []
    pair.server.on_time = lambda _, arrived: stamps.append(pair.now - arrived)
    pair.client.on_body, receive = lambda *_: True, pair.serve
    pair.weather.delay = 0.0

    def serve_late(data):
        pair.now += 0.015
        receive(data, waited=0.015)

    pair.serve = serve_late
    for _ in range(60):
        pair.send(pair.client, Chat(text="up"))
        pair.run(0.05)
        send_body(pair.server, b"down")
        pair.run(0.05)
        pair.client.send_time((1,))
        pair.run(0.05)
    assert pair.client.link.rtt.smoothed < 0.001 > pair.server.link.rtt.smoothed
    assert stamps == pytest.approx([0.015] * 60)


@pytest.mark.parametrize("mtu", [512, 1200, 8192])
def test_the_largest_body_fits_with_everything_else_waiting(mtu):
    pair = Pair(mtu=mtu).connect()
    pair.weather.loss = 0.2
    for n in range(100):
        for end in (pair.client, pair.server):
            pair.send(end, Chat(text="x" * 200))
            pair.send(end, Voice(n=n))
            send_body(end, bytes(end.link.body_room - n))
        pair.run(0.05)
    assert mtu - 16 <= max(len(data) for _, _, data in pair.log) <= mtu
    assert "oversized" not in pair.server.stats.drops


def record(*items):
    data = encode(items)
    return len(data).to_bytes(4) + data


@pytest.mark.parametrize(
    ("payload", "complaint"),
    [
        ({"a": 1}, "not an array"),
        ((None, (10**6, 0, 0)), "never sent"),
        ((None, None, None, ((9, 0, b"x"),)), "unknown stream"),
        ((None, None, None, ((2, WINDOW, b"x"),)), "beyond the granted"),
        ((None, None, None, ((2, 0, b"\xff\xff\xff\xff"),)), "over the receiver's limit"),
        ((None, None, None, ((2, 0, record(0, 5)),)), "invalid Chat"),
        ((None, None, None, ((3, 0, record(0, "hi")),)), "wrong stream"),
        ((None, None, None, None, ((0, encode((0, "hi"))),)), "wrong stream"),
        ((None, None, None, None, None, ((9, 0),)), "unknown stream"),
    ],
)
def test_a_peer_that_breaks_the_protocol_is_told_how(payload, complaint):
    pair = Pair().connect()
    pair.forge(pair.client, encode(payload))
    pair.run(1)
    for end in (pair.client, pair.server):
        assert end.ended
        assert not end.graceful
        assert end.close_reason.startswith("protocol error: ")
        assert complaint in end.close_reason


def test_scattered_fragments_cannot_outgrow_the_bound():
    stream = ReceiveStream(WINDOW, 100)
    taken = [stream.add(offset, b"x") for offset in range(1, WINDOW, 16)]
    assert not all(taken)
    assert stream.held < 2.1 * WINDOW
    assert stream.add(0, b"\0")


def test_two_ends_that_close_with_full_windows_do_not_deadlock():
    pair = Pair(limits=Limits(unread=1000)).connect()
    for end in (pair.client, pair.server):
        for _ in range(8):
            pair.send(end, Blob(data=bytes(100_000)))
    pair.run(5)
    assert pair.client.undelivered
    pair.client.close("a")
    pair.server.close("b")
    assert pair.run(5, until=lambda: pair.client.ended and pair.server.ended)


def test_a_path_too_small_for_anything_is_named():
    pair = Pair().connect()
    pair.weather.mtu = 300
    pair.send(pair.server, Blob(data=bytes(5000)))
    assert pair.run(10, until=lambda: pair.client.ended)
    assert "MTU" in pair.client.close_reason
