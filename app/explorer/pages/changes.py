"""What was edited, started, stopped or connected in NiFi's flow."""

from collections.abc import Sequence

import streamlit as st

from provhouse.analysis import catalogue
from provhouse.analysis.changes import KINDS, FlowChange

from .. import component_filter, figures, item_tables, ui, url_state
from . import Page, Visit

_NEW = ("page",)
_NO_VALUES = "A property may hold a secret, so an edit's values are stored only with flow_values = true under [nifi]."


def show(visit: Visit) -> None:
    """Draw a page of the changes, the latest first."""
    warehouse = visit.warehouse
    catalogue.prepare(warehouse.stores)
    with st.container(horizontal=True):
        start = url_state.text("From", "from", resets=_NEW, placeholder="2026-01-05 10:00, or -2h", width=260) or None
        end = url_state.text("To", "to", resets=_NEW, placeholder="now", width=260) or None
        kind = url_state.choice("Kind", "kind", KINDS, resets=_NEW, width=260)
        component = component_filter.field(component_filter.labels(warehouse), _NEW)
    found = warehouse.changes(start, end, component=component, kind=kind, limit=0)
    ui.warnings(found)
    ui.write(found.summary, style="lead")
    if found.total:
        table(found.changes[::-1][ui.offset() : ui.offset() + ui.PAGE_ROWS])
        ui.pager(found.total)


def table(changes: Sequence[FlowChange]) -> None:
    """Show changes, each leading to the items that it may have touched."""
    if any(change.properties and not change.values for change in changes):
        ui.write(_NO_VALUES, style="faint")
    rows = []
    for change in changes:
        values = {name: (each.before, each.after) for name, each in change.values.items()}
        what = ui.tag("div", change.text.removeprefix(f"{change.kind} "), item_tables.changes(values) if values else "")
        passed = url_state.to("search", component=change.component, **{"from": change.time})
        lost = url_state.to("items", outcome="lost", **{"from": change.time})
        ways_on = ui.tag("span", ui.link("Passed here", passed), ui.link("Lost anywhere", lost), style="row")
        time = ui.tag("span", figures.moment(change.time), style="time")
        rows.append(
            [time, ui.tag("span", change.kind, style="mark" + " info" * (change.kind == "edited")), what, ways_on]
        )
    ui.table(["Saved", "Change", "Of", "Items since"], rows)


PAGE = Page("Flow changes", "changes", "edit_note", 13, show, under="overview")
