"""A scenario as written: finding its file, reading it, and changing keys from outside."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from trionet._errors import UsageError
from trionet._text import decode
from trionet.sim._lab.mistakes import Mistake, blaming
from trionet.sim._link import Link
from trionet.sim._spelling import suggest
from trionet.sim._traces import Recording
from trionet.sim._units import TRACE_KEYS, parse_link

MAX_FILE_SIZE = 2**20
MAX_TRACES = 64
DIRECTIONS = ("link", "up", "down")


@dataclass(frozen=True)
class Source:
    """All that a run needs but the game's code, so it can be stored or sent to another process.

    `traces` gains each recording as it is read. A `sealed` source reads nothing more from disk.
    `shortened` says that the duration was set from outside, so events may lie past the end.
    """

    origin: str
    folder: Path
    table: dict[str, Any]
    traces: dict[str, Recording] = field(default_factory=dict)
    shortened: bool = False
    sealed: bool = False
    _read_before: dict[str, Recording] = field(default_factory=dict)
    """Shared with every changed copy, so that a sweep reads each file once."""
    _named_before: frozenset[Path] = frozenset()

    def link(self, settings: Mapping[str, Any], base: Link | None = None) -> Link:
        """The link that `settings` describe, over `base`. An error begins with the key at fault."""
        if "trace" not in settings:
            return parse_link(settings, base=base)
        reading = {key: settings[key] for key in TRACE_KEYS if key in settings}
        name = json.dumps(reading, default=str)
        if name not in self.traces:
            if self.sealed:
                raise UsageError(f"trace: {settings['trace']} was not stored with the scenario")
            if len(self.traces) >= MAX_TRACES:
                raise UsageError(f"trace: a scenario reads up to {MAX_TRACES} recordings")
            if name not in self._read_before:
                self._read_before[name] = self._read_trace(reading)
            self.traces[name] = self._read_before[name]
        rest = {key: value for key, value in settings.items() if key not in reading}
        return parse_link(rest, base=base).replace(trace=self.traces[name])

    def _read_trace(self, reading: dict[str, Any]) -> Recording:
        if isinstance(reading["trace"], str):
            reading = reading | {"trace": self._trace_path(reading["trace"])}
        try:
            recording = parse_link(reading, folder=self.folder).trace
        except UsageError as error:
            raise UsageError(_in_our_terms(str(error))) from None
        assert recording is not None
        return replace(recording, notes=tuple(map(_in_our_terms, recording.notes)))

    def _trace_path(self, written: str) -> str:
        """A path that was written on Windows works everywhere."""
        return written if os.path.exists(self.folder / written) else written.replace("\\", "/")

    def trace_files(self) -> frozenset[Path]:
        """Every recording that is named, or was before a change. A run may not read them all."""
        return self._named_before | {
            self.folder / os.path.expanduser(self._trace_path(written.strip()))
            for written in _traces_in(self.table)
        }

    def changed(self, overrides: Mapping[str, object]) -> "Source":
        """A copy with dotted keys set, such as `clients.phone.link.loss`."""
        table = copy.deepcopy(self.table)
        with blaming(self.origin):
            for key, value in overrides.items():
                _assign(table, key.split("."), value, key)
        shortened = self.shortened or "duration" in overrides
        return replace(
            self,
            table=table,
            traces=dict(self.traces),
            shortened=shortened,
            _named_before=self.trace_files(),
        )

    def with_trace(self, path: Path) -> "Source":
        """A copy in which every client's link is the recording at `path`."""
        changed = self.changed({})
        clients = changed.table.get("clients")
        for client in clients if isinstance(clients, list) else ():
            if isinstance(client, dict):
                client.pop("up", None)
                client.pop("down", None)
                client["link"] = {"trace": str(path.absolute())}
        return changed


def _traces_in(node: object) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("trace"), str):
        yield node["trace"]
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _traces_in(child)


def _in_our_terms(text: str) -> str:
    """Replace the flags of `trionet trace`, which the reader's messages name."""
    return re.sub(
        r"(\w+) \(--[\w-]+\)", r'\1 (in the link, or --set "clients.*.link.\1=...")', text
    )


