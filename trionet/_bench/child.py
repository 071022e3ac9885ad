"""The other end of a measured run, in a process whose CPU is not counted."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

CODE_FOR_LOAD = "TRIONET_BENCH_LOAD"
"""The variable that names the folder whose trionet makes the load, if not the one measured."""


@contextmanager
def child(module: str, *args: object, folder: str | None = None) -> Iterator[subprocess.Popen[str]]:
    """Run a module with `args` as one JSON list, and with the trionet in `folder` if one is given.

    The module must stop when its standard input closes, so that it cannot outlive this process.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module, json.dumps(args)],
        env=os.environ | ({"PYTHONPATH": folder} if folder else {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
