"""What an item was called in each drawn state. A lineage lists an item under one name, but events may rename it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from provhouse._util import text
from provhouse.graph.batch import NAMES, as_text
from provhouse.results import EventView, ItemView, Lineage

from .versions import Flow


class StateName(NamedTuple):
    """An item's name in one state, and the last that it got afterwards, if that is another."""

    then: str | None
    later: str | None = None


class _Rename(NamedTuple):
    step: int
    event: str
    before: str | None
    after: str | None


def state_names(flow: Flow, lineages: Sequence[Lineage], steps: Iterable[int]) -> dict[int, StateName]:
    """The name of each of these steps that is a state of an item."""
    states = {number: about for number in steps if isinstance(about := flow.steps[number].about, ItemView)}
    renames = _renames(flow, lineages, states.values())
    return {
        number: _name(item, number, flow.steps[number].written_by, renames[item.id]) for number, item in states.items()
    }


def _renames(flow: Flow, lineages: Sequence[Lineage], items: Iterable[ItemView]) -> dict[str, list[_Rename]]:
    keys = {item.id: key for item in items if (key := _naming_attribute(item))}
    step_of = {step.about.id: number for number, step in enumerate(flow.steps) if isinstance(step.about, EventView)}
    found = defaultdict[str, list[_Rename]](list)
    for event in (event for lineage in lineages for event in lineage.events):
        for item in event.changes.keys() & keys.keys():
            if change := event.changes[item].get(keys[item]):
                found[item].append(_Rename(step_of[event.id], event.id, _shown(change.before), _shown(change.after)))
    return found


def _naming_attribute(item: ItemView) -> str | None:
    """`None` for an item that `[rules] labels` names, since those labels are chosen to stay with a record."""
    key = next((key for key in NAMES if key in item.attributes), None)
    return key if key and as_text(item.attributes[key]) == item.name else None


def _shown(name: object) -> str | None:
    """NiFi names a FlowFile after its first ancestor's UUID, which would make all its descendants look alike."""
    return None if name is None or text.is_uuid(as_text(name)) else as_text(name)


def _name(item: ItemView, step: int, written_by: str | None, renames: list[_Rename]) -> StateName:
    in_order = sorted(renames, key=lambda each: each.step)
    earlier = [each for each in in_order if each.step < step]
    later = [each for each in in_order if each.step > step]
    listed = _shown(item.name)
    last = later[-1].after if later else None
    if earlier and earlier[-1].event == written_by:
        then = earlier[-1].after
    elif later:
        # NiFi may show what a fork's child inherited as set by its next event.
        then = later[0].before or later[0].after
    elif any(each.before == listed for each in earlier):
        # A backtrack lists an origin under the name that it came with.
        then = earlier[-1].after
    else:
        then = listed
    return StateName(then, last if last != then else None) if then else StateName(last)
