"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trionet._errors import UsageError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blame `path` for an `OSError`, which names no file when the disk is full."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


class Draft:
    """A hidden file beside `path`. It is deleted at the end of its `with` block, unless published.

    Whatever fails raises `UsageError`.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._target = Path(os.path.realpath(path))  # a link stays a link
        self._partial = self._target.parent / f".{self._target.name}.{os.getpid()}.partial"

    def __enter__(self) -> "Draft":
        with writing(self._path):
            if self._path.exists() and not self._path.is_file():
                raise UsageError(f"cannot write {self._path}: it is not an ordinary file")
            self._file = self._partial.open("wb")
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # closing tries again to write what did not fit
            self._file.close()
        self._partial.unlink(missing_ok=True)

    def write(self, data: bytes) -> int:
        with writing(self._path):
            return self._file.write(data)

    def flush(self) -> None:
        with writing(self._path):
            self._file.flush()
            os.fsync(self._file.fileno())  # some file systems say only now that they are full

    def publish(self) -> None:
        """Take the place of `path`."""
        self.flush()
        with writing(self._path):
            self._file.close()
            self._partial.replace(self._target)


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace all of these files or, if one of them does not fit, none."""
    with ExitStack() as stack:
        drafts = [stack.enter_context(Draft(path)) for path in files]
        for draft, content in zip(drafts, files.values(), strict=True):
            draft.write(content)
            draft.flush()
        for draft in drafts:
            draft.publish()


def append(path: Path, data: bytes) -> None:
    """Add all of `data` to the end of a file, or none of it."""
    with writing(path):
        size = path.stat().st_size if path.exists() else 0
        try:
            with path.open("ab") as file:
                file.write(data)
        except OSError:
            with suppress(OSError):
                os.truncate(path, size)
            raise
