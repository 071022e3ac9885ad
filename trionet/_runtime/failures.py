"""The one place that decides what a failure does.

An exception ends the smallest thing that it can: a join, a connection or a room. The caller ends
that, and tells its players. Then the failure is logged, or on a simulated network it fails the run.
"""

import logging
import sys
import traceback

from trionet._io import Host
from trionet._log import Throttle

logger = logging.getLogger("trionet")


class Failures:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._log = Throttle(logger)

    def report(self, what: object) -> None:
        """Call it while handling the exception, which it may raise again."""
        if self._host.simulated:
            raise
        # Keyed by where it was raised, so that one failure does not hush another.
        error = sys.exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        where = traceback.extract_tb(error.__traceback__ if error else None)[-1:]
        key = tuple((frame.filename, frame.lineno) for frame in where)
        self._log.exception(self._host.now(), key, "%s failed", what)

    def warn(self, message: str, *args: object, kind: str = "") -> None:
        """For trouble that ends nothing, or ends it in good order. Each kind is throttled apart."""
        self._log.warning(self._host.now(), kind or message, message, *args)

    def note(self, message: str, *args: object) -> None:
        """For what strangers and bad networks do every day."""
        self._log.info(self._host.now(), message, message, *args)
