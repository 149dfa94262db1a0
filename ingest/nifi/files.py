"""The source for NiFi provenance repositories on disk, read once or followed."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import msgspec

from provhouse.errors import InputError, StoreError
from provhouse.sources import Bookmark, Flush, Notice, Progress, Reading, Rejected, Source, Yielded

from . import folders
from .component_names import ComponentNames
from .event_file import EventBatch, EventFile, is_event_file
from .flow_versions import FlowVersions
from .folders import ListedFile
from .mapping import FILE, to_record
from .options import options_of

_FORMAT = 1
_BOOKMARK_EVERY_BYTES = 2**23
_SETTLE_SECONDS = 30
"""After a roll-over, NiFi's other threads may still finish their batches in the old file."""
_SEARCH_SECONDS = 10


class NifiFiles(Source):
    """Reads NiFi's event files, and keeps a cursor for each so that the next import resumes there."""

    priority = 20

    def claims(self, location: str) -> bool:
        """Whether the path is an event file, or a folder with a repository in or under it."""
        if os.path.isdir(location):
            return any(folders.repositories(Path(location).absolute()))
        if not os.path.isfile(location):
            return False
        if folders.EVENT_FILE.fullmatch(os.path.basename(location)):
            return True
        try:
            with open(location, "rb") as file:
                return is_event_file(file)
        except OSError:
            return False

    def read(self, location: str, reading: Reading) -> Iterable[Yielded]:
        """Yield the events, and the components' names and the flow's versions if a flow definition is found."""
        return _RepositoryReader(Path(os.path.abspath(location)), reading).read()


class _FileCursor(msgspec.Struct):
    """How far one file was read."""

    format: int
    offset: int = 0
    mark: int = 0
    version: str = ""
    """Set once the file was read to its end: all that could make reading it again turn out differently."""
    event_bytes: int = 0
    rejected: int = 0


