"""How a mistake in a scenario is told: by its file and its key."""

from collections.abc import Iterator
from contextlib import contextmanager

from trionet._errors import UsageError


class Mistake(Exception):
    """A wrong value at `key`, in a file that `blaming` will name."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)


@contextmanager
def blaming(origin: str) -> Iterator[None]:
    """Turn a `Mistake` into a `UsageError` that names its file."""
    try:
        yield
    except Mistake as mistake:
        raise UsageError(f"{origin}: {mistake}") from mistake.__cause__


@contextmanager
def at_key(key: str, *, nested: bool = False) -> Iterator[None]:
    """Blame `key` for a `UsageError`. With `nested`, the error begins with a key below it."""
    try:
        yield
    except UsageError as error:
        raise (Mistake("", f"{key}.{error}") if nested else Mistake(key, str(error))) from None
