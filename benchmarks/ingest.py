"""The speed of an import and the size of what it stores, beside the first release, on real events."""

import os
import shutil
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import real_events, release, warehouses
from benchmarks.harness import Figure, Findings, main
from benchmarks.warehouses import Imported, Stores
from provhouse._util import times

METHOD = (
    "The events are {description}. `provhouse ingest` is timed from the start of its process until the ledger and "
    "the graph hold everything. This version and the first release take turns, {runs} times each, and "
    "`BENCHMARK_EVENTS` sets the size. Embedded, each import is of {embedded:,} events into an empty folder. On the "
    "servers it is of about {events:,}, after {warm_up:,} that are not counted and that warm Java's compiler. Each "
    "side has its own MongoDB and Neo4j, on the same cores as the import. The release is timed twice: on the servers "
    "as its own `services up` runs them, and as this version's does, with other settings for Java and Neo4j."
)
RUNS = 5
_WARM_UP_RUNS = 3
_CENTURY = 100 * 365 * 24 * times.HOUR


def speeds(name: str, now: list[Imported], before: list[Imported], target: float) -> Iterator[Figure]:
    yield Figure.of_runs(f"{name}: import", [each.events / each.seconds for each in now], "events a second")
    yield _faster(f"{name}: over the first release", now, before, target)
    yield Figure.of_runs(f"{name}: peak memory", [each.peak_megabytes for each in now], "MB", at_most=500)


def _faster(name: str, now: list[Imported], before: list[Imported], target: float) -> Figure:
    ratios = [old.seconds / new.seconds for new, old in zip(now, before, strict=True)]
    return Figure.of_runs(name, ratios, "times as fast", at_least=target)


def sizes(stores: Stores, released: Stores, events: int) -> Iterator[Figure]:
    with stores.open() as warehouse:
        warehouse.stores.columns.catch_up()
    for name, pattern, most in (
        ("the ledger", "ledger.sqlite*", 250),
        ("the graph", "graph.sqlite*", None),
        ("the columns", "columns/**/*", None),
        ("the whole data folder", "**/*", 600),
    ):
        size = warehouses.size(stores.home, pattern) / events
        before = warehouses.size(released.home, pattern) / events
        note = f"first release: {before:,.0f}" if before else ""
        yield Figure(f"Embedded: {name} on disk", size, "bytes an event", at_most=most, note=note)
    with stores.open() as warehouse:
        held = warehouse.state(times.iso(times.now() + _CENTURY), limit=1).total
    size = warehouses.size(stores.home, "**/*") / events
    note = f"it lists the {held:,} items that were never ended"
    yield Figure("Embedded: the whole data folder after a `state`", size, "bytes an event", at_most=600, note=note)


def on_embedded(folder: Path, repository: Path) -> list[Figure]:
    versions = Stores(folder / "now"), Stores(folder / "released", python=release.python())
    runs: tuple[list[Imported], ...] = [], []
    for _ in range(RUNS):
        for stores, imports in zip(versions, runs, strict=True):
            shutil.rmtree(stores.home, ignore_errors=True)
            imports.append(stores.ingest(repository))
    return [*speeds("Embedded", *runs, target=1.2), *sizes(*versions, runs[0][0].events)]


def on_servers(folder: Path, repositories: list[Path]) -> list[Figure]:
    released = release.python()
    with (
        warehouses.servers(folder / "servers-now") as ours,
        warehouses.servers(folder / "servers-released", python=released) as its_own,
        warehouses.servers(folder / "servers-alike") as alike,
    ):
        sides = ours, replace(its_own, python=released), replace(alike, python=released)
        turns = [[stores.ingest(repository) for stores in sides] for repository in repositories]
        now, before, on_alike = map(list, zip(*turns[_WARM_UP_RUNS:], strict=True))
        figures = list(speeds("Servers", now, before, target=1.6))
        figures.insert(2, _faster("Servers: over the first release on servers set up alike", now, on_alike, 1.6))
        spent, spent_before = ([each.cpu_seconds / each.events * 1e6 for each in runs] for runs in (now, before))
        note = f"first release: {statistics.median(spent_before):.0f}"
        figures.append(Figure.of_runs("Servers: CPU of the import itself", spent, "µs an event", note=note))
        events = sum(turn[0].events for turn in turns)
        for name, size in zip(("ledger", "graph"), ours.bytes_on_disk(), strict=True):
            figures.append(Figure(f"Servers: the {name} on disk", size / events, "bytes an event"))
    return figures


def measure(quick: bool) -> Findings:
    events = 3000 if quick else int(os.environ.get("BENCHMARK_EVENTS", 100_000))
    with warehouses.scratch() as folder:
        repositories = [folder / f"repository-{turn}" for turn in range(_WARM_UP_RUNS + RUNS)]
        copies = events // real_events.copy_size() + 1
        written = [real_events.write(path, events, turn * copies) for turn, path in enumerate(repositories)]
        embedded = real_events.write(folder / "embedded", 3 * events)
        figures = on_embedded(folder, folder / "embedded") + on_servers(folder, repositories)
    counts = {"events": written[-1], "embedded": embedded, "warm_up": sum(written[:_WARM_UP_RUNS])}
    return Findings("Ingest and size", METHOD.format(description=real_events.DESCRIPTION, runs=RUNS, **counts), figures)


if __name__ == "__main__":
    main(measure)
