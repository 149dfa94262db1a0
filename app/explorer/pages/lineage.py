"""Where an item came from and what it affected, as a drawing to click through."""

import io
from functools import partial
from typing import Any
from urllib.parse import quote

import streamlit as st

from provhouse import drawing
from provhouse.analysis import catalogue
from provhouse.analysis.component_labels import told_apart
from provhouse.errors import NotFoundError, UsageError
from provhouse.results import ItemView, Lineage
from provhouse.warehouse import Warehouse

from .. import canvas, event_panel, item_panel, item_tables, ui, url_state
from ..downloads import unless_erased
from ..lineage_index import MOST_ITEMS, NEW_DRAWING, NEW_START, LineageIndex, starting
from . import Page, Visit

_WAYS = {"both": ("backtrack", "impact"), "back": ("backtrack",), "forward": ("impact",)}
_SUGGESTED = 15
_HEIGHT = "min(100vh - 13.6rem, 130vw)"
_OUTCOMES = ("lost", "held")
_LEGEND = "Rounded: item · Square: event · Stack: folded, click to open · Dashed: inferred · START: what you asked for"


def show(visit: Visit) -> None:
    """Draw the lineage of the items in the address or, with none, suggest the latest.

    With an `event` in the address too, it is the lineage of the states that the event wrote.
    """
    warehouse = visit.warehouse
    items = url_state.get_all("item")
    event = url_state.get("event") or None
    with (bar := st.container(horizontal=True, vertical_alignment="bottom")):
        hint = f"{len(items)} items" if len(items) > 1 else "What one event wrote" if event else "An id or a file name"
        tied = url_state.tied("item", items[0] if len(items) == 1 else "", NEW_START)
        st.text_input("Item", placeholder=hint, icon=":material/search:", **tied)
        ways = {"both": "Both", "back": "Back", "forward": "Forward"}
        way = url_state.switch("Direction", "way", ways, resets=NEW_DRAWING)
        as_of = url_state.text("As of", "as_of", resets=NEW_DRAWING, placeholder="now", width=240) or None
        depth = url_state.text("Depth", "depth", resets=NEW_DRAWING, placeholder="all", width=70)
        across = url_state.switch("Layout", "layout", {"down": "Down", "across": "Across"}) == "across"
    if not (items or event):
        _suggest(warehouse)
        return
    if depth and url_state.number("depth") is None:
        raise UsageError(f"the depth is a number of steps, not {depth!r:.30}")
    if len(items) == 1 and not (items := _resolve(warehouse, items[0])):
        return
    url_state.settle(item=items)
    question: dict[str, Any] = {"item": items or None, "event": event, "depth": url_state.number("depth")}
    question["as_of"] = as_of

    def walk() -> list[Lineage]:
        return [getattr(warehouse, name)(**question, limit=MOST_ITEMS) for name in _WAYS[way]]

    with (status := st.container()), st.spinner("Following the lineage"):
        index = LineageIndex(ui.remembered(warehouse, "lineage", (question, way), walk), question)
    with status:
        ui.warnings(*index.lineages)
        if not index.starts:
            return
        svg = _draw(warehouse, index, way, across)
        _summary(index, lists := _lists(index))
    with bar:
        _downloads(warehouse, svg, {**question, "direction": "both" if way == "both" else _WAYS[way][0]})
    _drawing_and_panel(warehouse, index, lists, svg, (question, way, across, url_state.get("path")))


def _drawing_and_panel(
    warehouse: Warehouse, index: LineageIndex, lists: dict[str, list[ItemView]], svg: str, view: object
) -> None:
    """If the selected node is not in the lineage, as after a change of direction, the start is selected."""
    node = url_state.get("node")
    kind, id = drawing.clicked(node)
    panel = (
        event_panel.EventPanel(warehouse, index, index.events[id]) if kind == "event" and id in index.events else None
    )
    if not panel and not (kind == "item" and id in index.items):
        id = index.starts[0]
        node = f"item:{quote(id)}"
    write = None if panel else index.chosen_write(index.items[id], url_state.get("written_by"))
    written_by = index.drawn_writers(id, write) if write else []
    listed = url_state.get("list")
    left, right = st.columns([5, 2])
    with left:
        if listed in lists or (panel and listed in event_panel.ROLES):
            with st.container(key="ph-list"):
                ui.write(ui.link("← Back to the drawing", url_state.here(list=None, page=None)))
                if panel and listed in event_panel.ROLES:
                    panel.show_list(listed)
                else:
                    _list(index, lists[listed])
        else:
            canvas.show(
                svg, "lineage", height=_HEIGHT, view=view, selected=node, written_by=written_by, on_click=_clicked
            )
    with right, st.container(key="ph-panel"):
        if panel:
            panel.show()
        else:
            item_panel.show(warehouse, index, index.items[id], write)


def _clicked(node: str, written_by: str | None) -> None:
    kind, id = drawing.clicked(node)
    if kind == "fold":
        url_state.change(open=[*url_state.get_all("open"), id][-20:])
    else:
        url_state.change(node=node, written_by=written_by)


