"""What a web port serves and refuses, on real loopback sockets."""

import contextlib
import socket
import ssl
import time

import pytest
from cryptography.hazmat.primitives import serialization as pem
from web_stage import Visitor, dial, get, hello, serving, until_closed
from wsproto.events import CloseConnection

import trionet
from trionet._web.certificate import SelfSigned
from trionet._web.stream import Stream


def test_static_serves_only_its_folder(tmp_path):
    site = tmp_path / "site"
    (site / "sub").mkdir(parents=True)
    files = {
        "index.html": b"home",
        "sub/index.html": b"sub",
        "é b.js": bytes(300_000),
        ".env": b"!",
    }
    for name, content in files.items():
        (site / name).write_bytes(content)
    (tmp_path / "secret").write_bytes(b"!")
    (site / "link").symlink_to(tmp_path / "secret")
    with serving(web={"static": site}) as server:
        port = server.web_port
        assert get(port, "/?room=1") == (200, b"home")
        assert get(port, "/sub/") == (200, b"sub")
        assert get(port, "/sub")[0] == 301
        assert get(port, "/%C3%A9%20b.js") == (200, bytes(300_000))
        outside = ["/../secret", "/%2e%2e/secret", "/sub/..%2f..%2fsecret", f"/{tmp_path}/secret"]
        for path in [*outside, "/link", "/.env", "/%00", "/" + "a" * 5000, "/nothing"]:
            assert get(port, path) == (404, b"no such file\n"), path


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (b"GET / HTTP/1.1\r\nHost: x\r\nLong: " + b"a" * 17_000, b"431"),
        (b"GET / HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n", b"413"),
        (b"POST / HTTP/1.1\r\nHost: x\r\n\r\n", b"405"),
        (b"GET /trionet HTTP/1.1\r\nHost: x\r\nUpgrade: websocket\r\n\r\n", b"400"),
        (b"\x16\x03\x01 nonsense\r\n\r\n", b"400"),
    ],
    ids=lambda value: value[:4],
)
def test_a_bad_request_is_refused(request_, status):
    with serving() as server, dial(server.web_port) as connection:
        connection.sendall(request_)
        assert until_closed(connection).split()[1] == status


def test_a_slow_request_and_a_silent_tunnel_are_cut_off(monkeypatch):
    monkeypatch.setattr("trionet._web.http.REQUEST_SECONDS", 0.5)
    with serving(timeout=0.1) as server, Visitor(dial(server.web_port)) as silent:
        with dial(server.web_port) as slow, pytest.raises(ConnectionError):
            for byte in b"GET / HTTP/1.1\r\nLong: " + b"a" * 100:
                slow.sendall(bytes([byte]))
                time.sleep(0.05)
        assert until_closed(silent.connection) == b""


def test_an_oversized_message_closes_the_tunnel():
    with serving() as server, Visitor(dial(server.web_port)) as visitor:
        visitor.send(bytes(8193))
        assert visitor.next() == CloseConnection(1009, "")


def test_origins_are_checked(caplog):
    expected = {
        "https://game.example": 101,
        "http://game.example:5173": 101,
        "https://friend.example": 101,
        "http://friend.example": 403,
        "https://game.example.other.example": 403,
        "null": 403,
        "http://[": 403,
    }
    with serving(web={"origins": ["https://Friend.example:443/"]}) as server:
        for origin, status in expected.items():
            with Visitor(dial(server.web_port), origin=origin) as visitor:
                assert visitor.status == status, origin
    assert "http://friend.example" in caplog.text


def test_one_address_gets_only_its_share_of_connections():
    with (
        serving(limits=trionet.Limits(address_clients=1)) as server,
        contextlib.ExitStack() as stack,
    ):

        def status(address):
            return stack.enter_context(
                Visitor(dial(server.web_port), x_forwarded_for=address)
            ).status

        assert [status("192.0.2.1") for _ in range(18)] == [101] * 17 + [429]
        assert status("192.0.2.2") == 101
        assert status("somebody") == 400


def test_a_certificate_gives_https(tmp_path):
    made, path = SelfSigned(), tmp_path / "both.pem"
    key = made.key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    path.write_bytes(made.certificate.public_bytes(pem.Encoding.PEM) + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(path)
    with (
        serving(web={"certificate": path}) as server,
        Visitor(context.wrap_socket(dial(server.web_port), server_hostname="trionet")) as visitor,
    ):
        visitor.send(hello())
        assert bytes(range(8)) in visitor.next().data


async def test_a_stalled_stream_drops_what_it_cannot_send():
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as browser:
        browser.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        browser.connect(listener.getsockname())
        stream = Stream(listener.accept()[0], None)
        stream.keep_fresh()
        for _ in range(2000):
            with contextlib.suppress(BlockingIOError):
                stream.send_or_drop(b"o" * 500)
        stale = b""
        while b"n" not in stale:
            stale += browser.recv(65536)
            with contextlib.suppress(BlockingIOError):
                stream.send_or_drop(b"n" * 500)
        stream.close()
    assert stale.count(b"o") % 500 == 0
    assert stale.count(b"o") <= 40_000


@pytest.mark.parametrize(
    ("web", "words"),
    [
        ({"origins": "https://a.example"}, "a list of strings"),
        ({"origins": ["a.example"]}, "an origin is like"),
        ({"proxies": ["nginx"]}, "Web.proxies"),
        ({"static": "no-such-folder"}, "must be a folder"),
        ({"certificate": "no-such-file"}, "cannot read the certificate"),
        ({"certificate": __file__}, "PEM"),
    ],
)
def test_a_wrong_setting_is_named(web, words):
    with pytest.raises(trionet.TrionetError, match=words), serving(web=web):
        pass


def test_a_port_in_use_is_named():
    with serving() as first, pytest.raises(trionet.ListenError, match=r"web port .* in use"):
        web = trionet.Web(port=first.web_port)
        trionet.serve_blocking(first.call(lambda s: s.game), print, port=0, web=web).__enter__()
