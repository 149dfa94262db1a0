"""What a walk must know about datasets beyond the graph's links.

Some of a dataset's history follows from several events together, which may arrive in any order, so it is worked out
when a question is asked:

- A table's columns are dropped and renamed with it.
- A version number that is used again, after a drop or an overwrite, names a new state.
- An overwritten partition no longer holds what was written to it before.
- An output whose sources are stated comes from those alone, and they may be other outputs of its event.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from provhouse.graph import rows
from provhouse.graph.base import Graph
from provhouse.graph.dataset_flags import FEEDS_OUTPUT, OWN_SOURCES, RENAME_OR_SUBSET, results_used
from provhouse.graph.rows import DERIVES, READ, READS_ITSELF, REPLACES, WRITE, ItemEventRow, LinkRow
from provhouse.model import Event, Write
from provhouse.query.attribute_replay import AttributeReplay
from provhouse.query.lane_reader import Stretch
from provhouse.query.short_tables import ShortTables
from provhouse.query.timeline import SEES_RESULT, Timeline, is_drop
from provhouse.query.windowed_graph import WindowedGraph

_VERSION_KEY = "openlineage-version:"
_ordinal = attrgetter("ordinal")

_History = list[ItemEventRow]


class _Table(NamedTuple):
    """The parts of a table's history that its columns and versions depend on."""

    drops: _History
    restarts: _History
    """Its drops and overwrites, in order of time."""
    writes: dict[int | None, ItemEventRow]
    """By time."""


