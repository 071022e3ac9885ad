"""Compiles each module that has a .pxd beside it, unless it is up to date.

python .build/compile.py            in place
python .build/compile.py FOLDER     into another folder
python .build/compile.py --clean    back to plain Python
"""

import os
import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Distribution, Extension

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".build" / "cache"

# Compiled code must give Python's answers, and raise where C would wrap or crash.
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # annotations are for mypy; C types come from the .pxd
    "overflowcheck": True,
    "nonecheck": True,
}
# A fused multiply-add rounds once where Python rounds twice. MSVC makes none by default.
FLAGS = [] if sys.platform == "win32" else ["-O1", "-g0", "-ffp-contract=off"]


def remove_compiled(keep: list[Path]) -> None:
    for suffix in EXTENSION_SUFFIXES:
        for compiled in Path("trionet").rglob(f"*{suffix}"):
            if compiled.with_name(compiled.name.partition(".")[0] + ".py") not in keep:
                compiled.unlink()


def compile_into(folder: Path, cache: Path, sources: list[Path]) -> None:
    jobs = os.cpu_count() or 1
    extensions = [
        Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=FLAGS)
        for path in sources
    ]
    extensions = cythonize(
        extensions, nthreads=jobs, build_dir=str(cache), compiler_directives=DIRECTIVES, quiet=True
    )
    build = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    build.build_lib, build.build_temp, build.parallel = str(folder), str(cache), jobs
    build.ensure_finalized()
    build.run()


def main(argument: str | None = None) -> None:
    folder = Path(argument or ROOT).resolve()
    os.chdir(ROOT)
    sources = [path.with_suffix(".py") for path in sorted(Path("trionet").rglob("*.pxd"))]
    if argument == "--clean":
        remove_compiled(keep=[])
        shutil.rmtree(CACHE, ignore_errors=True)
    elif argument:
        compile_into(folder, folder / "cache", sources)
    else:
        remove_compiled(keep=sources)
        compile_into(ROOT, CACHE, sources)


if __name__ == "__main__":
    main(*sys.argv[1:])
