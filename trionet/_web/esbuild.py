"""Bundles the client and the football page. The wheel's build runs this file by itself."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
JS = PACKAGE / "js"
PAGE = PACKAGE / "demo" / "football" / "page"
SECONDS = 90


class BundleError(Exception):
    pass


def build(out: Path) -> None:
    """Writes `trionet.js` and the folder `football` into `out`."""
    manifest = json.loads((JS / "package.json").read_text("utf-8"))
    libraries = manifest["dependencies"]
    wanted = libraries | {"esbuild": manifest["devDependencies"]["esbuild"]}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        modules = _installed(wanted) or _install(wanted, Path(scratch))
        _bundle(modules, JS / "src" / "index.ts", out / "trionet.js")
        not_served = shutil.ignore_patterns("*.ts", "*.py", "tsconfig.json", "__pycache__")
        shutil.copytree(PAGE, out / "football", ignore=not_served)
        _bundle(modules, PAGE / "main.ts", out / "football" / "main.js")
        licences = [
            f"{name}\n\n{file.read_text('utf-8')}"
            for name in libraries
            for file in (modules / name).glob("LICENSE*")
        ]
    for folder in (out, out / "football"):
        (folder / "licenses.txt").write_text("\n\n".join(licences), "utf-8")


def _installed(wanted: dict[str, str]) -> Path | None:
    folders = (parent / "node_modules" for parent in (JS, *JS.parents))
    return next((f for f in folders if all((f / name).is_dir() for name in wanted)), None)


def _install(wanted: dict[str, str], folder: Path) -> Path:
    (folder / "package.json").write_text(json.dumps({"dependencies": wanted}), "utf-8")
    promptly = ["--fetch-retries=0", "--fetch-timeout=15000", "--no-audit", "--no-fund"]
    # One question first, as `install` waits out a silent registry once for each package.
    _run("npm", ["view", next(iter(wanted)), "version", *promptly], folder)
    _run("npm", ["install", "--ignore-scripts", "--loglevel=error", *promptly], folder)
    return folder / "node_modules"


def _bundle(modules: Path, entry: Path, out: Path) -> None:
    options = {
        "entryPoints": [str(entry)],
        "outfile": str(out),
        "alias": {"trionet": str(JS / "src" / "index.ts")},
        "nodePaths": [str(modules)],
        "bundle": True,
        "minify": True,
        "format": "esm",
        "target": "es2022",
        "logLevel": "error",
    }
    script = f"require('esbuild').build({json.dumps(options)}).catch(() => process.exit(1))"
    _run("node", ["--input-type=commonjs", "--eval", script], modules.parent)


def _run(program: str, arguments: list[str], folder: Path) -> None:
    if (path := shutil.which(program)) is None:
        raise BundleError(f"{program} is not installed")
    try:
        done = subprocess.run(
            [path, *arguments],
            cwd=folder,
            env=os.environ | {"NO_COLOR": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise BundleError(f"{program} did not finish in {SECONDS} s") from None
    if done.returncode:
        raise BundleError(f"{program} failed: {done.stderr.strip()[:600]}")
