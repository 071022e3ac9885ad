"""Why a client cannot join. A reason travels as text, whose opening words give its code."""

FULL = "the server is full"
BUSY = "the server is busy with other handshakes"
TOO_OFTEN = "too many handshakes from this address"
CROWDED = "too many clients from this address"
NO_SUCH_ROOM = "no such room"
ROOM_FULL = "the room is full"
ROOM_LOCKED = "the room is locked"
BAD_OPTIONS = "the room's options are invalid"
TOO_MANY_ROOMS = "too many rooms"
TOO_MANY_GUESSES = "too many wrong codes from this address"
NO_SEAT = "no seat is held for that resume token"
DRAINING = "the server is draining, and takes no new rooms"
NO_DIRECTORY = "the server cannot reach its fleet's directory"
TOO_OLD = "this client is too old"
TOO_NEW = "this client is newer than the server"
NO_SUCH_HOST = "no such host"
RELAY_FULL = "the relay is full"
SHUTDOWN = "the server shut down"

_CODES = {
    "refused:": "refused",
    "the client's Game differs": "game_differs",
    "the server speaks protocol version": "version",
    "wrong server key": "wrong_key",
    "protocol error": "protocol_error",
    "timed out": "timeout",
    FULL: "full",
    ROOM_FULL: "full",
    CROWDED: "full",
    BUSY: "busy",
    TOO_OFTEN: "busy",
    NO_DIRECTORY: "busy",
    DRAINING: "draining",
    NO_SUCH_ROOM: "no_such_room",
    ROOM_LOCKED: "locked",
    BAD_OPTIONS: "bad_options",
    TOO_MANY_ROOMS: "too_many_rooms",
    TOO_MANY_GUESSES: "too_many_guesses",
    NO_SEAT: "no_seat",
    NO_SUCH_HOST: "no_such_host",
    RELAY_FULL: "full",
    "the relay speaks protocol version": "version",
    TOO_OLD: "version",
    TOO_NEW: "version",
}


def code_of(reason: str, default: str = "closed") -> str:
    """The word for `ConnectError.code`."""
    if reason.startswith("the client's Game differs") and " version (server none," in reason:
        return "version"  # from a server whose trionet knows nothing of a game's versions
    return next((code for words, code in _CODES.items() if reason.startswith(words)), default)
