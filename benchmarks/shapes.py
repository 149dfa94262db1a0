"""Histories in which something piles up, at one size and at ten times that; and `serve` when it is asked about them.

`PROVHOUSE_BENCHMARK_SHARE=0.1` makes each a tenth as long. The figures of each question go to the standard error.
"""

import os
import statistics
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, cycle, groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec

from benchmarks import warehouses
from benchmarks.harness import Figure, Findings, main, seconds
from benchmarks.warehouses import Stores
from provhouse import Warehouse
from provhouse.app.server.options import ServerOptions
from support.serving import serving
from support.shapes import SHAPES, Shape

_RUNS = 3
_MOST_TURNS = 9
_RUN_SECONDS = 0.3
_WARM_UPS = 3
_FOLLOWED_SECONDS = 2
_LOG_LINES = 100_000
_LOG_LINES_ON_SERVERS = 20_000
"""A tenth of this is past the size below which a log is read whole."""
_QUIET_FILES = 10_000
_FILES = "Lines of a log, and quiet files"
_MOST_ON_SERVERS = 5000
METHOD = (
    "Each history is made of generated events in a warehouse of its own, at the size in its row and at a tenth of "
    "that. It is asked small questions, and given one more event. A row has the worst of their ratios, large over "
    "small; its note names the worst in time, and in the peak of Python's memory in one call. A time is the median "
    "of up to nine calls, in each of three runs. Three calls warm up first, and of those the first `state` puts the "
    "unended items to rest. Embedded, the two sizes take turns. With files, and on the servers, one history is "
    "measured, grown and measured again, and on the servers it is shorter. `serve` is asked as many questions at once "
    "as it admits, on four of the histories in turn."
)


class Cost(NamedTuple):
    """What one question costs at one size."""

    times: list[float]
    """One median for each run."""
    kilobytes: float | None


class Growth(NamedTuple):
    """What one question costs at two sizes."""

    question: str
    before: Cost
    after: Cost
    unit: str = "ms"

    def time(self) -> Figure:
        ratios = [late / early for early, late in zip(self.before.times, self.after.times, strict=True)]
        before, after = (statistics.median(each.times) for each in (self.before, self.after))
        return Figure.of_runs(self.question, ratios, at_most=2, note=f"{before:,.1f} to {after:,.1f} {self.unit}")

    def memory(self) -> Figure | None:
        before = self.before.kilobytes
        after = self.after.kilobytes
        if before is None or after is None:
            return None
        return Figure(self.question, after / before, "", at_most=2, note=f"{before:,.0f} to {after:,.0f} kB")


class Served(NamedTuple):
    """How `serve` bore its questions."""

    megabytes: float
    unavailable: int
    """How many it answered with 503, as it does when a store keeps it waiting too long."""


def costs_of(*works: Callable[[], object]) -> list[Cost]:
    """The cost of each. They take turns, so that a drift in the machine's speed strikes all alike."""
    for work in works * _WARM_UPS:
        work()
    runs = [_median_milliseconds(works) for _ in range(_RUNS)]
    return [Cost([run[at] for run in runs], _kilobytes(work)) for at, work in enumerate(works)]


def _median_milliseconds(works: Sequence[Callable[[], object]]) -> list[float]:
    turns: list[list[float]] = []
    while len(turns) < _MOST_TURNS and sum(map(sum, turns)) < _RUN_SECONDS * len(works):
        turns.append(list(map(seconds, works)))
    return [statistics.median(times) * 1000 for times in zip(*turns, strict=True)]


def _kilobytes(work: Callable[[], object]) -> float:
    peaks = []
    for _ in range(_RUNS):
        tracemalloc.start()
        work()
        peaks.append(tracemalloc.get_traced_memory()[1] / 1000)
        tracemalloc.stop()
    return statistics.median(peaks)


def worst(figures: Iterable[Figure]) -> Figure:
    """A miss before one that is too close to call, and that before any that is met."""
    return max(figures, key=lambda each: (each.value > 2, not each.met, each.value))


def row(title: str, growths: list[Growth]) -> Figure:
    times = [each.time() for each in growths]
    memories = [figure for each in growths if (figure := each.memory())]
    for each in (*times, *memories):
        print(title, *each.cells(), sep=" | ", file=sys.stderr)
    found = {"Time": worst(times), "Memory": worst(memories)}
    note = " ".join(f"{what} {each.value:.2f}: {each.name}, {each.note}." for what, each in found.items())
    return replace(worst(found.values()), name=title, unit="times", note=note)


class History:
    """A shape in a warehouse."""

    def __init__(self, shape: Shape, warehouse: Warehouse) -> None:
        self._shape = shape
        self._warehouse = warehouse
        self._size = 0

    def grow_to(self, size: int) -> dict[str, Callable[[], object]]:
        """Returns the work to measure at that size."""
        self._shape.grow(self._warehouse, self._size, size)
        self._size = size
        work = {each: partial(self._shape.ask, self._warehouse, each, size) for each in self._shape.questions}
        return {**work, "one more event": self._add_one}

    def _add_one(self) -> None:
        self._shape.grow(self._warehouse, self._size, self._size + 1)
        self._size += 1


