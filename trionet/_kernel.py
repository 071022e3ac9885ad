"""The modules that may be compiled: those with a .pxd file beside them."""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).parent


def is_compiled(module: ModuleType) -> bool:
    return str(module.__file__).endswith(EXTENSION_SUFFIXES[0])


def compiled_files() -> list[Path]:
    return sorted(PACKAGE.rglob(f"*{EXTENSION_SUFFIXES[0]}"))


def stale_files() -> list[Path]:
    """Modules that were compiled in place, and whose source has changed or gone since."""
    stale = []
    for compiled in compiled_files():
        name = compiled.name.partition(".")[0]
        for source in (compiled.with_name(f"{name}.py"), compiled.with_name(f"{name}.pxd")):
            if not source.exists() or source.stat().st_mtime > compiled.stat().st_mtime:
                stale.append(source)
    return stale
