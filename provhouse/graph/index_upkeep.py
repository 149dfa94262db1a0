"""Works out what a batch changes in the side index. A store asks for this under its write lock."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from operator import itemgetter

from provhouse.graph import long_histories, resting_items
from provhouse.graph.base import Graph, chunks
from provhouse.graph.batch import GraphBatch
from provhouse.graph.item_lifetime import ItemLifetime
from provhouse.graph.long_histories import HEADS, LONG, Lane, LongHistory, Mention
from provhouse.graph.resting_items import RESTLESS
from provhouse.graph.rows import READ, Cursor
from provhouse.graph.side_index import COUNTS, LONGEST_TEXT, IndexChanges, IndexEdit, SideIndex, under
from provhouse.ledger.base import PAGE_ENTRIES
from provhouse.ledger.entries import Entry
from provhouse.model import Event

EntriesOf = Callable[[Collection[int]], list[Entry]]
"""Gives the entries of the events at some positions, as the graph has taken them and less what is erased."""
_MOST_NEW_HISTORIES = 100
"""Tables that one job writes all grow long at once. Those past this number wait for their next event."""


def index_changes(graph: Graph, entries_of: EntriesOf, batch: GraphBatch, known: Collection[str]) -> IndexChanges:
    """The changes for a batch, of whose items the graph holds those that are `known`."""
    edit = IndexEdit(SideIndex(graph))
    edit.values.update(batch.summaries)
    former = _by_item(batch)
    histories = {}
    unlisted = {}
    resting = {}
    for some in chunks(list({*known, *former, *batch.forgotten})):
        for item, is_long, span, head in graph.rows("marked_items", items=some, links=LONG):
            if head is not None:
                histories[item] = long_histories.decoded(item, head)
            elif is_long:
                unlisted[item] = LONG
            if span >= RESTLESS:
                resting[item] = span
    if resting:
        changed = {item for _, role, item, _, _ in batch.links if role != READ}
        changed.update(item for _, _, event in batch.former for item in _changed_items(event))
        resting_items.wake(edit, graph, {item: span for item, span in resting.items() if item in changed})
    links = Counter(map(itemgetter(2), batch.links))
    if links and max(links.values()) >= LONG:
        unlisted |= {item: count for item, count in links.items() if count >= LONG and item not in histories}
    fitting = (item for item in unlisted if len(item) <= LONGEST_TEXT)
    new = sorted(fitting, key=lambda item: (-unlisted[item], item))[:_MOST_NEW_HISTORIES]
    for item in histories.keys() & batch.forgotten:
        _list_again(edit, graph, entries_of, histories.pop(item))
    histories.update((item, long_histories.new_history(item)) for item in new)
    if histories:
        added = long_histories.mentions(batch, histories)
        for earlier in stored_mentions(graph, entries_of, new, batch.parts.keys() - batch.extended):
            for item, mentions in earlier.items():
                added[item] += mentions
        for item, history in histories.items():
            long_histories.remove(edit, history, former.get(item, ()))
            long_histories.enter(edit, history, added[item])
            long_histories.note_disorder(edit, history)
            edit.values[HEADS + item] = history.encoded()
    return edit.changes()


def waking(graph: Graph, batch: GraphBatch, known: Collection[str]) -> IndexChanges:
    """Only the changes that wake those of the `known` items whose lifetimes the batch may widen."""
    edit = IndexEdit(SideIndex(graph))
    changed = [item for item in known if batch.items[item] != ItemLifetime()]
    marked = graph.rows("marked_items", items=changed, links=LONG) if changed else ()
    resting_items.wake(edit, graph, {item: span for item, _, span, _ in marked if span >= RESTLESS})
    return edit.changes()


def stored_mentions(
    graph: Graph, entries_of: EntriesOf, items: Collection[str], without: Collection[int] = ()
) -> Iterator[dict[str, list[Mention]]]:
    """In pages, the events that the graph holds of these items."""
    positions = {row.position for history in graph.histories(items, reads=True).values() for row in history}
    for some in chunks(sorted(positions.difference(without)), PAGE_ENTRIES):
        batch = GraphBatch(Cursor(None, 0), Cursor(None, 0))
        batch.add(entries_of(some))
        yield long_histories.mentions(batch, set(items))


def listed_afresh(graph: Graph, entries_of: EntriesOf, history: LongHistory) -> dict[str, int | str | None]:
    """The keys that a history should have, in the lanes that it has. The history is changed to match."""
    edit = IndexEdit(SideIndex(graph))
    for lane in history.lanes:
        lane.events = 0
    for mentions in stored_mentions(graph, entries_of, [history.item]):
        long_histories.enter(edit, history, mentions[history.item])
    for lane, series in zip(history.lanes, history.series(), strict=True):
        if lane.action and lane.action.is_numbered:
            keys = sorted(key for key in edit.values if key.startswith(series))
            lane.is_ordered &= long_histories.ordinals_rise(keys, series)
    return {**edit.values, **edit.added}


def stored_keys(index: SideIndex, history: LongHistory) -> dict[str, int | str | None]:
    """The keys that a history has: its events and their counts."""
    return {key: value for start in ("", COUNTS) for key, value in index.scan(under(start + history.prefix))}


def _list_again(edit: IndexEdit, graph: Graph, entries_of: EntriesOf, history: LongHistory) -> None:
    """After an erasure an event sets fewer attributes, and no digest of their names may stay."""
    stored = stored_keys(edit.index, history)
    wanted = listed_afresh(graph, entries_of, history)
    history.lanes = [lane if lane.events else Lane() for lane in history.lanes]
    edit.values.update(dict.fromkeys(stored.keys() - wanted.keys()))
    edit.values.update(wanted.items() - stored.items())
    edit.values[HEADS + history.item] = history.encoded()


def _by_item(batch: GraphBatch) -> dict[str, list[tuple[int, str, Event]]]:
    """The events that the batch replaces, as they were, by the items that they named."""
    found: dict[str, list[tuple[int, str, Event]]] = {}
    for each in batch.former:
        for item in {*(read.item for read in each[2].reads), *_changed_items(each[2])}:
            found.setdefault(item, []).append(each)
    return found


def _changed_items(event: Event) -> Iterable[str]:
    return [*(write.item for write in event.writes), *event.ends]
