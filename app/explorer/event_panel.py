"""The panel beside a lineage for an event: all that it read, wrote and ended, and what it changed."""

import json
from collections.abc import Sequence

import streamlit as st

from provhouse.analysis import catalogue
from provhouse.results import EventView, ItemView
from provhouse.warehouse import Warehouse

from . import item_tables, panel_parts, ui, url_state
from .downloads import unless_erased
from .lineage_index import LineageIndex, starting

ROLES = catalogue.EventItems._fields
_MOST_CHANGED = 5
_LONGEST_ENTRY = 50_000


class EventPanel:
    """One event of a lineage. The lineage holds only the links that its walk followed, so the rest are looked up."""

    def __init__(self, warehouse: Warehouse, index: LineageIndex, event: EventView) -> None:
        self._warehouse = warehouse
        self._index = index
        self._event = event
        self._views = [view for each in index.lineages for view in each.events if view.id == event.id]
        self._stated = catalogue.event_items(warehouse.stores, event.id)
        self._followed = catalogue.EventItems(
            [id for view in self._views for id in view.inputs],
            [id for view in self._views for id in view.outputs],
            [id for view in self._views for id in view.ends],
        )
        self._inferred = {
            (edge.source, edge.target): edge.inferred for each in index.lineages for edge in each.edges if edge.inferred
        }

    def show(self) -> None:
        """Show the panel."""
        event = self._event
        failed = ui.tag("span", "failed", style="mark error") if event.failed else ""
        title = ui.tag("span", ui.breakable(event.component_name), style="title")
        ui.write(title, ui.tag("span", "event", style="mark"), failed, style="row")
        ui.write(self._reach(), panel_parts.only_path(event.id), panel_parts.state_then(event.time), style="row")
        ui.facts(
            {
                "Type": event.type,
                "Time": ui.when(event.time) if event.time else "unknown",
                "Component type": event.component_type if event.component_type != event.component_name else None,
                "In NiFi": event.component_url
                and ui.tag("a", "Open", href=event.component_url, target="_blank", rel="noreferrer"),
                "Pipeline": event.pipeline,
                "Event id": event.event_id,
                "URI": event.uri,
                "Details": event.details,
                **{role.capitalize(): self._first_items(role) for role in ROLES},
            }
        )
        if self._stated is None:
            ui.write("This event is worked out for the items of this lineage, and lists no others.", style="faint")
        if event.erased:
            ui.notice("Some of this event's content was erased.")
        self._changes()
        if self._stated is not None:
            _entries(self._warehouse, event.id)

    def show_list(self, role: str) -> None:
        """Show a page of all the items that the event `read`, `wrote` or `ended`."""
        ids = self._ids(role)
        ui.write(f"{self._event.component_name} {role} {ui.counted(len(ids), 'item')}", style="heading")
        item_tables.items(self._items(ids[ui.offset() : ui.offset() + ui.PAGE_ROWS]), lambda it: self._link(it, role))
        ui.pager(len(ids))

    def _reach(self) -> ui.Html:
        if not self._ids("wrote"):
            return ui.Html()
        # The ledger does not know an event that was worked out, so its outputs are named beside it.
        items = self._ids("wrote") if self._stated is None else None
        return ui.link("What this reached", starting(items, self._event.id, way="forward"), "button")

    def _ids(self, role: str) -> list[str]:
        """Those of this lineage come first."""
        return list(dict.fromkeys([*getattr(self._followed, role), *getattr(self._stated, role, ())]))

    def _items(self, ids: Sequence[str]) -> list[ItemView]:
        known = self._index.items
        others = [id for id in ids if id not in known]
        found = {item.id: item for item in catalogue.items(self._warehouse.stores, others)} if others else {}
        return [known.get(id) or found.get(id) or ItemView(id) for id in ids]

    def _first_items(self, role: str) -> ui.Html | None:
        ids = self._ids(role)
        links = [self._link(item, role) for item in self._items(ids[: panel_parts.MOST_LISTED])]
        return panel_parts.lines(links, len(ids), url_state.here(list=role, page=None))

    def _link(self, item: ItemView, role: str) -> ui.Html:
        event = self._event.id
        is_output = role == "wrote"
        link = self._index.link(item, event if is_output else self._index.writer_before(item.id, event))
        note = "" if item.id in self._index.items else "(not in this lineage)"
        if how := self._inferred.get((event, item.id) if is_output else (item.id, event)):
            note = f"(inferred: {how})"
        return ui.tag("span", link, " ", ui.tag("span", note, style="faint"))

    def _changes(self) -> None:
        by_item = {item: changes for view in self._views for item, changes in view.changes.items() if changes}
        is_partial = not set(self._ids("wrote")) <= set(self._followed.wrote)
        parts = list[object]()
        for item, changes in list(by_item.items())[:_MOST_CHANGED]:
            if is_partial or len(by_item) > 1:
                parts.append(ui.tag("div", f"Of {ui.short(item)}", style="faint"))
            parts.append(item_tables.changes({key: (each.before, each.after) for key, each in changes.items()}))
        more = f"and those of {ui.counted(len(by_item) - _MOST_CHANGED, 'more item')}" * (len(by_item) > _MOST_CHANGED)
        panel_parts.section("Attributes changed" + " in this lineage" * is_partial, *parts or ["None"], more)


def _entries(warehouse: Warehouse, event: str) -> None:
    with st.expander("Raw ledger entry", key="raw-entry", on_change="rerun") as fold:
        if fold.open:
            entries = warehouse.entries(event)
            text = json.dumps(entries[0] if len(entries) == 1 else entries, indent=1, ensure_ascii=False)
            st.code(text[:_LONGEST_ENTRY], "json" if len(text) < _LONGEST_ENTRY else None, wrap_lines=True)
            if len(text) > _LONGEST_ENTRY:
                whole = unless_erased(warehouse, lambda: text)
                st.download_button(
                    "Cut short: download it all", whole, "entry.json", "application/json", on_click="ignore"
                )
