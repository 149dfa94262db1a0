"""The source for files, folders and pipes of JSON documents, in any format that another source recognises."""

import os
import select
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec

from provhouse import sources
from provhouse._util import text
from provhouse.errors import InputError, LimitError
from provhouse.formats.decompress import CHUNK_BYTES, GZIP
from provhouse.formats.json_stream import EXCERPT_BYTES, Document, Splitter
from provhouse.model import Record
from provhouse.sources import Bookmark, Flush, Notice, Progress, Reading, Rejected, Source, Yielded

from .folder_watch import FileVersion, FolderWatch, version_of
from .resume_points import ResumePoint, resume_point

_STANDARD_INPUT = "-"
_POLL_SECONDS = 0.2
_QUIET_SECONDS = 600
"""A file in a followed folder is closed once it has not grown for so long, and opened again if it changes."""
_OPEN_FILES = 100
_JUNK_DOCUMENTS = 200
"""Input that starts with more documents than this, and no object among them, is not JSON."""
_REJECTION_BYTES = 4
"""No real file has a rejected document for every so many of its bytes, gzipped or not."""


class JsonFiles(Source):
    """Reads whatever path no other source claims. The option `encoding` names an encoding that is not Unicode."""

    priority = 100
    option_names = ("encoding",)

    def claims(self, location: str) -> bool:
        """Whether the location exists, or is `-` for the standard input."""
        return location == _STANDARD_INPUT or os.path.exists(location)

    def bytes_read_before(self, location: str, reading: Reading) -> int:
        """For one file, the point from which it may be resumed."""
        saved = reading.bookmark(f"json:{Path(location).absolute()}")
        return int(saved["resume"]["offset"]) if saved and saved.get("resume") and not saved["rejected"] else 0

    def read(self, location: str, reading: Reading) -> Iterable[Yielded]:
        """Yield what the documents hold. A file that has not changed is skipped, and a log that grew is taken up."""
        # A wrong name is refused even if there is nothing to read.
        named_encoding(reading)
        if flow := reading.options.get("flow"):
            from .nifi.component_names import ComponentNames
            from .nifi.flow_versions import FlowVersions

            names = ComponentNames(str(flow), reading.settings.limits.request_bytes)
            yield from names.of_flow(Path(location))
            yield from FlowVersions(reading).of(names.given) if names.given else ()
        if location != _STANDARD_INPUT and (os.path.isfile(location) or os.path.isdir(location)):
            yield from _read_files(Path(location).absolute(), reading)
        else:
            yield from _read_pipe(location, reading)


class _JsonInput:
    """Turns an open file into what a source yields, with `None` whenever the reader should flush and wait.

    With `start`, the file must stand at that point.
    """

    def __init__(
        self, file: IO[bytes], origin: str, reading: Reading, endless: bool = False, start: ResumePoint | None = None
    ) -> None:
        self.file = file
        self.origin = origin
        self.reading = reading
        self.endless = endless
        self.start = start
        self.size = start.offset if start else 0
        self.documents = self.rejected = self._in_a_row = 0
        self.not_json: Rejected | None = None
        self.gave_up: Rejected | None = None
        self._idle = False
        line = start.line if start else 1
        self._splitter = Splitter(self._chunks(), reading.settings.limits, encoding=named_encoding(reading), line=line)
        self._splitter.patient = reading.follow and start is not None

    def point_reached(self) -> ResumePoint | None:
        """Where a later reading could take the file up: here, if this is between two documents."""
        line = None if named_encoding(self.reading) else self._splitter.line_at_rest
        return resume_point(self.file, self.size, line, _how_read(None, self.reading)) if line else None

    def __iter__(self) -> Iterator[Yielded | None]:
        junk: list[Document] | None = None if self.start else []
        for document in self._documents():
            if document is None:
                if self.reading.stop.is_set():
                    return
                yield None if self._idle else Progress(self.size, None)
            elif junk is None:
                yield from self._converted(document)
            elif document.text.startswith(b"{"):
                for each in (*junk, document):
                    yield from self._converted(each)
                junk = None
            elif len(junk) < _JUNK_DOCUMENTS:
                document.text = document.text[:EXCERPT_BYTES]
                if not document.error:
                    self._splitter.discard(document)
                junk.append(document)
            else:
                break
        if junk:
            reason = "; ".join([_what_else(junk[0]), *([self.gave_up.reason] if self.gave_up else [])])
            self.not_json = Rejected(self.origin, junk[0].place, reason, junk[0].excerpt)
        elif self.gave_up:
            self.rejected += 1
            yield self.gave_up
            # A result lists only its first rejections.
            if self.rejected > 1:
                yield Notice(f"{self.origin}, {self.gave_up.place}: {self.gave_up.reason}")

    def _documents(self) -> Iterator[Document | None]:
        """Ends early on junk, of which a small gzip could hold enough to fill the disk with quarantine."""
        most = self.reading.settings.limits.rejected_in_a_row
        try:
            for document in self._splitter:
                is_junk = self.rejected > most and (
                    self._in_a_row > most or self.rejected * _REJECTION_BYTES > self.size
                )
                if document and is_junk and not self._splitter.patient:
                    raise LimitError("the number of rejected documents", most, "rejected_in_a_row")
                yield document
        except LimitError as error:
            self.gave_up = Rejected(self.origin, self._splitter.place, f"the rest was not read: {error}")

    def _chunks(self) -> Iterator[bytes]:
        is_pipe = not self.file.seekable() and os.name == "posix"
        next_pause = time.monotonic() + _POLL_SECONDS
        while True:
            if is_pipe and not select.select([self.file], [], [], max(next_pause - time.monotonic(), 0))[0]:
                chunk = b""
                next_pause = time.monotonic() + _POLL_SECONDS
            elif not (chunk := os.read(self.file.fileno(), CHUNK_BYTES)) and not self.endless:
                return
            if not self.size:
                # A followed log outlasts any junk, such as the hole that truncating it leaves.
                self._splitter.patient = self.reading.follow and not chunk.startswith(GZIP)
            self.size += len(chunk)
            self._idle = not chunk
            yield chunk

    def _converted(self, document: Document) -> Iterator[Yielded]:
        self.documents += 1
        self._in_a_row = self._in_a_row + 1
        before = self.rejected
        for each in converted(document, self.origin, document.place, self.reading):
            if isinstance(each, Rejected):
                self.rejected += 1
            else:
                self._in_a_row = 0
            yield each
        if self.rejected == before:
            self._in_a_row = 0
        elif self._in_a_row and not document.error:
            self._splitter.discard(document)


