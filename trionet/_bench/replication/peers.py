"""What trionet is compared with: two plain Python encoders, and Colyseus. All send at 20 Hz."""

import json
import math
import shutil
import struct
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cbor2
import numpy as np

from trionet import UsageError
from trionet._bench.replication.workload import SEND_RATE, ZONE, Case

Row = list[Any]  # id, x, y, z, then the quaternion


def plain_cbor(case: Case, seconds: float) -> dict[str, Any]:
    return _plain("plain cbor2", case, seconds, cbor2.dumps)


def plain_cbor_paced(case: Case, seconds: float) -> dict[str, Any]:
    """In real time, as the whole server runs. Work between sleeps can cost twice as much."""
    return _plain("plain cbor2, in real time", case, seconds, cbor2.dumps, paced=True)


def plain_struct(case: Case, seconds: float) -> dict[str, Any]:
    pack, step, turn = struct.Struct("<4H").pack, 65535 / case.size, 65536 / math.pi

    def encode(rows: list[Row]) -> bytes:
        return b"".join(
            [
                pack(
                    r[0],
                    int(r[1] * step),
                    int(r[3] * step),
                    int(math.atan2(r[5], r[7]) * turn) & 65535,
                )
                for r in rows
            ]
        )

    return _plain("plain struct", case, seconds, encode)


def _plain(
    name: str, case: Case, seconds: float, encode: Callable[[list[Row]], bytes], paced: bool = False
) -> dict[str, Any]:
    movement = case.movement()
    cpu = size = updates = 0.0
    began = time.perf_counter()
    for frame in range(round(seconds * SEND_RATE)):
        if paced:
            time.sleep(max(began + frame / SEND_RATE - time.perf_counter(), 0))
        movement.step(1 / SEND_RATE)
        numbers = np.hstack([movement.position, movement.rotation]).tolist()
        rows = [[key, *row] for key, row in enumerate(numbers)]
        start = time.process_time()
        grid = defaultdict(list)
        for row in rows:
            grid[int(row[1] // ZONE), int(row[3] // ZONE)].append(row)
        for own in rows[: case.clients]:
            x, z = int(own[1] // ZONE), int(own[3] // ZONE)
            near = [r for i in (-1, 0, 1) for j in (-1, 0, 1) for r in grid.get((x + i, z + j), ())]
            size += len(encode(near))
            updates += len(near)
        cpu += time.process_time() - start
    return _result(name, case, seconds, cpu, size, updates)


def colyseus(case: Case, seconds: float, folder: Path) -> list[dict[str, Any]]:
    """Its encoder alone. Empty unless Node is on the path and `folder` has @colyseus/schema."""
    return _in_node("encoder.cjs", ["schema"], case, seconds, folder)


def colyseus_server(case: Case, seconds: float, folder: Path) -> list[dict[str, Any]]:
    """A whole server in real time. Bytes include WebSocket's framing, but not TCP's."""
    return _in_node("server.cjs", ["schema", "core", "ws-transport", "sdk"], case, seconds, folder)


def _in_node(
    script: str, packages: list[str], case: Case, seconds: float, folder: Path
) -> list[dict[str, Any]]:
    node, installed = shutil.which("node"), folder / "node_modules/@colyseus"
    if node is None or not all((installed / package).is_dir() for package in packages):
        return []
    movement, frames = case.movement(), bytearray()
    warm_up = 3 * SEND_RATE  # for the JIT
    for _ in range(warm_up + round(seconds * SEND_RATE)):
        movement.step(1 / SEND_RATE)
        frames += np.hstack([movement.position, movement.rotation]).tobytes()
    settings: dict[str, Any] = {"warmUp": warm_up, "rate": SEND_RATE, "zone": ZONE}
    settings |= {"entities": case.entities, "clients": case.clients, "size": case.size}
    settings["folder"] = str(folder.resolve())
    path, results = Path(__file__).with_name("colyseus") / script, []
    for fields in ("float32", "16-bit", "16-bit, one angle"):
        command = [node, str(path), json.dumps(settings | {"fields": fields})]
        done = subprocess.run(command, input=frames, stdout=subprocess.PIPE)
        if done.returncode:
            raise UsageError(
                f"Colyseus in {folder} failed, as Node says above. The benchmark is written for "
                "Colyseus 0.18, which asks for Node 22"
            )
        figures = json.loads(done.stdout.splitlines()[-1])
        results.append(_result(f"Colyseus, {fields}", case, seconds, **figures))
    return results


def _result(
    name: str, case: Case, seconds: float, cpu: float, size: float, updates: float
) -> dict[str, Any]:
    return {
        "name": name,
        "cpu": cpu / seconds,
        "bytes_per_second": size / seconds / case.clients,
        "bits_per_update": 8 * size / updates,
    }
