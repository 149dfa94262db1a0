"""Did everything that came in go out, once? For a file or a period."""

import csv
import io
from functools import partial
from typing import Any

import streamlit as st

from provhouse._util.text import spreadsheet_safe
from provhouse.analysis import business_keys, catalogue, input_files, item_sets
from provhouse.analysis.reconcile.results import Reconciliation, RecordFate
from provhouse.errors import NotFoundError
from provhouse.warehouse import Warehouse

from .. import component_filter, downloads, explanation, figures, item_tables, ui, url_state
from . import Page, Visit

_KINDS = ("duplicated", "lost", "held", "uncertain", "discarded", "delivered")
"""The first of these that has records is listed, until another is chosen."""
_NEW = ("list", "page", "view")
_SUGGESTED = 8
_FIRST_RECORDS = 1000


def show(visit: Visit) -> None:
    """Draw the fields, the totals, the reasons, and the records of one outcome."""
    warehouse = visit.warehouse
    catalogue.prepare(warehouse.stores)
    asked = _fields(warehouse)
    if asked["item"]:
        if not (item := _resolve(warehouse, asked["item"])):
            return
        asked["item"] = item
    elif not (asked["start"] or asked["end"] or asked["key"]):
        _latest_inputs(warehouse)
    if bool(asked["key"]) != bool(asked["destination"]):
        ui.notice("To count by a key, fill in both the key and its destination. Until then, records are counted.")
        asked |= {"key": None, "destination": None}
    # Lists are cut for speed, and made longer when a later page is asked for.
    limit = _FIRST_RECORDS * (1 + ui.offset() // _FIRST_RECORDS)
    with st.spinner("Following the records", show_time=True):
        found = ui.remembered(warehouse, "reconcile", (asked, limit), lambda: warehouse.reconcile(**asked, limit=limit))
    ui.warnings(found)
    _headline(warehouse, found, asked)
    if not found.totals["records"]:
        return
    _note_on_datasets(warehouse, found, asked)
    if not asked["key"]:
        _key_suggestions(warehouse, found, asked)
    rows = (
        [ui.count(each.records), figures.mark(each.kind), ui.short(each.component_name or ""), each.reason]
        for each in sorted(found.reasons, key=lambda each: _KINDS.index(each.kind))
    )
    ui.table(["Values" if asked["key"] else "Records", "Outcome", "At", "Reason"], rows, "counted")
    _records(warehouse, found, asked)


def _fields(warehouse: Warehouse) -> dict[str, Any]:
    names = component_filter.labels(warehouse)
    ids = sorted(names, key=lambda id: names[id].casefold())
    field = partial(url_state.text, width=170)
    with st.container(horizontal=True):
        asked = {
            "item": url_state.text(
                "File or item", "item", resets=(*_NEW, "from", "to"), placeholder="All that came in"
            ),
            "start": field("Came in from", "from", resets=(*_NEW, "item"), placeholder="2026-01-05, or -2h"),
            "end": field("To", "to", resets=(*_NEW, "item"), placeholder="now"),
            "as_of": field("As of", "as_of", resets=_NEW, placeholder="now"),
            "key": field("Key", "key", resets=_NEW, placeholder="An attribute", width=140),
            "destination": url_state.choice(
                "Destination",
                "destination",
                ids,
                resets=_NEW,
                format_func=lambda id: names.get(id, id),
                placeholder="Of the key",
                width=200,
            ),
        }
    return {name: value or None for name, value in asked.items()}


def _resolve(warehouse: Warehouse, text: str) -> str | None:
    """Text that is no id is taken for a file's name. If several files had it, they are listed to choose from."""
    try:
        item = catalogue.resolve_item(warehouse.stores, text)
    except NotFoundError:
        found = input_files.named(warehouse.stores, text, ui.PAGE_ROWS, ui.offset())
        if not found.total:
            raise
        if found.total > 1 or not found.items:
            ui.write(f"{found.total:,} items came in under this name. Choose one.", style="heading")
            item_tables.items(
                found.items, lambda it: ui.named_link(it.id, it.name, url_state.here(item=it.id, page=None))
            )
            ui.pager(found.total)
            return None
        item = found.items[0].id
    url_state.settle(item=item)
    return item


def _latest_inputs(warehouse: Warehouse) -> None:
    found = ui.remembered(warehouse, "inputs", None, lambda: input_files.latest(warehouse.stores, _SUGGESTED))
    if found.items:
        links = (
            ui.link(ui.short(ui.called(it.id, it.name)), url_state.to("reconcile", item=it.id)) for it in found.items
        )
        ui.write(ui.tag("span", "Latest inputs", style="faint"), *links, style="row")


def _headline(warehouse: Warehouse, found: Reconciliation, asked: dict[str, Any]) -> None:
    if item := asked["item"]:
        name = ui.called(item, warehouse.show(item, limit=1).name)
        figures.title(ui.short(name), ui.link("Its lineage", url_state.to("lineage", item=item, way="forward")))
    summary = found.summary
    if destination := asked["destination"]:
        summary = summary.replace(destination, component_filter.labels(warehouse).get(destination, destination), 1)
    ui.write(summary, style="lead")
    if found.totals["records"]:
        st.html(figures.stacked({kind: found.totals[kind] for kind in reversed(_KINDS[1:])}))
    if any(each.through for each in found.lost):
        ui.write("A lost batch is one item on the Overview. Here each record that went into it counts.", style="faint")


def _note_on_datasets(warehouse: Warehouse, found: Reconciliation, asked: dict[str, Any]) -> None:
    """A full green bar over a history of tables could be read as a word on their rows."""
    ids = list({each.id for each in found.delivered[: ui.PAGE_ROWS]})
    views = ui.remembered(warehouse, "delivered", asked, lambda: item_sets.describe(warehouse.stores, ids, 0)).items
    if any(view.kind in ("dataset", "column") for view in views):
        words = "A table or a column counts as one record here, whatever became of its rows. "
        ui.notice(ui.tag("span", words, ui.link("Runs", "/runs"), " shows the checks that failed."))


def _key_suggestions(warehouse: Warehouse, found: Reconciliation, asked: dict[str, Any]) -> None:
    suggestions = ui.remembered(warehouse, "keys", asked, lambda: business_keys.suggest(warehouse.stores, found))
    links = (
        ui.link(
            f"By {each.key} at {ui.short(each.destination_name)}",
            url_state.here(key=each.key, destination=each.destination, **dict.fromkeys(_NEW)),
            "button",
        )
        for each in suggestions
    )
    advice = "Duplicates show only when counting by a key" + (":" if suggestions else ", such as an order's number.")
    ui.write(ui.tag("span", advice, style="faint"), *links, style="row")


def _records(warehouse: Warehouse, found: Reconciliation, asked: dict[str, Any]) -> None:
    kinds = [kind for kind in _KINDS if found.totals.get(kind)]
    kind = url_state.get("list") if url_state.get("list") in kinds else kinds[0]
    is_explained = url_state.get("view") == "explain"

    def all_records() -> list[RecordFate]:
        records: list[RecordFate] = getattr(warehouse.reconcile(**asked, limit=0) if found.truncated else found, kind)
        return records

    lists = (
        ui.link(
            f"{found.totals[each]:,} {each}",
            url_state.here(list=each, page=None, view=None),
            "button" + " chosen" * (each == kind),
        )
        for each in kinds
    )
    explain = ui.link(
        "Explain", url_state.here(view=None if is_explained else "explain"), "button" + " chosen" * is_explained
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        ui.write(ui.tag("span", *lists, style="row"), explain, style="row")
        download = partial(st.download_button, icon=":material/download:", on_click="ignore")
        download("CSV", downloads.unless_erased(warehouse, lambda: _csv(all_records())), f"{kind}.csv", "text/csv")
    if is_explained:
        with st.spinner("Looking for what they have in common", show_time=True):
            explanation.show(
                ui.remembered(
                    warehouse,
                    "explain",
                    (asked, kind),
                    lambda: item_sets.explain_items(warehouse.stores, list({each.id for each in all_records()})),
                )
            )
    _table(warehouse, getattr(found, kind)[ui.offset() : ui.offset() + ui.PAGE_ROWS], asked)
    ui.pager(found.totals[kind])


def _table(warehouse: Warehouse, records: list[RecordFate], asked: dict[str, Any]) -> None:
    views = item_sets.describe(warehouse.stores, list({each.id for each in records}), 0).items
    names = {view.id: view.name for view in views}
    attributes = item_tables.attribute_lines(views)
    rows = []
    for each in records:
        through = ui.tag("div", "with ", ui.item_link(each.through), style="faint") if each.through else ""
        record = ui.tag("span", ui.item_link(each.id, names[each.id], as_of=asked["as_of"]), through)
        row = [record, ui.when(each.time), ui.short(each.component_name or ""), each.reason or each.uri]
        row.append(attributes[each.id])
        if asked["key"]:
            row.insert(0, ui.link(each.key, url_state.to("search", where=f"{asked['key']}={each.key}")))
        rows.append(row)
    ui.table([*filter(None, [asked["key"]]), "Record", "Time", "At", "Reason", "Attributes now"], rows, "records")


def _csv(records: list[RecordFate]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out)
    fields = RecordFate.__struct_fields__
    writer.writerow(fields)
    writer.writerows([spreadsheet_safe(getattr(each, field) or "") for field in fields] for each in records)
    return out.getvalue().encode(errors="replace")


PAGE = Page("Reconcile", "reconcile", "rule", 34, show)
