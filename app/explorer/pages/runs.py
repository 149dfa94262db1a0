"""The runs of jobs, and how each went."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

import streamlit as st

from provhouse.analysis.latency import length_text
from provhouse.analysis.runs import JobRun, RunDataset, RunStatus
from provhouse.errors import NotFoundError
from provhouse.warehouse import Warehouse

from .. import figures, run_changes, ui, url_state
from . import Page, Visit

_NEW = ("page", "run")
_LONGEST_CODE = 50_000


def show(visit: Visit) -> None:
    """Draw the chosen run, if any, and a page of the runs that meet the fields."""
    warehouse = visit.warehouse
    field = partial(url_state.text, resets=_NEW)
    with st.container(horizontal=True):
        typed = {
            "job": field("Job", "job", placeholder="A name, or a part of one", icon=":material/search:"),
            "dataset": field("Dataset", "dataset", placeholder="Any", width=220),
            "status": url_state.choice("Status", "status", get_args(RunStatus), resets=_NEW, width=160),
            "start": field("From", "from", placeholder="2026-01-05, or -2h", width=220),
            "end": field("To", "to", placeholder="now", width=220),
            "parent": url_state.get("parent"),
        }
    asked = {name: value or None for name, value in typed.items()}
    ask = partial(warehouse.runs, **asked, limit=ui.PAGE_ROWS, offset=ui.offset())
    with st.spinner("Reading the runs"):
        found = ui.remembered(warehouse, "runs", (asked, ui.offset()), ask)
    ui.warnings(found)
    if chosen := url_state.get("run"):
        with ui.refusals(), st.container(border=True):
            _one(warehouse, next((run for run in found.runs if run.id == chosen), None) or by_id(warehouse, chosen))
    if not found.total:
        ui.notice("No run was found. Runs come from OpenLineage and from pandas. Name a component to see its events.")
        return
    narrowed = ui.link("Show all", url_state.here(parent=None, page=None)) if asked["parent"] else ""
    figures.title(ui.counted(found.total, "run") + " that one run started" * bool(asked["parent"]), narrowed)
    rows = (
        [
            ui.link(ui.short(run.job_name), url_state.here(run=run.id), "chosen" * (run.id == chosen)),
            figures.mark(run.status),
            ui.tag("span", figures.moment(run.start or run.end), style="time"),
            ui.tag("span", _duration(run), style="number"),
            ui.text(_trouble(run), 120),
        ]
        for run in found.runs
    )
    ui.table(["Job", "Status", "Started", "Took", "Trouble"], rows, "breaking runs")
    ui.pager(found.total)


def by_id(warehouse: Warehouse, id: str) -> JobRun:
    """The run with this whole id. Raises `NotFoundError` if there is none."""
    for run in warehouse.runs(id, limit=1).runs:
        if run.id == id:
            return run
    raise NotFoundError(f"no run has the id {id!r:.100}")


def _run_before(warehouse: Warehouse, run: JobRun) -> JobRun | None:
    if not (began := run.start or run.end):
        return None
    return next((each for each in warehouse.runs(run.job, end=began, limit=2).runs if each.id != run.id), None)


def _duration(run: JobRun) -> str:
    return "" if run.duration is None else length_text(run.duration)


def _trouble(run: JobRun) -> str:
    checks = ui.counted(len(run.failed_checks), "failed check") if run.failed_checks else ""
    return "; ".join(filter(None, (checks, (run.error or "").strip().partition("\n")[0])))


def _one(warehouse: Warehouse, run: JobRun) -> None:
    figures.title(run.job_name, figures.mark(run.status), ui.link("Close", url_state.here(run=None)))
    ways_on = {"All runs of this job": url_state.to("runs", job=run.job)}
    if before := _run_before(warehouse, run):
        ways_on["Compare with the run before"] = url_state.to("compare", a=before.id, b=run.id)
    if run.outputs:
        ways_on["What it reached"] = url_state.to("lineage", event=run.event, way="forward")
    if warehouse.runs(parent=run.id, start=run.start, end=run.end, limit=1).total:
        ways_on["Runs that it started"] = url_state.to("runs", parent=run.id)
    ui.write(*(ui.link(label, target, "button") for label, target in ways_on.items()), style="row")
    ui.facts(
        {
            "Run": run.id,
            "Started": run.start and ui.when(run.start),
            "Ended": run.end and ui.when(run.end),
            "Took": _duration(run),
            "Started by": run.parent and ui.link(run.parent.job, url_state.to("runs", run=run.parent.id)),
            "Read": _datasets(run.inputs),
            "Wrote": _datasets(run.outputs),
            "Checks": f"{len(run.failed_checks):,} of {run.checks:,} failed" if run.checks else None,
        }
    )
    if run.error:
        ui.notice(run.error[:2000], "error")
    if run.failed_checks:
        rows = ([it.name, it.dataset, it.column, it.severity, it.expected, it.actual] for it in run.failed_checks)
        ui.table(["Failed check", "Dataset", "Column", "Severity", "Expected", "Actual"], rows)
    if run.steps:
        run_changes.steps(run.steps)
    if run.sql:
        st.code(
            run.sql.strip()[:_LONGEST_CODE],
            "sql",
            wrap_lines=True,
            height=240 if run.sql.count("\n") > 10 else "content",
        )


def side_by_side(one: JobRun, other: JobRun) -> None:
    """Show what two runs reported, with the lines that differ marked."""
    rows = []
    for (name, left), right in zip(_reported(one).items(), _reported(other).values(), strict=True):
        if left or right:
            is_marked = left != right and name not in ("Run", "Started", "Took")
            rows.append([ui.tag("span", name, style="chosen" * is_marked), left, right])
    ui.table(["", "The one", "The other"], rows, "breaking halves")


def _reported(run: JobRun) -> dict[str, str | None]:
    return {
        "Run": ui.link(run.id, url_state.to("runs", run=run.id, job=run.job)),
        "Job": run.job_name,
        "Status": figures.mark(run.status),
        "Started": run.start and ui.when(run.start),
        "Took": _duration(run),
        "Read": _datasets(run.inputs),
        "Wrote": _datasets(run.outputs),
        "Failed checks": ", ".join(check.name for check in run.failed_checks),
        "Error": run.error,
        "SQL": run.sql and ui.tag("code", run.sql.strip()),
    }


def _datasets(datasets: Sequence[RunDataset]) -> ui.Html | None:
    lines = []
    for each in datasets:
        counts = {"row": each.rows, "byte": each.bytes}
        volume = ", ".join(ui.counted(count, noun) for noun, count in counts.items() if count is not None)
        lines.append(ui.tag("div", ui.item_link(each.id), " ", ui.tag("span", volume, style="faint")))
    return ui.tag("div", *lines, style="short") if lines else None


PAGE = Page("Runs", "runs", "play_circle", 37, show, under="datasets")
