"""Bytes into text, for every file that a person may have saved."""

from trionet._errors import UsageError

# A few letters among numbers are too little to tell code pages apart, and a wrong guess turns
# "\u00b5s" into another script. Digits and punctuation are the same in all of them.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# chardet takes a terminal's colours and bells, or a log's padding, for signs of a binary file.
_CONTROLS_AS_SPACES = bytes.maketrans(b"\a\b\x1a\x1b", b"    ")


def decode(data: bytes, name: object) -> str:
    """The text of a file, which errors call `name`."""
    import chardet  # slow to import, and most programs read no file

    sample = data.translate(_CONTROLS_AS_SPACES).replace(bytes(4), b"")
    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    if found["encoding"] is None:
        raise UsageError(f"{name} is damaged or is not text")
    return data.decode(found["encoding"], "replace")
