"""Opens a port, or says in plain words why not."""

import errno

import trio

from trionet._errors import ListenError
from trionet._io import Host, Socket


async def open_socket(host: Host, name: str | None, port: int) -> Socket:
    try:
        return await host.listen(name, port)
    except OSError as error:
        raise listen_error(error, name, f"port {port}") from None


def listen_error(error: OSError, name: str | None, port: str) -> ListenError:
    causes = {
        errno.EADDRINUSE: "the port is already in use",
        errno.EACCES: "permission denied",
        errno.EADDRNOTAVAIL: "that is not an address of this machine",
    }
    cause = causes.get(error.errno or 0, error.strerror or str(error))
    if isinstance(error, trio.socket.gaierror):
        cause = f"unknown host ({cause})"
    where = port if name is None else f"{name!r}, {port}"
    failure = ListenError(f"cannot listen on {where}: {cause}")
    failure.errno = error.errno
    return failure