def named_encoding(reading: Reading) -> str | None:
    """The codec that the option `encoding` names, if it was given. Raises `UsageError` if there is no such codec."""
    name = reading.options.get("encoding")
    return text.encoding_of(b"", str(name)) if name else None


def converted(document: Document, origin: str, place: str, reading: Reading) -> Iterator[Yielded]:
    """What a document holds, or its rejection, marked with where it stood."""
    try:
        if document.error:
            raise document.error
        found = sources.convert(document.value, reading)
    except InputError as error:
        found = [Rejected("", "", str(error), document.excerpt)]
    for each in found:
        if isinstance(each, Record):
            each.place = place
        elif isinstance(each, Rejected):
            each = replace(each, origin=origin, place=f"{place}, {each.place}".removesuffix(", "))
        yield each


def _what_else(first: Document) -> str:
    """Why input whose first document is this one is not JSON, and what it seems to be instead."""
    if not first.error:
        return "it holds no JSON object; each event must be one"
    if first.text.startswith(GZIP):
        return "it is gzipped twice; unpack it once"
    if "\0" in first.excerpt or first.excerpt.count("\ufffd") > len(first.excerpt) / 8:
        looks = "binary data"
    elif not first.text or isinstance(first.error, LimitError):
        return str(first.error)
    else:
        looks = "XML or HTML" if first.excerpt.startswith("<") else "CSV or other plain text"
    return f"not JSON, nor any other format that Provhouse reads: it looks like {looks}"


def _read_pipe(location: str, reading: Reading) -> Iterator[Yielded]:
    is_standard = location == _STANDARD_INPUT
    with nullcontext(sys.stdin.buffer) if is_standard else open(location, "rb") as file:
        stream = _JsonInput(file, "standard input" if is_standard else location, reading)
        yield from (Flush() if each is None else each for each in stream)
    if not (stream.documents or stream.rejected or reading.stop.is_set()):
        yield stream.not_json or Notice(f"{stream.origin} holds no events")


