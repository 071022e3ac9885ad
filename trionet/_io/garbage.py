"""Puts off full garbage collections while a server runs, until memory has really grown.

A full collection visits every object in the process, which stops a large server for several ticks.
Python starts one whenever enough objects have lived a little while, even if they have since been
freed, and every waiting task makes such objects. So we let it only once the heap has doubled.
Young objects are collected as usual, and `gc.collect()` still does all that it did.
"""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

LEAST_GROWTH = 1_000_000
"""In Python's memory blocks, which average under 100 bytes."""
CHECK_EVERY = 4
"""Collections of the middle generation. Counting the blocks takes about as long as one."""
NEVER = 2**30


class FullCollections:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._servers = self._usual = self._most_blocks = 0

    @contextmanager
    def postponed(self) -> Iterator[None]:
        """Servers may overlap, in any thread. The last to stop puts everything back."""
        with self._lock:
            self._servers += 1
            if self._servers == 1:
                self._usual = gc.get_threshold()[2]
                self._postpone()
                gc.callbacks.append(self._on_collection)
        try:
            yield
        finally:
            with self._lock:
                self._servers -= 1
                if not self._servers:
                    gc.callbacks.remove(self._on_collection)
                    self._allow()

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        if phase == "start" or info["generation"] == 0:
            return
        if info["generation"] == 2:
            self._postpone()
        elif gc.get_count()[2] % CHECK_EVERY == 0 and sys.getallocatedblocks() > self._most_blocks:
            self._allow()

    def _postpone(self) -> None:
        if blocks := sys.getallocatedblocks():  # 0 with an allocator that does not count
            self._most_blocks = blocks + max(blocks, LEAST_GROWTH)
            _replace_threshold(self._usual, NEVER)

    def _allow(self) -> None:
        _replace_threshold(NEVER, self._usual)


def _replace_threshold(old: int, new: int) -> None:
    """Leaves alone one that the program has set since."""
    young, middle, full = gc.get_threshold()
    if full == old:
        gc.set_threshold(young, middle, new)


FULL_COLLECTIONS = FullCollections()
