"""The compiled kernel loads where it was asked for, and changes nothing but speed."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from trionet._kernel import PACKAGE, compiled_files

SCENARIOS = Path(__file__).resolve().parents[1] / "scenarios"

pytestmark = pytest.mark.skipif(
    not compiled_files() and os.environ.get("TRIONET_COMPILE") != "1",
    reason="trionet is not compiled: run `python .build/compile.py`",
)


def test_every_kernel_module_is_loaded_compiled():
    declared = [path.relative_to(PACKAGE.parent) for path in PACKAGE.rglob("*.pxd")]
    assert declared
    for path in declared:
        module = importlib.import_module(".".join(path.with_suffix("").parts))
        assert module.__file__.endswith(EXTENSION_SUFFIXES[0]), path


def trionet_in(folder, *arguments):
    command = [sys.executable, "-m", "trionet", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    compiled = shutil.ignore_patterns(f"*{EXTENSION_SUFFIXES[0]}")
    shutil.copytree(PACKAGE, folder / "trionet", ignore=compiled)
    assert "plain Python" in trionet_in(folder, "--version").stderr
    return folder


# Prediction and rewind under loss; 3D entities over a corrupting path; zones and wild clocks.
@pytest.mark.parametrize("name", ["arena", "mangled", "bad-clocks"])
def test_a_scenario_plays_the_same_compiled_and_plain(name, plain):
    run = ["run", SCENARIOS / f"{name}.toml", "--duration", "7s", "--json"]
    results = [json.loads(trionet_in(folder, *run).stdout) for folder in (PACKAGE.parent, plain)]
    assert results[0]["error"] is None
    assert results[0]["digest"] == results[1]["digest"]
    assert results[0]["clients"] == results[1]["clients"]
