"""A client and a server joined by a bad network, with no trio: just the state machines."""

import heapq
import itertools
import math
from dataclasses import dataclass
from random import Random

from trionet import Game
from trionet._errors import MalformedError
from trionet._link.codec import MessageCodec
from trionet._link.dialer import Application, Dialer
from trionet._link.gate import Gate
from trionet._link.limits import Settings
from trionet._link.noise import KeyPair
from trionet._link.session import Session
from trionet._link.stats import Counters
from trionet._protocol import packets
from trionet._protocol.cbor import encode
from trionet._schema.game import schema_of
from trionet._schema.message import Message

CLIENT, SERVER = ("client", 50000), ("server", 7777)


class Chat(Message):
    text: str


class Blob(Message, channel="assets"):
    data: bytes


class Voice(Message, delivery="unreliable"):
    n: int
    data: bytes = b""


class Cursor(Message, delivery="latest"):
    n: int
    data: bytes = b""


MESSAGES = [Chat, Blob, Voice, Cursor]


@dataclass
class Weather:
    delay: float = 0.02
    spread: float = 0.0
    """Extra delay, drawn for each datagram, which reorders them."""
    loss: float = 0.0
    duplicate: float = 0.0
    corrupt: float = 0.0
    blackouts: tuple = ()
    mtu: float = math.inf


class Nobody:
    joining = 0

    def has_id(self, connection_id):
        return False

    def is_full(self, address):
        return False

    def evict_idler(self, older_than):
        return False


class Pair:
    def __init__(self, seed=0, messages=MESSAGES, **settings):
        self.random = Random(seed)
        self.weather = Weather()
        self.now = 0.0
        self.log = []
        self.flights = []
        self.order = itertools.count()
        self.settings = Settings(**settings)
        self.codec = MessageCodec(schema_of(Game(messages=messages)).messages, self.settings.limits)
        self.counters = Counters()
        secret = self.random.randbytes
        self.key = KeyPair(secret(32))
        self.gate = Gate(self.key, self.settings.limits, secret, self.counters, Nobody())
        self.dialer = Dialer(
            address=SERVER,
            transmit=self.transmit,
            secret=secret,
            codec=self.codec,
            settings=self.settings,
            application=Application(description={"tick_rate": "60"}, token=b"secret"),
            now=0.0,
        )
        self.server = None

    @property
    def client(self):
        return self.dialer.session

    def connect(self):
        assert self.run(30, until=lambda: self.dialer.serial)
        self.run(0.1)
        return self

    def transmit(self, data, address):
        weather, random = self.weather, self.random
        self.log.append((self.now, address, data))
        if any(start <= self.now < start + length for start, length in weather.blackouts):
            return
        if random.random() < weather.loss or len(data) > weather.mtu:
            return
        for _ in range(2 if random.random() < weather.duplicate else 1):
            copy = bytearray(data)
            if random.random() < weather.corrupt:
                copy[random.randrange(len(copy))] ^= 1 << random.randrange(8)
            due = self.now + weather.delay + random.random() * weather.spread
            heapq.heappush(self.flights, (due, next(self.order), address, bytes(copy)))

    def send(self, session, message):
        session.send_message(self.codec.encode(message), self.now)

    def read(self, session):
        return list(iter(lambda: session.read(self.now), None))

    def run(self, seconds, until=lambda: False):
        """Returns whether `until` came true."""
        end = self.now + seconds
        for _ in range(1_000_000):
            if until():
                return True
            ends = [end for end in (self.dialer, self.server) if end]
            for side in ends:
                side.flush(self.now)
            if self.now >= end:
                return False
            arrival = self.flights[0][0] if self.flights else math.inf
            self.now = max(self.now, min(end, arrival, *(side.deadline for side in ends)))
            while self.flights and self.flights[0][0] <= self.now:
                _, _, address, data = heapq.heappop(self.flights)
                if address == CLIENT:
                    self.dialer.receive_datagram(data, self.now)
                else:
                    self.serve(data)
        raise AssertionError("time stands still")

    def serve(self, data):
        try:
            items = packets.parse_datagram(data)
        except MalformedError:
            return
        if items[1] == packets.HELLO:
            if answer := self.gate.on_hello(items[2], items[3], len(data), CLIENT, self.now):
                self.transmit(answer, CLIENT)
        elif items[1] == packets.TO_SERVER:
            if self.server is None and (half_open := self.gate.claim(*items[2:])):
                self.server = Session(
                    keys=half_open.keys,
                    connection_id=None,
                    address=CLIENT,
                    transmit=self.transmit,
                    secret=self.random.randbytes,
                    codec=self.codec,
                    settings=self.settings,
                    rtt_guess=self.now - half_open.began,
                    now=self.now,
                )
            if server := self.server:
                server.receive(items[3], items[4], len(data), CLIENT, self.now)
                if server.inbox.greeting and not server.admitted:
                    server.admitted = True
                    server.outbox.greet(encode((1, self.settings.mtu)))


def seal(session, plaintext, now=0.0):
    """What a peer with the keys, and no regard for the protocol, can put on the wire."""
    sender = session._sender
    number = sender.recovery.next_number
    sender.recovery.on_sent((number, now, 0, 0, None, None))
    return sender._prefix + encode(number) + encode(sender._seal(number, plaintext))
