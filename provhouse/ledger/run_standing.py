"""Works out from an event's entries how its run stands, for the columns to choose by and for `runs` to show."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from provhouse.formats import frame_items
from provhouse.formats.openlineage import Message
from provhouse.formats.openlineage_history import parent_of
from provhouse.formats.openlineage_runs import UsedDatasets
from provhouse.ledger import merge
from provhouse.ledger.entries import Entry
from provhouse.model import Event

RunStatus = Literal["running", "completed", "failed", "aborted", "unknown"]
ENDINGS: dict[str, RunStatus] = {"FAIL": "failed", "ABORT": "aborted", "COMPLETE": "completed"}
"""OpenLineage's event types that end a run. Of several in one run, the first of these counts."""


class RunMessage(NamedTuple):
    """One OpenLineage message of a run."""

    type: str
    time: int | None
    message: Message
    used: UsedDatasets


class Standing(NamedTuple):
    """A run's status, and the id of the run that started it."""

    status: RunStatus
    parent: str | None = None


def standing(entries: Sequence[Entry], event: Event) -> Standing:
    """Of the `event` that the entries merge into. Any event counts as a run."""
    if event.operation == frame_items.RUN_OPERATION and all(entry.part != frame_items.RUN_END for entry in entries):
        return Standing("running")
    if not entries[0].key.startswith("openlineage:"):
        return Standing("failed" if event.failed else "completed")
    types = set()
    parent = None
    for each in messages(entries):
        types.add(each and each.type)
        if each and (found := parent_of(each.message)):
            parent = found.run.run_id.lower()
    ending = next((ENDINGS[each] for each in ENDINGS if each in types), None)
    if event.failed and ending != "aborted":
        return Standing("failed", parent)
    return Standing(ending or ("unknown" if None in types else "running"), parent)


def messages(entries: Sequence[Entry]) -> Iterator[RunMessage | None]:
    """A run's messages in order; `None` for one that was erased, or of which a rule of the settings took a part."""
    for entry, event in merge.records(entries):
        raw = next((each.raw for each in entry.open_contents() if each and each.item is None), None)
        try:
            message = msgspec.convert(raw, Message, strict=False)
            used = msgspec.convert(raw, UsedDatasets, strict=False)
        except msgspec.ValidationError:
            yield None
        else:
            yield RunMessage((message.event_type or "").strip().upper(), event.time, message, used)
