"""Both tunnels in a real browser, with a hello that the server must answer."""

import socket
from random import Random

from web_stage import GAME, Visitor, dial, hello, idle, serving

import trionet

KNOCK = """
import { openTransport } from "trionet/src/transport/index.js";

async function knock(url, kind, hello) {
  const transport = await openTransport(url, kind ?? undefined);
  const answer = new Promise((resolve) => (transport.onDatagram = resolve));
  transport.send(new Uint8Array(hello));
  const size = (await answer).length;
  transport.close();
  return [transport.kind, size > 0];
}

export default async function ({ tries, hello }) {
  const results = [], after = setTimeout.bind(globalThis);
  for (const [url, kind, blocked] of tries) {
    // A busy machine must not pass for a blocked path.
    globalThis.setTimeout = (then, ms) => after(then, blocked ? ms : 20 * ms);
    if (blocked) {
      globalThis.WebTransport = class {
        ready = new Promise(() => {});
        closed = this.ready;
        close() {}
      };
    }
    results.push(await knock(url, kind, hello).catch((error) => error.message));
  }
  return results;
}
"""


def test_a_browser_takes_the_best_tunnel_that_works(chromium):
    with (
        trionet.serve_blocking(GAME, idle, port=0, web=trionet.Web(port=0)) as server,
        trionet.serve_blocking(
            GAME, idle, port=0, web=trionet.Web(port=0, webtransport=False)
        ) as plain,
    ):
        both, one = (f"http://localhost:{each.web_port}" for each in (server, plain))
        tries = [
            (both, "webtransport"),
            (both, "websocket"),
            (one, None),
            (one, "webtransport"),
            (both, None),
            (both, None, "UDP is blocked"),
        ]
        assert chromium(KNOCK, {"tries": tries, "hello": list(hello())}, timeout=40) == [
            ["webtransport", True],
            ["websocket", True],
            ["websocket", True],
            "WebTransport failed: the server does not offer it",
            ["webtransport", True],
            ["websocket", True],
        ]


INTRUDE = """
export default async function ({ port, hash }) {
  const serverCertificateHashes = [{ algorithm: "sha-256", value: new Uint8Array(hash) }];
  const url = `https://127.0.0.1:${port}/trionet`;
  const session = new WebTransport(url, { serverCertificateHashes });
  session.closed.catch(() => {});
  return session.ready.then(() => "admitted", () => "refused");
}
"""


def test_webtransport_checks_origins_too_and_outlives_junk(chromium, tmp_path, caplog):
    (tmp_path / "index.html").write_text("<!doctype html>")
    with serving(web={"static": tmp_path}) as server, Visitor(dial(server.web_port)) as visitor:
        offer, random = visitor.greeting["webtransport"], Random(1)
        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            for start in (b"", b"\xc0\0\0\0\1\x08", b"\x40") * 30:
                junk = start + random.randbytes(random.choice([0, 9, 1200]))
                udp.sendto(junk, ("127.0.0.1", offer["port"]))
        page = f"http://other.localhost:{server.web_port}/"
        assert chromium(INTRUDE, offer, url=page) == "refused"
    assert "turned away a page of 'http://other.localhost" in caplog.text
