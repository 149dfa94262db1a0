"""Reads a source into write batches. An input of 2 MiB or more is decoded in a second process."""

import os
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from provhouse import attribute_rules
from provhouse._util import interpreter, worker_process
from provhouse.errors import ProvhouseError
from provhouse.graph.projector import BATCH_ENTRIES
from provhouse.intake.attribute_filter import AttributeFilter
from provhouse.intake.batch import WriteBatch
from provhouse.intake.entry_encoder import EntryEncoder
from provhouse.ledger.entries import Entry
from provhouse.ledger.hmac_key import Secret
from provhouse.model import Record, Rule
from provhouse.settings import Settings
from provhouse.sources import Flush, Notice, Progress, Reading, Source

WORTHWHILE_BYTES = 2 * 2**20
_BATCH_BYTES = 12 * 2**20
_POLL_SECONDS = 0.2
_PACKED_AT_ONCE = 50


class ReadyBatch(NamedTuple):
    """A batch to commit, and how far the source had read when it was closed."""

    batch: WriteBatch
    progress: Progress
    flush: bool
    """Whether it must be durable before the next batch is asked for."""


class _ChildTask(NamedTuple):
    """The parts of a `BatchReader` that can be pickled. The child asks its parent for bookmarks and the secret."""

    source: Source
    location: str
    origin: str
    settings: Settings
    follow: bool
    since: int | None
    options: dict[str, Any]
    pipeline: str | None
    prepare: Callable[[Entry], None] | None
    graph_rules: list[Rule] | None


@dataclass(frozen=True)
class BatchReader:
    """Reads one location with one source. `prepare` is the ledger's `Ledger.prepare`, if it has one."""

    source: Source
    location: str
    origin: str
    reading: Reading
    pipeline: str | None
    secret: Callable[[], Secret]
    prepare: Callable[[Entry], None] | None
    bookmarks: Callable[[list[str]], dict[str, Any]]
    """The value saved under each name, or `None`."""
    graph_rules: list[Rule] | None
    """Those under which a second process drafts the graph's rows. `None` means that it does not."""

    def batches(self) -> Generator[ReadyBatch, None, None]:
        """The batches in order. If the source fails, what it yielded first is given before the error is raised."""
        if _is_large(self.location, self.source.bytes_read_before(self.location, self.reading)):
            with worker_process.started(__name__, self._child_task()) as running:
                if running:
                    yield from self._read_from_child(running, running.process.terminate)
                    return
        yield from self._read_here()

    def _read_here(self, for_parent: bool = False) -> Iterator[ReadyBatch]:
        settings = self.reading.settings
        since = self.reading.since
        attribute_filter = AttributeFilter(
            attribute_rules.configured(settings), self.secret, settings.limits.json_depth
        )
        encoder = EntryEncoder(settings.limits, attribute_filter, self.secret, self.pipeline, self.prepare)
        new_batch = partial(WriteBatch, self.origin, encoder, self.graph_rules if for_parent else None)
        batch = new_batch()
        progress = Progress(0, None)
        try:
            for each in self.source.read(self.location, self.reading):
                if type(each) is Record:
                    if since is None or each.event.time is None or each.event.time >= since:
                        batch.take_record(each)
                    elif not each.derived:
                        batch.take(Notice(counter="older"))
                elif isinstance(each, Progress):
                    progress = each
                elif not isinstance(each, Flush):
                    batch.take(each)
                flush = isinstance(each, Flush)
                taken = batch.packed_entries + len(batch.entries) + len(batch.rejections)
                if flush or taken >= BATCH_ENTRIES or batch.size > _BATCH_BYTES:
                    full = batch
                    batch = new_batch()
                    yield ReadyBatch(full, progress, flush)
                elif for_parent and len(batch.entries) >= _PACKED_AT_ONCE:
                    batch.pack()
        except (Exception, KeyboardInterrupt) as error:
            yield ReadyBatch(batch, replace(progress, failure=str(error) or type(error).__name__), True)
            raise
        yield ReadyBatch(batch, progress, True)

    def _child_task(self) -> _ChildTask:
        reading = self.reading
        return _ChildTask(
            self.source,
            self.location,
            self.origin,
            reading.settings,
            reading.follow,
            reading.since,
            dict(reading.options),
            self.pipeline,
            self.prepare,
            self.graph_rules,
        )

    def _read_from_child(self, channel: worker_process.Channel, stop: Callable[[], None]) -> Iterator[ReadyBatch]:
        try:
            while True:
                if self.reading.stop.is_set():
                    stop()
                if not channel.has_message(_POLL_SECONDS):
                    continue
                match channel.receive():
                    case "batch", batch, progress, flush:
                        yield ReadyBatch(batch, progress, flush)
                        if flush:
                            channel.send(None)
                    case "bookmarks", names:
                        channel.send(self.bookmarks(names))
                    case "secret", _:
                        channel.send(self.secret())
                    case "error", failure:
                        raise failure
                    case "done", was_stopped:
                        if was_stopped and not self.reading.stop.wait(_POLL_SECONDS):
                            raise EOFError
                        return
        except EOFError as error:
            message = f"the process that was reading {self.origin} was ended; run this again, and the rest goes in"
            raise ProvhouseError(message) from error


def _is_large(location: str, read_before: int) -> bool:
    """Whether a second process is worth starting. Never for paths such as /dev/stdin, which differ by process."""
    if location == "-" or os.path.abspath(location).startswith(("/dev/", "/proc/")):
        return False
    inside = (os.path.join(folder, name) for folder, _, names in os.walk(location) for name in names)
    total = -read_before
    for path in inside if os.path.isdir(location) else [location]:
        try:
            total += os.stat(path).st_size
        except (OSError, ValueError):
            continue
        if total >= WORTHWHILE_BYTES:
            return True
    return False


def _read_for_parent() -> None:
    stop = threading.Event()
    # A handler that set the event itself could interrupt a wait on it, and block on the event's own lock.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    channel, task = worker_process.from_parent()

    def ask(*question: object) -> Any:
        channel.send(question)
        return channel.receive()

    # While the parent waits for a commit it answers nothing, so a question for each file would keep stopping this side.
    fetched: dict[str, Any] = {}
    bookmarks = partial(ask, "bookmarks")

    def bookmark(name: str) -> Any:
        return fetched.pop(name) if name in fetched else bookmarks([name])[name]

    def prefetch(names: list[str]) -> None:
        fetched.update(bookmarks(names) if names else {})

    reading = Reading(task.settings, task.follow, task.since, task.options, bookmark, stop, prefetch)
    secret = cache(lambda: ask("secret", None))
    reader = BatchReader(
        task.source,
        task.location,
        task.origin,
        reading,
        task.pipeline,
        secret,
        task.prepare,
        bookmarks,
        task.graph_rules,
    )
    try:
        with interpreter.rare_collections():
            for ready in reader._read_here(for_parent=True):
                channel.send(("batch", *ready))
                if ready.flush:
                    channel.receive()
    except Exception as error:
        channel.send(("error", _picklable(error)))
    else:
        channel.send(("done", stop.is_set()))


def _picklable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))  # type: ignore[no-any-return]
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    _read_for_parent()
