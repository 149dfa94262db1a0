"""Items and their attributes, as tables."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from provhouse._util.values import differing
from provhouse.analysis.business_keys import is_bookkeeping, sounds_like_a_key
from provhouse.results import Changed, Departure, Gone, ItemView

from . import figures, ui, url_state

_MOST_ATTRIBUTES = 300
_SAID_ALREADY = ("filename", "name", "uuid")
"""A row starts with its item's name and id."""


def items(
    found: Sequence[ItemView], link: Callable[[ItemView], ui.Html] | None = None, **view: url_state.Value
) -> None:
    """Show a table of items. Unless `link` is given, each leads to its lineage, with `view` added to the address."""
    variety = _variety(found)
    has_outcomes = any(item.outcome for item in found)
    rows = []
    for item in found:
        name, *rest = _describe(item, **view)
        if has_outcomes:
            rest.append(figures.outcome(item.outcome))
        rows.append([link(item) if link else name, *rest, _attributes(item.attributes, variety)])
    ui.table(
        ["Item", "Last written", "By", *["Outcome"] * has_outcomes, "Attributes"],
        rows,
        "wide" + " outcomes" * has_outcomes,
    )


def changed(found: Sequence[Changed], **view: url_state.Value) -> None:
    """Show a table of items with the attributes that differ between before and after."""
    rows = []
    for item in found:
        pairs = differing(item.before, item.after)
        listing = changes(pairs, existed=True) if pairs else ui.tag("i", "none", style="faint")
        rows.append([*_describe(item, **view), listing])
    ui.table(["Item", "Last written", "By", "Attributes changed"], rows, "wide")


def gone(found: Sequence[Gone], **view: url_state.Value) -> None:
    """Show a table of items that are no longer held, with when each left and by what."""
    variety = _variety(found)
    rows = []
    for item in found:
        left = [ui.when(item.left.time), _departure(item.id, item.left)] if item.left else ["", ""]
        rows.append([ui.item_link(item.id, item.name, **view), *left, _attributes(item.attributes, variety)])
    ui.table(["Item", "Left", "How", "Attributes"], rows, "wide")


def _departure(item: str, left: Departure) -> ui.Html:
    event = url_state.to("lineage", item=item, node=f"event:{quote(left.event, safe=':/')}")
    return ui.tag("span", "ended by " if left.ended else "moved on to ", ui.link(ui.short(left.component_name), event))


def attribute_lines(found: Sequence[ItemView]) -> dict[str, ui.Html]:
    """Each item's attributes as `items` shows them, by id."""
    variety = _variety(found)
    return {item.id: _attributes(item.attributes, variety) for item in found}


def _variety(found: Sequence[ItemView]) -> Counter[str]:
    """How many different values each attribute has among these items."""
    seen = {(name, ui.as_words(value)) for item in found for name, value in item.attributes.items()}
    return Counter(name for name, _ in seen)


def _describe(item: ItemView, **view: url_state.Value) -> list[Any]:
    return [ui.item_link(item.id, item.name, **view), ui.when(item.time), ui.short(item.component_name or "")]


def _attributes(values: Mapping[str, Any], variety: Counter[str]) -> ui.Html:
    """One line, which opens to show them all. It starts with those that tell the rows apart."""
    if not values:
        return ui.Html()

    def rank(name: str) -> tuple[bool, bool, int, bool]:
        return name in _SAID_ALREADY, is_bookkeeping(name), -variety[name], not sounds_like_a_key(name)

    names = sorted(values, key=rank)
    line = ", ".join(f"{name[:40]}={ui.as_words(values[name])[:40]}" for name in names[:8])
    return ui.tag("details", ui.tag("summary", line), listed(values), style="folded")


def listed(values: Mapping[str, Any]) -> ui.Html:
    """Attributes as a definition list, by name. A very long list is cut, and says so."""
    names = sorted(values)[:_MOST_ATTRIBUTES]
    pairs = (part for name in names for part in (_name(name), ui.tag("dd", value(values[name]))))
    more = [ui.tag("dt", f"and {len(values) - len(names):,} more")] if len(names) < len(values) else []
    return ui.tag("dl", *pairs, *more, style="facts")


def _name(name: str) -> ui.Html:
    return ui.tag("dt", ui.breakable(name))


def value(given: Any) -> ui.Html:
    """An attribute's value, with a word in place of one that is missing or empty."""
    if given is None or given == "":
        return ui.tag("i", "not set" if given is None else "empty", style="faint")
    return ui.text(given)


def changes(before_and_after: Mapping[str, tuple[Any, Any]], existed: bool = False) -> ui.Html:
    """Each attribute's old value, struck out, and its new one. Of an item that `existed`, also that there was none."""
    lines = []
    for name in sorted(before_and_after)[:_MOST_ATTRIBUTES]:
        before, after = before_and_after[name]
        if None not in (before, after) and ui.as_words(before) == ui.as_words(after):
            # Only quotes tell 1 from "1".
            before, after = (json.dumps(each, ensure_ascii=False) for each in (before, after))
        old = value(before) if before is None else ui.tag("s", value(before), style="faint")
        was = [old, " → "] if existed or before is not None else []
        lines += [_name(name), ui.tag("dd", *was, ui.tag("i", "removed") if after is None else value(after))]
    more = len(before_and_after) - _MOST_ATTRIBUTES
    return ui.tag("dl", *lines, ui.tag("dt", f"and {more:,} more") if more > 0 else "", style="facts")