def _read_files(root: Path, reading: Reading) -> Iterator[Yielded]:
    watch = FolderWatch(root, reading.settings.home)
    tails: dict[Path, Iterator[Yielded | None]] = {}
    changed_while_open: set[Path] = set()
    has_seen_files = False
    while not reading.stop.is_set():
        files = watch.changed(tails)
        if not files and not reading.follow:
            raise InputError(f"the folder {root} holds no files")
        if reading.follow and not has_seen_files and (other := _other_source(root)):
            # The folder was empty at the start, and only now shows what it is, such as a NiFi repository.
            yield from other.read(str(root), reading)
            return
        has_seen_files |= bool(files)
        sizes = dict.fromkeys([*tails, *changed_while_open], 0) | {path: it.size for path, it in files.items()}
        done = 0
        total = sum(sizes.values())
        reading.prefetch_bookmarks([f"json:{path}" for path in files if path not in tails])
        for path, size in sizes.items():
            if path in tails:
                # If it was replaced, the new file is read once the old one is at its end.
                changed_while_open.update(files.keys() & {path})
            elif not reading.stop.is_set() and (path in files or version_of(path)):
                changed_while_open.discard(path)
                tails[path] = _read_file(path, reading, path == root, reading.follow and len(tails) < _OPEN_FILES)
            else:
                changed_while_open.discard(path)
            for each in tails.get(path, ()):
                if each is None:
                    break
                yield Progress(done + min(each.done, size), total) if isinstance(each, Progress) else each
            else:
                tails.pop(path, None)
            done += size
        yield Progress(total, total, None if root.exists() else f"there is no file or folder {root}")
        if not reading.follow:
            return
        yield Flush()
        reading.stop.wait(_POLL_SECONDS)


def _other_source(path: Path) -> Source | None:
    source = sources.source_for(str(path))
    return None if isinstance(source, JsonFiles) else source


def _read_file(path: Path, reading: Reading, named: bool, follow: bool) -> Iterator[Yielded | None]:
    saved = reading.bookmark(f"json:{path}")
    version = version_of(path)
    if saved and version and saved["read"] == _how_read(version, reading):
        reminder = f"{path} has not changed; what was rejected from it is in the quarantine"
        yield Notice(reminder if saved["rejected"] else None, "skipped_files")
    elif not named and (source := _other_source(path)):
        yield from source.read(str(path), replace(reading, follow=False))
    else:
        try:
            with path.open("rb", buffering=0) as file:
                stream = _JsonInput(file, str(path), reading, follow, _resumed(file, saved, reading))
                yield from _with_bookmarks(path, stream, named, saved["rejected"] if stream.start else 0)
        except OSError as error:
            yield Rejected(str(path), "the whole file", f"it cannot be read: {error.strerror}")
            return
        if stream.not_json and (named or {".json", ".jsonl", ".ndjson"} & set(path.suffixes)):
            yield stream.not_json
        elif stream.not_json:
            yield Notice(f"{path} is not JSON, and was left out", "other_files")
        elif not (stream.documents or stream.rejected or stream.start or reading.follow):
            yield Notice(f"{path} holds no events")


def _resumed(file: IO[bytes], saved: Any, reading: Reading) -> ResumePoint | None:
    """Move a file that has only grown to where it was last read, and return that point."""
    # Whoever imports a file again after a rejection may have mended that line.
    if not (saved and saved.get("resume")) or (saved["rejected"] and not reading.follow):
        return None
    point = msgspec.convert(saved["resume"], ResumePoint)
    has_grown = os.fstat(file.fileno()).st_size > point.offset
    if not has_grown or point != resume_point(file, point.offset, point.line, _how_read(None, reading)):
        return None
    file.seek(point.offset)
    return point


def _with_bookmarks(path: Path, stream: _JsonInput, named: bool, rejected_before: int) -> Iterator[Yielded | None]:
    """Add a bookmark whenever the file is read to its end. Stop tailing one that was replaced, emptied or left idle."""
    inode = os.fstat(stream.file.fileno()).st_ino
    marked = None
    point = stream.start

    def bookmarks() -> Iterator[Bookmark]:
        nonlocal marked, point
        version = version_of(path)
        if (
            version
            and version != marked
            and (version.size, version.inode) == (stream.size, inode)
            and (stream.start or stream.documents > stream.rejected)
            and not stream.gave_up
        ):
            marked = version
            point = stream.point_reached() or point
            read = _how_read(version, stream.reading)
            rejected = rejected_before + stream.rejected
            yield Bookmark(f"json:{path}", {"read": read, "rejected": rejected, "resume": msgspec.to_builtins(point)})

    for each in stream:
        if each is None:
            yield from bookmarks()
            size, changed, now_inode = version_of(path) or (0, 0, None)
            if now_inode == inode and size < stream.size:
                return
            stream.endless = now_inode == inode and (named or time.time() - changed / 1e9 < _QUIET_SECONDS)
            if not stream.endless:
                continue
        yield each
    if not stream.reading.stop.is_set():
        yield from bookmarks()


def _how_read(version: FileVersion | None, reading: Reading) -> str:
    """A signature of the file's version and of every option that could make reading it again turn out differently."""
    limits = reading.settings.limits
    sizes = (limits.event_bytes, limits.event_items, limits.json_depth, limits.rejected_in_a_row)
    # Saved bookmarks hold this text, so an encoding is part of it only where one was named.
    encoding = named_encoding(reading)
    return str((1, *(version or ()), reading.since, *sizes, *([encoding] if encoding else [])))
