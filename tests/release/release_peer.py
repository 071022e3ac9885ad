"""`serve MODULE OPTIONS` or `join MODULE OPTIONS`: one end of a game, on loopback.

MODULE is a Python file that declares `GAME`. It may also have `player(conn)`, `loop(server)`,
`bot(client)`, and `SERVE`, a dict of options for `serve`. OPTIONS are more of those, or those of
`connect`, as JSON. The release runs this file too, so it may use only what was released.
"""

import importlib
import json
import sys
from pathlib import Path

import trio

import trionet

LONGEST_LIFE = 120


async def idle(conn):
    async for _ in conn:
        pass


async def serve(module, options):
    player = getattr(module, "player", idle)
    options = getattr(module, "SERVE", {}) | options
    async with trionet.serve(module.GAME, player, port=0, **options) as server:
        print(server.port, flush=True)
        if hasattr(module, "loop"):
            await module.loop(server)
        await trio.sleep_forever()


async def join(module, options):
    options["token"] = options.get("token", "").encode()
    options["timing"] = trionet.Timing(**options.get("timing", {}))
    try:
        async with trionet.connect(module.GAME, "127.0.0.1", **options) as client:
            outcome = {"played": await module.bot(client) if hasattr(module, "bot") else None}
    except trionet.ConnectError as error:
        outcome = {"refused": str(error)}
    print(json.dumps(outcome))


async def main(role, path, options):
    sys.path.insert(0, str(Path(path).parent))
    module = importlib.import_module(Path(path).stem)
    with trio.fail_after(LONGEST_LIFE):
        await {"serve": serve, "join": join}[role](module, json.loads(options))


if __name__ == "__main__":
    trio.run(main, *sys.argv[1:])
