"""Seals and opens numbered datagrams, as Noise's transport phase does."""

import struct

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

TAG_SIZE = 16

_nonce = struct.Struct("<4xQ").pack


class Cipher:
    """One direction's key. The caller must never seal twice with one number."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._made: ChaCha20Poly1305 | None = None

    def _aead(self) -> ChaCha20Poly1305:
        if self._made is None:  # it takes kilobytes, and a flood's handshakes never use theirs
            self._made = ChaCha20Poly1305(self._key)
        return self._made

    def seal(self, number: int, plaintext: bytes, bound_to: bytes | None = None) -> bytes:
        return self._aead().encrypt(_nonce(number), plaintext, bound_to)

    def open(self, number: int, sealed: bytes, bound_to: bytes | None = None) -> bytes | None:
        """The plaintext, or None if this key did not seal it."""
        try:
            return self._aead().decrypt(_nonce(number), sealed, bound_to)
        except InvalidTag:
            return None
