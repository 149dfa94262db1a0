"""What a warehouse knows by name: its components, pipelines and event types, and its latest items.

Those that list names read the graph as it stands. Call `prepare` first to catch it up.
"""

from collections.abc import Sequence
from typing import NamedTuple

from provhouse.graph.rows import WRITE
from provhouse.query.component_names import ComponentNames
from provhouse.query.context import QueryContext
from provhouse.query.flow_history import FlowHistory
from provhouse.query.frames.resolver import row_graph
from provhouse.results import ItemView
from provhouse.stores import Stores

_LATEST_EVENTS = 20
_ITEMS_OF_AN_EVENT = 3


class EventItems(NamedTuple):
    """The ids of the items that one event read, wrote and ended."""

    read: list[str]
    wrote: list[str]
    ended: list[str]


def prepare(stores: Stores) -> None:
    """Catch up a graph that is a little behind, as a question does. Raises `StoreError` if a store cannot be used."""
    stores.context()


def component_labels(stores: Stores) -> dict[str, str]:
    """What to call each component, by id, so that those of one name are told apart."""
    components = stores.graph.components()
    names = ComponentNames(components, FlowHistory(stores.ledger), stores.ledger)
    return {id: names.label(id) for id in components}


def pipelines(stores: Stores) -> list[str]:
    """The pipelines that events name, sorted."""
    return sorted({pipeline for _, _, _, pipeline, _ in stores.graph.rows("volumes") if pipeline})


def event_types(stores: Stores) -> list[str]:
    """The types of event that occur, sorted."""
    return sorted(stores.graph.column("event_types"))


def has_frames(stores: Stores) -> bool:
    """Whether a pandas run is stored."""
    return row_graph(stores.context()) is not None


def resolve_item(stores: Stores, text: str) -> str:
    """The item with this id, or the only one whose id starts so. Raises `NotFoundError` otherwise."""
    return stores.context().resolve(text)


def latest_items(stores: Stores, limit: int) -> list[ItemView]:
    """A few outputs of each of the latest events, as they are now. One wide event does not fill the list."""
    context = stores.context()
    positions = context.graph.column("latest", limit=_LATEST_EVENTS)
    written = context.graph.links(positions, WRITE)
    ids = dict.fromkeys(link.item for position in positions for link in written[position][:_ITEMS_OF_AN_EVENT])
    return _latest_states(context, list(ids)[:limit])


def items(stores: Stores, ids: Sequence[str]) -> list[ItemView]:
    """The items with these ids, as they are now."""
    return _latest_states(stores.context(), ids)


def event_items(stores: Stores, event: str) -> EventItems | None:
    """All that an event's source says it touched. `None` for an event that is worked out, such as that of a row."""
    context = stores.context()
    position = min((entry.position for entry in context.ledger.with_keys([event])), default=None)
    if position is None:
        return None
    context.contents.load([position])
    stated = context.contents.events[position].event
    return EventItems([read.item for read in stated.reads], [write.item for write in stated.writes], [*stated.ends])


def _latest_states(context: QueryContext, ids: Sequence[str]) -> list[ItemView]:
    timelines = context.windows.timelines(ids)
    return context.item_views([(id, line, line.last_write(len(line.item_events))) for id, line in timelines.items()])
