"""What is wrong, how data flows through the pipeline, and what the warehouse holds."""

from collections.abc import Iterator
from functools import partial

import streamlit as st

from provhouse._util import times
from provhouse.analysis.outcome_groups import outcome_groups
from provhouse.analysis.pipeline_map import pipeline_map as map_of
from provhouse.analysis.silences import silences
from provhouse.results import Status
from provhouse.warehouse import Warehouse

from .. import figures, incidents, pipeline_map, source_table, ui, upload, url_state, volume_chart
from . import Page, Visit, quarantine

_ORDER = ("Lost", "Failed runs", "Waiting", "Silent sources", "Slowdowns and retries", "Flow changes")
"""These cards come first. The others keep the order in which they were made."""


def show(visit: Visit) -> None:
    """Draw the incidents, the pipeline's map, the totals with their chart, the sources and the quarantine."""
    warehouse = visit.warehouse
    status = warehouse.status()
    upload.outcome()
    if not status.events and status.items is not None:
        upload.welcome(visit)
        quarantine.table(warehouse)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("What is wrong", anchor=False)
        ui.write(ui.link("Did everything arrive, once?", "/reconcile"), style="aside")
        hint = "Since the start, or -2h"
        since = url_state.text("Since", "from", placeholder=hint, width=220, label_visibility="collapsed") or None
        st.button("Refresh", icon=":material/refresh:")
    if status.items is not None:
        ui.warnings(status)
    card_space = st.empty()
    map_space = st.container()
    st.subheader("What is stored", anchor=False)
    _totals(status)
    chart_space = st.container()
    source_table.show(status)
    quarantine.table(warehouse)
    if visit.may("write"):
        with st.expander("Upload events"):
            upload.upload(warehouse)
    # Last, so that all the rest shows while the graph is unreachable or a long history is being counted.
    cards = [incidents.holes(status), incidents.rejections(status)]
    card_space.html(figures.cards(cards))
    with map_space, ui.failures():
        with st.spinner("Counting", show_time=True):
            for card in _cards(warehouse, status, since):
                cards.append(card)
                cards.sort(key=lambda card: _ORDER.index(card.title) if card.title in _ORDER else len(_ORDER))
                card_space.html(figures.cards(cards))
            overview = ui.remembered(warehouse, "overview", None, warehouse.overview)
            troubles = ui.remembered(warehouse, "troubles", since, partial(outcome_groups, warehouse.stores, since))
            found = ui.remembered(
                warehouse,
                "map",
                since,
                lambda: map_of(warehouse.stores, overview, troubles, warehouse.datasets(limit=0)),
            )
        pipeline_map.show(found, since)
        with chart_space:
            volume_chart.chart(warehouse, status, overview)


def _cards(warehouse: Warehouse, status: Status, since: str | None) -> Iterator[figures.Card]:
    """Each card as soon as it is counted."""
    troubles = ui.remembered(warehouse, "troubles", since, partial(outcome_groups, warehouse.stores, since))
    for warning in troubles.warnings:
        if warning not in status.warnings:
            ui.notice(warning, "warning")
    yield incidents.losses(troubles, since)
    yield incidents.waiting(troubles)
    # What was changed before the first event is the building of the flow.
    start = since or status.first
    yield incidents.flow_changes(
        ui.remembered(warehouse, "changes", start, partial(warehouse.changes, start, limit=0)), start
    )
    failed = partial(warehouse.runs, status="failed", start=since, limit=incidents.MOST_FIGURES)
    yield incidents.failed_runs(ui.remembered(warehouse, "failed-runs", since, failed), since)
    yield incidents.delays(
        ui.remembered(warehouse, "latency", (since, None, None), partial(warehouse.latency, start=since)), since
    )
    overview = ui.remembered(warehouse, "overview", None, warehouse.overview)
    now = times.now()
    yield incidents.silent_sources(
        ui.remembered(warehouse, "silences", None, partial(silences, warehouse.stores, overview, now)), now
    )


def _totals(status: Status) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.metric("Events", f"{status.events:,}", help="As they were sent, so a run's start and its end are two.")
        st.metric("Items", "unknown" if status.items is None else f"{status.items:,}")
        st.metric("Graph lag", f"{status.graph_lag:,}", help="Ledger entries that the graph has not taken yet.")
        st.metric("Quarantined", f"{status.quarantined:,}", help="Input that could not be read. It is listed below.")
        with st.container(width=320):
            ui.facts({"First event": ui.when(status.first), "Last event": ui.when(status.last)})


PAGE = Page("Overview", "overview", "dashboard", 10, show)
