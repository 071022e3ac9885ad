"""The outside of a save: its version, its checksum, and its tables of entities."""

import struct
import zlib
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StrictInt, ValidationError

from trionet._errors import LoadError, MalformedError
from trionet._protocol.cbor import decode_untrusted, encode

MAGIC = b"TRIOSAVE"
VERSION = 1

LARGEST_ID = 2**47
"""Well below the ids that clients give their predicted spawns."""

_HEADER = struct.Struct(">8sH")
_CHECKSUM = struct.Struct(">I")


def checked_name(name: Any) -> str:
    """Names end up in reports and logs, where one must not pass for a line of its own."""
    if type(name) is not str or not 0 < len(name) <= 200 or not name.isprintable():
        raise ValueError("a name is 1 to 200 printable characters")
    return name


Name = Annotated[Any, AfterValidator(checked_name)]


class SavedType(BaseModel):
    name: Name
    fields: Annotated[tuple[Name, ...], Field(fail_fast=True)]
    entities: Annotated[tuple[tuple[Any, ...], ...], Field(fail_fast=True)]
    """For each, its id and then a value for each of `fields`."""


class Save(BaseModel):
    last_id: Annotated[StrictInt, Field(ge=0, le=LARGEST_ID)]
    types: Annotated[tuple[SavedType, ...], Field(fail_fast=True)]


def damaged(why: object) -> LoadError:
    return LoadError(f"the save is damaged: {why}")


def pack(last_id: int, types: list[dict[str, Any]]) -> bytes:
    data = _HEADER.pack(MAGIC, VERSION) + encode({"last_id": last_id, "types": types})
    return data + _CHECKSUM.pack(zlib.crc32(data))


def parse_untrusted_save(data: bytes, max_entities: int) -> Save:
    """Raises only `LoadError`."""
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise LoadError(f"this is not a trionet save: it does not start with {MAGIC.decode()}")
    if len(data) < _HEADER.size + _CHECKSUM.size:
        raise damaged("it is cut short")
    body, checksum = data[: -_CHECKSUM.size], data[-_CHECKSUM.size :]
    if _CHECKSUM.pack(zlib.crc32(body)) != checksum:
        raise damaged("its checksum is wrong, so it was cut short or altered")
    if (version := _HEADER.unpack_from(body)[1]) != VERSION:
        raise LoadError(
            f"the save is in format {version}, and this trionet reads format {VERSION}: update it"
        )
    try:
        save = Save.model_validate(decode_untrusted(body[_HEADER.size :]))
    except MalformedError as error:
        raise damaged(error) from None
    except ValidationError as error:
        problem = error.errors(include_url=False, include_input=False)[0]
        raise damaged(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    if (count := sum(len(table.entities) for table in save.types)) > max_entities:
        raise LoadError(f"the save has {count:,} entities, and max_entities is {max_entities:,}")
    _check_tables(save)
    return save


def _check_tables(save: Save) -> None:
    if len({table.name for table in save.types}) < len(save.types):
        raise damaged("a type is in it twice")
    ids: set[int] = set()
    for table in save.types:
        if len({"id", *table.fields}) <= len(table.fields):
            raise damaged(f"a field of {table.name} is in it twice")
        for row in table.entities:
            if len(row) != 1 + len(table.fields):
                raise damaged(f"a {table.name} does not have one value for each field")
            if type(row[0]) is not int or not 0 < row[0] <= save.last_id or row[0] in ids:
                raise damaged(f"a {table.name} has an impossible id, or one that is in use")
            ids.add(row[0])
