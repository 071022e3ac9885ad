"""Finds the file that a URL's path names, within one folder."""

import mimetypes
from pathlib import Path
from urllib.parse import unquote

# Python's own table: that of Windows may call a script plain text, which browsers refuse to run.
_TYPES = mimetypes.MimeTypes()
_TYPES.add_type("text/javascript", ".js")
_TYPES.add_type("text/javascript", ".mjs")


def find_untrusted(folder: Path, path: str) -> Path | None:
    """A file or folder. Never a hidden one, nor one outside `folder`, even through a link."""
    parts = [part for part in unquote(path).split("/") if part]
    if any(part.startswith(".") or "\\" in part or ":" in part for part in parts):
        return None
    if path.endswith("/"):
        parts.append("index.html")
    try:
        root = folder.resolve()
        found = root.joinpath(*parts).resolve()
        is_there = found.is_file() or (found.is_dir() and not path.endswith("/"))
        return found if is_there and found.is_relative_to(root) else None
    except (OSError, ValueError, RuntimeError):
        return None


def content_type(file: Path) -> str:
    kind = _TYPES.types_map[True].get(file.suffix.lower(), "application/octet-stream")
    return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind
