"""The panel beside a lineage for one state of an item."""

from functools import partial
from typing import Any

from provhouse.errors import NotFoundError
from provhouse.results import EventView, ItemView, Lineage
from provhouse.warehouse import Warehouse

from ..cli.outcome_text import outcome_line
from . import item_tables, panel_parts, ui, url_state
from .lineage_index import MOST_ITEMS, LineageIndex, selecting, starting

_MOST_EVENTS = 30
_OUTCOME_STYLES = {"lost": "error", "held": "warning", "delivered": "success"}


def show(warehouse: Warehouse, index: LineageIndex, item: ItemView, write: EventView | None) -> None:
    """Show the item as the event `write` left it or, if the lineage holds no write of it, as it is listed there."""
    writes = index.writes(item.id)
    state = _as_written(warehouse, item.id, write.id) if write else None
    event = write.id if write and state else None
    state = state or item
    _heading(index, item, state.name or item.name)
    ui.write(
        _own_lineage(index, item.id, write if event else None),
        "" if index.starts == [item.id] else panel_parts.only_path(f"{item.id}@{event}" if event else item.id),
        panel_parts.state_then(state.time),
        ui.link("Reconcile", url_state.to("reconcile", item=item.id), "button"),
        ui.link("Compare", url_state.to("compare", a=item.id), "button"),
        style="row",
    )
    ui.facts(
        {
            "Id": item.id,
            "Kind": state.kind,
            "State": _steps(item.id, writes, write) if write and event and len(writes) > 1 else None,
            "Written": state.time and ui.when(state.time),
            "By": state.component_name,
            "Location": state.location and "{}, {}".format(*state.location),
            "Outcome": item.outcome and outcome_line(item.outcome),
            **_beginnings(warehouse, index, item.id, event),
        }
    )
    panel_parts.section("Attributes", item_tables.listed(state.attributes) if state.attributes else "None")
    _events(index, item.id)


def _as_written(warehouse: Warehouse, item: str, event: str) -> ItemView | None:
    """`None` for a write that is only inferred, such as that of a folder by a send."""
    ask = partial(warehouse.backtrack, item, event=event, depth=0)
    try:
        return ui.remembered(warehouse, "item-state", (item, event), ask).items[0]
    except NotFoundError:
        return None


def _own_lineage(index: LineageIndex, item: str, write: EventView | None) -> ui.Html:
    """The button that starts a lineage at this state, unless this lineage does."""
    is_start = index.starts == [item]
    if is_start and (not write or write.id == index.question["event"] or len(index.writes(item)) < 2):
        return ui.Html()
    if write and not url_state.get("written_by"):
        write = index.before_forks(item, write)
    words = "Only this state" if is_start else "Its own lineage"
    return ui.link(words, starting(item, write.id if write else None), "button")


def _heading(index: LineageIndex, item: ItemView, name: str | None) -> None:
    marks = {"item": ""}
    if item.id in index.origins:
        marks["origin"] = "success"
    if item.id in index.gaps:
        marks["gap"] = "warning"
    if item.outcome and item.outcome.kind in _OUTCOME_STYLES:
        marks[item.outcome.kind] = _OUTCOME_STYLES[item.outcome.kind]
    title = ui.tag("span", ui.breakable(ui.short(ui.called(item.id, name))), style="title")
    ui.write(title, *(ui.tag("span", word, style=f"mark {style}") for word, style in marks.items()), style="row")
    if item.id in index.gaps:
        ui.notice(
            "This item's earlier history is not in the warehouse, so it may not be where the data began.", "warning"
        )


def _steps(item: str, writes: list[EventView], shown: EventView) -> ui.Html:
    """Which of the item's states this is, with links to the others."""
    place = writes.index(shown)
    others = {"first": 0, "earlier": place - 1, "later": place + 1, "last": len(writes) - 1}
    links = (
        ui.link(word, selecting("item", item, writes[other].id))
        for word, other in others.items()
        if other != place and 0 <= other < len(writes)
        if word in ("earlier", "later") or abs(other - place) > 1
    )
    return ui.tag("div", ui.tag("span", f"{place + 1:,} of {len(writes):,} here"), *links, style="row")


def _beginnings(warehouse: Warehouse, index: LineageIndex, item: str, event: str | None) -> dict[str, ui.Html | None]:
    """The origins and gaps of one state of a start item. The page's own may be those of other items and states too."""
    if not index.backtrack or item not in index.starts:
        return {}
    own: Lineage = index.backtrack
    last_write = next((each.id for each in reversed(own.events) if item in each.outputs), None)
    if len(index.starts) > 1 or event != last_write:
        question: dict[str, Any] = index.question | {"item": item, "event": event}
        ask = partial(warehouse.backtrack, **question, limit=MOST_ITEMS, attributes=False)
        own = ui.remembered(warehouse, "item-origins", question, ask)
    found = {}
    for noun, ids in (("origin", own.origins), ("gap", own.gaps)):
        others = [id for id in ids if id != item]
        links = [index.link(ItemView(id)) for id in others[: panel_parts.MOST_LISTED]]
        found[f"{noun.capitalize()}s"] = panel_parts.lines(links, len(others), starting(item, event, list=noun))
    return found


def _events(index: LineageIndex, item: str) -> None:
    touching = {
        event.id
        for each in index.lineages
        for event in each.events
        if item in event.outputs or item in event.ends or item in event.inputs
    }
    shown = [event for id, event in index.events.items() if id in touching][:_MOST_EVENTS]
    links = [
        ui.link(" · ".join(dict.fromkeys((event.type, ui.short(event.component_name)))), selecting("event", event.id))
        for event in shown
    ]
    if links:
        panel_parts.section("Its events in this lineage", panel_parts.lines(links, len(touching)))
