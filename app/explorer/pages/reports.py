"""Scheduled reports: adding and changing them, pausing and running them, and reading past runs."""

import threading
from functools import partial

import streamlit as st

from provhouse._util import times

from ...reports import Reports, Run, Schedule
from .. import report_form, ui, url_state
from . import Page, Visit

_FIGURES = ("events", "failed", "late", "lost", "stuck", "dropped", "silent", "gaps")
# With no permissions in `sandbox`, nothing in the report can run, or reach the explorer.
_FRAME = """<iframe sandbox title="Report"
style="box-sizing: border-box; width: 100%; height: 80vh; border: 1px solid #8884; border-radius: 0.5rem"></iframe>"""
_FILL = """export default ({ data, parentElement }) => {
  const frame = parentElement.querySelector("iframe");
  if (frame.srcdoc !== data.page) frame.srcdoc = data.page;
}"""


def show(visit: Visit) -> None:
    """Draw the reports and the chosen one's runs, or the form that adds or changes one."""
    reports = Reports(visit.warehouse)
    schedules = {each.report.name: each for each in reports.list()}
    edited = schedules.get(url_state.get("edit"))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Reports are made on their schedule while `provhouse serve` runs.", width="stretch")
        if visit.may("admin") and schedules and not (edited or url_state.get("new")):
            st.button("New report", icon=":material/add:", on_click=partial(url_state.change, new="yes"))
    if not visit.may("admin"):
        ui.notice("Adding, changing, running and pausing reports needs a token with the scope admin.")
    elif edited or url_state.get("new") or not schedules:
        report_form.show(reports, visit.warehouse.settings.zone_name, edited.report if edited else None)
        return
    if not schedules:
        return
    name = url_state.get("report") or next(iter(schedules))
    _listing(list(schedules.values()), name)
    runs = reports.runs(name, 0)
    url_state.settle(report=name)
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.write(name, style="title")
        if visit.may("admin"):
            _actions(reports, schedules[name])
    _runs(reports, name, runs)


def _listing(schedules: list[Schedule], chosen: str) -> None:
    rows = []
    for each in schedules:
        report = each.report
        upcoming = ui.when(each.next)
        if each.paused:
            upcoming = ui.tag("span", "paused", style="mark warning")
        elif each.error:
            failing = ui.tag("span", "cannot be made", style="mark error")
            upcoming = ui.tag("div", upcoming, " ", failing, ui.tag("div", each.error))
        elif each.next and times.parse(each.next) < times.now() - 60 * times.SECOND:
            upcoming = ui.tag("span", upcoming, " ", ui.tag("span", "overdue: is serve running?", style="mark error"))
        name = ui.link(report.name, url_state.to("reports", report=report.name), "chosen" * (report.name == chosen))
        filters = ", ".join(filter(None, (report.kind, report.pipeline, report.component)))
        targets = ", ".join(filter(None, (report.folder, report.webhook, *report.email))) or "kept here only"
        only = f", if {' or '.join(report.only_if)}" * bool(report.only_if)
        failed = ui.tag("span", f"{each.undelivered} undelivered", style="mark error") if each.undelivered else ""
        rows.append(
            [
                name,
                filters,
                ui.tag("span", ui.tag("code", report.cron), f" ({report.zone})"),
                upcoming,
                ui.tag("span", targets, only, " ", failed),
            ]
        )
    ui.table(["Report", "Shows", "Schedule", "Next run", "Delivery"], rows, "scroll")


def _actions(reports: Reports, schedule: Schedule) -> None:
    name = schedule.report.name
    last = schedule.last.id if schedule.last else 0
    # The key changes with each run, so a click that was made while the report ran finds its button gone.
    if st.button("Run now", icon=":material/play_arrow:", type="primary", key=f"run {last} of {name}"):
        with st.spinner("Running"):
            url_state.change(report=name, run=_run_once(reports, name, last), page=None)
        st.rerun()
    st.button("Edit", icon=":material/edit:", on_click=partial(url_state.change, edit=name))
    if st.button("Resume" if schedule.paused else "Pause"):
        (reports.resume if schedule.paused else reports.pause)(name)
        st.rerun()
    with st.popover("Remove", key=f"remove-{name}"):
        if st.button("Remove it and its runs", icon=":material/delete:"):
            reports.remove(name)
            url_state.change(report=None, run=None, page=None)
            st.rerun()


def _run_once(reports: Reports, name: str, last: int) -> int:
    """The id of the run after `last`. Streamlit starts on a second click while it still works on the first."""
    with st.session_state.setdefault("running a report", threading.Lock()):
        made = [run.id for run in reports.runs(name, 1) if run.id > last]
        return made[0] if made else reports.run(name).id


def _runs(reports: Reports, name: str, runs: list[Run]) -> None:
    if not runs:
        ui.write("It has not run yet.", style="faint")
        return
    chosen = url_state.number("run") or runs[0].id
    rows = []
    for run in runs[ui.offset() : ui.offset() + ui.PAGE_ROWS]:
        link = ui.link(
            f"Run {run.id}", url_state.here(report=name, run=run.id), "time " + "chosen" * (run.id == chosen)
        )
        figures = (ui.count(run.figures.get(figure, 0)) for figure in _FIGURES)
        rows.append([link, ui.when(run.start), ui.when(run.end), *figures, _outcome(run)])
    ui.table(["Run", "From", "To", *map(str.capitalize, _FIGURES), "Delivery"], rows, "scroll short")
    ui.pager(len(runs))
    page = reports.file(name, chosen, "html")
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.write(f"Run {chosen}", style="heading")
        for format in ("html", "csv", "json"):
            content = partial(reports.file, name, chosen, format)
            st.download_button(
                format.upper(), content, f"report-{chosen}.{format}", icon=":material/download:", on_click="ignore"
            )
    st.components.v2.component("report", html=_FRAME, js=_FILL)(data={"page": page.decode()}, key="run")


def _outcome(run: Run) -> ui.Html:
    lines = [ui.tag("div", ui.tag("span", "failed", style="mark error"), " ", run.error)] if run.error else []
    for each in run.deliveries:
        style = {"sent": "success", "failed": "error", "retrying": "warning"}.get(each.state, "")
        cause = f": {each.error} ({ui.counted(each.attempts, 'attempt')})" if each.error else ""
        lines.append(ui.tag("div", ui.tag("span", each.state, style=f"mark {style}"), f" {each.target}{cause}"))
    return ui.tag("div", *lines)


PAGE = Page("Reports", "reports", "summarize", 60, show)
