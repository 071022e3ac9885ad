"""The errors that trionet raises. Each says whose fault it was."""


class TrionetError(Exception):
    """The base of every error that trionet raises."""


class UsageError(TrionetError, ValueError):
    """The program passed a declaration, setting or value that trionet cannot use."""


class LoadError(UsageError):
    """`World.load` was given bytes that it cannot open. The world is as it was."""


class ListenError(TrionetError, OSError):
    """A server could not open its port."""


class ConnectError(TrionetError):
    """A client could not join. The message names the cause, and `code` is a stable word for it."""

    def __init__(self, *args: object, code: str = "closed") -> None:
        super().__init__(*args)
        self.code = code


class ConnectionClosed(TrionetError):
    """The connection has ended. `reason` says why."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Refused(TrionetError):
    """A no, with its reason. Raise it from `authenticate`, or give it to `reply` for a request."""


class Unanswered(TrionetError):
    """A request will get no answer, and the message says why. It may have been carried out."""


class MalformedError(TrionetError):
    """Received bytes break the protocol. The only error that a parser raises; never public."""
