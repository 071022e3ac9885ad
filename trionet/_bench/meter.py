"""What this process spends during the part of a run that is measured."""

import cProfile
import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class Meter:
    """Adds up the CPU seconds of its `with` blocks, and profiles them if given a profiler."""

    profiler: cProfile.Profile | None = None
    cpu: float = 0.0

    def __enter__(self) -> None:
        self.cpu -= time.process_time()
        if self.profiler:
            self.profiler.enable()

    def __exit__(self, *_: object) -> None:
        if self.profiler:
            self.profiler.disable()
        self.cpu += time.process_time()


@contextmanager
def collector_pauses() -> Iterator[list[float]]:
    """Each garbage collection in the block, in CPU seconds, so that other processes add nothing."""
    pauses, began = [], 0.0

    def note(phase: str, _: Any) -> None:
        nonlocal began
        if phase == "start":
            began = time.process_time()
        else:
            pauses.append(time.process_time() - began)

    gc.callbacks.append(note)
    try:
        yield pauses
    finally:
        gc.callbacks.remove(note)
