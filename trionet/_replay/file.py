"""A replay file: a version, then checksummed records, which are only ever appended.

Rules:
- A record's header has a checksum of its own, so that a damaged length is not taken for a cut.
- What follows the last whole record is a cut, or is being written. It is looked at again later.
"""

import os
import struct
import zlib
from array import array
from enum import IntEnum
from typing import BinaryIO, NamedTuple

from trionet._errors import MalformedError

MAGIC = b"trionet replay\n"
VERSION = 1
LARGEST_RECORD = 64 << 20
"""Before compression."""

_FIELDS = struct.Struct(">BqqII")
_HEADER_SIZE = _FIELDS.size + 4


class Kind(IntEnum):
    GAME = 0
    KEY = 1  # frames that need nothing before them
    DELTA = 2
    END = 3


class Entry(NamedTuple):
    kind: int
    first: int  # these two are ticks
    last: int
    size: int
    checksum: int
    offset: int  # of its content


class Index:
    """A list of entries. As objects, a long match's would bring on a full garbage collection."""

    def __init__(self) -> None:
        self._numbers = array("q")

    def __len__(self) -> int:
        return len(self._numbers) // len(Entry._fields)

    def __getitem__(self, index: int) -> Entry:
        start = range(len(self))[index] * len(Entry._fields)
        return Entry._make(self._numbers[start : start + len(Entry._fields)])

    def append(self, entry: Entry) -> None:
        self._numbers.extend(entry)


def opening() -> bytes:
    return MAGIC + bytes([VERSION])


def record(kind: Kind, content: bytes, first: int = 0, last: int = 0) -> bytes:
    packed = zlib.compress(content)
    fields = _FIELDS.pack(kind, first, last, len(packed), zlib.crc32(packed))
    return fields + zlib.crc32(fields).to_bytes(4) + packed


class UntrustedFile:
    """Its methods raise `MalformedError` and `OSError`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        start = file.read(len(opening()))
        if len(start) < len(opening()) and MAGIC.startswith(start):
            raise MalformedError("it ends before its first frame")
        if not start.startswith(MAGIC):
            raise MalformedError("it was not written by world.record()")
        if start[-1] != VERSION:
            raise MalformedError(
                f"its format is version {start[-1]}, and this trionet reads version {VERSION}"
            )
        self._scanned = len(start)
        self._game: Entry | None = None
        self.chunks = Index()
        self._last_tick = -(2**53)
        self.finished = False
        self.scan()
        if not self.chunks:
            raise MalformedError("it ends before its first frame")

    def description(self) -> bytes:
        assert self._game is not None
        return self.content(self._game)

    def scan(self) -> None:
        """Find the records that have been added since last time."""
        if self.finished:
            return
        size = os.fstat(self._file.fileno()).st_size
        entry = self._entry_at(self._scanned, size)
        while entry is not None and not self.finished:
            end = entry.offset + entry.size
            following = None if entry.kind == Kind.END else self._entry_at(end, size)
            if following is None and self._packed(entry) is None:
                return  # a crash can leave a file its length, and not its last bytes
            self._add(entry)
            entry, self._scanned = following, end

    def content(self, entry: Entry) -> bytes:
        if (packed := self._packed(entry)) is None:
            raise MalformedError(f"it is damaged after byte {entry.offset:,}")
        unpacker = zlib.decompressobj()
        try:
            content = unpacker.decompress(packed, LARGEST_RECORD + 1)
        except zlib.error as error:
            raise MalformedError(f"a record cannot be decompressed: {error}") from None
        if not unpacker.eof or len(content) > LARGEST_RECORD:
            raise MalformedError(f"a record is incomplete, or over {LARGEST_RECORD >> 20} MiB")
        return content

    def _entry_at(self, offset: int, size: int) -> Entry | None:
        if offset + _HEADER_SIZE > size:
            return None
        self._file.seek(offset)
        header = self._file.read(_HEADER_SIZE)
        if zlib.crc32(header[:-4]).to_bytes(4) != header[-4:]:
            if not any(header[-1:] + self._file.read(4096)):  # zeros, as a crash leaves
                return None
            raise MalformedError(f"it is damaged at byte {offset:,}")
        entry = Entry._make((*_FIELDS.unpack_from(header), offset + _HEADER_SIZE))
        if entry.size > 2 * LARGEST_RECORD:
            raise MalformedError(f"a record is over {LARGEST_RECORD >> 20} MiB")
        return entry if entry.offset + entry.size <= size else None

    def _packed(self, entry: Entry) -> bytes | None:
        self._file.seek(entry.offset)
        packed = self._file.read(entry.size)
        return packed if zlib.crc32(packed) == entry.checksum else None

    def _add(self, entry: Entry) -> None:
        chunks = self.chunks
        if self._game is None:
            in_place, self._game = entry.kind == Kind.GAME, entry
        elif entry.kind == Kind.END:
            in_place = self.finished = True
        else:
            kinds = (Kind.KEY, Kind.DELTA) if chunks else (Kind.KEY,)
            in_place = entry.kind in kinds and self._last_tick < entry.first <= entry.last < 2**53
            if in_place:
                chunks.append(entry)
                self._last_tick = entry.last
        if not in_place:
            raise MalformedError(f"the record before byte {entry.offset:,} is out of place")
