"""How long a backtrack takes: beside the release on real events, and through a path that was written many times."""

import json
import os
import random
import statistics
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import provhouse
from benchmarks import real_events, release, warehouses
from benchmarks.harness import Figure, Findings, main, seconds
from benchmarks.warehouses import Stores

METHOD = (
    "Backtracks through the Python API, with attributes, on stores that are otherwise idle. This version and the "
    f"release each import {real_events.DESCRIPTION} into stores of their own, and are then asked about the same "
    "FlowFiles in turn. FlowFiles are drawn at random, equally from each repository, from those whose backtrack has no "
    "hand-over; a deep one has at least ten generations. A run is the ratio of the two medians on a new draw, after a "
    "warm-up. `BENCHMARK_EVENTS` sets the size. For the last figure, each of many FlowFiles is sent to one path, which "
    "is read halfway through."
)
_RUNS = 5
_DRAWS = 200
"""From each repository. Backtracks come in a few sizes, so the median of a small draw jumps between them."""
_DEEP = 10
_LARGEST = 300
"""Items in a backtrack. Larger ones would take most of the benchmark's time, and not move a median."""
_START_MS = 1_772_359_200_000
_TIMER = """
import json, sys, time, provhouse
with provhouse.open(**json.loads(sys.argv[1])) as warehouse:
    for repository in sys.argv[2:]:
        warehouse.ingest(repository)
    warehouse.catch_up()
    print("ready", flush=True)
    for line in sys.stdin:
        began = time.perf_counter()
        warehouse.backtrack(line.strip())
        print(time.perf_counter() - began, flush=True)
"""

Timer = Callable[[str], float]
"""Backtracks from an item, and gives the seconds that it took."""


@contextmanager
def timer(python: Path, stores: Stores, repositories: Sequence[Path]) -> Iterator[Timer]:
    """A process that imports the repositories, and then times backtracks on request."""
    named = json.dumps({"home": str(stores.home), "ledger": stores.ledger, "graph": stores.graph})
    command = [python, "-I", "-c", _TIMER, named, *repositories]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=stores.home.parent
    ) as process:
        assert process.stdin and process.stdout and process.stdout.readline()

        def ask(item: str) -> float:
            assert process.stdin and process.stdout
            print(item, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield ask


def drawn(warehouse: provhouse.Warehouse, count: int) -> dict[str, list[str]]:
    """FlowFiles with no hand-over behind them: `count` draws from each repository, and the deep ones among those."""
    chance = random.Random(0)
    typical = []
    deep = []
    for repository in real_events.repositories():
        events = [event for file in repository.files for event in file.events]
        ids = sorted({id for event in events for id in (event.flowfile, *event.children) if id})
        for id in chance.choices(ids, k=count):
            item = real_events.fresh_id(id, 0)
            try:
                found = warehouse.backtrack(item, attributes=False, limit=_LARGEST)
            except provhouse.errors.NotFoundError:
                continue  # A small import has only some of the files.
            if not found.truncated and not any(edge.inferred for edge in found.edges):
                typical.append(item)
                deep += [item] * (found.items[-1].depth >= _DEEP)
    chance.shuffle(typical)
    return {"typical": typical, "deep": deep}


def ratio(name: str, at_most: float | None, ours: Timer, other: Timer, items: Sequence[str]) -> Figure:
    """The first share of the items is the warm-up, and each other share a run."""
    runs = []
    for share in range(_RUNS + 1):
        pairs = [(ours(item), other(item)) for item in items[share :: _RUNS + 1] or items]
        runs.append([statistics.median(side) * 1000 for side in zip(*pairs, strict=True)])
    first, second = map(statistics.median, zip(*runs[1:], strict=True))
    ratios = [own / others for own, others in runs[1:]]
    return Figure.of_runs(name, ratios, "times", at_most=at_most, note=f"{first:.2f} ms against {second:.2f} ms")


def beside_release(
    name: str, at_most: float, ours: Timer, released: Timer, items: dict[str, list[str]]
) -> list[Figure]:
    return [
        ratio(f"{name}: a {kind} backtrack, against the release", at_most, ours, released, some)
        for kind, some in items.items()
        if some
    ]


def flowfile(number: int) -> str:
    return str(uuid.UUID(int=number))


def overwritten(count: int) -> Iterator[dict[str, Any]]:
    def event(ordinal: int, type: str, number: int) -> dict[str, Any]:
        return {
            "eventOrdinal": ordinal,
            "eventType": type,
            "timestampMillis": _START_MS + ordinal * 1000,
            "componentId": type,
            "entityId": flowfile(number),
            "transitUri": "file:/data/latest.csv",
        }

    for number in range(1, count + 1):
        yield event(2 * number, "SEND", number)
    yield event(count // 2 * 2 + 1, "RECEIVE", 0)


def through_one_path(folder: Path, writes: int) -> Figure:
    def backtrack(warehouse: provhouse.Warehouse, item: str) -> float:
        return seconds(partial(warehouse.backtrack, item))

    with provhouse.open(folder / "many") as many, provhouse.open(folder / "few") as few:
        for warehouse, count in ((many, writes), (few, 10)):
            events = overwritten(count)
            while some := list(islice(events, 5000)):
                warehouse.add(some)
            warehouse.catch_up()
            assert warehouse.backtrack(flowfile(0)).gaps == [flowfile(count // 2)]
        name = f"Embedded: through a path written {writes:,} times, against 10"
        return ratio(name, 2, partial(backtrack, many), partial(backtrack, few), [flowfile(0)] * 600)


def measure(quick: bool) -> Findings:
    with warehouses.scratch() as folder:
        real_events.write(folder / "events", 1000 if quick else int(os.environ.get("BENCHMARK_EVENTS", 40_000)))
        repositories = sorted((folder / "events").iterdir())

        def timers(stack: ExitStack, ours: Stores, released: Stores) -> list[Timer]:
            sides = ((Path(sys.executable), ours), (release.python(), released))
            return [stack.enter_context(timer(python, stores, repositories)) for python, stores in sides]

        with ExitStack() as stack:
            ours, released = timers(stack, Stores(folder / "ours"), Stores(folder / "released"))
            with provhouse.open(folder / "ours") as warehouse:
                items = drawn(warehouse, 12 if quick else _DRAWS)
            figures = beside_release("Embedded", 1.2, ours, released, items)
        with ExitStack() as stack:
            pair = [stack.enter_context(warehouses.servers(folder / name)) for name in ("one", "other")]
            ours, released = timers(stack, *pair)
            figures += beside_release("Neo4j", 0.5, ours, released, items)
        figures.append(through_one_path(folder, 2000 if quick else 100_000))
    return Findings("Backtracks and hand-overs", METHOD, figures)


if __name__ == "__main__":
    main(measure)
