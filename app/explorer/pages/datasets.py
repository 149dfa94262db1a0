"""The tables, folders, topics and endpoints, with the jobs that write and read them."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from provhouse.analysis.datasets import Dataset, Datasets, DatasetUser
from provhouse.export import dataset_map

from .. import canvas, figures, ui, url_state
from . import Page, Visit

_KINDS = ("table", "files", "topic", "database", "endpoint", "exposure", "dataset")
_NEW = ("page",)
_MOST_NAMED = 2
_NONE = (
    "No dataset was found. Datasets are what jobs declare, and the places in the URIs of records. "
    "A file counts as the folder that it is in."
)


def show(visit: Visit) -> None:
    """Draw a page of the datasets with their map or, if only one is meant, all about it."""
    warehouse = visit.warehouse
    with st.container(horizontal=True):
        hint = "A name, or a part of an id"
        name = url_state.text("Dataset", "name", resets=_NEW, placeholder=hint, icon=":material/search:") or None
        kind = url_state.choice("Kind", "kind", _KINDS, resets=_NEW, width=200)
        start = url_state.text("From", "from", resets=_NEW, placeholder="2026-01-05, or -2h", width=220) or None
        as_of = url_state.text("As of", "as_of", resets=_NEW, placeholder="now", width=220) or None
    ask = partial(warehouse.datasets, name, kind=kind, start=start, as_of=as_of, limit=ui.PAGE_ROWS, offset=ui.offset())
    question = (name, kind, start, as_of, ui.offset())
    with st.spinner("Counting"):
        found = ui.remembered(warehouse, "datasets", question, ask)
    ui.warnings(found)
    if not found.total:
        ui.notice(_NONE)
        return
    if name and found.total == len(found.datasets) == 1:
        _one(found.datasets[0])
    else:
        figures.title(ui.counted(found.total, "dataset"))
        _table(found.datasets)
        ui.pager(found.total)
    _map(found, question)


def _table(datasets: Sequence[Dataset]) -> None:
    rows = (
        [
            ui.tag("span", ui.link(each.name, _address(each)), ui.tag("div", each.id, style="faint")),
            each.kind + ", dropped" * each.dropped,
            ui.tag("span", figures.moment(each.last_write), style="time"),
            ui.count(each.writes),
            ui.count(each.reads),
            _names(each.writers),
            _names(each.readers),
        ]
        for each in datasets
    )
    ui.table(["Dataset", "Kind", "Last write", "Writes", "Reads", "Written by", "Read by"], rows, "scroll datasets")


def _address(dataset: Dataset) -> str:
    return url_state.here(name=dataset.id, page=None)


def _names(users: Sequence[DatasetUser]) -> ui.Html:
    rest = len(users) - _MOST_NAMED
    named = (ui.tag("div", ui.short(user.component_name)) for user in users[:_MOST_NAMED])
    return ui.tag("span", *named, ui.tag("div", f"and {rest:,} more", style="faint") if rest > 0 else "")


def _one(dataset: Dataset) -> None:
    figures.title(dataset.name, figures.mark(dataset.kind), figures.mark("dropped") if dataset.dropped else "")
    if dataset.declared:
        ways_on = {
            "Its lineage": url_state.to("lineage", item=dataset.id),
            "Its runs": url_state.to("runs", dataset=dataset.id),
        }
        ui.write(*(ui.link(label, target, "button") for label, target in ways_on.items()), style="row")
    counts = {"write": dataset.writes, "read": dataset.reads, "row": dataset.rows, "byte": dataset.bytes}
    columns = (ui.link(name, url_state.to("lineage", item=f"{dataset.id}#{name}")) for name in dataset.columns)
    ui.facts(
        {
            "Id": dataset.id,
            "Also called": ", ".join(dataset.aliases),
            "Volume": ", ".join(ui.counted(count, noun) for noun, count in counts.items() if count),
            "Columns": ui.tag("span", *columns, style="row") if dataset.columns else None,
        }
    )
    sides = {"Written by": dataset.writers, "Read by": dataset.readers}
    for column, (heading, users) in zip(st.columns(2), sides.items(), strict=True):
        rows = [
            [
                ui.link(ui.short(user.component_name), _job_address(user.component, dataset.declared)),
                ui.count(user.events),
                ui.when(user.last),
            ]
            for user in users
        ]
        with column:
            ui.table([heading, "Times", "Last"], rows or [[ui.tag("i", "nothing", style="faint"), "", ""]], "short")


def _job_address(job: str, has_runs: bool) -> str:
    """A job that declares its datasets has runs, and a processor has items."""
    return url_state.to("runs", job=job) if has_runs else url_state.to("search", component=job)


def _map(found: Datasets, view: object) -> None:
    declared = {each.id for each in found.datasets if each.declared}
    links = {f"dataset:{each.id}": _address(each) for each in found.datasets}
    links |= {f"dataset:{id}": url_state.here(name=id, page=None) for id in dataset_map.neighbours(found)}
    for job in found.jobs:
        links[f"job:{job.id}"] = _job_address(job.id, not declared.isdisjoint([*job.inputs, *job.outputs]))
    ui.write("Rounded: dataset · Square: job or processor · Click one to open it", style="faint")
    canvas.show(dataset_map.svg(found, "light"), "datasets", height="auto", view=view, links=links)


PAGE = Page("Datasets", "datasets", "table", 36, show)