class _RepositoryReader:
    """Reads the event files under one path, in rounds. Each round takes up the files that have changed."""

    def __init__(self, root: Path, reading: Reading) -> None:
        options = options_of(reading)
        self._limits = reading.settings.limits
        self._root = root
        self._reading = reading
        self._pause = options.poll_seconds / 4
        self._is_folder = root.is_dir()
        self._names = ComponentNames(options.flow, self._limits.request_bytes)
        self._versions = FlowVersions(reading)
        self._cursors: dict[str, _FileCursor] = {}
        self._labels: dict[Path, tuple[str, int]] = {}

    def read(self) -> Iterator[Yielded]:
        if self._is_folder and any(not path.name.startswith("flow.") for path in self._root.glob("*.*json*")):
            yield Notice(f"{self._root} holds a NiFi repository, so its JSON files were left out; name any with events")
        repositories: list[Path] = []
        searched = 0.0
        while not self._reading.stop.is_set():
            if not repositories or time.monotonic() > searched + _SEARCH_SECONDS:
                repositories = list(folders.repositories(self._root)) if self._is_folder else [self._root.parent]
                searched = time.monotonic()
            for repository in repositories:
                yield from self._names.of_flow(repository)
            began = time.thread_time()
            files = [(repository, each) for repository in repositories for each in self._files(repository)]
            # A month of files takes a while to list, and waiting for events must not cost a core.
            pause = max(self._pause, 20 * (time.thread_time() - began))
            if not files and not self._reading.follow:
                yield Notice(f"{self._root} holds no event files")
            yield from self._round(files)
            # After the events, which a long archive would keep waiting.
            for flow in filter(None, map(self._names.flow_of, repositories)):
                yield from self._versions.of(flow)
            if not self._reading.follow:
                return
            if not self._root.exists():
                yield Progress(0, None, f"there is no file or folder {self._root}")
            yield Flush()
            self._reading.stop.wait(pause)

    def _files(self, repository: Path) -> list[ListedFile]:
        if self._is_folder:
            # Journals are listed first: one that is merged meanwhile then shows among the event files.
            journals = folders.listing(repository / "journals")
            return folders.listing(repository) + journals
        known = (each for each in folders.listing(repository) if each.path == self._root)
        return list(filter(None, [next(known, None) or folders.listed(self._root, 0, False)]))

    def _round(self, files: list[tuple[Path, ListedFile]]) -> Iterator[Yielded]:
        done = 0
        total = sum(each.size for _, each in files)
        cursors = self._cursors
        self._cursors = {}
        self._reading.prefetch_bookmarks([f"nifi:{each.name}" for _, each in files if each.name not in cursors])
        for repository, listed in sorted(files, key=lambda each: each[1].number):
            if self._reading.stop.is_set():
                return
            final = listed.superseded or listed.path.suffix == ".gz"
            if self._reading.follow and abs(time.time() - listed.changed / 1e9) < _SETTLE_SECONDS:
                final = False
            version = f"{listed.path.name} {listed.size} {listed.changed} {final}"
            cursor = self._cursors[listed.name] = cursors.get(listed.name) or self._saved(listed)
            if cursor.version != version:
                yield from self._file(repository, listed, cursor, version, final, Progress(done, total))
            elif listed.name not in cursors:
                reminder = f"{listed.path} has not changed; what was rejected from it is in the quarantine"
                yield Notice(reminder if cursor.rejected else None, "skipped_files")
            done += listed.size
        yield Progress(total, total)

    def _saved(self, listed: ListedFile) -> _FileCursor:
        saved: Any = self._reading.bookmark(f"nifi:{listed.name}")
        if saved and saved["format"] > _FORMAT:
            raise StoreError(f"the cursor of {listed.path} was saved by a newer Provhouse; upgrade this one")
        cursor = msgspec.convert(saved, _FileCursor) if saved else _FileCursor(_FORMAT)
        limit_was_raised = cursor.rejected and cursor.event_bytes < self._limits.event_bytes
        return _FileCursor(_FORMAT) if limit_was_raised else cursor

    def _file(
        self, repository: Path, listed: ListedFile, cursor: _FileCursor, version: str, final: bool, before: Progress
    ) -> Iterator[Yielded]:
        origin = str(listed.path)
        cursor.version = ""
        cursor.event_bytes = self._limits.event_bytes
        try:
            with _open(listed) as file:
                events = EventFile(file, origin, self._limits.event_bytes, final and file.name == origin)
                saved_at = 0
                for each in events.read(cursor.offset, cursor.mark):
                    if isinstance(each, Rejected):
                        cursor.rejected += 1
                        yield each
                        continue
                    yield from self._records(each, origin, repository, cursor)
                    yield Progress(before.done + min(events.bytes.position, listed.size), before.total)
                    if self._reading.stop.is_set():
                        version = ""
                        break
                    if events.offset > saved_at + _BOOKMARK_EVERY_BYTES:
                        saved_at = events.offset
                        yield _bookmark(listed, cursor, events)
                cursor.version = version
                yield _bookmark(listed, cursor, events)
        except FileNotFoundError:
            yield Notice(f"{origin} was removed before it could be read", "vanished_files")
        except OSError as error:
            cursor.version = version
            yield Rejected(origin, "the whole file", f"it cannot be read: {error.strerror}")
        else:
            if events.unfinished and not final and not self._reading.follow:
                yield Notice(f"{origin} ends inside a record; if NiFi is still writing it, the next run reads the rest")

    def _records(self, batch: EventBatch, origin: str, repository: Path, cursor: _FileCursor) -> list[Yielded]:
        source = self._label(repository, batch)
        yielded = self._names.yielded
        records: list[Yielded] = []
        for offset, event in batch:
            try:
                record = to_record(event, source, FILE)
            except InputError as error:
                cursor.rejected += 1
                records.append(Rejected(origin, f"byte {offset}", str(error)))
                continue
            if event.component not in yielded:
                records += self._names.of_unknown(record.event.component, event.component_type)
            record.place = f"byte {offset}"
            records.append(record)
        return records

    def _label(self, repository: Path, batch: EventBatch) -> str:
        """The repository's label. A new folder shows that it is a partition only when its ids first skip."""
        label, earlier_id = self._labels.get(repository, (None, 0))
        last_id = batch[-1][1].id or 0
        if label is None or (label == str(repository) and last_id != earlier_id + len(batch)):
            label = folders.label(repository)
        self._labels[repository] = label, last_id
        return label


def _open(listed: ListedFile) -> IO[bytes]:
    try:
        return open(listed.path, "rb")
    except FileNotFoundError:
        return open(f"{listed.name}.gz", "rb")


def _bookmark(listed: ListedFile, cursor: _FileCursor, events: EventFile) -> Bookmark:
    cursor.offset = events.offset
    cursor.mark = events.mark(events.offset)
    return Bookmark(f"nifi:{listed.name}", msgspec.to_builtins(cursor))
