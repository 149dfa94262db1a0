"""Imports files, folders and URLs, as a pipeline of three stages.

One batch is decoded while the one before it is committed, and the one before that is projected into the graph.
"""

import difflib
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from provhouse import sources
from provhouse._util import import_marker, interpreter, plugins
from provhouse._util.text import without_credentials
from provhouse.errors import InputError, ProvhouseError, StoreUnavailableError, UsageError
from provhouse.graph.projector import BATCH_ENTRIES, CANNOT_ADVANCE
from provhouse.intake.batch import WriteBatch, add_up
from provhouse.intake.batch_reader import BatchReader
from provhouse.intake.deduplicate import Appended
from provhouse.intake.dry_run import DryRunWriter
from provhouse.intake.named_copy import NamedCopy
from provhouse.intake.writer import BOOKMARKS, Writer
from provhouse.ledger import quarantine
from provhouse.results import Ingested
from provhouse.sources import Progress, Reading, Source

_GRAPH_MAY_TRAIL = 4 * BATCH_ENTRIES
"""Enough to even out the stores' pauses, and few enough that the graph takes its entries from memory."""
_MOST_ERRORS = 100
_OWN_OPTIONS = ("dry_run", "pipeline", "since", "follow")
_OUTAGE_SECONDS = 20
"""Long enough for a replica set to elect a primary. With `follow`, there is no limit."""

OnProgress = Callable[[Ingested, Progress], None]


@dataclass
class Ingestion:
    """One call of `Warehouse.ingest`, with its arguments and its running result."""

    writer: Writer
    follow: bool
    pipeline: str | None
    since: int | None
    dry_run: bool
    stop: threading.Event
    on_progress: OnProgress | None
    options: Mapping[str, Any]
    source_name: str | None = None
    result: Ingested = field(default_factory=Ingested)
    _counting: threading.Lock = field(default_factory=threading.Lock)
    _dry_run_writer: DryRunWriter | None = None

    def run(self, locations: Sequence[str]) -> Ingested:
        """Read the locations in turn, or with `follow` all at once. Raises `InputError` if no source reads one."""
        found = [(_source_of(location), location) for location in locations]
        if self.source_name and (self.follow or not all(map(os.path.exists, locations))):
            raise UsageError("a source's name is for files and folders that are read once")
        self.result.dry_run = self.dry_run
        self.result.warnings += map(str, sources.broken().values())
        if self.dry_run:
            self._dry_run_writer = DryRunWriter(self.writer)
        else:
            self._with_retry(self.writer.begin, 0)
        try:
            if self.follow and len(found) > 1:
                self._read_together(found)
            else:
                for source, location in found:
                    self._read(source, location)
            if not self.dry_run:
                self._catch_up_graph()
        finally:
            if self._dry_run_writer:
                self._dry_run_writer.close()
            else:
                import_marker.withdraw(self.writer.settings.home)
        return self.result

    def _read_together(self, found: Sequence[tuple[Source, str]]) -> None:
        with ThreadPoolExecutor(len(found)) as pool:
            readers = [pool.submit(self._read, *each) for each in found]
            try:
                wait(readers, return_when=FIRST_EXCEPTION)
            finally:
                self.stop.set()
        for reader in readers:
            reader.result()

    def _read(self, source: Source, location: str) -> None:
        writer = self._dry_run_writer or self.writer
        about = writer.ledger.header().about
        options = {**self.options, "dry_run": self.dry_run, "ledger_id": about["id"] if about else None}
        reading = Reading(self.writer.settings, self.follow, self.since, options, self._bookmark, self.stop)
        prepare = None if self.dry_run else writer.ledger.prepare
        # A draft costs a tenth more CPU in all. It is for a server, which would otherwise wait for this process.
        wants_draft = self.writer.projector.graph.is_server and not self.dry_run
        rules = self.writer.projector.expected_rules() if wants_draft else None
        origin = _origin(location)
        if self.source_name:
            source = NamedCopy(source, origin if os.path.isdir(origin) else os.path.dirname(origin), self.source_name)
            origin = source.renamed(origin)
        reader = BatchReader(
            source, location, origin, reading, self.pipeline, writer.secret, prepare, self._bookmarks, rules
        )
        batches = reader.batches()
        with (
            interpreter.rare_collections(),
            interpreter.quick_turns(),
            closing(batches),
            ThreadPoolExecutor(1, "provhouse-ledger") as committer,
        ):
            pending: Future[None] = committer.submit(lambda: None)
            for batch, progress, flush in batches:
                pending.result()
                pending = committer.submit(self._commit, batch, flush)
                if flush:
                    pending.result()
                if self.on_progress:
                    self.on_progress(self.result, progress)

    def _commit(self, batch: WriteBatch, flush: bool) -> None:
        if self.since is not None:
            # A cursor past events that were left out would hide them from a later, full import.
            batch.bookmarks.clear()
        if self._dry_run_writer:
            self._dry_run_writer.commit(batch)
        else:
            before = self.writer.written
            done = Appended()
            if not flush:
                import_marker.announce(self.writer.settings.home)
            self._with_retry(lambda: self.writer.commit([batch], done), _OUTAGE_SECONDS)
            self._with_retry(lambda: self.writer.finish([batch], acknowledged=flush), _OUTAGE_SECONDS)
            if flush and self.follow:
                import_marker.withdraw(self.writer.settings.home)
            elif not flush:
                self.writer.background_projector.wait(before - _GRAPH_MAY_TRAIL)
        with self._counting:
            add_up(self.result, batch.result, _MOST_ERRORS)
            if self.follow and (error := self.writer.background_projector.error):
                warning = f"the graph is falling behind the ledger: {error}"
                if warning not in self.result.warnings:
                    self.result.warnings.append(warning)

    def _bookmark(self, name: str) -> Any:
        return self._bookmarks([name])[name]

    def _bookmarks(self, names: list[str]) -> dict[str, Any]:
        state = (self._dry_run_writer or self.writer).ledger.state
        stored_names = list(map(quarantine.storable, names))
        stored = self._with_retry(lambda: state.get_all(BOOKMARKS, stored_names), _OUTAGE_SECONDS)
        return dict(zip(names, map(stored.get, stored_names), strict=True))

    def _with_retry(self, work: Callable[[], Any], seconds: float) -> Any:
        """Wait out an outage: with `follow` until stopped, and otherwise for `seconds` if the ledger is a server."""
        patience = seconds if self.writer.ledger.is_server else 0
        try:
            return work()
        except StoreUnavailableError:
            if not (self.follow or patience):
                raise
        import tenacity  # Slow to import, and needed only in an outage.

        time_is_up = tenacity.stop_never if self.follow else tenacity.stop_after_delay(patience)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(StoreUnavailableError),
            stop=time_is_up | tenacity.stop_when_event_set(self.stop),
            wait=tenacity.wait_fixed(0.5),
            sleep=tenacity.sleep_using_event(self.stop),
            reraise=True,
        )
        return retrying(work)

    def _catch_up_graph(self) -> None:
        self.writer.save_coverage()
        projector = self.writer.projector
        size = self.writer.ledger.size()
        # A second failure, from a graph that answers in between, is no outage that will pass.
        for is_last in (False, True):
            try:
                projector.catch_up(size, lambda *_: import_marker.announce(self.writer.settings.home))
                return
            except ProvhouseError as error:
                if self._is_graph_down():
                    self.result.warnings.append(
                        f"everything is safe in the ledger, and the graph will catch up later: {error}"
                    )
                    return
                if is_last:
                    self.result.warnings.append(f"{CANNOT_ADVANCE}, though everything is safe in the ledger: {error}")

    def _is_graph_down(self) -> bool:
        try:
            self.writer.projector.graph.ping()
        except ProvhouseError as error:
            return isinstance(error, StoreUnavailableError) and self.writer.projector.graph.is_server
        return False


