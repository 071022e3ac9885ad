import json
import shutil
import socket
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from trionet._cli import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        return Ran(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a scenario, in a folder that also holds the module lab_game."""
    shutil.copy(Path(__file__).with_name("samples") / "lab_game.py", tmp_path)

    def write(text, name="story.toml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def quiet_port():
    """A loopback port of our own, for a proxy to point at."""
    with socket.socket(type=socket.SOCK_DGRAM) as held:
        held.bind(("127.0.0.1", 0))
        yield str(held.getsockname()[1])


@pytest.fixture
def samples():
    return Path(__file__).with_name("samples")
