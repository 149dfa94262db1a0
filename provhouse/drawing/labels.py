"""Turns the shown steps and the folds of a lineage into labelled nodes and links."""

import re
from collections import Counter
from collections.abc import Sequence

from provhouse._util import text
from provhouse.results import EventView, ItemView, Lineage

from .collapse import CollapsedFlow, Fold
from .fans import WIDEST_FAN
from .picture import Arrow, ClickTarget, Node, Picture
from .state_names import StateName, state_names
from .versions import ROOT, Flow, FlowNode, unroll

_TIME = re.compile(r"(.{10})T(.{8}(?:\.\d+)?)(.*)")
_ADDRESS = re.compile(r"(?P<place>[\w+.-]+://[^#]*/)(?P<last>[^/#]+/?(#.*)?)")
"""The addresses in one lineage mostly differ in their last part, so that is the label."""
_ONE_LINE = 34
"""If an event's type and time have more characters together, each gets a line, so that the time is not cut."""
_TROUBLES = {"lost", "lost later", "held"}
_MARK_WORDS = {"gap": "gap", "failed": "failed event", "origin": "origin"}


def picture(lineages: Sequence[Lineage], opened: Sequence[str], path: str | None, still: bool = False) -> Picture:
    """The picture of these lineages. For `opened`, `path` and `still`, see `provhouse.drawing.svg`."""
    flow = unroll(lineages)
    collapsed = CollapsedFlow(flow, opened, path, still)
    nodes = []
    clicks = {}
    node_of = {}
    shown = sorted(collapsed.shown.keys() - {ROOT})
    names = state_names(flow, lineages, shown)
    for number in shown:
        name = f"n{number}"
        step = flow.steps[number]
        if isinstance(step.about, EventView):
            nodes.append(_event_node(name, step.about, _badge(step)))
            clicks[name] = ClickTarget("event", step.about.id)
        else:
            nodes.append(_item_node(name, step.about, step, names[number]))
            clicks[name] = ClickTarget("item", step.about.id)
        node_of[number] = name
    is_whole = not any(each.truncated for each in lineages)
    for fold in collapsed.folds:
        nodes.append(_fold_node(fold, flow, is_whole))
        clicks[fold.id] = ClickTarget("fold", fold.id)
        node_of |= dict.fromkeys(fold.steps, fold.id)
    notes = [] if is_whole else ["Cut short by a limit or a depth: there is more."]
    if path is not None:
        notes.append("One path only.")
    question = " and ".join(each.direction for each in lineages).capitalize()
    if not nodes:
        notes.append("Nothing to draw.")
    return Picture(
        f"{question} of {lineages[0].start}" if lineages[0].start else "Lineage",
        nodes,
        _links(collapsed, node_of),
        clicks,
        notes,
        {f"n{number}": writer for number in collapsed.shown if (writer := flow.steps[number].written_by)},
    )


def _links(collapsed: CollapsedFlow, node_of: dict[int, str]) -> list[Arrow]:
    flow = collapsed.flow
    labels = dict[tuple[str, str], str]()
    place = {step: at for at, step in enumerate(collapsed.path or ())}
    for source, name in node_of.items():
        for target in flow.after[source]:
            if node_of.get(target, name) != name and (not place or abs(place[source] - place[target]) == 1):
                pair = name, node_of[target]
                labels[pair] = labels.get(pair) or flow.labels.get((source, target), "")
    # A hand-over's address stands in the event at each end of its arrow.
    return [Arrow(*pair, label.partition(" through ")[0], dashed=bool(label)) for pair, label in labels.items()]


def _badge(step: FlowNode) -> str | None:
    return " · ".join(step.marks) or None


def _item_node(name: str, item: ItemView, step: FlowNode, called: StateName) -> Node:
    short = text.short(item.id)
    label = called.then or short
    place = ""
    if not called.then and (address := _ADDRESS.fullmatch(item.id)):
        label = address["last"]
        place = address["place"]
    facts = [item.kind, short if called.then and label != short else None, "as rewritten" if step.again else None]
    details = [
        place,
        " · ".join(filter(None, facts)),
        f"later {called.later}" if called.later else "",
        "earlier history is missing" if "gap" in step.marks else "",
    ]
    if item.outcome and item.outcome.component_name and not _TROUBLES.isdisjoint(step.marks):
        details.append(f"{item.outcome.kind} at {text.short(item.outcome.component_name)}")
    tooltip = "\n".join(dict.fromkeys(filter(None, (called.then, item.id))))
    return Node(name, label, tuple(filter(None, details)), "pill", _badge(step), tooltip)


def _event_node(name: str, event: EventView, badge: str | None) -> Node:
    when = _TIME.fullmatch(event.time or "")
    changed = list(dict.fromkeys(key for changes in event.changes.values() for key in changes))
    more = f" +{len(changed) - 2:,}" if len(changed) > 2 else ""
    what = "content erased" if event.erased else event.uri or (f"Δ {', '.join(changed[:2])}{more}" if changed else "")
    if badge and "lost here" in badge:
        what = event.details or what
    clock = f"{when[1]} {when[2]}{when[3]}" if when else None
    kind = "" if event.type == event.component_name else event.type
    fits = len(kind) + len(clock or "") <= _ONE_LINE
    heading = [" · ".join(filter(None, (kind, clock)))] if fits else [kind, clock]
    details = filter(None, (*heading, what))
    component = event.component_label or event.component_name
    tooltip = filter(None, (component, event.type, event.time, event.uri, event.details))
    return Node(name, text.short(component), tuple(details), "box", badge, "\n".join(tooltip))


def _fold_node(fold: Fold, flow: Flow, is_whole: bool) -> Node:
    steps = [flow.steps[number] for number in fold.steps]
    items = len({step.about.id for step in steps if isinstance(step.about, ItemView)})
    components = Counter(
        step.about.component_label or step.about.component_name for step in steps if isinstance(step.about, EventView)
    )
    marks = Counter(mark for step in steps for mark in step.marks)
    counts = {"item": items, "event": components.total()}
    details = [", ".join(text.counted(marks[mark], word) for mark, word in _MARK_WORDS.items() if marks[mark])]
    label = ", ".join(text.counted(count, word) for word, count in counts.items() if count)
    if fold.siblings > WIDEST_FAN // 2 and fold.siblings < len(steps):
        details.insert(0, label)
        label = f"{fold.siblings:,} more branches"
    details.append(", ".join(text.short(name) for name, _ in components.most_common(3)))
    badge = " · ".join(f"{marks[kind]:,} {kind}" for kind in ("lost", "held", "discarded") if marks[kind]) or None
    if fold.is_sound and is_whole and not badge:
        badge = "none lost"
    return Node(fold.id, f"+ {label}", tuple(filter(None, details)), "stack", badge, "Folded: open it to see more")
