"""The present reading of stored OpenLineage and PROV entries.

An entry's hashed structure is never changed, but its raw JSON may say more than the release that stored it understood.
Whatever projects or reads events takes them through `corrected`. An entry's reading depends only on itself and on
entries before it, so it is the same at any time and in any process. An erasure of raw JSON preserves the reading in
its own entry.
"""

import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provhouse.errors import StoreError
from provhouse.formats import openlineage_history, prov_names
from provhouse.formats.openlineage import Message
from provhouse.ledger import merge, run_links
from provhouse.ledger.base import PAGE_ENTRIES, Ledger
from provhouse.ledger.entries import Entry
from provhouse.model import Event

NameOwners = Callable[[set[tuple[str, str]]], dict[str, str]]
"""Given PROV's qualified names, each with an IRI that it stands for somewhere: by name, the IRI that had it first."""

_Shape = TypeVar("_Shape")
_RUN = "openlineage:"
_KEYS = (_RUN, "sum:", *prov_names.KEYS)


class _WithRaw(Struct, Generic[_Shape]):
    raw: _Shape


class _ProvNames:
    """The first uses of PROV's names in one ledger, up to `position`."""

    def __init__(self) -> None:
        self.first_uses = prov_names.FirstUses()
        self.position = 0
        self.lock = threading.Lock()


_names: WeakKeyDictionary[Ledger, _ProvNames] = WeakKeyDictionary()


def corrected(ledger: Ledger, entries: Iterable[Entry], owners: NameOwners | None = None) -> list[Entry]:
    """The ledger's entries, in the same order, with `event()` and `open_contents()` giving the present reading.

    Their bytes, and so their hashes, are as stored. The entries that are passed in are left as they are. Without
    `owners`, the first PROV entry has this process read all the others. With it, `entries` must hold whole events.
    """
    found = list(entries)
    affected = [index for index, entry in enumerate(found) if may_change(entry)]
    if affected:
        reader = _Reader(ledger, [found[index] for index in affected], owners)
        for index in affected:
            found[index] = reader.corrected(found[index])
    return found


def to_preserve(ledger: Ledger, positions: Collection[int]) -> list[tuple[int, Event]]:
    """The readings that would be lost with the contents of the entries at these positions."""
    preserved = []
    ordered = sorted(positions)
    for start in range(0, len(ordered), PAGE_ENTRIES):
        page = ledger.entries_for_events(ordered[start : start + PAGE_ENTRIES])
        stored = [entry for entry in page if entry.position in positions]
        for before, after in zip(stored, corrected(ledger, stored), strict=True):
            if after is not before:
                preserved.append((after.position, after.event()))
    return preserved


def may_change(entry: Entry) -> bool:
    """Whether `corrected` may give another reading of the entry."""
    if not entry.key.startswith(_KEYS) or (event := entry.open_structure().event) is None:
        return False
    if entry.key.startswith("sum:"):
        return event.operation in ("job", "dataset") and bool(entry.contents)
    return bool(entry.contents) or _run_key(entry) is not None


def _run_key(entry: Entry) -> str | None:
    """For an entry that writes a column, the key of its run."""
    event = entry.event()
    if event.operation != "column" or len(event.writes) != 1 or entry.contents or not entry.key.startswith(_RUN):
        return None
    key = entry.key.removesuffix(f"/{event.writes[0].item}")
    return key if key != entry.key else None


