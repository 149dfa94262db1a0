"""What the pipeline held at a time, and what changed between two."""

from collections import Counter
from functools import partial
from typing import Any

import streamlit as st

from provhouse._util import times
from provhouse.analysis import activity, catalogue
from provhouse.results import Diff
from provhouse.warehouse import Warehouse

from .. import component_filter, item_tables, ui, url_state
from . import Page, Visit

_NEW = ("page",)
_FIRST_PERIOD = 10
"""In stops. The last ten are the latest few hundred events, so the first diff is quick in any warehouse."""
_CHANGES = {
    "added": "Held at the end, and not at the start.",
    "removed": "Held at the start, and not at the end.",
    "changed": "Held at both, and written in between.",
    "transient": "Born and ended in between.",
}
_CHANGES_OF_A_PART = {
    "added": "Here at the end, and not at the start.",
    "removed": "Here at the start, and ended or moved on by the end.",
    "changed": "Here at both, and written in between.",
    "transient": "Came here in between, and ended or moved on.",
}
"""With a component or a pipeline chosen, an item can come and go without being born or ended."""
_MOST_COMPONENTS = 500


def show(visit: Visit) -> None:
    """Draw the time slider, and the state at its time or the changes in its period."""
    warehouse = visit.warehouse
    zone = visit.warehouse.settings.zone
    catalogue.prepare(warehouse.stores)
    stops = ui.remembered(warehouse, "stops", None, partial(activity.sample_times, warehouse.stores))
    if not stops:
        ui.notice("No event has a time yet, so there is nothing to travel through.")
        return
    iso = partial(times.iso, zone=zone)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        is_diff = (
            url_state.switch("Show", "view", {"state": "State at a time", "diff": "Changes"}, resets=_NEW) == "diff"
        )
        url_state.settle_time("at", zone, is_end=is_diff)
        typed = url_state.text("From", "from", resets=_NEW, placeholder="a little earlier") if is_diff else ""
        at = url_state.text("To" if is_diff else "At", "at", resets=_NEW, placeholder="the last event")
        names = component_filter.labels(warehouse)
        chosen = {"component": component_filter.field(names, _NEW), "pipeline": url_state.get("pipeline") or None}
        if len(pipelines := catalogue.pipelines(warehouse.stores)) > 1 or chosen["pipeline"]:
            url_state.choice("Pipeline", "pipeline", pipelines, resets=_NEW)
    end = times.parse_argument(at, zone) if at else stops[-1]
    earlier = [stop for stop in stops if stop < end][-_FIRST_PERIOD:] or [end]
    start = times.parse_argument(typed, zone) if typed else earlier[0]
    # Both defaults move as events arrive, so a shared link would show something else.
    url_state.settle(at=at or iso(end), **({"from": typed or iso(start)} if is_diff else {}))
    options = [iso(stop) for stop in sorted({*stops, end, *([start] if is_diff else [])})]
    slider = partial(st.select_slider, options=options, format_func=ui.clock, label_visibility="collapsed")
    with st.container(key="ph-period" if is_diff else "ph-slider"):
        if is_diff:
            period = (iso(min(start, end)), iso(end))
            slider("Period", value=period, **url_state.tied("period", period, _NEW, _period))
        else:
            slider("Time", **url_state.tied("time", iso(end), _NEW, lambda time: {"at": time}))
    if catalogue.has_frames(warehouse.stores):
        ui.write("A pandas run shows here as its frames and steps, and not as their rows.", style="faint")
    if is_diff:
        _diff(warehouse, iso(start), iso(end), chosen, names)
    else:
        _state(warehouse, iso(end), chosen, names, iso(stops[len(stops) // 2]))


def _period(ends: tuple[str, str]) -> dict[str, url_state.Value]:
    return {"from": ends[0], "at": ends[1]}


def _state(warehouse: Warehouse, at: str, chosen: dict[str, Any], names: dict[str, str], midway: str) -> None:
    def ask(name: str, **filters: Any) -> Any:
        with st.spinner("Working out the state"):
            question = partial(warehouse.state, at, limit=ui.PAGE_ROWS, **filters)
            return ui.remembered(warehouse, name, (at, filters), question)

    whole = state = ask("state", pipeline=chosen["pipeline"])
    if chosen["component"] or ui.offset():
        state = ask("state-part", **chosen, offset=ui.offset())
    ui.warnings(whole, state)
    if not whole.total:
        other = [", or ", ui.link("go to the middle of its work", url_state.here(at=midway))] * (at != midway)
        ui.notice(ui.tag("span", f"The pipeline held nothing at {ui.clock(at)}. Move the slider", *other, "."))
        return
    left, right = st.columns([2, 5])
    with left:
        ui.write(f"{ui.counted(whole.total, 'item')} held", style="heading")
        _per_component({each.component: each.items for each in whole.components}, names, ("Last component", "Items"))
    with right:
        where = (
            f"at {names.get(chosen['component'], chosen['component'])}" if chosen["component"] else "at all components"
        )
        everything = ui.link("Show all", url_state.here(component=None, page=None)) if chosen["component"] else ""
        ui.write(ui.tag("span", f"{state.total:,} {where}", style="heading"), everything, style="row")
        item_tables.items(state.items, as_of=at)
        ui.pager(state.total)


def _diff(warehouse: Warehouse, start: str, end: str, chosen: dict[str, Any], names: dict[str, str]) -> None:
    with st.spinner("Comparing"):
        question = partial(warehouse.diff, start, end, **chosen, limit=ui.PAGE_ROWS, offset=ui.offset())
        diff: Diff = ui.remembered(warehouse, "diff", (start, end, chosen, ui.offset()), question)
    ui.warnings(diff)
    left, right = st.columns([2, 5])
    with left:
        events = Counter[str]()
        for each in diff.components:
            events[each.component] += each.events
        where = f" at {names.get(chosen['component'], chosen['component'])}" if chosen["component"] else ""
        ui.write(f"{ui.counted(events.total(), 'event')} in this period{where}", style="heading")
        _per_component(dict(events.most_common()), names, ("Component", "Events"))
    with right:
        first = next((name for name in _CHANGES if diff.totals[name]), "added")
        shown = url_state.get("list") if url_state.get("list") in _CHANGES else first
        tabs = (
            ui.link(f"{diff.totals[name]:,} {name}", url_state.here(list=name, page=None), f"button {style}")
            for name in _CHANGES
            for style in ["chosen" * (name == shown)]
        )
        meanings = _CHANGES_OF_A_PART if any(chosen.values()) else _CHANGES
        ui.write(*tabs, ui.tag("span", meanings[shown], style="faint"), style="row")
        if shown == "changed" and diff.changed:
            item_tables.changed(diff.changed, as_of=end)
        elif shown == "added" and diff.added:
            item_tables.items(diff.added, as_of=end)
        elif items := getattr(diff, shown):
            item_tables.gone(items, as_of=end)
        ui.pager(diff.totals[shown])


def _per_component(counts: dict[str, int], names: dict[str, str], columns: tuple[str, str]) -> None:
    rows = []
    for id, count in list(counts.items())[:_MOST_COMPONENTS]:
        name = ui.link(
            names.get(id, id), url_state.here(component=id, page=None), "chosen" * (id == url_state.get("component"))
        )
        bar = ui.Html(f'<span class="ph-bar" style="width:{100 * count / max(counts.values()):.1f}%"></span>')
        rows.append([ui.tag("div", name, bar), ui.count(count)])
    if rows:
        ui.table(columns, rows, "scroll breaking")
    if len(rows) < len(counts):
        ui.write(f"and {ui.counted(len(counts) - len(rows), 'more component')}; choose one above", style="faint")


PAGE = Page("Time travel", "time-travel", "history", 40, show)
