"""The output of ping on Windows, in any language: a line for each probe, with no numbers.

It also sends no probe while it waits for a reply, so a timeout lasts longer than other probes.
"""

import itertools
import re
import statistics

from trionet.sim._traces.options import Options, option
from trionet.sim._traces.probes import Probes, once_a_second
from trionet.sim._traces.stamps import Probe, Stamped, send_times, tidy

DEFAULT_WAIT = 4.0
"""Seconds before ping gives up on a reply, unless its -w says otherwise."""

_REPLY = re.compile(
    r"([=<]) ?([0-9]{1,9}(?:[.,][0-9]+)?) ?"
    r"(?:(?:ms|msec)\b|(?:[^\x00-\x7f]|\?){2,8}(?= +TTL| *$| +\())",
    re.IGNORECASE,
)
_TOTALS = re.compile(r"= ?[0-9]+[^=]*[^\w\s=][^=]*= ?[0-9]+[^=]*= ?[0-9]")
_LOSS = re.compile(r"timed out\.|unreachable\.|General failure\.", re.IGNORECASE)
_NOT_FROM_PING = re.compile(r"Control-|Ctrl|Strg|\^C|^#|^\(|^PS |:\\|^\W*$", re.IGNORECASE)
_ROUTE = re.compile(r"(?:->|[0-9]\.[0-9]+| : [0-9]+)$")  # what -r and -s add under a reply
# A router's answer names the router. The others fail at once, too.
_NO_WAIT = re.compile(r"[0-9]\.[0-9]|[0-9a-f]:[0-9a-f:]|failure|unreachable|fragmented")
_WAIT_OPTION = re.compile(r"\bping(?:\.exe)? (?:.* )?[-/]w ([0-9]{1,9})\b", re.IGNORECASE)


def recognises(lines: list[str]) -> bool:
    return any(
        _LOSS.search(line) or (":" in line and _round_trip(tidy(line)) is not None)
        for line in lines
    )


def parse_untrusted(lines: list[Stamped], options: Options) -> Probes:
    probes, timeouts = _probes(lines)
    rtts, sent = [rtt for rtt, _ in probes], send_times(probes)
    if options.interval is not None or not timeouts:
        return once_a_second("ping", rtts, sent, options)

    command = next(filter(None, (_WAIT_OPTION.search(line) for _, line in lines)), None)
    wait = int(command[1]) / 1000 if command else DEFAULT_WAIT
    last_wait = wait if len(probes) - 1 in timeouts else 0.0
    if len({stamp for _, stamp in probes} - {None}) >= 2:
        _place_losses(probes, sent, wait if 0 in timeouts else 0.0)
        return Probes("ping", rtts, sent, 1.0, last_wait=last_wait)
    steps = [max(wait, 1.0) if index in timeouts else 1.0 for index in range(len(probes))]
    note = (
        f"no time stamps: took probes as 1 s apart, and each timeout as {max(wait, 1.0):g} s; "
        f"{option('interval')} spaces them evenly"
    )
    starts = list(itertools.accumulate(steps[:-1], initial=0.0))
    return Probes("ping", rtts, starts, 1.0, [note], last_wait=steps[-1])


def reply_time(line: str) -> float | None:
    """The seconds in "time=20 ms", as every ping writes it in every language."""
    match = _REPLY.search(line)
    if match is None:
        return None
    return float(match[2].replace(",", ".")) / (2000 if match[1] == "<" else 1000)


def _round_trip(line: str) -> float | None:
    return None if "ttl" not in line.lower() and _is_total(line) else reply_time(line)


def _is_total(line: str) -> bool:
    return line.count("=") == 3 and bool(_TOTALS.search(line))


def _probes(lines: list[Stamped]) -> tuple[list[Probe], set[int]]:
    """The probes between a heading and the totals, and the indexes of those that timed out."""
    probes: list[Probe] = []
    timeouts = set[int]()
    running = False
    repeated = _repeated(lines)
    for stamp, line in lines:
        rtt = _round_trip(line)
        if rtt is not None:
            running = True
            probes.append((rtt, stamp))
        elif _is_total(line):
            running = False
        elif line.endswith(":"):
            running = True
        elif "=" in line or _NOT_FROM_PING.search(line) or _ROUTE.search(line):
            continue
        elif _LOSS.search(line) or line in repeated or (running and _is_sentence(line)):
            if not _NO_WAIT.search(line):
                timeouts.add(len(probes))
            probes.append((None, stamp))
    return probes, timeouts


def _place_losses(probes: list[Probe], sent: list[float | None], first_wait: float) -> None:
    """A loss is stamped when ping gives up. Its probe left one pause after the line before."""
    pauses = [b - a for a, b in itertools.pairwise(sent) if a is not None and b is not None]
    pause = statistics.median(pauses or [1.0])
    before = None
    for index, (rtt, stamp) in enumerate(probes):
        if rtt is None and stamp is not None:
            sent[index] = stamp - first_wait if before is None else min(stamp, before + pause)
        before = before if stamp is None else stamp


def _repeated(lines: list[Stamped]) -> set[str]:
    """Lines that stand directly between two replies, which only a lost probe does."""
    replies = [_round_trip(line) is not None for _, line in lines]
    return {lines[i][1] for i in range(1, len(lines) - 1) if replies[i - 1] and replies[i + 1]}


def _is_sentence(line: str) -> bool:
    # In a code page that we have not decoded, a full stop is some other pair of characters.
    return line.endswith(".") or not line[-2:].isascii()
