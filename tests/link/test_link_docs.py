"""The manual's pages on the link say what the code does."""

import dataclasses
import re
from pathlib import Path

import pytest
from link_pair import CLIENT, SERVER

import trionet
from trionet._link.codec import MessageCodec
from trionet._link.dialer import Application, Dialer
from trionet._link.limits import Settings
from trionet._link.noise import KeyPair, respond
from trionet._link.session import Session
from trionet._protocol.cbor import decode_untrusted, encode

pytestmark = pytest.mark.portable

ROOT = Path(__file__).resolve().parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["protocol.md", "server.md", "messages.md"])
def test_the_example_runs(name):
    (example,) = re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)
    exec(example, {"__name__": "example"})


def test_version_1_on_the_wire_is_the_documented_test_values():
    found = re.findall(r"\| ([a-z ]+) \| `([0-9a-f]{20,})` \|", page("protocol.md"))
    value = {name: bytes.fromhex(digits) for name, digits in found}
    sent = []
    common = {
        "transmit": lambda data, _: sent.append(data),
        "secret": lambda size: b"\1" * size,
        "codec": MessageCodec([], trionet.Limits()),
        "settings": Settings(),
        "now": 0.0,
    }
    application = Application(description={"tick_rate": "60"}, token=b"hi")
    client = Dialer(address=SERVER, application=application, **common)
    client.flush(0)
    assert sent.pop() == encode([1, 0, value["key"], b"", bytes(88)])

    keys, reply = respond(KeyPair(b"\2" * 32), b"\3" * 32, value["key"], encode(7))
    assert encode([1, 2, reply]) == value["reply"]
    client.receive_datagram(value["reply"], 0)
    client.flush(0)
    assert sent.pop() == value["join datagram"]

    server = Session(keys=keys, connection_id=None, address=CLIENT, rtt_guess=0.1, **common)
    sealed = decode_untrusted(value["join datagram"])[4]
    assert keys.receive.open(0, sealed) == value["join payload"]
    server.receive(0, sealed, 60, CLIENT, 0)
    assert server.inbox.greeting == value["join"]
    server.outbox.greet(encode([1, 1200]))
    server.flush(0)
    assert sent == [value["welcome datagram"]]
    assert keys.send.seal(0, value["welcome payload"]) in value["welcome datagram"]
    client.receive_datagram(value["welcome datagram"], 0)
    assert client.serial == 1


def test_every_limit_stat_and_drop_is_documented():
    names = {f.name for cls in (trionet.Limits, trionet.Stats) for f in dataclasses.fields(cls)}
    for folder in ("_link", "_transport"):
        for path in (ROOT / "trionet" / folder).glob("*.py"):
            source = path.read_text(encoding="utf-8")
            names.update(re.findall(r'(?:drops\[|_refuse\((?:peer, )?)"(\w+)"', source))
    assert {"unauthentic", "server_full", "game_differs"} < names
    assert {name for name in names if f"`{name}`" not in page("server.md")} == set()
