"""Both tunnels in a real browser, with a hello that the server must answer."""

from web_stage import GAME, hello, idle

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
  const results = [];
  for (const [url, kind, blocked] of tries) {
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
            (both, None, "UDP is blocked"),
        ]
        assert chromium(KNOCK, {"tries": tries, "hello": list(hello())}, timeout=40) == [
            ["webtransport", True],
            ["websocket", True],
            ["websocket", True],
            "WebTransport failed: the server does not offer it",
            ["websocket", True],
        ]
