"""Join codes. One is the hash of a host's public key, so only that host can register it."""

import hashlib

from trionet._protocol.room_values import CODE_ALPHABET, CODE_LENGTH, read_code

JOIN_CODE_LENGTH = 12


def code_of_key(public_key: bytes) -> str:
    digest = hashlib.sha256(b"trionet join code" + public_key).digest()
    return "".join(CODE_ALPHABET[n % len(CODE_ALPHABET)] for n in digest[:JOIN_CODE_LENGTH])


def in_groups(code: str) -> str:
    """As people see it."""
    return "-".join(code[at : at + 4] for at in range(0, len(code), 4))


def split_code(typed: str | None, *, has_type: bool = False) -> tuple[str | None, str | None]:
    """The join code and the room's code in what a player typed. Its length tells which it has.

    Beside a type of room, a long code can only be meant as a join code. If a player mistyped it,
    the result is one that no host has, so that the game gets a refusal and no `UsageError`.
    """
    code = read_code(typed) if isinstance(typed, str) else ""
    if code.isascii() and len(code) in (JOIN_CODE_LENGTH, JOIN_CODE_LENGTH + CODE_LENGTH):
        return code[:JOIN_CODE_LENGTH], code[JOIN_CODE_LENGTH:] or None
    if has_type and isinstance(typed, str) and len(code) > CODE_LENGTH:
        return "", None
    return None, typed
