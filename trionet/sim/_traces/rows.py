"""Cuts a table's lines into cells, having found what separates them.

`csv.Sniffer` gives up on many tables that have titles. It and CleverCSV both split a single column
with decimal commas in two, and CleverCSV splits one under a title at its spaces.
"""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

LONGEST_CELL = 10
"""In lines."""

SHEET_ERROR = re.compile(r"#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)", re.IGNORECASE)
# Spaces that do not separate columns: in a date and time, and before a unit.
_INNER_SPACE = re.compile(
    r"(?<=[-/.][0-9]{2}) (?=[0-9]{1,2}:[0-9]{2})|(?<=[-/.][0-9]{4}) (?=[0-9]{1,2}:[0-9]{2})"
    r"|(?<=[0-9]) (?=(?:[mun\u00b5]?s|[AP]M)\b)|(?<=\w) (?=[(\[])"
)


def records(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Numbered lines that hold something, with those joined that a quoted cell runs across."""
    numbered = enumerate(lines, 1)
    ahead: list[tuple[int, str]] = []
    while record := ahead.pop(0) if ahead else next(numbered, None):
        number, line = record
        if '"' in line and line.count('"') % 2:
            ahead += itertools.islice(numbered, LONGEST_CELL - len(ahead))
            stop = next((i + 1 for i, (_, text) in enumerate(ahead) if text.count('"') % 2), 0)
            yield number, " ".join([line, *(text for _, text in ahead[:stop])])
            del ahead[:stop]
        elif line.strip(" \t,;|"):
            yield record


def is_comment(line: str) -> bool:
    line = line.lstrip().lower()
    return line.startswith(("#", "%", "//", "sep=")) and not SHEET_ERROR.match(line)


def find_separator(lines: list[str]) -> str | None:
    """The separator: " " for any run of spaces, or None for a single column."""
    data = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in lines if re.search("[0-9]", line)]
    data = [_INNER_SPACE.sub("", line) for line in data]

    def usual(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in data) > len(data)

    for separator in "\t;|":
        if usual(re.escape(separator)):
            return separator
    if usual(r"^[-0-9.,:]+( +[-0-9.,:]+)+$") and not usual(", "):
        return " "
    if usual(r"^[0-9]+,[0-9]+[a-z]*$"):
        # Either two columns, of which the first counts up, or one with decimal commas.
        if not re.search("[0-9]", lines[0]) and "," in lines[0] and re.search("[0-9]", lines[1]):
            return ","
        firsts = [int(m[1]) for line in data if (m := re.match(r"([0-9]+),[0-9]", line))]
        return "," if firsts == sorted(firsts) and 2 * len(set(firsts)) > len(firsts) else None
    return "," if usual(",") else " " if usual(r"\S +\S") else None


def split(line: str, separator: str | None) -> list[str]:
    line = line.replace("\u2212", "-")
    if separator is None:
        return [line.strip().strip("\"'").strip()]
    if separator == " ":
        line = _INNER_SPACE.sub("\u00a0", line.strip().replace("\t", " "))
    if separator == " " or '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    else:
        cells = line.split(separator)  # the same, several times as fast
    return [cell.replace("\u00a0", " ").strip().strip("'") for cell in cells]
