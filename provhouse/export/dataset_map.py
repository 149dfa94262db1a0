"""The map of datasets and jobs, as OpenLineage events for another catalogue or as a drawing."""

import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import UTC
from typing import IO, Any

import msgspec

from provhouse import drawing
from provhouse._util import times
from provhouse._util.text import counted, short
from provhouse.addresses.spellings import parse_id
from provhouse.analysis.dataset_names import place_name
from provhouse.analysis.datasets import Dataset, Datasets, Job, Route
from provhouse.drawing.picture import Theme
from provhouse.formats import export_names

_SPEC = "https://openlineage.io/spec"
_CORE = f"{_SPEC}/2-0-2/OpenLineage.json#/$defs"
_FACETS = {
    "documentation": "1-0-1/DocumentationJobFacet",
    "schema": "1-1-1/SchemaDatasetFacet",
    "symlinks": "1-0-1/SymlinksDatasetFacet",
}
_PORTS = {"hdfs": 8020, "kafka": 9092, "mssql": 1433, "mysql": 3306, "oracle": 1521, "postgres": 5432}
"""OpenLineage's naming conventions spell out the port, which a canonical address omits if it is the default."""
_OBJECT_STORES = ("s3", "gs", "abfss")


def write_openlineage(found: Datasets, out: IO[bytes]) -> int:
    """Write a START and a COMPLETE for each of the map's routes. Returns how many events.

    Catalogues differ on events without a run, and all take these. The same map gives the same run ids.
    """
    by_id = {dataset.id: dataset for dataset in found.datasets}
    routes = found.routes()
    routes_of_job = Counter(route.job.id for route in routes)
    for route in routes:
        for message in _messages(route, by_id, is_only_route=routes_of_job[route.job.id] == 1):
            out.write(msgspec.json.encode(message) + b"\n")
    return 2 * len(routes)


def svg(found: Datasets, theme: Theme = "auto") -> str:
    """A drawing with datasets as pills and jobs as boxes."""
    nodes = [
        drawing.Node(f"dataset:{each.id}", each.name, (each.kind, *_volume(each)), "pill", tooltip=each.id)
        for each in found.datasets
    ]
    nodes += [drawing.Node(f"dataset:{id}", place_name(id), (), "pill", tooltip=id) for id in neighbours(found)]
    namesakes = Counter(job.name for job in found.jobs)
    for job in found.jobs:
        details = [job.type if job.type != job.name else None, short(job.id) if namesakes[job.name] > 1 else None]
        nodes.append(drawing.Node(f"job:{job.id}", job.name, tuple(filter(None, details))))
    arrows = [
        drawing.Arrow(
            f"{'job' if link.kind in ('write', 'flow') else 'dataset'}:{link.source}",
            f"{'job' if link.kind in ('read', 'flow') else 'dataset'}:{link.target}",
            "contains" if link.kind == "contains" else "",
            dashed=link.kind == "contains",
        )
        for link in found.links
    ]
    return drawing.graph(nodes, arrows, theme=theme, title="Datasets and jobs")


def neighbours(found: Datasets) -> list[str]:
    """The ids of the datasets that are on the map, but not among those listed."""
    ends = {link.source for link in found.links if link.kind in ("read", "contains")}
    ends |= {link.target for link in found.links if link.kind in ("write", "contains")}
    return sorted(ends - {each.id for each in found.datasets})


def _volume(dataset: Dataset) -> list[str]:
    return [counted(dataset.writes, "write")] if dataset.writes else []


def _messages(route: Route, datasets: dict[str, Dataset], is_only_route: bool) -> Iterator[dict[str, Any]]:
    job = route.job
    named = _job(job)
    if not is_only_route:
        # A catalogue takes each input of a job to feed each of its outputs.
        named["name"] += f" to {route.targets[0]}"
    identity = msgspec.json.encode([job.id, route.sources, route.targets]).decode()
    last = times.iso(times.parse_argument(job.last, UTC) if job.last else 0)
    for event_type in ("START", "COMPLETE"):
        yield {
            "eventType": event_type,
            "eventTime": last,
            "producer": export_names.NAMESPACE,
            "schemaURL": f"{_CORE}/RunEvent",
            "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{export_names.EVENTS}{identity}{last}"))},
            "job": named,
            "inputs": [_dataset(datasets[id]) for id in route.sources],
            "outputs": [_dataset(datasets[id]) for id in route.targets],
        }


def _job(job: Job) -> dict[str, Any]:
    if job.name == job.id:
        namespace, name = export_names.split(job.id)
        return {"namespace": namespace, "name": name}
    # Processors share names, and their ids say nothing to a reader.
    described = _facet("documentation", description=f"{job.type or 'Component'} {job.id}")
    return {"namespace": job.pipeline or export_names.NAMESPACE, "name": f"{job.name} ({job.id})", "facets": described}


def _dataset(dataset: Dataset) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if dataset.columns:
        facets |= _facet("schema", fields=[{"name": column} for column in dataset.columns])
    if dataset.aliases:
        facets |= _facet("symlinks", identifiers=[_named(alias, True) | {"type": "TABLE"} for alias in dataset.aliases])
    return _named(dataset.id, dataset.declared) | {"facets": facets}


def _named(id: str, is_declared: bool) -> dict[str, str]:
    """A declared dataset keeps the name that it came with, and a place gets that of OpenLineage's conventions."""
    address = None if is_declared else parse_id(id)
    if address is None:
        namespace, name = export_names.split(id)
        return {"namespace": namespace, "name": name}
    namespace = f"{address.scheme}://{address.authority}"
    if address.scheme == "file" and not address.authority:
        namespace = "file"
    elif address.authority and address.scheme in _PORTS and ":" not in address.authority.rpartition("]")[2]:
        namespace += f":{_PORTS[address.scheme]}"
    is_path = address.family == "files" and address.scheme not in _OBJECT_STORES
    return {"namespace": namespace, "name": f"/{address.path}" if is_path else address.path or "/"}


def _facet(name: str, **fields: Any) -> dict[str, Any]:
    version, _, title = _FACETS[name].partition("/")
    schema = f"{_SPEC}/facets/{version}/{title}.json#/$defs/{title}"
    return {name: {"_producer": export_names.NAMESPACE, "_schemaURL": schema, **fields}}
