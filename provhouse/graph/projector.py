"""Projects the ledger's entries into a graph, batch by batch, and applies new rules to its history."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from provhouse.errors import StoreError
from provhouse.graph import index_upkeep, part_summaries, rule_set
from provhouse.graph.base import CLEARING, Graph, chunks
from provhouse.graph.batch import GraphBatch
from provhouse.graph.batch_draft import FinishedDraft
from provhouse.graph.earlier_parts import earlier_parts
from provhouse.graph.rows import Cursor
from provhouse.graph.rule_set import AddedRule, RuleSet
from provhouse.ledger import merge
from provhouse.ledger.base import PAGE_ENTRIES, Ledger
from provhouse.ledger.corrections import corrected
from provhouse.ledger.entries import Entry
from provhouse.model import Content, Event, Rule

BATCH_ENTRIES = 2500
"""With twice as many, Neo4j spends three times as long on garbage collection for each."""
CANNOT_ADVANCE = "the graph cannot advance"
"""Starts the warning about a graph that answers, but does not take the ledger's next entries."""
_FEWEST_PREPARED = 1000
"""Fewer entries wait for others, and share a batch with them."""
_RECENT_BYTES = 48 * 2**20
_OWN_BATCH_TYPES = ("rule", "erasure")
"""Entries of these types act on all that came before them, so each is a batch of its own."""


class _RecentEntries(NamedTuple):
    """Entries with consecutive positions."""

    entries: Sequence[Entry]
    size: int
    batch: GraphBatch | None
    """Made ahead, under `rules`."""
    rules: list[Rule]


class _RuleEntries(NamedTuple):
    """The ledger's rule entries up to a position."""

    position: int
    entries: list[Entry]