class DatasetHistory:
    """Completes the histories and narrows the links that one walk fetches."""

    def __init__(self, graph: Graph, contents: AttributeReplay, windows: WindowedGraph | None = None) -> None:
        self._windows = windows
        self._graph = graph
        self._contents = contents
        self._short_tables = ShortTables(graph, contents, windows)
        self._tables: dict[str, _Table] = {}
        self._overwritten: dict[Timeline, dict[int, int]] = {}
        self._has_own_sources: dict[int, bool] = {}
        self._implied_inputs: dict[tuple[int, str], str] = {}
        """For a write that the graph does not hold, by event position and item: the item that it was made from."""
        self._implied_outputs: dict[tuple[int, str], str] = {}
        """For such a read, the item that was made from it."""

    def histories(self, items: Collection[str], reads: bool = False) -> dict[str, _History]:
        """As `Graph.histories`, with the writes, ends and reads that other items' events imply."""
        histories = self._graph.histories(items, reads)
        # NiFi's events, which have ordinals, say nothing of datasets.
        if "#" not in "".join(histories) and None not in map(_ordinal, chain.from_iterable(histories.values())):
            return histories
        if columns := [item for item in histories if "#" in item]:
            self._fetch_tables(column.rpartition("#")[0] for column in columns)
            for row in self._short_tables.reads(columns) if reads else ():
                histories[row.item].append(row)
        return {item: self._completed(item, history, reads) for item, history in histories.items()}

    def inputs(self, write: ItemEventRow, links: Sequence[LinkRow]) -> list[LinkRow] | None:
        """The links that flow into this write, or `None` if those are all of its event's inputs, `links`."""
        if not write.flags & OWN_SOURCES:
            return self._short_tables.inputs(write, links) if write.type == "column" and links else None
        if source := self._implied_inputs.get((write.position, write.item)):
            return [LinkRow(write.position, source, READ, rows.SEES_PAST, None)]
        stated = self._stated(write)
        if stated.sources is None:
            return None
        event = self._event(write.position)
        results = results_used(event, stated)
        sources = set(stated.sources) - results
        # An inferred link may stand for any of the inputs.
        found = [link for link in links if link.item in sources or (link.inferred and sources)]
        return [*found, *(LinkRow(write.position, item, READ, SEES_RESULT, None) for item in sorted(results))]

    def outputs(self, read: ItemEventRow, links: Sequence[LinkRow]) -> list[LinkRow] | None:
        """The links into which this read flows, or `None` if those are all of its event's outputs, `links`."""
        if made := self._implied_outputs.get((read.position, read.item)):
            return [LinkRow(read.position, made, WRITE, REPLACES, None)]
        if read.position not in self._has_own_sources:
            self._has_own_sources[read.position] = any(link.flags & OWN_SOURCES for link in links)
        if not self._has_own_sources[read.position]:
            return None
        event = self._event(read.position)
        fed = set()
        for write in event.writes:
            results = results_used(event, write)
            sources = results if read.flags == SEES_RESULT else set(write.sources or ()) - results
            is_unstated = write.sources is None and read.flags != SEES_RESULT
            is_guessed = read.inferred and read.stored_item == read.item
            if is_unstated or read.stored_item in sources or (is_guessed and sources):
                fed.add(write.item)
        return [link for link in links if link.role == WRITE and link.item in fed]

    def overwritten(self, timeline: Timeline) -> dict[int, int]:
        """For each write whose partitions were all overwritten later: its index, and that of the last overwrite."""
        if not timeline.flags & RENAME_OR_SUBSET:
            return {}
        if timeline not in self._overwritten:
            found = self._overwritten[timeline] = {}
            marked = [index for index in timeline.writes if timeline.item_events[index].flags & RENAME_OR_SUBSET]
            self._contents.load(timeline.item_events[index].position for index in marked)
            next_write: dict[str, int] = {}
            for index in reversed(marked):
                partitions = self._stated(timeline.item_events[index]).subset or ()
                if partitions and all(each in next_write for each in partitions):
                    found[index] = max(next_write[each] for each in partitions)
                next_write.update(dict.fromkeys(partitions, index))
        return self._overwritten[timeline]

    def _completed(self, item: str, history: _History, reads: bool) -> _History:
        implied = self._from_table(item, history, reads) if "#" in item else []
        unnumbered = [row for row in history if row.ordinal is None]
        if not unnumbered and not implied:
            return history
        for row in unnumbered:
            if row.key.startswith(_VERSION_KEY):
                implied += self._reuses(row)
            elif reads and row.role == WRITE and row.flags & FEEDS_OUTPUT:
                implied.append(replace(row, role=READ, flags=SEES_RESULT))
        if narrowed := [row for row in unnumbered if row.role == WRITE and row.flags & OWN_SOURCES]:
            self._contents.load(row.position for row in narrowed)
        for row in narrowed:
            if (sources := self._stated(row).sources) is not None:
                # The graph's flags go by all the event's inputs.
                row.flags &= ~(DERIVES | READS_ITSELF)
                row.flags |= DERIVES * any(each != item for each in sources) | READS_ITSELF * (item in sources)
        return [*history, *implied] if implied else history

    def _from_table(self, column: str, history: _History, reads: bool) -> _History:
        """The drops and renames of a column's table, as the column's own."""
        table, _, name = column.rpartition("#")
        drops = self._tables[table].drops
        implied = [replace(row, item=column) for row in drops]
        for row in drops if reads else ():
            for renamed in (write.item for write in self._event(row.position).writes if write.renames == table):
                self._implied_outputs[row.position, column] = f"{renamed}#{name}"
                implied.append(replace(row, item=column, role=READ, flags=rows.SEES_PAST))
        first_write = min((_time(row) for row in history if row.role == WRITE), default=None)
        for row, old_name in self._renames(table):
            earlier = f"{old_name}#{name}"
            is_added_later = first_write is not None and first_write >= (row.start or 0)
            if not is_added_later or self._is_known(earlier, set()):
                implied.append(self._made_from(replace(row, item=column, kind="column"), earlier))
        return implied

    def _renames(self, table: str) -> list[tuple[ItemEventRow, str]]:
        """The writes that gave a table its name, each with the name that it had before."""
        marked = [row for row in self._tables[table].restarts if row.role == WRITE and row.flags & RENAME_OR_SUBSET]
        self._contents.load(row.position for row in marked)
        return [(row, earlier) for row in marked if (earlier := self._stated(row).renames)]

    def _is_known(self, column: str, seen: set[str]) -> bool:
        """Whether any event names the column, under this name of its table or an earlier one."""
        if column in seen:
            return False
        seen.add(column)
        if self._graph.histories([column], reads=True)[column]:
            return True
        table, _, name = column.rpartition("#")
        self._fetch_tables([table])
        return any(self._is_known(f"{earlier}#{name}", seen) for _, earlier in self._renames(table))

    def _reuses(self, row: ItemEventRow) -> _History:
        """Copies of a version's write, or of its read of the table, for each time that its number was used anew.

        The graph holds one event for a version, at its first mention. The ledger has an entry for every mention.
        """
        version = row.key.removeprefix(_VERSION_KEY)
        name = row.item if row.role == READ else self._graph.links([row.position], READ)[row.position][0].item
        self._fetch_tables([name])
        table = self._tables[name]
        since = row.start
        if since is None or not table.restarts or _time(table.restarts[-1]) <= since:
            return []
        copies = []
        mentions = self._contents.starts_of_parts(row.position)
        if self._windows and len(mentions) > 1:
            self._windows.has_stretch(name, Stretch(since, mentions[-1][0]))
        for time, position in mentions:
            first, last = (bisect_right(table.restarts, each, key=_time) for each in (since, time))
            between = table.restarts[first:last]
            if any(map(is_drop, between)) or (between and self._makes(table.writes.get(time), version)):
                since = time
                copy = replace(row, position=position, time=time, start=time)
                copies.append(copy if row.role == READ else self._made_from(copy, name))
                self._implied_outputs[position, name] = version
        return copies

    def _makes(self, write: ItemEventRow | None, version: str) -> bool:
        """Whether this write gave its table that version."""
        if write is None:
            return False
        self._contents.load([write.position])
        contents = self._contents.events[write.position].contents.get(write.item, ())
        return any(f"{write.item}@{(each.attributes or {}).get('version')}" == version for each in contents)

    def _fetch_tables(self, names: Iterable[str]) -> None:
        if missing := {name for name in names if name not in self._tables}:
            self._tables.update((name, _table(history)) for name, history in self._graph.histories(missing).items())

    def _made_from(self, write: ItemEventRow, source: str) -> ItemEventRow:
        """The write, as a new state that comes from one item alone."""
        self._implied_inputs[write.position, write.item] = source
        return replace(write, flags=REPLACES | DERIVES | OWN_SOURCES)

    def _stated(self, write: ItemEventRow) -> Write:
        """What the ledger says of a write, under whichever name of the item it was made."""
        item = write.stored_item
        return next((each for each in self._event(write.position).writes if each.item == item), Write(item))

    def _event(self, position: int) -> Event:
        self._contents.load([position])
        return self._contents.events[position].event


def _table(history: _History) -> _Table:
    writes = [row for row in history if row.role == WRITE]
    drops = [row for row in history if is_drop(row)]
    restarts = sorted([*drops, *(row for row in writes if row.flags & REPLACES)], key=_time)
    return _Table(drops, restarts, {row.time: row for row in writes})


def _time(row: ItemEventRow) -> int:
    return row.time or 0
