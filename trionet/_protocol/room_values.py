"""A room's options, metadata and code, in the forms that travel."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from trionet._errors import MalformedError
from trionet._protocol.cbor import decode_untrusted, encode

LARGEST_VALUES = 1024
"""Bytes, as JSON or as CBOR, for a room's options and again for its metadata."""

CODE_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
"""Crockford's, which has no I, L, O or U."""
CODE_LENGTH = 8

_AS_READ = str.maketrans("OIL", "011", "-_\u2010\u2011\u2012\u2013\u2014")


def read_code(typed: str) -> str:
    """A code as it was made, from one as a person typed it."""
    return "".join(typed.split()).upper().translate(_AS_READ)


def plain_values(values: Mapping[str, Any] | BaseModel | None) -> dict[str, Any]:
    """A copy that holds only what JSON can, in a fixed order. Raises `ValueError`."""
    if isinstance(values, BaseModel):
        values = values.model_dump(mode="json", by_alias=True)
    if not isinstance(values, Mapping | None):
        raise ValueError(f"it takes a dict, not {type(values).__name__}")
    try:
        text = json.dumps(dict(values or {}), allow_nan=False, sort_keys=True, ensure_ascii=False)
        plain: dict[str, Any] = json.loads(text)
        if (size := max(len(text.encode()), len(encode(plain)))) > LARGEST_VALUES:
            raise ValueError(f"it takes {size:,} bytes, and the limit is {LARGEST_VALUES:,}")
        decode_untrusted(encode([[[[[plain]]]]]))  # as deep as it ever travels
    except MalformedError:
        raise ValueError("it is nested too deep, or has an integer of over 64 bits") from None
    except (TypeError, RecursionError) as error:
        raise ValueError(f"it may hold only what JSON can: {error}") from None
    return plain
