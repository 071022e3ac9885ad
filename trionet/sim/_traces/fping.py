"""The output of fping, for one host or several.

[stamp] host : [0], 64 bytes, 20.9 ms (20.9 avg, 0% loss)    -c, -C and -l; -D adds the stamp
host : [1], timed out (20.9 avg, 50% loss)                   before version 5, no line at all
host : xmt/rcv/%loss = 2/1/50%, ...                          the summary of -c and -l
host : 20.9 -                                                the summary of -C
host is alive (20.9 ms), or host is unreachable              -e
"""

import re
from dataclasses import dataclass, field

from trionet._errors import UsageError
from trionet.sim._traces.lines import Lines
from trionet.sim._traces.options import Options, option
from trionet.sim._traces.probes import Probes, check_count, once_a_second
from trionet.sim._traces.stamps import Probe, Stamped, send_times, stamped, tidy

_TIME = r"[0-9]{1,9}(?:[.,][0-9]{1,9})?(?:e\+[0-9]{2})?"
_HOST = r"(?P<host>\S{1,255}(?: \(\S{1,255}\))?)"
_LINE = re.compile(rf"(?<!\S){_HOST} (?:: |(?=is ))(?P<rest>.*)")
_PROBE = re.compile(
    rf"\[(?P<number>[0-9]{{1,9}})\], (?:[0-9]+ bytes, (?P<rtt>{_TIME}) ms|timed out)"
    r"(?:.* (?P<loss>[0-9]{1,3})% loss)?"
)
_TOTALS = re.compile(r"xmt/rcv/%(?:loss|return) = ([0-9]{1,9})/([0-9]{1,9})/")
_LIST = re.compile(r"[-0-9][-0-9.,e+ ]*")
_ALIVE = re.compile(rf"is (?:alive \((?P<rtt>{_TIME}) ms\)|unreachable$)")
_NAME_OR_ADDRESS = re.compile(r"[a-zA-Z]|::|(?:\.[0-9]+){3}")


@dataclass
class _Host:
    probes: list[Probe] = field(default_factory=list)
    """Of the runs that have ended."""
    run: dict[int, Probe] = field(default_factory=dict)
    """By sequence number."""
    from_start: bool = False
    """Whether probes before the run's first line were lost, and not just cut from the file."""
    duplicates: int = 0

    def read(self, stamp: float | None, text: str) -> None:
        """Take in what follows the host's name."""
        if match := _PROBE.match(text):
            number, rtt = int(match["number"]), _seconds(match["rtt"])
            late = number and rtt is not None and self.run.get(number, (0,))[0] is None
            if number in self.run and not late:
                self.end_run()
            if not self.run:
                self.from_start = int(match["loss"] or 0) >= max(1, 100 * number // (number + 1))
            self.run[number] = (rtt, stamp)
        elif match := _TOTALS.match(text):
            # Replies that only the summary counts were cut from the file, or -q left them out.
            if int(match[2]) <= self._replies() + self.duplicates:
                self.end_run(sent=int(match[1]))
            self.end_run()
        elif _LIST.fullmatch(text):
            check_count(text.count(" "))
            for number, time in enumerate(text.split()):
                if time != "-" and not re.fullmatch(_TIME, time):
                    raise UsageError(f"{time[:40]!r} in fping's list is not a round trip")
                self.run.setdefault(number, (_seconds(time.strip("-")), None))
            self.end_run()
        elif match := _ALIVE.match(text):
            self.probes.append((_seconds(match["rtt"]), stamp))
        elif text.startswith("duplicate for ["):
            self.duplicates += 1

    def end_run(self, sent: int = 0) -> None:
        first = 0 if sent or self.from_start else min(self.run, default=0)
        numbers = range(first, max(sent, max(self.run, default=-1) + 1))
        check_count(len(self.probes) + len(numbers))
        self.probes += [self.run.get(number, (None, None)) for number in numbers]
        self.run = {}

    def _replies(self) -> int:
        return sum(rtt is not None for rtt, _ in self.run.values())


def recognises(lines: Lines) -> bool:
    matches = [_LINE.search(tidy(line[:1000])) for line in lines.first(1000) if line.strip()]
    found = [match for match in matches if match]
    if any(p.match(match["rest"]) for match in found for p in (_PROBE, _TOTALS, _ALIVE)):
        return True
    # The lists of -C alone look like a table, which has one label for many short rows.
    lists = [m for m in found if _LIST.fullmatch(m["rest"]) and _NAME_OR_ADDRESS.search(m["host"])]
    if not lists or len(lists) < len(found) or 2 * len(lists) < len(matches):
        return False
    if any(match.start() for match in lists):
        return False
    counts = {len(match["rest"].split()) for match in lists}
    distinct = len({match["host"] for match in lists}) == len(lists)
    return min(counts) >= (2 if distinct else 5)


def parse_untrusted(lines: Lines, options: Options) -> Probes:
    log = stamped(lines)
    name = _choose(_hosts(log), options.column)
    host = _Host()
    for stamp, line in log:
        if (match := _LINE.search(line)) and match["host"] == name:
            host.read(stamp, match["rest"])
    host.end_run()
    if not host.probes:
        raise UsageError(
            "it holds only fping's totals; run fping without -q or -Q, or with -C in place of -c"
        )
    rtts = [rtt for rtt, _ in host.probes]
    probes = once_a_second("fping", rtts, send_times(host.probes), options)
    probes.duplicates = host.duplicates
    return probes


def _seconds(milliseconds: str | None) -> float | None:
    return float(milliseconds.replace(",", ".")) / 1000 if milliseconds else None


def _hosts(log: list[Stamped]) -> list[str]:
    matches = (match for _, line in log if (match := _LINE.search(line)))
    forms = (_PROBE.match, _TOTALS.match, _LIST.fullmatch, _ALIVE.match)
    return list({m["host"]: None for m in matches if any(form(m["rest"]) for form in forms)})


def _choose(hosts: list[str], wanted: str | int | None) -> str:
    """The host of that name, address or position, which may go unsaid if there is only one."""
    if not hosts:
        raise UsageError("it holds no line of fping's for any probe; run fping with -c, -C or -l")
    text = str(wanted).strip().lower()
    found = [
        host
        for number, host in enumerate(hosts, 1)
        if wanted is None or text in (str(number), host.lower(), *re.split("[ ()]+", host.lower()))
    ]
    if len(found) != 1:
        cause = "it has several hosts" if wanted is None else f"{wanted!r} does not name one host"
        listed = ", ".join(repr(host[:60]) for host in hosts[:20])
        raise UsageError(f"{cause}; set {option('column')} to one of {listed}")
    return found[0]
