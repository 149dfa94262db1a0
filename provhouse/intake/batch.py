"""A write batch: what a source yielded between two commits, and the counts of what became of it."""

from collections.abc import Sequence
from itertools import pairwise
from pickle import PickleBuffer
from typing import Any

import msgspec
from msgspec.structs import replace

from provhouse.errors import InputError
from provhouse.flow_model import FlowDefinition, FlowPart, FlowVersion
from provhouse.graph.batch_draft import BatchDraft, FinishedDraft
from provhouse.intake.deduplicate import Verdict
from provhouse.intake.entry_encoder import EntryEncoder, name_entry, rule_entry
from provhouse.intake.flow_entries import flow_entry
from provhouse.ledger import quarantine
from provhouse.ledger.entries import Entry, encode
from provhouse.ledger.merge import name_rank
from provhouse.model import Component, Record, Rule
from provhouse.results import Ingested, Refusal
from provhouse.sources import Bookmark, Missed, Notice, Rejected, Yielded

_CONFLICT = "conflict: an event with this id is stored already, with other content"
_MOST_WARNINGS = 100

_pack_into = msgspec.msgpack.Encoder().encode_into
_unpack = msgspec.msgpack.Decoder(list[Entry]).decode


class WriteBatch:
    """Collects the entries, rejections, bookmarks and holes of one commit. `origin` names their input.

    With `graph_rules`, a batch that is sent to another process brings a `draft` of its rows in the graph.
    """

    def __init__(self, origin: str, encoder: EntryEncoder, graph_rules: Sequence[Rule] | None = None) -> None:
        self.origin = origin
        self._encoder = encoder
        self._encoded_before = encoder.size
        self.entries: list[Entry] = []
        self.rejections: list[Rejected] = []
        self.bookmarks: dict[str, Any] = {}
        self.missed: list[Missed] = []
        self.result = Ingested()
        self._places: list[str] = []
        """Where each entry's record stood in its input."""
        self._indexes: dict[int, int] = {}
        """By an entry's index, that of the caller's document which it came from."""
        self._packed = bytearray()
        self._pack_ends: list[int] = []
        self.packed_entries = 0
        self._drafting = None if graph_rules is None else BatchDraft(graph_rules)
        self.draft: FinishedDraft | None = None
        self._names: dict[tuple[str, str | None], Component] = {}
        self._flows: dict[tuple[str, str], Entry] = {}
        self._rules: list[Entry] = []

    def __getstate__(self) -> dict[str, Any]:
        self.pack()
        self.draft = self._drafting.finished() if self._drafting else None
        return {**self.__dict__, "_encoder": None, "_drafting": None, "_packed": PickleBuffer(self._packed)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        packed = memoryview(self._packed)
        for start, end in pairwise([0, *self._pack_ends]):
            self.entries += _unpack(packed[start:end])
        self._packed = bytearray()
        self._pack_ends = []
        self.packed_entries = 0

    def pack(self) -> None:
        """Turn the entries so far into bytes for the process that commits the batch, which gets them back as entries.

        MessagePack takes a fraction of pickle's time. Packing often keeps the objects few, and in the CPU's cache.
        """
        if self._drafting:
            self._drafting.add(self.entries)
        _pack_into(self.entries, self._packed, -1)
        self._pack_ends.append(len(self._packed))
        self.packed_entries += len(self.entries)
        self.entries = []

    @property
    def size(self) -> int:
        """The bytes encoded since the batch was begun."""
        return self._encoder.size - self._encoded_before

    def take_record(self, record: Record, index: int | None = None) -> None:
        """Encode a record, or reject it if it cannot be stored. `index` is its place among a caller's documents."""
        try:
            self.entries.append(self._encoder.encode(record))
        except InputError as error:
            self.reject(Rejected(self.origin, record.place, str(error)), error.field, index)
        else:
            if index is not None:
                self._indexes[len(self._places)] = index
            self._places.append(record.place)

    def take(self, yielded: Yielded, index: int | None = None) -> None:
        """Add anything that a source yields. `Flush` and `Progress` are the reader's business, and are ignored."""
        match yielded:
            case Record():
                self.take_record(yielded, index)
            case Component():
                named = yielded.id, yielded.name
                self._names[named] = max(yielded, self._names.get(named, yielded), key=name_rank)
            case FlowDefinition():
                self._flows.update(((entry.key, entry.part), entry) for entry in self._encoder.encode_flow(yielded))
            case FlowPart() | FlowVersion():
                entry = flow_entry(yielded)
                self._flows[entry.key, entry.part] = entry
            case Rule():
                try:
                    self._rules.append(rule_entry(yielded))
                except InputError as error:
                    self.reject(Rejected(self.origin, "", f"rule: {error}"), "rule", index)
            case Rejected():
                self.reject(yielded, None, index)
            case Bookmark():
                self.bookmarks[quarantine.storable(yielded.name)] = yielded.value
            case Missed():
                self.missed.append(yielded)
                self.take(Notice(str(yielded), "gone", yielded.count))
            case Notice():
                counts = {yielded.counter: yielded.count} if yielded.counter else {}
                warnings = [quarantine.storable(yielded.message)] if yielded.message else []
                add_up(self.result, Ingested(counts=counts, warnings=warnings), 0)

    def reject(self, rejected: Rejected, field: str | None = None, index: int | None = None) -> None:
        """Count a rejection and keep it for the quarantine. `field` names the field at fault."""
        origin, place, reason = map(
            quarantine.storable, (rejected.origin or self.origin, rejected.place, rejected.reason)
        )
        self.rejections.append(Rejected(origin, place, reason, rejected.excerpt))
        self.result.errors.append(Refusal(origin, place, reason, field, index))
        self.result.read += 1
        self.result.rejected += 1

    def offered(self) -> list[Entry]:
        """The entries to append: records first, then rules, components' names and flows."""
        names = filter(None, map(name_entry, self._names.values()))
        return [*self.entries, *self._rules, *names, *self._flows.values()]

    def count_verdicts(self, verdicts: Sequence[Verdict]) -> None:
        """Count the records by their verdicts, given in the order of `offered`, and reject those in conflict."""
        sent = [verdict for entry, verdict in zip(self.entries, verdicts, strict=False) if entry.type == "event"]
        self.result.stored += sent.count(Verdict.STORED)
        self.result.duplicates += sent.count(Verdict.DUPLICATE)
        self.result.read += len(sent) - sent.count(Verdict.CONFLICT)
        if Verdict.CONFLICT in sent:
            for at, (entry, verdict) in enumerate(zip(self.entries, verdicts, strict=False)):
                if verdict is Verdict.CONFLICT and entry.type == "event":
                    contents = [replace(each, salt="") for each in entry.open_contents() if each]
                    excerpt = encode({"event": entry.event(), "contents": contents}).decode()
                    reason = f"{_CONFLICT} ({entry.key.partition(':')[2]})"
                    self.reject(Rejected(self.origin, self._places[at], reason, excerpt), "id", self._indexes.get(at))


def add_up(total: Ingested, part: Ingested, most_errors: int) -> None:
    """Add `part` to `total` in place, keeping at most `most_errors` errors."""
    total.read += part.read
    total.stored += part.stored
    total.duplicates += part.duplicates
    total.rejected += part.rejected
    total.errors += part.errors[: max(most_errors - len(total.errors), 0)]
    total.warnings = list(dict.fromkeys(total.warnings + part.warnings))[:_MOST_WARNINGS]
    for name, count in part.counts.items():
        total.counts[name] = total.counts.get(name, 0) + count
