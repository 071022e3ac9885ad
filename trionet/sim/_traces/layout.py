"""Finds where a table begins and ends among titles, headings and totals, and takes its columns.

The layout is told from the first rows. The rest pass through in batches, to keep memory low.
"""

import collections
import functools
import itertools
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from trionet._errors import UsageError
from trionet.sim._traces.cells import BLANK, LOST, SAMPLE, UNIT_NAMES, Column, Kind, kind, words
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.probes import check_count
from trionet.sim._traces.rows import SHEET_ERROR, find_separator, is_comment, records, split

LONGEST_FOOTER = 10
MOST_COMMENTS = 10_000
"""Above a table, or among its first rows."""
_BATCH = 200  # larger ones keep the garbage collector busy
_NEIGHBOURS = 6
_NO_TABLE = "it has no rows of numbers, and is not the output of ping, fping or irtt"

_Cells = list[str]
_Row = tuple[int, _Cells]
"""With its line's number."""
_Shape = dict[int, Kind]
"""The columns that hold numbers or times, by index from 0, in order."""


@dataclass
class Table:
    columns: list[Column] = field(default_factory=list)
    """Those that hold numbers or times."""
    marked_lost: dict[int, list[int]] = field(default_factory=dict)
    """By the number of any column: the rows in which it says that the probe was lost."""
    last_hop: Column | None = None
    """Where there is a column for each hop of a route, that of the destination."""
    notes: list[str] = field(default_factory=list)


def read_table(lines: Lines) -> Table:
    rest = records(lines)
    head, comments = _head(rest)
    separator = find_separator([line for _, line in head])
    above, rows = _cut_preamble([(n, row) for n, line in head if (row := _cells(line, separator))])
    shape = _shape([cells for _, cells in rows])
    first = next((i for i, (_, cells) in enumerate(rows) if any(cells) and _fits(cells, shape)), -1)
    if not shape or first < 0:
        raise UsageError(_NO_TABLE)
    # A bad first row must be reported, not taken for the header.
    comment = max((n for n, _ in comments if n < rows[first][0]), default=0)
    while first and rows[first - 1][0] > comment and _nearly_fits(rows[first - 1][1], shape):
        first -= 1
    if _numbers_the_columns(rows[first][1], shape) and rows[first + 1 :]:
        del rows[first]
    above, rows = above + rows[:first], rows[first:]

    table = Table()
    commented = [(n, split(line.lstrip("#%/ "), separator)) for n, line in comments]
    texts = [cells for n, cells in sorted(above + commented) if n < rows[0][0]]
    names, heading = _header(texts, shape)
    if hops := _hops(texts, rows[0][1], shape):
        names, shape = ["", *hops], {0: "clock", **{i + 1: "number" for i in range(len(hops))}}
    elif heading is None and _stands_apart(rows[: _NEIGHBOURS + 1], shape):
        above.append(rows.pop(0))
    elif heading is None and len(rows) == 1 == len(shape) and kind(rows[0][1][0]) == "text":
        raise UsageError(_NO_TABLE)  # a sentence with a number in it
    if any(any(cells) and _fits(cells, shape) for _, cells in above):
        table.notes.append(f"left out what is above the table, which starts on line {rows[0][0]}")

    repeated = [cell.lower() for cell in heading or ()]

    @functools.lru_cache(1 << 12)  # a long recording has the same lines many times
    def row_of(line: str) -> _Cells:
        cells = [] if is_comment(line) else _cells(line.lower(), separator)
        return [] if cells == repeated else cells

    first_rows = [(n, [cell.lower() for cell in cells]) for n, cells in rows if cells != heading]
    later_rows = ((n, cells) for n, line in rest if (cells := row_of(line)))
    batches = _without_footer(itertools.chain(first_rows, later_rows), shape, table.notes)
    labels = {cells[0] for _, cells in first_rows if _fits(cells, shape)}
    _fill(table, _without_remarks(batches, shape, labels, table.notes), shape, names, separator)
    if hops:
        table.last_hop = table.columns[-1]
    return table


def _head(lines: Iterator[tuple[int, str]]) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """The first SAMPLE lines that are not comments, and the comments among them."""
    head, comments = list[tuple[int, str]](), list[tuple[int, str]]()
    for record in lines:
        (comments if is_comment(record[1]) else head).append(record)
        if len(head) == SAMPLE or len(comments) == MOST_COMMENTS:
            break
    return head, comments


