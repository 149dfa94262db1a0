"""`datasets`: the tables, folders, topics, databases and endpoints, with their writers and readers, and their map."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from provhouse import attribute_rules
from provhouse._util.times import Moment
from provhouse.analysis.dataset_names import place_name
from provhouse.analysis.dataset_usage import DatasetUsage, Flow, Listed, Usage
from provhouse.graph.rows import EARLIEST
from provhouse.query.context import QueryContext, plain
from provhouse.query.short_names import short_name
from provhouse.results import Result
from provhouse.stores import Stores

_MOST_NEIGHBOURS = 100
"""A job on the map has about so many inputs, and outputs, beside the datasets that are listed."""


class DatasetUser(Struct):
    """A job or processor that wrote, or read, a dataset: in how many events, and when last."""

    component: str
    component_name: str
    events: int
    last: str | None


class Dataset(Struct, kw_only=True):
    """A table, or a place that records are sent to or received from."""

    id: str
    name: str
    """The last part of the id."""
    kind: str
    """`table`, `files`, `topic`, `database`, `endpoint`, `exposure`, or `dataset` if the id does not show which."""
    declared: bool = False
    """Whether a job named it, which makes it an item too. Otherwise it is known from the addresses of records."""
    aliases: list[str] = []
    writers: list[DatasetUser] = []
    readers: list[DatasetUser] = []
    last_write: str | None = None
    last_read: str | None = None
    writes: int = 0
    """How many runs or events wrote it. Failed ones do not count."""
    reads: int = 0
    rows: int | None = None
    """The sum over the writes that reported their rows, if any did."""
    bytes: int | None = None
    columns: list[str] = []
    """The column `C` is the item `ID#C`."""
    dropped: bool = False


class Job(Struct):
    """A job or processor on the map. `inputs` are the datasets that it read, or whose records reached it."""

    id: str
    name: str
    type: str | None
    pipeline: str | None
    inputs: list[str]
    outputs: list[str]
    last: str | None


class MapLink(Struct):
    """An arrow of the map, the way data flowed.

    `read` leads from a dataset to a job and `write` from a job to a dataset. `flow` leads from a job that read records
    to one that wrote what came of them. `contains` leads from a database to a table in it, which a writer of the
    database may or may not have written.
    """

    source: str
    target: str
    kind: Literal["read", "write", "flow", "contains"]
    events: int | None
    last: str | None
    sources: list[str] = []
    """For a write: the datasets that the job read, and those whose records it wrote to this target."""


class Route(NamedTuple):
    """Datasets that a job wrote from the same sources."""

    job: Job
    sources: list[str]
    targets: list[str]


class Datasets(Result):
    """The answer of `datasets`: a page of the `total` datasets, and the part of the map that touches those."""

    datasets: list[Dataset]
    jobs: list[Job]
    links: list[MapLink]
    total: int
    truncated: bool

    def routes(self) -> list[Route]:
        """The map with each flow of records drawn together: from its sources, by its last job, to its targets.

        A job whose reads led to no write has a route with no targets.
        """
        feeders = {link.source for link in self.links if link.kind == "flow"}
        targets: defaultdict[str, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
        for link in self.links:
            if link.kind == "write":
                targets[link.source].setdefault(tuple(link.sources), []).append(link.target)
        routes = []
        for job in self.jobs:
            routes += [Route(job, list(sources), written) for sources, written in targets[job.id].items()]
            if not job.outputs and job.id not in feeders:
                routes.append(Route(job, job.inputs, []))
        return routes

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.datasets))


def datasets(
    stores: Stores,
    name: str | None = None,
    *,
    kind: str | None = None,
    start: Moment | None = None,
    as_of: Moment | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Datasets:
    """The answer of `Warehouse.datasets`."""
    context = stores.context()
    period = context.selection(context.time(start), context.time(as_of), None, None)
    rules = attribute_rules.prefix_rules(stores.settings)
    with stores.columns.connect(context.warnings) as database:
        usage = DatasetUsage(database, stores.graph, rules, period.start, period.end)
        listed, total = _page(usage, name, kind, limit, offset)
        usage.choose([each.id for each in listed])
        near = usage.surroundings(_MOST_NEIGHBOURS if limit else None)
        shown = _datasets(context, usage, listed, near.usages)
        contained = [MapLink(*pair, "contains", None, None) for pair in usage.contained()]
    for component, is_write, count in near.left_out:
        context.warnings.append(
            f"the map leaves out {count:,} older {'outputs' if is_write else 'inputs'} of "
            f"{context.component_name(component)}; a limit of 0 shows them all"
        )
    jobs = _jobs(context, near.usages, near.flows)
    links = _links(context, near.usages, [flow for flow in near.flows if flow.writer in near.touching]) + contained
    return Datasets(shown, jobs, links, total, offset + len(shown) < total, warnings=context.warnings)


def _page(usage: DatasetUsage, name: str | None, kind: str | None, limit: int, offset: int) -> tuple[list[Listed], int]:
    """A page of the datasets, and their number.

    With a name: those with that id, alias or short name; failing that, those in whose id or alias it occurs.
    """
    text = plain(name or "").strip()
    folded = text.lower()
    ids = set()
    if name:
        canonical = usage.names.canonical(name.strip())
        ids = {text, canonical, *usage.names.declared([usage.names.canonical(text)]).values()}
    pages: dict[str, list[Listed]] = {"exact": [], "partial": []}
    totals: Counter[str] = Counter()
    for each in usage.listed():
        holding = [lower for it in each.names or [each.id] if folded in (lower := it.lower())]
        if (holding or each.id in ids) and (kind is None or kind == each.kind):
            match = "exact" if not name or each.id in ids or folded in map(short_name, holding) else "partial"
            if totals[match] >= offset and not 0 < limit <= len(pages[match]):
                pages[match].append(each)
            totals[match] += 1
    match = "exact" if totals["exact"] else "partial"
    return pages[match], totals[match]


def _datasets(context: QueryContext, usage: DatasetUsage, listed: list[Listed], usages: list[Usage]) -> list[Dataset]:
    found = {
        each.id: Dataset(
            id=each.id,
            name=short_name(each.id) if each.names else place_name(each.id),
            kind=each.kind,
            declared=each.names is not None,
            aliases=sorted(set(each.names or ()) - {each.id}),
        )
        for each in listed
    }
    _add_declarations(found, usage)
    # In order of time, so that the last to be met is the latest.
    for each in sorted(usages, key=lambda each: EARLIEST if each.last is None else each.last):
        if not (dataset := found.get(each.dataset)):
            continue
        user = DatasetUser(each.component, context.component_name(each.component), each.events, context.iso(each.last))
        if each.is_write:
            dataset.writers.insert(0, user)
            dataset.writes += each.events
            dataset.last_write = user.last
            dataset.rows = _sum(dataset.rows, each.rows)
            dataset.bytes = _sum(dataset.bytes, each.bytes)
        else:
            dataset.readers.insert(0, user)
            dataset.reads += each.events
            dataset.last_read = user.last
    return list(found.values())


def _add_declarations(found: dict[str, Dataset], usage: DatasetUsage) -> None:
    for each in usage.declared():
        dataset = found[each.dataset]
        dataset.dropped = each.dropped is not None and each.dropped >= (each.written or EARLIEST)
        # An attribute called `schema` may hold anything.
        with suppress(msgspec.DecodeError):
            dataset.columns = list(msgspec.json.decode(each.schema or "", type=dict[str, Any]))
    for id, column in usage.columns():
        if id in found and column not in found[id].columns:
            found[id].columns.append(column)


def _sum(total: int | None, more: int | None) -> int | None:
    return total if more is None else (total or 0) + more


def _jobs(context: QueryContext, usages: list[Usage], flows: list[Flow]) -> list[Job]:
    by_component: dict[str, list[Usage]] = {}
    for each in usages:
        by_component.setdefault(each.component, []).append(each)
    reached: dict[str, set[str]] = {}
    for flow in flows:
        reached.setdefault(flow.writer, set()).add(flow.source)
    jobs = []
    for id, own in sorted(by_component.items()):
        latest = max(own, key=lambda each: EARLIEST if each.last is None else each.last)
        component = context.components.get(id)
        jobs.append(
            Job(
                id,
                context.component_name(id),
                component.type if component else None,
                latest.pipeline,
                sorted(reached.get(id, set()) | {each.dataset for each in own if not each.is_write}),
                [each.dataset for each in own if each.is_write],
                context.iso(latest.last),
            )
        )
    return jobs


def _links(context: QueryContext, usages: list[Usage], flows: list[Flow]) -> list[MapLink]:
    read: defaultdict[str, set[str]] = defaultdict(set)
    reached: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for flow in flows:
        reached[flow.writer, flow.target].add(flow.source)
    links = []
    for each in usages:
        if not each.is_write:
            read[each.component].add(each.dataset)
            links.append(MapLink(each.dataset, each.component, "read", each.events, context.iso(each.last)))
    for each in usages:
        if each.is_write:
            sources = sorted(read[each.component] | reached[each.component, each.dataset])
            links.append(MapLink(each.component, each.dataset, "write", each.events, context.iso(each.last), sources))
    last_flows = {
        (flow.reader, flow.writer): flow.last
        for flow in sorted(flows, key=lambda flow: flow.last or EARLIEST)
        if flow.reader != flow.writer
    }
    return links + [MapLink(*pair, "flow", None, context.iso(last)) for pair, last in sorted(last_flows.items())]
