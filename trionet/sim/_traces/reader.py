"""Opens a recording, and tells its format from its content."""

import dataclasses
import gzip
import io
import os
import re
import zlib

from trionet._errors import UsageError
from trionet._text import decode
from trionet.sim._traces import fping, irtt, mahimahi, ping, table
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.options import Options, option
from trionet.sim._traces.probes import Probes
from trionet.sim._traces.recording import MOST_SAMPLES, Recording

LARGEST_FILE = 128 << 20
LONGEST_LINE = 4096
"""But for fping's, which may list every probe on one."""

_APPLIES = {"ping": ("interval",), "fping": ("interval", "column"), "irtt": (), "mahimahi": ()}
"""The options that mean something to each format. A table takes them all."""
_CAPTURES = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\x0a\x0d\x0d\x0a")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_COLOUR_OR_BELL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\a")


def read_recording(path: str | os.PathLike[str], options: Options) -> Recording:
    """Read an untrusted file. Raises only `UsageError`, whose message begins with the path."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"a recording is named by its path, not by {type(path).__name__}")
    try:
        found = _parse(_text(_load(path)), options)  # the text is freed before the next step
        _check_options(found.format, options)
        return found.recording() if isinstance(found, Probes) else found
    except UsageError as error:
        raise UsageError(f"{os.fspath(path)}: {error}") from None


def _load(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read it: {getattr(error, 'strerror', error)}") from None
    if data.startswith(b"\x1f\x8b") and len(data) <= LARGEST_FILE:
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST_FILE + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise UsageError(f"cannot unpack it as gzip: {error}") from None
    if len(data) > LARGEST_FILE:
        raise UsageError(f"it is larger than the limit of {LARGEST_FILE >> 20} MiB")
    return data


def _text(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError("it is a workbook or an archive; save the sheet as CSV, or unpack it")
    if data.startswith(_CAPTURES):
        raise UsageError("it is a packet capture; export its times and round trips as a table")
    text = _COLOUR_OR_BELL.sub("", decode(data, "it")).replace("\ufeff", "")
    text = text.rstrip("\0\x1a\ufffd")  # padding, or half a letter where a log was cut off
    if "\0" in text:
        raise UsageError("it holds NUL bytes, so it is damaged or is not text")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def _parse(text: str, options: Options) -> Probes | Recording:
    format = options.format
    if not text.strip():
        raise UsageError("it is empty")
    if format == "irtt" or (format is None and re.match(r"\s*(\[\s*)?\{", text)):
        return irtt.parse_untrusted(text)

    if text.count("\n") > 2 * MOST_SAMPLES:
        raise UsageError(f"it has more than the limit of {MOST_SAMPLES:,} samples")
    lines = Lines(text)
    if format == "fping" or (format in (None, "ping") and fping.recognises(lines)):
        return fping.parse_untrusted(lines, options)
    if max(map(len, lines)) > LONGEST_LINE:
        number = next(n for n, line in enumerate(lines, 1) if len(line) > LONGEST_LINE)
        raise UsageError(f"line {number} is longer than {LONGEST_LINE} characters")
    if format == "ping" or (format is None and ping.recognises(lines)):
        return ping.parse_untrusted(lines, options)
    if format == "mahimahi":
        return mahimahi.parse_untrusted(lines)
    if options in (Options(), Options(one_way=False)) and (trace := mahimahi.recognised(lines)):
        return trace
    return table.parse_untrusted(lines, options)


def _check_options(format: str, options: Options) -> None:
    """Refuse options that mean nothing to this format, rather than seem to have obeyed them."""
    for name, value in dataclasses.asdict(options).items():
        given = value is not None and value is not False and name != "format"
        if given and name not in _APPLIES.get(format, (name,)):
            raise UsageError(f"{option(name)} does not apply to {format} recordings")
