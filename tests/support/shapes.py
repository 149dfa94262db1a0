"""Histories in which something piles up, each with work that should cost the same however much has.

A shape's history is the documents that `make` gives for the numbers from 0 up to its size.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from provhouse import Warehouse
from provhouse._util import times
from provhouse.analysis import period_summary
from provhouse.model import Content, Event, Record, Write


@dataclass
class Shape:
    kind: str
    """What piles up. Shapes of one kind share a row in the benchmark's table."""
    name: str
    size: int
    """A size that users reach."""
    make: Callable[[int, int], list]
    """The documents for a number, given with its time in seconds."""
    questions: dict[str, Callable[[Warehouse, int, int], object]] = field(default_factory=dict)
    """Each is given a number in the middle of the history, and its time."""
    routes: tuple[str, ...] = ()
    """What the benchmark asks `serve`, with `{time}` for a time in the history."""
    start: int = 1_000_000_000

    def grow(self, warehouse: Warehouse, first: int, stop: int) -> None:
        for start in range(first, stop, 2500):
            numbers = range(start, min(start + 2500, stop))
            result = warehouse.add([each for n in numbers for each in self.make(n, self.start + n)])
            assert not result.rejected, result.errors
            warehouse.catch_up()

    def ask(self, warehouse: Warehouse, question: str, size: int) -> object:
        return self.questions[question](warehouse, size // 2, self.start + size // 2)


def _step(id, time, inputs=(), outputs=(), **more):
    return {"id": id, "component": id.partition(":")[0], "time": time, "inputs": inputs, "outputs": outputs, **more}


def _run(job, number, kind, time, inputs=(), outputs=()):
    return {
        "eventType": kind,
        "eventTime": times.iso(time * times.SECOND),
        "run": {"runId": str(uuid.UUID(int=number))},
        "job": {"namespace": "jobs", "name": job},
        "inputs": inputs,
        "outputs": outputs,
        "producer": "https://example.com/shapes",
    }


def _table(name, **facets):
    return {"namespace": "postgres://db:5432", "name": name, "facets": facets}


def _version_reader(n, time):
    prices = _table("prices", version={"datasetVersion": "1"})
    return [_run("quote", n, "COMPLETE", time, [prices], [_table(f"quote{n}")])]


def _heartbeat(n, time):
    output = _table("clicks") | {"outputFacets": {"outputStatistics": {"rowCount": n}}}
    return [_run("stream", 0, "RUNNING" if n else "START", time, [_table("raw")], [output])]


def _column_heartbeat(n, time):
    source = {"namespace": "postgres://db:5432", "name": "visits", "field": "page"}
    output = _table("views", columnLineage={"fields": {"page": {"inputFields": [source]}}})
    return [_run("count", 0, "RUNNING" if n else "START", time, [_table("visits")], [output])]


def _order(n, time):
    attributes = {"sum": n} if n else {"sum": 0, "currency": "EUR"}
    return [
        _step(f"take:{n}", time, [], [{"id": f"order:{n}", "attributes": {"amount": 1}}]),
        _step(f"sum:{n}", time, [f"order:{n}", "total"], [{"id": "total", "attributes": attributes}]),
    ]


def _rates(n, time):
    return [
        _step(f"publish:{n}", time, [f"feed:{n}"], [{"id": "rates", "attributes": {"day": n}, "replaces": True}]),
        _step(f"convert:{n}", time + 0.5, ["rates"], [f"price:{n}"], start=time + 0.25),
    ]


def _export(n, time):
    sent = {"id": "export", "replaces": True, "uri": "s3://lake/export.csv"}
    return [
        _step(f"send:{n}", time, [f"batch:{n}"], [sent]),
        _step(f"load:{n}", time + 0.5, [{"id": f"copy:{n}", "uri": sent["uri"]}], [f"loaded:{n}"]),
    ]


def _send(n, time):
    writes = (Write("flowfile", "flowfile", birth=n == 0),)
    event = Event("put", "SEND" if n else "CREATE", time * times.SECOND, writes=writes, ordinal=n)
    return [Record(f"loop:{n}", event, (Content("flowfile", {}, {"filename": "a.csv"}, uri="http://example.com/in"),))]


def _position(n, time):
    location = {"lat": n % 1000 / 100, "lon": n // 1000 / 100}
    return [_step(f"track:{n}", time, [], [{"id": "lorry", "location": location, "attributes": {"name": f"stop {n}"}}])]


def _report(warehouse, _, time):
    return period_summary.summarise(warehouse.stores, time * times.SECOND, (time + 60) * times.SECOND)


SHAPES = [
    Shape(
        "Runs that read one dataset version",
        "one version",
        10_000,
        _version_reader,
        {
            "backtrack of one output": lambda w, n, _: w.backtrack(f"postgres://db:5432/quote{n}"),
            "runs --limit 10": lambda w, *_: w.runs("quote", limit=10),
            "runs --status completed --limit 10": lambda w, *_: w.runs(status="completed", limit=10),
            "datasets prices": lambda w, *_: w.datasets("prices"),
        },
        (*(f"backtrack?item=postgres://db:5432/quote{n}" for n in range(7)), "runs?limit=10"),
    ),
    Shape(
        "Heartbeats of one run",
        "heartbeats",
        10_000,
        _heartbeat,
        {
            "backtrack of its output": lambda w, *_: w.backtrack("postgres://db:5432/clicks"),
            "runs": lambda w, *_: w.runs("stream"),
        },
    ),
    Shape("Heartbeats of one run", "with column lineage", 10_000, _column_heartbeat),
    Shape(
        "Parts of one event",
        "with an input each",
        10_000,
        lambda n, time: [_step(f"in:{n}", time, [f"piece:{n}"], ["all"], part_of="a")],
    ),
    Shape(
        "Parts of one event",
        "with an output each",
        10_000,
        lambda n, time: [_step(f"out:{n}", time, ["one"], [f"cut:{n}"], part_of="b")],
    ),
    Shape(
        "Orders that update one total",
        "a total",
        50_000,
        _order,
        {
            "show --limit 1": lambda w, *_: w.show("total", limit=1),
            "show --limit 1 --as-of": lambda w, _, time: w.show("total", limit=1, as_of=time),
            "events of one second": lambda w, _, time: w.events(start=time, end=time + 1),
            "diff of one second": lambda w, _, time: w.diff(time, time + 1),
            "find": lambda w, *_: w.find("total", limit=1),
            "compare of two orders": lambda w, n, _: w.compare(f"order:{n}", "order:5"),
            "backtrack --limit 100": lambda w, *_: w.backtrack("total", limit=100),
            "impact of one order --limit 100": lambda w, *_: w.impact("order:5", limit=100),
            "a report on one minute": _report,
        },
        ("show?item=total&limit=1", "events?start={time}&end={time}", "backtrack?item=total&limit=100"),
    ),
    Shape(
        "Items that are never ended",
        "never ended",
        100_000,
        lambda n, time: [_step(f"keep:{n}", time, [], [f"kept:{n}"])],
        {
            "state --limit 10": lambda w, *_: w.state("now", limit=10),
            "state --limit 10, in the past": lambda w, _, time: w.state(time, component="keep", limit=10),
        },
        ("state?at=now&limit=10", "state?at={time}"),
    ),
    Shape(
        "Readers of one table",
        "many readers",
        20_000,
        lambda n, time: [_step(f"read:{n}", time, ["db/table"] * (n > 0), [f"result:{n}" if n else "db/table"])],
        {
            "impact --limit 100": lambda w, *_: w.impact("db/table", limit=100),
            "backtrack": lambda w, *_: w.backtrack("db/table"),
            "backtrack of one result": lambda w, n, _: w.backtrack(f"result:{n}"),
            "show --limit 10": lambda w, *_: w.show("db/table", limit=10),
        },
        ("impact?item=db/table&limit=100", "impact?item=db/table&limit=100&offset=100"),
    ),
    Shape(
        "Overwrites or sends of one item",
        "a table that is read",
        10_000,
        _rates,
        {
            "backtrack through it": lambda w, n, _: w.backtrack(f"price:{n}"),
            "impact through it": lambda w, n, _: w.impact(f"feed:{n}"),
            "impact --written-at": lambda w, _, time: w.impact("rates", written_at=time),
        },
    ),
    Shape(
        "Overwrites or sends of one item",
        "a file that is handed over",
        10_000,
        _export,
        {
            "backtrack through it": lambda w, n, _: w.backtrack(f"loaded:{n}"),
            "impact through it": lambda w, n, _: w.impact(f"batch:{n}"),
        },
    ),
    Shape(
        "Overwrites or sends of one item",
        "a FlowFile",
        30_000,
        _send,
        {"show": lambda w, *_: w.show("flowfile", limit=10)},
    ),
    Shape("Locations and names of one item", "locations", 5000, _position),
]
