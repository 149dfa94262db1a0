"""The folder of the columns: Parquet files that each hold one range of the ledger, and the manifest that lists them.

A file never changes. The manifest is replaced in one step after its files are on the disk, so a kill leaves at worst
a file that nothing lists, which the next writer removes. Call everything here under the folder's lock.
"""

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Self

import msgspec

from provhouse._util import interpreter
from provhouse._util.atomic_files import atomic_write, write_private
from provhouse.addresses import PrefixRules
from provhouse.errors import refuse_newer
from provhouse.graph.base import chunks
from provhouse.ledger.base import PAGE_ENTRIES, Ledger

FORMAT = 2
SEGMENT_ENTRIES = 100_000
"""No segment reaches across a multiple of this, which bounds the work of making one again."""
MANIFEST = "manifest.json"
_ERASURE_PREFIX = "erasure:"


class Segment(msgspec.Struct, frozen=True):
    """One file: the events with an entry past the position `after`, and up to `until`."""

    after: int
    until: int
    file: str
    size: int
    """In bytes."""
    leaf: str
    """The leaf hash of the entry at `until`, which tells this ledger from a restored copy that went another way."""
    revises: bool
    """Whether it holds a newer form of an event of an earlier segment."""


class Manifest(msgspec.Struct):
    """The contents of `manifest.json`."""

    format: int
    ledger: str
    rules_digest: str
    """A digest of the rules under which addresses were made canonical."""
    erased_until: int = 0
    """The erasures up to this position have been applied."""
    segments: list[Segment] = []
    """In order of position. An erasure or a lost file leaves a gap, which is filled when next needed."""


class _Versioned(msgspec.Struct):
    format: int


class SegmentFolder:
    """The segments that are still true of the ledger. Nothing is changed until `repair` or `write`."""

    def __init__(self, path: Path, ledger: Ledger, prefix_rules: PrefixRules) -> None:
        self.path = path
        self._prefix_rules = prefix_rules
        self._rules_digest = sha256(repr(prefix_rules).encode()).hexdigest()
        self._ledger = ledger
        size = ledger.size()
        stored = self._read()
        manifest = (
            stored if stored and self._is_of_ledger(stored, size) else Manifest(FORMAT, ledger.id, self._rules_digest)
        )
        self.segments = [segment for segment in manifest.segments if (path / segment.file).is_file()]
        if self.segments and manifest.erased_until < size:
            self._drop_holders(self._erased_positions(manifest.erased_until))
        self._erased_until = size
        self._saved = stored

    def repair(self) -> Self:
        """Delete every other file, and those that have changed in size."""
        self.segments = [each for each in self.segments if (self.path / each.file).stat().st_size == each.size]
        self._save()
        return self

    def next_range(self, size: int) -> tuple[int, int] | None:
        """The range to write next so as to reach `size`, or `None` if nothing is missing.

        It takes in the small segments before it, so that sizes at least double towards the past and files stay few.
        """
        after = 0
        before: list[Segment] = []
        until = size
        for segment in self.segments:
            if segment.after > after:
                until = segment.after
                break
            after = segment.until
            before.append(segment)
        if after >= size:
            return None
        block_start = after - after % SEGMENT_ENTRIES
        until = min(until, block_start + SEGMENT_ENTRIES)
        fills_block = until == block_start + SEGMENT_ENTRIES
        while after > block_start and (fills_block or after - before[-1].after <= 2 * (until - after)):
            after = before.pop().after
        return after, until

    def write(self, after: int, until: int) -> None:
        """Make the segment of this range from the ledger, in place of those inside it."""
        import pyarrow.compute

        from provhouse.columns import rows

        file = self.path / f"{after + 1:012}-{until:012}-{os.urandom(4).hex()}.parquet"
        revises = False
        with (
            interpreter.rare_collections(),
            atomic_write(file, private=True) as stream,
            rows.writer(stream) as writer,
        ):
            for table in rows.tables(self._ledger, after, until, self._prefix_rules):
                revises = revises or bool(pyarrow.compute.any(table["revises"]).as_py())
                writer.write_table(table, row_group_size=table.num_rows)
        segment = Segment(after, until, file.name, file.stat().st_size, self._leaf(until), revises)
        others = [other for other in self.segments if other.until <= after or other.after >= until]
        self.segments = sorted([*others, segment], key=lambda each: each.after)
        self._save()

    def _read(self) -> Manifest | None:
        try:
            data = (self.path / MANIFEST).read_bytes()
            refuse_newer(f"folder {self.path}", msgspec.json.decode(data, type=_Versioned).format, FORMAT)
            return msgspec.json.decode(data, type=Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def _save(self) -> None:
        manifest = Manifest(FORMAT, self._ledger.id, self._rules_digest, self._erased_until, self.segments)
        if manifest != self._saved:
            write_private(self.path / MANIFEST, msgspec.json.encode(manifest))
            self._saved = manifest
        listed = {segment.file for segment in self.segments}
        for file in (*self.path.glob("*.parquet"), *self.path.glob(".provhouse-*")):
            if file.name not in listed:
                file.unlink()

    def _is_of_ledger(self, manifest: Manifest, size: int) -> bool:
        made_from = (manifest.format, manifest.ledger, manifest.rules_digest)
        if made_from != (FORMAT, self._ledger.id, self._rules_digest) or manifest.erased_until > size:
            return False
        return all(last.leaf == self._leaf(last.until) for last in manifest.segments[-1:])

    def _leaf(self, position: int) -> str:
        return b"".join(self._ledger.leaves(position - 1, position)).hex()

    def _erased_positions(self, after: int) -> set[int]:
        """The entries that erasures have changed since a position, whichever process or machine made them."""
        entries = self._ledger.with_prefix(_ERASURE_PREFIX)
        erasures = {entry.key: erasure for entry in entries if (erasure := entry.open_structure().erasure)}
        # Contents change between an erasure's two entries, so both count.
        recent = {entry.key for entry in entries if entry.position > after} & erasures.keys()
        new = {erasures[key].finishes or key for key in recent}
        changed = (erasures[key] for key in new & erasures.keys())
        return {position for each in changed for position in each.positions()}

    def _drop_holders(self, positions: Iterable[int]) -> None:
        """Drop each segment that holds the event of one of these entries, as the segments of its supplements do."""
        for some in chunks(sorted(positions), PAGE_ENTRIES):
            firsts = {entry.of or entry.position for entry in self._ledger.entries_for_events(some)}
            held = [entry.position for entry in self._ledger.entries_for_events(firsts)]
            self.segments = [each for each in self.segments if not any(each.after < at <= each.until for at in held)]
