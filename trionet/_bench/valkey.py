"""A Valkey or Redis server of our own, on loopback, which saves nothing."""

import importlib.util
import shutil
import socket
import subprocess
import tempfile
import time
from typing import Any, Self

NEEDS = (
    'coredis (pip install ".[fleet]"), and valkey-server on the PATH '
    "(micromamba install -c conda-forge valkey-server)"
)


def program() -> str | None:
    """None unless both the server and its client are installed."""
    found = shutil.which("valkey-server") or shutil.which("redis-server")
    return found if importlib.util.find_spec("coredis") else None


class Valkey:
    def __init__(self, *options: str, port_option: str = "--port") -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"valkey://127.0.0.1:{self.port}"
        self._options = ["--bind", "127.0.0.1", port_option, str(self.port), "--save", "", *options]

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    def start(self) -> None:
        command = [program() or "valkey-server", *self._options]
        self.process = subprocess.Popen(command, cwd=self._folder.name, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            try:
                return socket.create_connection(("127.0.0.1", self.port)).close()
            except ConnectionRefusedError:
                time.sleep(0.02)
        raise OSError(f"{command[0]} did not start")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def client(self) -> Any:
        import coredis

        return coredis.Redis("127.0.0.1", self.port)
