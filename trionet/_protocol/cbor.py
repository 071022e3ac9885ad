"""CBOR, restricted to what is safe to read from a stranger.

No tags, indefinite lengths, repeated keys, deep nesting or trailing bytes. Integers therefore fit
in 64 bits and a sign, and map keys are strings.
"""

from collections.abc import Callable, Iterator, Mapping
from io import BytesIO
from typing import Any, NoReturn

import cbor2

from trionet._errors import MalformedError

MAX_DEPTH = 32
_LARGEST_KEPT = 8192  # an idle decoder holds on to its last input


class _RefuseEveryTag(Mapping[int, Any]):
    """cbor2's `tag_hook` misses the built-in tags, which compile regexes and build cycles."""

    def __getitem__(self, tag: int) -> NoReturn:
        raise MalformedError(f"tag {tag} is not allowed")

    def __iter__(self) -> Iterator[int]:
        return iter(())

    def __len__(self) -> int:
        return 0


_NO_TAGS = _RefuseEveryTag()
_idle_decoders: list[tuple[cbor2.CBORDecoder, Any]] = []
"""With their streams, and one for each thread at most. Making either is slow."""

encode: Callable[[object], bytes] = cbor2.dumps
"""The CBOR of plain data."""


def array_start(length: int, *first: object) -> bytes:
    """An array as far as its `first` items. Adding the rest one by one is the faster way."""
    rest = length - len(first)
    return encode([*first, *[None] * rest])[:-rest]


def decode_untrusted(data: bytes) -> object:
    """The one item in `data`, with arrays as tuples. Raises only `MalformedError`."""
    try:
        decoder, stream = _idle_decoders.pop()
        stream.__init__(data)
    except IndexError:
        stream = BytesIO(data)
        decoder = cbor2.CBORDecoder(
            stream,
            semantic_decoders=_NO_TAGS,
            max_depth=MAX_DEPTH,
            allow_indefinite=False,
            allow_duplicate_keys=False,
            strict_hashable_types=True,
        )
    try:
        item = decoder.decode(immutable=True)
    except cbor2.CBORDecodeError as error:
        raise MalformedError(f"bad CBOR: {error}") from None
    if stream.tell() != len(data):
        raise MalformedError("bad CBOR: bytes follow the item")
    if len(data) <= _LARGEST_KEPT:
        _idle_decoders.append((decoder, stream))
    return item


def has_more_items(data: bytes, limit: int) -> bool:
    """Whether `data` holds more than `limit` items, found without building any of them."""
    if len(data) <= limit:
        return False
    at = 0
    for _ in range(limit):
        major, value = divmod(data[at], 32)
        width = 1 << (value - 24) if 24 <= value <= 27 else 0
        if major in (2, 3):  # a string: step over its content
            at += int.from_bytes(data[at + 1 : at + 1 + width]) if width else value
        at += 1 + width
        if at >= len(data):
            return False
    return True
