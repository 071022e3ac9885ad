"""How a command ends when a signal stops it, or when its output has nowhere to go."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from types import FrameType
from typing import Any, TextIO

from trionet._errors import UsageError

BROKEN_PIPE = 141
"""The exit code that a shell shows for any program whose reader has left."""
_REPEAT_WINDOW = 2.0
"""`timeout` sends its signal twice, and the second must not interrupt the clean-up."""


class Stop:
    """Makes SIGTERM and its like act as Ctrl-C does, for the length of a `with` block."""

    def __init__(self) -> None:
        self.exit_code = 128 + signal.SIGINT
        self._ignore_until = 0.0
        self._undo = ExitStack()

    def __enter__(self) -> "Stop":
        if threading.current_thread() is threading.main_thread():
            # A script's background job starts with Ctrl-C ignored, and trio would then not install
            # the handler that delivers an interrupt at a safe moment.
            if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
                self._handle(signal.SIGINT, signal.default_int_handler)
            for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) is signal.SIG_DFL:  # `nohup` still works
                    self._handle(number, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _handle(self, number: int, handler: Callable[[int, FrameType | None], object]) -> None:
        self._undo.callback(signal.signal, number, signal.signal(number, handler))

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if time.monotonic() >= self._ignore_until:
            self._ignore_until = time.monotonic() + _REPEAT_WINDOW
            self.exit_code = 128 + number
            handler = signal.getsignal(signal.SIGINT)
            (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


@contextmanager
def checked_output() -> Iterator[None]:
    """Raise `UsageError` if what the block prints cannot be written, even from a buffer."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a pipe on Windows is not UTF-8
    with ExitStack() as stack:
        # A stream that was closed before we started is None.
        stdout = _Checked(sys.stdout or stack.enter_context(open(os.devnull, "w")), "output")
        stack.enter_context(redirect_stdout(stdout))
        stack.callback(stdout.flush)
        if sys.stderr:
            stack.callback(_Checked(sys.stderr, "error").flush)
        yield


def last_words(line: str) -> None:
    """Print to standard error, which may be on the full disk too."""
    with suppress(UsageError, SystemExit):
        print(line, file=_Checked(sys.stderr, "error"), flush=True)


class _Checked:
    """A standard stream whose failure typer and rich cannot turn into exit code 1."""

    def __init__(self, stream: TextIO, name: str) -> None:
        self._stream = stream
        self._name = name
        self._failure: BaseException | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._checking():
            return self._stream.write(text)

    def flush(self) -> None:
        with self._checking():
            self._stream.flush()

    @contextmanager
    def _checking(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Otherwise Python tries the rest again as it exits, and replaces the exit code.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if isinstance(error, BrokenPipeError):
                self._failure = SystemExit(BROKEN_PIPE)
            else:
                self._failure = UsageError(
                    f"cannot write to standard {self._name}: {error.strerror}"
                )
        if self._failure:  # again each time, since a caller may have swallowed it
            raise self._failure from None
