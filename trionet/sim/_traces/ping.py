"""The output of ping on Linux, BusyBox, macOS and the BSDs, which number their probes.

Words differ by language and code page, so lines are told apart by their punctuation.
"""

import re
from dataclasses import dataclass, field

from trionet._errors import UsageError
from trionet.sim._traces import windows_ping
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.options import Options
from trionet.sim._traces.probes import Probes, check_count, once_a_second
from trionet.sim._traces.stamps import Probe, Stamped, send_times, stamped
from trionet.sim._traces.windows_ping import reply_time

_SEQUENCE = re.compile(r"(?:icmp_[sr]eq[= ]|\bseq=)([0-9]{1,9})")
_HEADER = re.compile(r"\bPING6?[ (].*[()]")
# Linux counts from 1. Its heading has a colon too with -I, but after a space or a device's name.
_COUNTS_FROM_ZERO = re.compile(r"PING6\(|\)(?: from \S+)?: [0-9]+ data bytes")
_UNTIMED_REPLY = re.compile(r"\b(?:ttl|hlim)=[0-9]+(?: \(.*\))?$|bytes from .*seq=[0-9]+$")
_TOTALS = re.compile(
    r"(?<![0-9])([0-9]{1,9}) [^,=0-9]+, ([0-9]{1,9}) [^=]*%(?:.* ([0-9]{1,12}) ?ms)?"
)
_WRAP = 1 << 16


@dataclass
class _Run:
    """One run of a ping that numbers its probes."""

    first: int | None = None
    latest: int | None = None
    probes: dict[int, Probe] = field(default_factory=dict)
    """By sequence number."""
    untimed: set[int] = field(default_factory=set)
    """Probes that were answered, by a reply that has no time."""
    answered_by: set[tuple[int, str]] = field(default_factory=set)
    transmitted: int = 0
    received: int = 0
    elapsed: float | None = None

    def unwrap(self, number: int) -> int:
        if self.latest is not None:
            number += max(0, round((self.latest - number) / _WRAP)) * _WRAP
        self.latest = number
        return number

    def numbers(self) -> range:
        first = min(self.probes, default=0)
        if self.received > sum(rtt is not None for rtt, _ in self.probes.values()):
            # The summary counts replies that were cut from the file, and those are not losses.
            return range(first, max(self.probes, default=-1) + 1)
        if self.transmitted and self.transmitted == max(self.probes, default=None):
            first = min(first, 1)  # whatever the heading suggests
        elif self.first is not None:
            first = min(first, self.first)
        elif self.transmitted >= max(self.probes, default=0):
            first = min(first, 1)
        elif self.probes:
            return range(first, max(self.probes) + 1)
        return range(first, max(first + self.transmitted, max(self.probes, default=-1) + 1))


def recognises(lines: Lines) -> bool:
    head = lines.first(1000)
    return any(map(_is_numbered, head)) or windows_ping.recognises(head)


def parse_untrusted(lines: Lines, options: Options) -> Probes:
    log = stamped(lines)
    if any(_is_numbered(line) for _, line in log):
        probes = _numbered(log, options)
    else:
        probes = windows_ping.parse_untrusted(log, options)
    if not len(probes.rtts):
        raise UsageError("it holds no line for any probe; run ping without -q or -f")
    return probes


def _is_numbered(line: str) -> bool:
    return bool(_SEQUENCE.search(line)) or " packets transmitted" in line


def _numbered(lines: list[Stamped], options: Options) -> Probes:
    runs, duplicates = _runs(lines)
    notes = _fill_untimed(runs)
    check_count(sum(len(run.numbers()) for run in runs))
    probes = [run.probes.get(number, (None, None)) for run in runs for number in run.numbers()]
    rtts, sent = [rtt for rtt, _ in probes], send_times(probes)
    timed = [(run.elapsed, run.transmitted - 1) for run in runs if run.elapsed]
    steps = sum(count for _, count in timed)
    if steps > 0 and options.interval is None:
        found = Probes("ping", rtts, sent, sum(elapsed for elapsed, _ in timed) / steps)
    else:
        found = once_a_second("ping", rtts, sent, options)
    found.notes, found.duplicates = [*found.notes, *notes], duplicates
    return found


def _runs(lines: list[Stamped]) -> tuple[list[_Run], int]:
    """Each run in the log, and the count of duplicates."""
    runs, duplicates = [_Run()], 0
    for index, (stamp, line) in enumerate(lines):
        run = runs[-1]
        if match := _SEQUENCE.search(line):
            rtt = reply_time(line)
            if rtt is None and index == len(lines) - 1 and "ttl=" in line and not run.untimed:
                break  # cut off in the middle of a reply
            number, source = int(match[1]), line[: match.start()]
            again = (number, source) in run.answered_by and number <= 1 and "DUP" not in line
            if run.transmitted or (again and (run.latest or 0) < _WRAP // 2):
                runs.append(run := _Run())
            number = run.unwrap(number)
            if run.probes.get(number, (None, None))[0] is None:
                run.probes[number] = (rtt, stamp)
            elif rtt is not None:
                duplicates += 1
            if rtt is None and _UNTIMED_REPLY.search(line):
                run.untimed.add(number)
            if rtt is not None and number <= 1:
                run.answered_by.add((number, source))
        elif _HEADER.search(line):
            runs.append(_Run(first=0 if _COUNTS_FROM_ZERO.search(line) else 1))
        elif match := _TOTALS.search(line):
            if run.transmitted:
                runs.append(run := _Run())
            run.transmitted, run.received = int(match[1]), int(match[2])
            run.elapsed = int(match[3]) / 1000 if match[3] else None
    return runs, duplicates


def _fill_untimed(runs: list[_Run]) -> list[str]:
    """A reply without a time is no loss. A few take the time before them, and more are refused."""
    untimed = 0
    for run in runs:
        timed = [rtt for rtt, _ in run.probes.values() if rtt is not None]
        if len(run.untimed) > len(timed):
            raise UsageError(
                "its replies have no times, as when ping's -s leaves no room for one, or the host "
                "cuts its replies short; run ping without -s"
            )
        latest = timed[0] if timed else None
        for number, (rtt, stamp) in run.probes.items():
            if rtt is not None:
                latest = rtt
            elif number in run.untimed:
                run.probes[number] = (latest, stamp)
                untimed += 1
    return [f"gave {untimed} replies that have no time that of the one before"] if untimed else []
