"""A version of trionet that runs today's workloads, in processes of its own."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import trionet
from trionet import UsageError
from trionet._bench.child import CODE_FOR_LOAD
from trionet._bench.replication import workload

TODAY = Path(trionet.__file__).parents[1]


@dataclass(frozen=True)
class Checkout:
    folder: Path
    """Holds the package."""

    @property
    def compiled(self) -> bool:
        return any(self.folder.glob(f"trionet/**/*{EXTENSION_SUFFIXES[0]}"))

    def run(self, name: str, **options: float) -> dict[str, Any]:
        flags = [f"--{option}={value}" for option, value in options.items()]
        done = subprocess.run(
            [sys.executable, "-P", "-m", __package__, name, *flags],
            env=os.environ | {"PYTHONPATH": str(self.folder), CODE_FOR_LOAD: str(TODAY)},
            stdout=subprocess.PIPE,
        )
        if done.returncode:
            return {"missing": f"the run {name} failed in {self.folder}"}
        figures: dict[str, Any] = json.loads(done.stdout)
        if not self.folder.samefile(Path(code := figures.pop("code")).parent):
            raise RuntimeError(f"the run imported {code}, and not the trionet in {self.folder}")
        return figures


def copy_of(commit_or_folder: str, into: Path) -> Checkout:
    """That version's package, with today's benchmarks and movement in the place of its own."""
    package = into / "trionet"
    if (Path(commit_or_folder) / "trionet/__init__.py").is_file():
        shutil.copytree(Path(commit_or_folder, "trionet"), package)
    else:
        _unpack(commit_or_folder, into)
    shutil.rmtree(package / "_bench", ignore_errors=True)
    shutil.copytree(TODAY / "trionet/_bench", package / "_bench")
    movement = Path(inspect.getfile(type(workload.Case("").movement()))).relative_to(TODAY)
    (into / movement).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(TODAY / movement, into / movement)
    return Checkout(into)


def _unpack(commit: str, into: Path) -> None:
    archive = into / "code.zip"
    try:
        subprocess.run(
            ["git", "archive", f"--output={archive}", "--end-of-options", commit, "trionet"],
            cwd=TODAY if (TODAY / ".git").exists() else None,
            capture_output=True,
            check=True,
        )
    except (FileNotFoundError, subprocess.CalledProcessError):
        raise UsageError(
            f"--against {commit} is neither a folder that holds a trionet package, nor a commit "
            "that git finds. For a commit, run this at the top of a clone of trionet"
        ) from None
    shutil.unpack_archive(archive, into)
