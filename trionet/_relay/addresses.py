"""Addresses: as users write them, as they travel, and as proof that someone is there."""

import hashlib
import hmac
import ipaddress
import re

from trionet._errors import UsageError
from trionet._io import Address

USUAL_PORT = 7777
_MAPPED = "::ffff:"


def parse_address(text: str, what: str) -> tuple[str, int]:
    pattern = r"(?:\[([^\s\[\]]+)\]|([^\s:/\[\]]+))(?::([0-9]{1,5}))?"
    match = re.fullmatch(pattern, text.strip()) if isinstance(text, str) else None
    if not match or not 0 < (port := int(match[3] or USUAL_PORT)) <= 0xFFFF:
        raise UsageError(
            f"{what} takes HOST, HOST:PORT or [IPv6]:PORT, with a port from 1 to 65535, "
            f"not {text!r:.80}"
        )
    return match[1] or match[2], port


def undressed(address: Address) -> tuple[str, int]:
    """A socket of both families shows IPv4 addresses in IPv6 dress."""
    host = address[0]
    return host.removeprefix(_MAPPED) if "." in host else host, address[1]


def dressed(host: str, port: int) -> Address:
    """For a socket of both families."""
    return host if ":" in host else _MAPPED + host, port, 0, 0


def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return "%" not in host  # a scope may be any text


def is_loopback(address: Address) -> bool:
    host = undressed(address)[0]
    return host == "::1" or host.startswith("127.")


def may_probe(host: str, relay: Address) -> bool:
    """Whether to try an address that a relay names. One far away may not point us at home."""
    if not is_ip(host):
        return False
    target, source = _ip(host), _ip(relay[0])
    if target.is_multicast or target.is_unspecified or target.is_link_local:
        return False
    if target.is_loopback:
        return source.is_loopback
    return target.is_global or not (source.is_global or target.is_reserved)


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


class Cookies:
    """Makes values that only someone who receives at an address can know, and keeps no state."""

    def __init__(self, key: bytes, size: int, period: float) -> None:
        """A cookie is good for the period that it was made in, and the next."""
        self._key = key
        self._size = size
        self._period = period

    def make(self, subject: bytes, address: Address, now: float) -> bytes:
        host, port = undressed(address)
        message = subject + f"{int(now // self._period)} {host} {port}".encode()
        return hashlib.blake2s(message, key=self._key, digest_size=self._size).digest()

    def check(self, cookie: bytes, subject: bytes, address: Address, now: float) -> bool:
        return any(
            hmac.compare_digest(cookie, self.make(subject, address, when))
            for when in (now, now - self._period)
        )
