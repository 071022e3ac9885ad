"""`trionet proxy` in a process of its own, for the length of a `with` block."""

import contextlib
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence


@contextlib.contextmanager
def proxy_process(target: int, link: Sequence[str], seconds: float) -> Iterator[int]:
    """Yields its port. `link` is the command's options for the link.

    It stops by itself after `seconds`, should this process be killed.
    """
    command = [sys.executable, "-m", "trionet", "proxy", str(target), "--listen", "0"]
    command += [*link, "--duration", f"{seconds}s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            found = re.search(r":(\d+)", process.stdout.readline())
            assert found is not None, "the proxy did not start"
            yield int(found[1])
        finally:
            process.kill()
