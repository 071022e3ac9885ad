"""One run as a self-contained page."""

from collections import defaultdict
from collections.abc import Iterator

import htpy as h
from markupsafe import Markup

from trionet.sim._lab.journal import Divergence
from trionet.sim._lab.page import badge, page, table
from trionet.sim._lab.plots import COLOURS, plot
from trionet.sim._lab.result import Result, versions
from trionet.sim._lab.run import Outcome
from trionet.sim._lab.scenario import Scenario
from trionet.sim._lab.series import Series
from trionet.sim._lab.summary import HEADINGS, client_rows, every_figure, verdicts
from trionet.sim._lab.timeline import describe_links


def report(scenario: Scenario, outcome: Outcome, divergence: Divergence | None = None) -> bytes:
    """The page: verdicts first, then the plots, then every figure."""
    result = outcome.result
    passed = result.passed and divergence is None
    parts = [
        h.h1[result.name, " ", badge(passed)],
        h.p[scenario.table.description],
        h.p(".note")[f"{result.duration:g} s, seed {result.seed}"],
        *_verdicts(result, divergence),
        h.h2["Clients"],
        table([" ".join(heading) for heading in HEADINGS], client_rows(result)),
        *_happenings(scenario, result),
        *_plots(scenario, outcome),
        h.details[h.summary["Every metric"], table(*every_figure(result))],
        h.p(".note")[f"Digest {result.digest}"],
        h.p(".note")[", ".join(f"{k} {v}" for k, v in versions().items())],
    ]
    return page(f"{result.name}: {'passed' if passed else 'failed'}", parts)


def _verdicts(result: Result, divergence: Divergence | None) -> Iterator[h.Element | Markup]:
    if divergence:
        yield h.pre[f"A second run parted from this at {divergence.time:.3f} s: {divergence.what}."]
    if result.error:
        yield h.pre[result.error]
    yield h.h2["Expectations"]
    rows = [(badge(v.passed), v.metric, v.expected, v.measured, v.who) for v in verdicts(result)]
    if rows:
        yield table(("", "metric", "expected", "measured", "for"), rows)
    else:
        yield h.p(".note")["None were judged."]


def _happenings(scenario: Scenario, result: Result) -> Iterator[h.Element | Markup]:
    yield h.h2["Links"]
    groups = [(group.name, group) for group in scenario.table.clients]
    links = [
        (name, "; ".join(describe_links(machine)) or "perfect")
        for name, machine in (*groups, ("server", scenario.table.server))
    ]
    yield table(("who", "settings"), links)
    if scenario.events:
        yield h.h2["Events"]
        rows = [(e.number, e.when, e.who, e.what) for e in scenario.events]
        yield table(("", "when", "who", "what"), rows)
    if result._disconnects:
        yield h.h2["Disconnects"]
        yield h.ul[[h.li[str(disconnect)] for disconnect in result._disconnects]]


def _plots(scenario: Scenario, outcome: Outcome) -> Iterator[h.Element | Markup]:
    groups: dict[str, list[Series]] = defaultdict(list)
    for client in scenario.clients:
        groups[client.table.name].append(outcome.series[client.name])
    keys = [
        h.span(".key")[
            h.i(style=f"background:{COLOURS[index % len(COLOURS)]}"),
            name if len(members) == 1 else f"{name} ({len(members)} clients)",
        ]
        for index, (name, members) in enumerate(groups.items())
    ]
    yield h.h2["Over time"]
    yield h.p[keys]
    yield h.p(".note")[
        "Lines are means, and bands run from the least to the greatest sample. "
        "Events are grey, and disconnects are red dashes."
    ]
    spans = [(start, end, event.number) for event in scenario.events for start, end in event.spans]
    cuts = [d.time for d in outcome.result._disconnects if not d.joining]
    yield plot(groups, scenario.duration, spans, cuts)
