"""Commits write batches to the ledger, and wakes the projector that feeds the graph."""

import operator
import threading
import time
from collections.abc import Sequence
from functools import cache

from provhouse import attribute_rules
from provhouse.graph import rule_set
from provhouse.graph.background_projector import BackgroundProjector
from provhouse.graph.batch_draft import FinishedDraft
from provhouse.graph.projector import Projector
from provhouse.intake import deduplicate
from provhouse.intake.attribute_filter import AttributeFilter
from provhouse.intake.batch import WriteBatch
from provhouse.intake.deduplicate import Appended
from provhouse.intake.entry_encoder import EntryEncoder, rule_entry
from provhouse.intake.quarantine_filter import QuarantineFilter
from provhouse.ledger import hmac_key, quarantine
from provhouse.ledger.coverage import Coverage, keep_missed
from provhouse.ledger.entries import Entry
from provhouse.model import Rule
from provhouse.settings import Settings

BOOKMARKS = "bookmarks"
_FILTERED_UNDER = "quarantine rules"
_COVERAGE_SECONDS = 5
_COVERAGE_RUNS = 50_000


class Writer:
    """All writing to one warehouse's ledger. With `keeps_files` off, no secret file is created."""

    def __init__(self, settings: Settings, projector: Projector, keeps_files: bool = True) -> None:
        self.settings = settings
        self.ledger = projector.ledger
        self.projector = projector
        self.background_projector = BackgroundProjector(projector)
        self.rules = attribute_rules.configured(settings)
        self.secret = cache(lambda: hmac_key.load(settings, self.ledger, create=keeps_files))
        self.attribute_filter = AttributeFilter(self.rules, self.secret, settings.limits.json_depth)
        self._quarantine_filter = QuarantineFilter(
            self.attribute_filter.is_plain, bool(self.rules.drop or self.rules.hash)
        )
        self.written = 0
        """The last position that this writer stored."""
        self._coverage = Coverage()
        self._coverage_saved = 0.0
        self._begun = False
        self._is_marked = False
        self._appending = threading.Lock()

    def encoder(self, pipeline: str | None) -> EntryEncoder:
        """A new encoder with this warehouse's limits, attribute rules and secret."""
        return EntryEncoder(self.settings.limits, self.attribute_filter, self.secret, pipeline, self.ledger.prepare)

    def begin(self) -> None:
        """Before the first write, give the ledger its id and format, and record the settings' subject rules."""
        if not self._begun and self.ledger.id:
            if self.settings.secret:
                self.secret()
            self.record_rules(self.projector.wanted)
            self._filter_quarantine()
            self._begun = True

    def _filter_quarantine(self) -> None:
        """Apply the attribute rules to what was quarantined before them, once for each set of rules."""
        state = self.ledger.state
        rules = repr((self.rules.drop, self.rules.hash, self.rules.drop_credentials))
        last = state.get("meta", _FILTERED_UNDER)
        if state.count(quarantine.SPACE) and (last is None or last.value != rules):
            if quarantine.filter_stored(state, self._quarantine_filter.apply):
                self.ledger.purge()
            state.put("meta", _FILTERED_UNDER, rules)

    def restart(self) -> None:
        """Forget what was known of the ledger, after a restore into it."""
        self.secret.cache_clear()
        self._begun = False
        self._is_marked = False
        self.background_projector.restart()

    def record_rules(self, rules: Sequence[Rule]) -> None:
        """Put the subject rules among these into the ledger, so that a copy of it still knows whose data it holds."""
        for rule in rules:
            if rule.kind == "subject":
                earlier = self.ledger.with_keys([rule_entry(rule).key])
                if not rule_set.recorded(earlier):
                    self.append([rule_entry(rule, len(earlier))])

    def withdraw_rule(self, rule: Rule) -> None:
        """Record in the ledger that a rule has ended."""
        earlier = self.ledger.with_keys([rule_entry(rule).key])
        self.append([rule_entry(rule, len(earlier), withdrawn=True)])

    def append(
        self, entries: Sequence[Entry], done: Appended | None = None, draft: FinishedDraft | None = None
    ) -> Appended:
        """Append the entries that are new, and hand them to the projector, with a `draft` of the first of them.

        For `done`, see `deduplicate.append`.
        """
        with self._appending:
            if entries and not self._is_marked:
                self.ledger.mark_format()
                self._is_marked = True
            done = deduplicate.append(self.ledger, entries, done)
            for run in done.runs:
                if run[-1].position > self.written:
                    self.written = run[-1].position
                    stored_as_offered = sum(map(operator.is_, run, entries[: draft.entries])) if draft else 0
                    self.projector.remember(run, draft if draft and draft.entries == stored_as_offered else None)
                    self.background_projector.want(self.written)
        return done

    def commit(self, batches: Sequence[WriteBatch], done: Appended | None = None) -> None:
        """Store the batches' entries together, and count each batch's verdicts. `finish` must follow."""
        self.begin()
        offers = [batch.offered() for batch in batches]
        done = self.append([entry for offer in offers for entry in offer], done, batches[0].draft)
        start = 0
        for batch, offer in zip(batches, offers, strict=True):
            batch.count_verdicts(done.verdicts[start : start + len(offer)])
            self._coverage.note([entry.event() for entry in batch.entries], batch.origin, done.same_sources)
            start += len(offer)

    def finish(self, batches: Sequence[WriteBatch], acknowledged: bool) -> None:
        """Store the rejections, holes, coverage and bookmarks of committed batches.

        Coverage may wait a few seconds, unless its source is new, or it has event ids and the batches are
        `acknowledged`, so that their source will not send them again.
        """
        state = self.ledger.state
        rejections = (each for batch in batches for each in batch.rejections)
        quarantine.keep(state, self._quarantine_filter.apply(rejections), self.secret)
        keep_missed(state, (each for batch in batches for each in batch.missed))
        bookmarks = {name: value for batch in batches for name, value in batch.bookmarks.items()}
        most_runs = 0 if acknowledged or bookmarks else _COVERAGE_RUNS
        is_due = time.monotonic() > self._coverage_saved + _COVERAGE_SECONDS
        if is_due or self._coverage.unsaved_runs() > most_runs or self._coverage.has_new_source():
            self.save_coverage()
        if bookmarks:
            state.put_all(BOOKMARKS, bookmarks)

    def save_coverage(self) -> None:
        """Store which event ids have arrived since the last save."""
        self._coverage.save(self.ledger.state)
        self._coverage_saved = time.monotonic()
