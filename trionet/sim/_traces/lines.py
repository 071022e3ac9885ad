"""Millions of short strings, kept as a few long ones: a list would take 60 bytes more for each."""

import itertools
from collections.abc import Iterator

_BLOCK = 1 << 16


class Lines:
    """Strings without line breaks, which can be read in order any number of times."""

    def __init__(self, text: str | None = None) -> None:
        self._blocks: list[str] = []
        start = 0
        while text is not None and start <= len(text):
            stop = text.find("\n", start + _BLOCK)
            stop = len(text) if stop < 0 else stop
            self._blocks.append(text[start:stop])
            start = stop + 1

    def extend(self, lines: list[str]) -> None:
        if lines:
            self._blocks.append("\n".join(lines))

    def first(self, count: int) -> list[str]:
        return list(itertools.islice(self, count))

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(block.split("\n") for block in self._blocks)
