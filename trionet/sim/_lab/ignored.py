"""Finds the keys of a scenario that are valid, but change nothing in its run.

They are noted and not refused: a sweep may pass through such a point, and stored files must play.
"""

from collections.abc import Collection, Iterable, Iterator

from trionet.sim._lab.scenario import Scenario
from trionet.sim._lab.schema import ClientTable, EventTable, MachineTable
from trionet.sim._lab.source import DIRECTIONS
from trionet.sim._lab.timeline import SERVER
from trionet.sim._link import Link

# A link's setting, and the one without which it does nothing.
_NEEDS = {
    "distribution": "jitter",
    "correlation": "jitter",
    "reorder_delay": "reorder",
    "queue": "bandwidth",
    "trace_start": "trace",
}


def ignored_keys(scenario: Scenario) -> list[str]:
    """A sentence for each."""
    found = [*_of_the_game(scenario), *_of_the_links(scenario)]
    for client in scenario.table.clients:
        found += [(f"clients.{client.name}.{key}", why) for key, why in _of(client, scenario)]
    notes = [f"{key} has no effect: {why}" for key, why in found]
    if scenario.warmup >= scenario.duration:
        notes.append("warmup lasts the whole run, so no sample counts towards the metrics")
    return notes


def ignored_settings(written: Iterable[str], links: Collection[Link]) -> Iterator[tuple[str, str]]:
    """Which of the `written` settings act on none of `links`, and why."""
    for key in written:
        if key in _NEEDS and not any(_has(link, _NEEDS[key]) for link in links):
            yield key, f"the link has no {_NEEDS[key]}"


def _has(link: Link, setting: str) -> bool:
    if setting == "bandwidth" and link.trace is not None and link.trace.rtts is None:
        return True  # a recording of capacity
    return bool(getattr(link, setting))


def _of_the_game(scenario: Scenario) -> Iterator[tuple[str, str]]:
    table = scenario.table
    if table.world and "zone_radius" in table.world.model_fields_set and not table.world.zone_size:
        yield "world.zone_radius", "zone_size is 0"
    if table.game is None and table.server.max_rewind is not None:
        yield "server.max_rewind", "the built-in game never rewinds"


def _of(client: ClientTable, scenario: Scenario) -> Iterator[tuple[str, str]]:
    if client.stagger and client.count == 1:
        yield "stagger", "count is 1"
    if (client.leave or 0) >= scenario.duration and not scenario.source.shortened:
        yield "leave", "the run has ended by then"
    if scenario.table.game is None:
        if client.predict:
            yield "predict", "the built-in game has no inputs"
        if client.token is not None:
            yield "token", "the built-in game admits everyone"


def _of_the_links(scenario: Scenario) -> Iterator[tuple[str, str]]:
    # Every link that each machine has in the run: an event may supply what a setting needs.
    links = {m.name: {m.up, m.down} for m in (scenario.server, *scenario.clients)}
    for step in scenario.steps:
        if step.action in ("up", "down"):
            links[step.machine].add(step.value)
    tables: list[tuple[str, MachineTable | EventTable, list[str]]] = [
        (SERVER, scenario.table.server, [SERVER]),
        *((f"events.{event.number}", event.table, event.machines) for event in scenario.events),
    ]
    for group in scenario.table.clients:
        members = [client.name for client in scenario.clients if client.table is group]
        tables.append((f"clients.{group.name}", group, members))
    for key, table, machines in tables:
        theirs = set[Link]().union(*(links[machine] for machine in machines))
        for direction in DIRECTIONS:
            for name, why in ignored_settings(getattr(table, direction), theirs):
                yield f"{key}.{direction}.{name}", why
        for name in table.link:
            if all(way.keys() & {name, "preset"} for way in (table.up, table.down)):
                yield f"{key}.link.{name}", "`up` and `down` both replace it"