class Projector:
    """Keeps one graph up with one ledger.

    Several processes may project at once: the graph takes a batch only if its cursor is still where the batch starts,
    and the loser reads the cursor again.
    """

    def __init__(self, ledger: Ledger, graph: Graph, wanted: Sequence[Rule] = ()) -> None:
        self.ledger = ledger
        self.graph = graph
        self.wanted = wanted
        """The rules in the settings of this process."""
        self.when_idle: Callable[[], None] = lambda: None
        """Work that would slow an import. A process does it once it has had no entries for a while."""
        self._last_rules: list[Rule] = []
        self._recent: deque[_RecentEntries] = deque()
        self._rules = _RuleEntries(-1, [])
        self._step_lock = threading.Lock()
        self._recent_lock = threading.Lock()

    def remember(self, entries: Sequence[Entry], draft: FinishedDraft | None = None) -> None:
        """Keep entries that were just stored, so that they need not be read back. `draft` is of the first of them."""
        contents = chain.from_iterable(map(attrgetter("contents"), entries))
        size = sum(map(len, chain(map(attrgetter("structure"), entries), contents)))
        with self._recent_lock:
            has_room = sum(run.size for run in self._recent) < _RECENT_BYTES and len(self._recent) < 1000
        if has_room:
            rules = self._last_rules
            run = _RecentEntries(entries, size, self._prepare_batch(entries, rules, draft), rules)
            with self._recent_lock:
                self._recent.append(run)

    def expected_rules(self) -> list[Rule]:
        """The rules that new entries will be projected under, unless other settings have given the graph more."""
        return [*rule_set.recorded(self.ledger.with_prefix("rule:")), *self.wanted]

    def forget_recent(self) -> None:
        """Drop the entries that `remember` kept."""
        with self._recent_lock:
            self._recent.clear()

    def cursor(self) -> Cursor:
        """The graph's cursor. Raises `StoreError` if the graph is being rebuilt, damaged, or of another ledger."""
        return self._checked(self._upgraded_cursor())

    def _upgraded_cursor(self) -> Cursor:
        """A graph of an older format is emptied here, and is then simply behind the ledger."""
        cursor = self.graph.cursor()
        if self.graph.is_outdated and cursor.ledger in (None, CLEARING, self.ledger.id):
            self.graph.upgrade()
            return self.graph.cursor()
        return cursor

    def _checked(self, cursor: Cursor) -> Cursor:
        if cursor.ledger == CLEARING:
            raise StoreError("the graph is being rebuilt; if that was interrupted, run `provhouse rebuild` again")
        if not isinstance(cursor.position, int) or cursor.position < 0 or (cursor.position and not cursor.ledger):
            raise StoreError(f"the cursor of the graph at {self.graph.location} is damaged; run `provhouse rebuild`")
        if cursor.ledger not in (None, self.ledger.id):
            raise StoreError(
                f"the graph at {self.graph.location} was made from another ledger than {self.ledger.location}; "
                "check the settings, or replace the graph with `provhouse rebuild`"
            )
        return cursor

    def catch_up(self, until: int | None = None, on_progress: Callable[[int, int], None] | None = None) -> None:
        """Apply batches up to a position, by default the ledger's end. `on_progress` gets the position and the goal."""
        until = self.ledger.size() if until is None else until
        while (position := self.step(until)) < until:
            if on_progress:
                on_progress(position, until)

    def step(self, until: int) -> int:
        """Apply one batch, unless the graph has reached `until`. Returns its position."""
        with self._step_lock:
            if (cursor := self._upgraded_cursor()).ledger == CLEARING:
                self.graph.finish_clearing()
                cursor = self.graph.cursor()
            self._checked(cursor)
            if cursor.position >= until:
                return cursor.position
            rules = self._add_wanted(cursor.position)
            if rules.incomplete and not cursor.position:
                # With no history yet this costs nothing, and it spares the first question a scan.
                self.apply_rules(0)
                rules = self.rule_set(0)
            self._last_rules = rules.in_force
            entries, batch = self._take_recent(cursor, rules.in_force)
            if not (entries := entries or self.ledger.page(cursor.position, until)):
                raise StoreError(f"ledger entry {cursor.position + 1} is missing; run `provhouse verify`")
            batch = batch or self._batch(cursor, entries, rules)
            if not batch or not self._apply(batch, rules):
                return cursor.position
            if self._rules.position == cursor.position and entries[0].type != "rule":
                self._rules = _RuleEntries(batch.until.position, self._rules.entries)
            return batch.until.position

    def rules(self, position: int) -> list[Rule]:
        """The rules that hold for all history in the graph, whose cursor is at this position."""
        return self.rule_set(position).complete

    def rule_set(self, position: int) -> RuleSet:
        """All the graph's rules at this position, including those not yet applied to older history."""
        known = self._rules
        if known.position != position:
            entries = self.ledger.with_prefix("rule:")
            known = _RuleEntries(position, [entry for entry in entries if entry.position <= position])
            self._rules = known
        return RuleSet(self.graph.rules(), self.ledger.id, known.entries)

    def apply_rules(self, position: int) -> None:
        """Give the graph the settings' rules, and apply every new rule to its history. The ledger is only read."""
        while (rules := self._add_wanted(position)).incomplete:
            rule = rules.incomplete[0]
            cursor = self.cursor()
            is_current = self.rule_set(cursor.position).incomplete == rules.incomplete
            if is_current and self._backfill(rule, cursor, rules):
                added = [replace(each, complete=True) if each.rule == rule else each for each in rules.added]
                self.graph.set_rules(rules.stored, rule_set.encode(added))
            position = self.cursor().position

    def apply(self, batch: GraphBatch) -> bool:
        """As `Graph.apply`, and keeps the side index up with the batch."""
        entries_of = self.entries_reader(batch.after.position, batch.until.position)
        batch.index_changes = partial(index_upkeep.index_changes, self.graph, entries_of, batch)
        batch.waking = partial(index_upkeep.waking, self.graph, batch)
        try:
            return self.graph.apply(batch)
        finally:
            # The batch would refer to itself, and so outlive its use.
            batch.index_changes = None
            batch.waking = None

    def entries_reader(self, taken: int, erased_until: int) -> index_upkeep.EntriesOf:
        """Reads the corrected entries of events up to one position, less what was erased up to another."""
        erased = cache(lambda: self._erased(erased_until))

        def entries_of(positions: Collection[int]) -> list[Entry]:
            stored = [entry for entry in self.ledger.entries_for_events(positions) if entry.position <= taken]
            return [replace(it, opened=_unerased_contents(it, erased())) for it in corrected(self.ledger, stored)]

        return entries_of

    def _add_wanted(self, position: int) -> RuleSet:
        while True:
            rules = self.rule_set(position)
            new = [rule for rule in self.wanted if rule not in rules.in_force]
            if not new:
                return rules
            added = [AddedRule(rule, self.ledger.id, self.ledger.size()) for rule in new]
            self.graph.set_rules(rules.stored, rule_set.encode([*rules.added, *added]))

    def _apply(self, batch: GraphBatch, rules: RuleSet) -> bool:
        batch.made_under = rules.stored
        return self.apply(batch)

    def _prepare_batch(
        self, entries: Sequence[Entry], rules: list[Rule], draft: FinishedDraft | None
    ) -> GraphBatch | None:
        """Make a large batch in the writer's thread, while the graph takes the last, if it needs no look-up."""
        if len(entries) < _FEWEST_PREPARED or any(entry.of or entry.type in _OWN_BATCH_TYPES for entry in entries):
            return None
        after, until = (Cursor(self.ledger.id, at) for at in (entries[0].position - 1, entries[-1].position))
        batch = GraphBatch(after, until, rules)
        if draft and set(draft.rules) == set(rules):
            draft.fill(batch, entries)
        else:
            batch.add(corrected(self.ledger, entries))
        return batch

    def _take_recent(self, cursor: Cursor, rules: list[Rule]) -> tuple[list[Entry], GraphBatch | None]:
        entries: list[Entry] = []
        with self._recent_lock:
            while self._recent and len(entries) < BATCH_ENTRIES:
                skip = cursor.position + len(entries) + 1 - self._recent[0].entries[0].position
                if skip < 0:
                    break
                run = self._recent.popleft()
                entries += run.entries[skip:]
                if run.batch and run.batch.after == cursor and run.rules == rules:
                    return entries, run.batch
        return entries, None

    def _batch(self, cursor: Cursor, entries: list[Entry], rules: RuleSet) -> GraphBatch | None:
        """The next batch, or `None` if another process came between."""
        cut = next((index for index, entry in enumerate(entries) if entry.type in _OWN_BATCH_TYPES), len(entries))
        entries = entries[: cut or 1]
        first = entries[0].open_structure()
        batch = GraphBatch(cursor, Cursor(self.ledger.id, entries[-1].position), rules.in_force)
        if first.rule:
            if first.rule not in rules.complete and not self._backfill(first.rule, cursor, rules):
                return None
        elif first.withdrawn:
            if not self._withdraw(first.withdrawn, cursor, rules):
                return None
        elif first.erasure:
            self._reindex(batch, first.erasure.items)
            self._drop_summaries(batch, first.erasure.positions())
        else:
            entries = corrected(self.ledger, entries)
            batch.add(entries, *earlier_parts(self.ledger, self.graph, cursor.position, entries))
        return batch

    def _drop_summaries(self, batch: GraphBatch, erased: set[int]) -> None:
        """A part that lost a content may no longer stand for others. The event's next part makes a new summary."""
        for some in chunks(sorted(erased), PAGE_ENTRIES):
            events = {entry.of for entry in self.ledger.entries_for_events(some) if entry.of}
            batch.summaries.update(dict.fromkeys(map(part_summaries.key_of, events)))

    def _backfill(self, rule: Rule, start: Cursor, rules: RuleSet) -> bool:
        """Apply a rule to the history in the graph. False if that must be started again."""
        erased = self._erased(start.position)
        batch = GraphBatch(start, start, [rule])
        for entry in self._entries_under(rule, start.position):
            batch.index(_unerased_contents(corrected(self.ledger, [entry])[0], erased))
            if len(batch.items) >= BATCH_ENTRIES:
                if not self._apply_between_steps(batch, rules):
                    return False
                batch = GraphBatch(batch.after, batch.after, [rule])
        return self._apply_between_steps(batch, rules)

    def _entries_under(self, rule: Rule, until: int) -> Iterator[Entry]:
        for attribute in rule.attributes:
            yield from self.ledger.scan_for_attribute(attribute, None, until)

    def _apply_between_steps(self, batch: GraphBatch, rules: RuleSet) -> bool:
        """Apply a backfill at wherever the cursor is now. False if it passed an erasure or a change of rules."""
        while not self._apply(batch, rules):
            now = self.cursor()
            changes = (entry for type in _OWN_BATCH_TYPES for entry in self.ledger.with_prefix(f"{type}:"))
            if (
                now.position <= batch.after.position
                or self.graph.rules() != rules.stored
                or any(batch.after.position < entry.position <= now.position for entry in changes)
            ):
                return False
            batch.after = batch.until = now
        return True

    def _withdraw(self, rule: Rule, cursor: Cursor, rules: RuleSet) -> bool:
        """Index afresh, under the other rules, the items that have the attribute. False if it must be done again."""
        if any(each.rule == rule and each.since > cursor.position for each in rules.added):
            return True  # Some settings have brought it back since.
        others = [each for each in rules.in_force if each != rule]
        entries = self._entries_under(rule, cursor.position)
        items = {content.item for entry in entries for content in entry.open_contents() if content and content.item}
        for some in chunks(sorted(items)):
            batch = GraphBatch(cursor, cursor, others)
            self._reindex(batch, some)
            if not self._apply(batch, rules):
                return False
        return True

    def _reindex(self, batch: GraphBatch, items: list[str]) -> None:
        batch.forgotten = items
        wanted = set(items)
        erased = self._erased(batch.until.position)
        events = set()
        for page in self._entries_of_items(items, batch.after.position):
            for entry in corrected(self.ledger, page):
                batch.index(content for content in _unerased_contents(entry, erased) if content.item in wanted)
                if entry.is_event and not wanted.isdisjoint(_linked_items(entry.event())):
                    events.add(entry.of or entry.position)
        batch.readdressed = sorted(events)
        entries_of = self.entries_reader(batch.after.position, batch.until.position)
        for some in chunks(batch.readdressed, PAGE_ENTRIES):
            for position, group in merge.by_event(entries_of(some)).items():
                batch.add_transfers(position, group)

    def _entries_of_items(self, items: list[str], until: int) -> Iterator[Sequence[Entry]]:
        """In pages, at least the entries of those items' events."""
        events = {
            item_event.position
            for history in self.graph.histories(items, reads=True).values()
            for item_event in history
        }
        if self.graph.retained().missing:
            entries = iter(self.ledger.scan(0, until))
            while page := list(islice(entries, PAGE_ENTRIES)):
                yield page
        else:
            for some in chunks(sorted(events), PAGE_ENTRIES):
                yield [entry for entry in self.ledger.entries_for_events(some) if entry.position <= until]

    def _erased(self, until: int) -> set[tuple[int, int]]:
        erasures = [
            each.open_structure().erasure for each in self.ledger.with_prefix("erasure:") if each.position <= until
        ]
        return {part for erasure in erasures if erasure for part in erasure.parts}


def _linked_items(event: Event) -> list[str]:
    return [*(read.item for read in event.reads), *(write.item for write in event.writes), *event.ends]


def _unerased_contents(entry: Entry, erased: set[tuple[int, int]]) -> list[Content]:
    """The entry's contents without those `erased`, which an interrupted erasure may not have removed yet."""
    contents = enumerate(entry.open_contents())
    return [content for index, content in contents if content and (entry.position, index) not in erased]