def _cells(line: str, separator: str | None) -> _Cells:
    """None at all for an empty row of several columns."""
    cells = split(line, separator)
    return cells if len(cells) == 1 or any(cells) else []


def _cell(cells: _Cells, index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _shape(rows: list[_Cells]) -> _Shape:
    seen = collections.defaultdict[int, collections.Counter[Kind]](collections.Counter)
    for cells in rows:
        for index, found in enumerate(map(kind, cells)):
            if found in ("number", "clock") or index in seen:
                seen[index][found] += 1
    values = {index: kinds["number"] + kinds["clock"] for index, kinds in seen.items()}
    most = max(values.values(), default=0)
    return {
        index: "clock" if seen[index]["clock"] >= seen[index]["number"] else "number"
        for index, count in sorted(values.items())
        if count > seen[index]["text"] and 10 * count >= most
    }


def _values(cells: _Cells, shape: _Shape) -> int:
    """How many cells hold what their column does."""
    return sum(kind(_cell(cells, index)) == wanted for index, wanted in shape.items())


def _fits(cells: _Cells, shape: _Shape) -> bool:
    known = all(kind(_cell(cells, index)) in (wanted, "blank") for index, wanted in shape.items())
    return known and (len(cells) == 1 == len(shape) or _values(cells, shape) > 0)


def _nearly_fits(cells: _Cells, shape: _Shape) -> bool:
    found = [_cell(cells, index) for index in shape]
    if any(SHEET_ERROR.match(c) or re.fullmatch(r"\S* ?[0-9]+[.,][0-9]+", c) for c in found):
        return len(cells) > max(shape)
    return 2 * _values(cells, shape) >= len(shape) and (len(cells) > max(shape) or len(cells) > 2)


def _numbers_the_columns(cells: _Cells, shape: _Shape) -> bool:
    """Whether this is a header such as ",0,1" or "Time,1,2,3"."""
    counts = ([str(number) for number in range(start, start + len(cells) - 1)] for start in (0, 1))
    return 0 in shape and len(cells) > 1 and kind(cells[0]) != shape[0] and cells[1:] in counts


def _cut_preamble(rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
    """The sections above the table, such as settings or a list of hosts, and the rest.

    Lines of words divide the rows into sections. The one with the most values is in the table,
    and so are those before it that look like it.
    """
    kinds = [collections.Counter(map(kind, cells)) for _, cells in rows]
    values = [found["number"] + found["clock"] for found in kinds]
    runs = itertools.groupby(range(len(rows)), lambda i: not values[i] and kinds[i]["text"] > 0)
    sections = [list(run) for is_words, run in runs if not is_words]
    if not sections:
        return [], rows
    main = max(reversed(sections), key=lambda section: sum(values[i] for i in section))
    shape, start = _shape([rows[i][1] for i in main]), main[0]
    for section in reversed(sections[: sections.index(main)]):
        fitting = [rows[i][1] for i in section if _fits(rows[i][1], shape)]
        full = [cells for cells in fitting if 2 * _values(cells, shape) > len(shape)]
        divider = rows[start - 1][1]
        is_heading = len(shape) > 1 and all(kind(_cell(divider, i)) == "text" for i in shape)
        if is_heading and all(cells != divider for _, cells in rows[: start - 1]):
            alike = len(full) > 1
        else:
            alike = bool(full) or len(fitting) == len(section)
        if not alike:
            return rows[: section[-1] + 1], rows[section[-1] + 1 :]
        start = section[0]
    return [], rows


def _stands_apart(rows: list[_Row], shape: _Shape) -> bool:
    """Whether the first row is a lone value far from its neighbours', like a year or a count.

    The time of a lost probe stands alone too, but follows on from the others.
    """
    index = min(shape)
    if len(shape) < 2 or len(rows) < 3 or any(rows[0][1][index + 1 :]):
        return False
    cells = Lines("\n".join(_cell(cells, index).lower() for _, cells in rows))
    try:
        lone, *others = Column(0, "", cells, range(len(rows)), True).values
    except UsageError:
        return False
    span = others[-1] - others[0]
    if not span or others not in (sorted(others), sorted(others, reverse=True)):
        return False
    lead = (others[0] - lone) / span
    return bool(lead < -0.1 or lead > 100)


def _header(above: list[_Cells], shape: _Shape) -> tuple[list[str], _Cells | None]:
    """The columns' names, and the row that they came from, which may be repeated further down."""
    units: _Cells = []
    for row in reversed(above):
        named = [_cell(row, index) for index in shape if words(_cell(row, index))]
        if named and not units and all(set(words(cell)) <= set(UNIT_NAMES) for cell in named):
            units = row
        elif 2 * len(named) > len(shape) or (named and len(row) > max(shape)):
            return [f"{name} {_cell(units, i)}".strip() for i, name in enumerate(row)], row
    return units, None


def _hops(above: list[_Cells], first: _Cells, shape: _Shape) -> list[str]:
    """The columns' names, if a numbered list of hosts has one for each, as PingPlotter writes."""
    hosts: list[str] = []
    for cells in above:
        if len(cells) > 1 and cells[0] == str(len(hosts) + 1):
            hosts.append(next((c for c in cells[1:3] if c.lower() not in BLANK), "unknown"))
    if shape.get(0) != "clock" or len(first) <= len(hosts) or any(first[len(hosts) + 1 :]):
        return []
    return [f"{host}, hop {number} (ms)" for number, host in enumerate(hosts, 1)]


def _without_footer(rows: Iterator[_Row], shape: _Shape, notes: list[str]) -> Iterator[list[_Row]]:
    """The rows in batches, up to the last that fits. A long footer stays, and is reported."""
    batch = list(itertools.islice(rows, _BATCH))
    while ahead := list(itertools.islice(rows, _BATCH)):
        if len(ahead) == _BATCH:
            yield batch
            batch = []
        batch += ahead
    ends = range(len(batch), max(0, len(batch) - LONGEST_FOOTER - 1), -1)
    end = next((end for end in ends if _fits(batch[end - 1][1], shape)), len(batch))
    if _stands_apart(batch[:end][: -_NEIGHBOURS - 2 : -1], shape):
        end -= 1
    if end < len(batch):
        notes.append(f"left out what follows the table, from line {batch[end][0]}")
    yield batch[:end]


def _without_remarks(
    batches: Iterable[list[_Row]], shape: _Shape, labels: set[str], notes: list[str]
) -> Iterator[list[_Row]]:
    """Leave out lines such as "reconnected", whose missing cells would pass for a lost probe.

    `labels` are what rows begin with, such as the host's name.
    """
    first, last = min(shape), max(shape)
    if last == 0:
        yield from batches  # with nothing beside it, a word may be a bad value
        return
    count = line = 0

    def is_row(number: int, cells: _Cells) -> bool:
        nonlocal count, line
        if cells[0] in labels or not LOST.isdisjoint(cells):
            return True
        if _values(cells, shape) or all(kind(cell) == "blank" for cell in cells):
            return True
        if len(cells) > last and kind(cells[first]) == "blank":
            return True
        several = sum(map(bool, cells)) > 1 and any(kind(_cell(cells, i)) != "blank" for i in shape)
        if several or re.match(r"\W*[0-9]", cells[0]):  # another table, or a damaged row
            raise UsageError(
                f"line {number} is not like the table's rows; delete it, or begin it with #"
            )
        count, line = count + 1, line or number
        return False

    for batch in batches:
        yield [
            row
            for row in batch
            if (len(row[1]) > last and row[1][last][:1].isdigit()) or is_row(*row)
        ]
    if count:
        notes.append(f"left out lines that are not rows: {count}, from line {line}")


def _fill(
    table: Table, batches: Iterable[list[_Row]], shape: _Shape, names: _Cells, separator: str | None
) -> None:
    numbers = array("i")
    flags = [index for index, name in enumerate(names) if name.lower() in LOST]
    table.columns = [
        Column(index + 1, _cell(names, index), Lines(), numbers, separator != ",")
        for index in shape
        if index not in flags
    ]
    for batch in batches:
        rows = [cells for _, cells in batch]
        if flags or not LOST.isdisjoint(itertools.chain.from_iterable(rows)):
            for place, cells in enumerate(rows, len(numbers)):
                for index, cell in enumerate(cells):
                    if cell in LOST or (index in flags and cell in ("1", "true", "yes")):
                        table.marked_lost.setdefault(index + 1, []).append(place)
        numbers.extend([number for number, _ in batch])
        check_count(len(numbers))
        for column in table.columns:
            index = column.number - 1
            column.cells.extend([cells[index] if index < len(cells) else "" for cells in rows])