class _Reader:
    """Corrects one list of entries, and looks up only what they need."""

    def __init__(self, ledger: Ledger, entries: list[Entry], owners: NameOwners | None) -> None:
        self._ledger = ledger
        self._owners = owners
        self._entries = entries
        self._merged_runs: dict[tuple[str, int], Event] = {}

    def corrected(self, entry: Entry) -> Entry:
        """The entry itself if its reading is as stored, else a copy."""
        stored = entry.event()
        event = self._event(entry)
        if event == stored:
            return entry
        copy = replace(entry, decoded=replace(entry.open_structure(), event=event))
        if entry.key.startswith(prov_names.KEYS):
            ids = dict(zip(prov_names.items_of(stored), prov_names.items_of(event), strict=False))
            if any(old != new for old, new in ids.items()):
                copy.opened = [it and replace(it, item=ids.get(it.item or "", it.item)) for it in entry.open_contents()]
        return copy

    def _event(self, entry: Entry) -> Event:
        stored = entry.event()
        if run_key := _run_key(entry):
            run = self._run_before(run_key, entry.position)
            return openlineage_history.corrected_column(stored, run) if run else stored
        if entry.key.startswith(prov_names.KEYS):
            return self._prov_event(entry, self._first_uses)
        if not _has_raw(entry):
            return self._preserved.get(entry.position, stored)
        if any(name in entry.contents[-1] for name in openlineage_history.FACETS):
            message = _raw(entry, Message)
            if message and openlineage_history.describes(message, stored):
                return openlineage_history.corrected_event(stored, message)
        return stored

    def _run_before(self, key: str, position: int) -> Event | None:
        earlier = [entry for entry in self._runs.get(key, ()) if entry.position < position]
        if earlier and (key, len(earlier)) not in self._merged_runs:
            self._merged_runs[key, len(earlier)] = merge.merged(earlier)
        return self._merged_runs.get((key, len(earlier)))

    @cached_property
    def _runs(self) -> dict[str, tuple[Entry, ...]]:
        keys = set(filter(None, map(_run_key, self._entries)))
        until = max(entry.position for entry in self._entries)
        return run_links.telling_messages(self._ledger, keys, until, self.corrected)

    @cached_property
    def _preserved(self) -> dict[int, Event]:
        preserved: dict[int, Event] = {}
        for entry in self._ledger.with_prefix("erasure:"):
            with suppress(StoreError):
                if erasure := entry.open_structure().erasure:
                    preserved.update(erasure.corrected)
        return preserved

    @cached_property
    def _first_uses(self) -> prov_names.FirstUses:
        """The ledger's PROV names, at least as far as the entries that are being corrected."""
        if self._owners:
            return self._first_uses_from(self._owners)
        names = _names.setdefault(self._ledger, _ProvNames())
        until = max(entry.position for entry in self._entries)
        with names.lock:
            if names.position < until:
                is_near = names.position and until - names.position <= 10 * PAGE_ENTRIES
                for entry in self._ledger.scan(names.position, until) if is_near else self._ledger.with_prefix("prov"):
                    with suppress(StoreError):
                        if entry.key.startswith(prov_names.KEYS) and entry.contents:
                            names.first_uses.note(entry.key, self._prov_event(entry, names.first_uses))
                    until = max(until, entry.position)
                names.position = until
        return names.first_uses

    def _first_uses_from(self, owners: NameOwners) -> prov_names.FirstUses:
        entries = [entry for entry in self._entries if entry.key.startswith(prov_names.KEYS)]
        meanings = set()
        for entry in filter(_has_raw, entries):
            if activity := _raw(entry, prov_names.Activity):
                meanings |= {(name, iri) for name in prov_names.items_of(entry.event()) if (iri := activity.iri(name))}
        first_uses = prov_names.FirstUses(owners(meanings))
        for entry in entries:
            first_uses.note(entry.key, self._prov_event(entry, first_uses))
        return first_uses

    def _prov_event(self, entry: Entry, first_uses: prov_names.FirstUses) -> Event:
        if not _has_raw(entry):
            return self._preserved.get(entry.position, entry.event())
        activity = _raw(entry, prov_names.Activity)
        return first_uses.corrected(entry.key, entry.event(), activity) if activity else entry.event()


def _has_raw(entry: Entry) -> bool:
    """Whether the last content, which holds the raw JSON, is as it was stored."""
    return entry.open_structure().digests[-1:] == (sha256(entry.contents[-1]).hexdigest(),)


def _raw(entry: Entry, shape: type[_Shape]) -> _Shape | None:
    try:
        return msgspec.json.decode(entry.contents[-1], type=_WithRaw[shape], strict=False).raw  # type: ignore[valid-type]
    except ValueError:
        return None