def _resolve(warehouse: Warehouse, typed: str) -> list[str]:
    """Text that is no id is searched for. If it fits several items, they are listed to choose from."""
    try:
        return [catalogue.resolve_item(warehouse.stores, typed)]
    except NotFoundError:
        found = warehouse.find(typed, limit=ui.PAGE_ROWS)
    if found.total == 1:
        return [found.items[0].id]
    ui.warnings(found)
    if found.total:
        ui.write(f"{found.total:,} items match. Choose one.", style="heading")
        shown = warehouse.find(typed, limit=ui.PAGE_ROWS, offset=ui.offset()) if ui.offset() else found
        items = told_apart(warehouse.stores, shown.items)
        item_tables.items(items, way=url_state.get("way"), as_of=url_state.get("as_of"))
        ui.pager(found.total)
    else:
        search = ui.link("Search by attribute, component or time.", url_state.to("search"))
        ui.notice(ui.tag("span", f"No item has the id or the name {typed!r:.200}. ", search), "error")
    return []


def _suggest(warehouse: Warehouse) -> None:
    views = told_apart(warehouse.stores, catalogue.latest_items(warehouse.stores, _SUGGESTED))
    search = ui.link("search", url_state.to("search"))
    ui.write("Type an item's id or file name above, or ", search, " for it.", " These are the latest:" * bool(views))
    if views:
        item_tables.items(views)


def _draw(warehouse: Warehouse, index: LineageIndex, way: str, across: bool) -> str:
    opened = url_state.get_all("open")
    path = url_state.get("path") or None
    draw = partial(drawing.svg, index.lineages, opened=opened, theme="light", across=across)
    asked = (index.question, way, opened, path, across)
    try:
        return ui.remembered(warehouse, "drawing", asked, partial(draw, path=path))
    except NotFoundError as error:
        ui.notice(f"{error}, so every path is shown.", "warning")
        return draw()


def _lists(index: LineageIndex) -> dict[str, list[ItemView]]:
    items = index.items
    lists = {"item": [*items.values()], "origin": [items[id] for id in index.origins]}
    lists["gap"] = [items[id] for id in index.gaps]
    for kind in _OUTCOMES:
        lists[kind] = [item for item in items.values() if item.outcome and item.outcome.kind == kind]
    return lists


def _list(index: LineageIndex, items: list[ItemView]) -> None:
    """For what a fold hides: all of a wide fan cannot be drawn, but it can be paged through."""
    item_tables.items(items[ui.offset() : ui.offset() + ui.PAGE_ROWS], index.link)
    ui.pager(len(items))


def _summary(index: LineageIndex, lists: dict[str, list[ItemView]]) -> None:
    counts = [ui.tag("span", ui.counted(len(index.events), "event"))]
    for name, items in lists.items():
        if items:
            words = f"{len(items):,} {name}" if name in _OUTCOMES else ui.counted(len(items), name)
            counts += [ui.text(", "), ui.link(words, url_state.here(list=name, page=None))]
    ui.write(
        ui.tag("span", *counts, style="heading"),
        ui.tag("span", "cut short", style="mark warning") if any(each.truncated for each in index.lineages) else "",
        ui.link("Show every path", url_state.here(path=None, open=None)) if url_state.get("path") else "",
        ui.link("Fold again", url_state.here(open=None)) if url_state.get("open") else "",
        _one_state(index) if index.question["event"] else ui.tag("span", _LEGEND, style="faint"),
        style="row",
    )


def _one_state(index: LineageIndex) -> ui.Html:
    """Says that the lineage keeps to what one event wrote, and leads to that of all states."""
    start = index.items[index.starts[0]]
    what = "Only the state" if len(index.starts) == 1 else f"Only the {len(index.starts):,} states"
    when = f" at {ui.clock(start.time)}" if start.time else ""
    words = f"{what} that {ui.short(start.component_name or 'one event')} wrote{when}"
    if impact := next((each for each in index.lineages if each.direction == "impact"), None):
        words += f", which reached {ui.counted(len(impact.items) - len(index.starts), 'other item')}"
    whole = ui.link("Show all its states", starting(start.id, None)) if len(index.starts) == 1 else ""
    return ui.tag("span", f"{words}. ", whole)


def _downloads(warehouse: Warehouse, svg: str, question: dict[str, Any]) -> None:
    def export(format: str) -> bytes:
        warehouse.export(out := io.BytesIO(), format=format, **question)
        return out.getvalue()

    button = partial(st.download_button, on_click="ignore", width="stretch")
    with st.popover("Download", icon=":material/download:"):
        button("SVG, as drawn", unless_erased(warehouse, lambda: svg), "lineage.svg", "image/svg+xml")
        button("CSV", partial(export, "csv"), "lineage.csv", "text/csv")
        button("PROV-JSON", partial(export, "prov-json"), "lineage.json", "application/json")
        button("PROV-N", partial(export, "prov-n"), "lineage.provn", "text/provenance-notation")


PAGE = Page("Lineage", "lineage", "account_tree", 30, show)