def of_shape(stores: Stores, shape: Shape, size: int) -> list[Growth]:
    with ExitStack() as stack:
        history = History(shape, stack.enter_context(stores.open()))
        if stores.graph:
            # Neo4j Community has one database, so the two sizes cannot stand side by side.
            before = {question: costs_of(work) for question, work in history.grow_to(size // 10).items()}
            return [Growth(each, *before[each], *costs_of(work)) for each, work in history.grow_to(size).items()]
        other = stack.enter_context(Stores(stores.home.with_name("small")).open())
        small = History(shape, other).grow_to(size // 10)
        return [Growth(each, *costs_of(small[each], work)) for each, work in history.grow_to(size).items()]


def served(stores: Stores, shape: Shape) -> Served:
    """The peak memory of `serve` when it is asked the shape's routes, as many at once as it admits."""
    paths = [route.format(time=shape.start + 50) for route in shape.routes]
    at_once = ServerOptions().max_pending_requests
    named = {"HOME": stores.home, "LEDGER": stores.ledger or "", "GRAPH": stores.graph or ""}
    limits = httpx.Limits(max_connections=at_once)
    with (
        serving({f"PROVHOUSE_{key}": value for key, value in named.items()}) as server,
        httpx.Client(base_url=f"{server.url}/api/v1/", timeout=600, trust_env=False, limits=limits) as client,
        ThreadPoolExecutor(at_once) as pool,
    ):
        unavailable = 0
        for reply in pool.map(client.get, islice(cycle(paths), at_once)):
            if reply.status_code == httpx.codes.SERVICE_UNAVAILABLE:
                print(reply.text, file=sys.stderr)
                unavailable += 1
            else:
                reply.raise_for_status()
        return Served(warehouses.peak_megabytes(server.process.pid), unavailable)


def _line(number: int) -> bytes:
    return msgspec.json.encode({"id": number, "component": "log", "time": number, "ends": [f"line:{number}"]}) + b"\n"


def of_a_log(warehouse: Warehouse, path: Path, large: int) -> Growth:
    numbers = count()

    def add(lines: int = 1) -> None:
        with path.open("ab") as file:
            file.writelines(map(_line, islice(numbers, lines)))
        warehouse.ingest(path)

    add(large // 10)
    before = costs_of(add)
    add(large - large // 10)
    return Growth("one line added", *before, *costs_of(add))


def of_quiet_files(warehouse: Warehouse, folder: Path, large: int) -> Growth:
    folder.mkdir()
    costs = []
    for first, size in ((0, large // 10), (large // 10, large)):
        for number in range(first, size):
            (folder / f"{number}.jsonl").write_bytes(_line(-number - 1))
        warehouse.ingest(folder)
        costs.append(Cost(_percents_of_a_core(warehouse, folder), None))
    return Growth("`--follow` on the quiet files", *costs, unit="% of a core")


def _percents_of_a_core(warehouse: Warehouse, folder: Path) -> list[float]:
    """While the folder is followed, once its first round is over."""
    stop = threading.Event()
    events = warehouse.status().events
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(warehouse.ingest, folder, follow=True, stop=stop)
        # The last file of the first round, so its event shows that the round is over.
        (folder / f"z{events}.jsonl").write_bytes(_line(10**9 + events))
        while warehouse.status().events == events and not following.done():
            time.sleep(0.5)
        shares = []
        for _ in range(_RUNS):
            began = time.process_time()
            time.sleep(_FOLLOWED_SECONDS)
            shares.append((time.process_time() - began) / _FOLLOWED_SECONDS * 100)
        stop.set()
        following.result()
    return shares


@contextmanager
def _emptied(servers: Stores | None) -> Iterator[Stores]:
    """An empty warehouse: on the servers, or else embedded."""
    with warehouses.scratch() as folder:
        stores = replace(servers, home=folder / "home") if servers else Stores(folder / "home")
        yield stores
        if servers:
            warehouses.empty(stores)


def figures_on(servers: Stores | None, share: float) -> list[Figure]:
    name = "Servers" if servers else "Embedded"

    def size_for(full: int) -> int:
        return int((min(full, _MOST_ON_SERVERS) if servers else full) * share)

    figures = []
    peaks = {}
    for kind, of_kind in groupby(SHAPES, attrgetter("kind")):
        shapes = list(of_kind)
        growths = []
        for shape in shapes:
            with _emptied(servers) as stores:
                found = of_shape(stores, shape, size_for(shape.size))
                if shape.routes:
                    peaks[kind] = served(stores, shape)
            ending = f" ({shape.name})" if len(shapes) > 1 else ""
            growths += [each._replace(question=each.question + ending) for each in found]
        sizes = " or ".join(dict.fromkeys(f"{size_for(shape.size):,}" for shape in shapes))
        figures.append(row(f"{name}. {kind}, to {sizes}", growths))
    lines = int((_LOG_LINES_ON_SERVERS if servers else _LOG_LINES) * share)
    files = size_for(_QUIET_FILES)
    with _emptied(servers) as stores, stores.open() as warehouse:
        log = of_a_log(warehouse, stores.home.with_name("log.jsonl"), lines)
        quiet = of_quiet_files(warehouse, stores.home.with_name("quiet"), files)
    figures.append(row(f"{name}. {_FILES}, to {lines:,} and {files:,}", [log, quiet]))
    kind = max(peaks, key=peaks.__getitem__)
    note = f"{kind}."
    if unavailable := sum(each.unavailable for each in peaks.values()):
        note += f" In all, {unavailable:,} questions got 503 and no answer."
    return [*figures, Figure(f"{name}. Peak memory of `serve`", peaks[kind].megabytes, "MB", at_most=1000, note=note)]


def measure(quick: bool) -> Findings:
    share = 0.02 if quick else float(os.environ.get("PROVHOUSE_BENCHMARK_SHARE", 1))
    figures = figures_on(None, share)
    with warehouses.scratch() as folder, warehouses.servers(folder, warm_up_events=0 if quick else 10_000) as servers:
        figures += figures_on(servers, share)
    return Findings("What piles up", METHOD, figures)


if __name__ == "__main__":
    main(measure)