def bundled() -> dict[str, Path]:
    """The scenarios that come with trionet, by name."""
    package = Path(__file__).resolve().parents[2]
    installed = package / "_scenarios"
    folder = installed if installed.is_dir() else package.parent / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_source(name: str | Path) -> Source:
    """The scenario in the file `name`, or else the bundled one of that name."""
    path = Path(name)
    if not path.is_file():
        ours = bundled()
        if str(name) in ours:
            path = ours[str(name)]
        elif not path.exists():
            nearby = [str(p) for p in sorted(path.parent.glob("*.toml"))]
            raise UsageError(
                f"{name}: no such file, and no bundled scenario of that name."
                f"{suggest(str(name), [*nearby, *ours], listing=False) or suggest('', ours)}"
            )
    text = _decode(_read(path), str(name))
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name}: not valid TOML: {error}.{_toml_hint(text, error)}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{name}: a value is nested too deeply or is too long") from None
    table.setdefault("name", path.stem.removesuffix(".scenario")[:64])
    return Source(str(name), path.resolve().parent, table)


def adjusted(
    scenario: str | os.PathLike[str],
    *,
    seed: int | None = None,
    duration: float | str | None = None,
    trace: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, object] | None = None,
) -> Source:
    """The scenario of that file or name, with what the caller replaces in it."""
    source = read_source(os.fspath(scenario))
    if trace is not None:
        source = source.with_trace(Path(trace))
    given = {key: v for key, v in (("seed", seed), ("duration", duration)) if v is not None}
    return source.changed({**(overrides or {}), **given})


def parse_value(text: str) -> object:
    """A value typed on the command line: TOML where it is that, and otherwise a string."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()
    return value if isinstance(value, str | int | float | list | dict) else text.strip()


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_FILE_SIZE:
        raise UsageError(f"{path} is too large: a scenario holds up to 1 MiB")
    return data


def _decode(data: bytes, origin: str) -> str:
    """The text of a file as any editor or shell saves it."""
    if data.startswith(b"\x1f\x8b"):
        raise UsageError(f"{origin} is compressed. If it is a recording, use `trionet replay`")
    return re.sub(r"\r+\n?", "\n", decode(data, origin)).rstrip("\x1a")


def _toml_hint(text: str, error: Exception) -> str:
    where = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(where[1]) - 1 if where else -1][:500]
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return " Replace the curly quotes with straight ones."
    if "\xa0" in line:
        return " Replace the non-breaking space with a plain one."
    if re.search(r'"[^"]*\\[^"]*"', line):
        return " Write a path with / or in 'single quotes'."
    unquoted = r"[\w-]+\s*=\s*([<>]=?\s*[\d.]+[^\s,}#]*|-?[\d.]+ ?[a-zA-Z%\u00b5][^\s,}#]*)"
    if bare := re.search(unquoted, re.sub(r'"[^"]*"', '""', line)):
        return f' Put the value in quotes: "{bare[1]}".'
    return f" The line is: {line.strip()[:100]}" if line.strip() else ""


def _assign(node: Any, path: list[str], value: object, key: str) -> None:
    step, *rest = path
    if isinstance(node, list):
        names = [str(item.get("name", "")) if isinstance(item, dict) else "" for item in node]
        chosen = [i for i, name in enumerate(names) if step in ("*", name, str(i + 1))]
        if not chosen:
            choices = [name or str(i + 1) for i, name in enumerate(names)]
            raise Mistake(key, f"there is no {step!r}.{suggest(step, [*choices, '*'])}")
        places: list[Any] = chosen
    elif isinstance(node, dict):
        places = [step]
        if rest and isinstance(node.setdefault(step, {}), str) and step in DIRECTIONS:
            node[step] = {"preset": node[step]}
    else:
        raise Mistake(key, f"{node!r} is not a table, so it has no {step!r}")
    for place in places:
        if rest:
            _assign(node[place], rest, value, key)
        else:
            node[place] = copy.deepcopy(value)