def check_arguments(locations: Sequence[object], options: Mapping[str, Any]) -> None:
    """Raise `UsageError` for a missing location, or for an option that nothing reads.

    Such an option may be a misspelt `dry_run`, and an import cannot be undone.
    """
    if not locations or not all(isinstance(each, str | os.PathLike) and os.fspath(each) for each in locations):
        raise UsageError("name at least one file, folder or URL to ingest, each as an argument of its own")
    known = {name for source in sources.installed().values() for name in source.option_names or ()}
    for name in sorted(options.keys() - known):
        close = [own for own in _OWN_OPTIONS if own.startswith(name.lower())]
        if close := close or difflib.get_close_matches(name.lower(), _OWN_OPTIONS, 1, 0.81):
            raise UsageError(f"ingest has no option `{name}`; did you mean `{close[0]}`?")
        if not any(_may_read_any_option(source, locations) for source in sources.installed().values()):
            message = f"ingest has no option `{name}`; it has {', '.join([*_OWN_OPTIONS, *sorted(known)])}"
            raise UsageError(sources.with_broken(message))


def _may_read_any_option(source: Source, locations: Sequence[Any]) -> bool:
    """Whether it is a plug-in that does not name its options, and that this import may ask."""
    if source.option_names is not None or plugins.is_built_in(type(source).__module__):
        return False
    converts = type(source).convert is not Source.convert
    return converts or any(source.claims(os.path.expanduser(location)) for location in locations)


def _source_of(location: str) -> Source:
    if source := sources.source_for(location):
        return source
    if "://" in location:
        message = f"no source reads {without_credentials(location)}; a NiFi is https://, and Kafka kafka://"
        raise InputError(sources.with_broken(message))
    raise InputError(sources.with_broken(f"there is no file or folder {location}"))


def _origin(location: str) -> str:
    if location == "-":
        return "standard input"
    return without_credentials(location) if "://" in location else os.path.abspath(location)
