"""The layouts of an event file, from NiFi 0.x on: how each frames a record, and what its fields mean."""

import re
import struct
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

from provhouse.errors import InputError
from provhouse.sources import FlatRaw

from . import schema
from .mapping import FAMILY_TYPES, NifiEvent
from .record_shapes import RecordShapes
from .schema import MANY, ONE, OPTIONAL, RAN_OUT, UNCHANGED, Decoder, Field

_EVENT_ID_FIRST = "EventIdFirstSchemaRecordWriter"
_BYTE_ARRAY = "ByteArraySchemaRecordWriter"
_STANDARD = "org.apache.nifi.provenance.PersistentProvenanceRepository"
_ENCRYPTED = "EncryptedSchemaRecordWriter"
SIGNATURES = tuple(
    len(name).to_bytes(2) + name.encode() for name in (_EVENT_ID_FIRST, _BYTE_ARRAY, _STANDARD, _ENCRYPTED)
)

_OVERFLOW_MS = 2**32
_DAY_MS = 86_400_000
_HOUR_MS = 3_600_000
_MAX_SCHEMA_BYTES = 2**18
_count = struct.Struct(">I").unpack_from
_two_counts = struct.Struct(">II").unpack_from

_CLAIM = (Field("", "STRING"),) * 3 + (Field("", "LONG"),) * 2
_TEXT = Field("", "LONG_STRING")
_FIELDS = {
    "Event ID": "LONG",
    "Event Type": "STRING INT",
    "Event Time": "LONG INT",
    "FlowFile Entry Date": "LONG INT",
    "Event Duration": "LONG INT",
    "Lineage Start Date": "LONG INT",
    "Component ID": "STRING UNION",
    "Component Type": "STRING UNION",
    "FlowFile UUID": "STRING",
    "Event Details": "STRING",
    "Previous Attributes": "MAP",
    "Updated Attributes": "MAP",
    "Content Claim": "COMPLEX UNION",
    "Previous Content Claim": "COMPLEX",
    "Source Queue Identifier": "STRING UNION",
    "Parent UUIDs": "STRING",
    "Child UUIDs": "STRING",
    "Transit URI": "STRING",
    "Source System FlowFile Identifier": "STRING",
    "Alternate Identifier": "STRING",
    "Relationship": "STRING",
}
"""What decoders give, in this order, and the type of each: without lookup tables, then with them if it differs."""
_HEADER_FIELDS = {
    "First Event ID": "LONG",
    "Timestamp Offset": "LONG",
    "Component Identifiers": "STRING",
    "Component Types": "STRING",
    "Queue Identifiers": "STRING",
    "Event Types": "STRING",
}


class RawFields(FlatRaw, rename="camel"):
    """What a file says of an event besides the normalised fields. Claims are container, section, id, offset, size."""

    component_type: str | None = None
    entry_date: int | None = None
    duration: int = -1
    lineage_start: int | None = None
    claim: tuple[Any, ...] | None = None
    previous_claim: tuple[Any, ...] | None = None
    queue: str | None = None
    remote_identifier: str | None = None
    alternate_identifier: str | None = None
    relationship: str | None = None
    parent_ids: list[str] | None = None
    child_ids: list[str] | None = None


class Layout(ABC):
    """How the records of one event file are framed and decoded. `layout_of` picks it from the header."""

    start: int
    """Where the first record is."""
    landmark: re.Pattern[bytes]
    """Matches `landmark_at` bytes into each record, and seldom elsewhere."""
    landmark_at: int

    @abstractmethod
    def read(self, data: bytes, text: str, at: int) -> tuple[NifiEvent, int]:
        """Decode the record at `at`, and return it with its end. `text` is `data` read as Latin-1.

        Raises one of `RAN_OUT` if the record ends past `data`, and `InputError` if it is damaged.
        """

    def declared_size(self, head: bytes) -> int | None:
        """The size that a record claims to have, in layouts that state one."""
        return None


def layout_of(data: bytes) -> Layout:
    """Read a file's header. Raises as `Layout.read` does."""
    if not any(signature.startswith(data[: len(signature)]) for signature in SIGNATURES):
        raise InputError("it does not start as a NiFi event file does")
    name, at = schema.read_utf(data, 0)
    (version,) = _count(data, at)
    at = at + 4
    if name == _ENCRYPTED:
        raise InputError("the repository is encrypted; read this NiFi through its REST API or Site-to-Site instead")
    if name == _STANDARD and 7 <= version <= 9:
        return _Standard(version, at)
    if name != _STANDARD and version == 1:
        return _EventIdFirst(data, at) if name == _EVENT_ID_FIRST else _ByteArray(data, at)
    raise InputError(f"version {version} of the layout {name} is not one that a release of NiFi is known to write")


def _schema_at(data: bytes, at: int) -> tuple[bytes, int]:
    (size,) = _count(data, at)
    if size > _MAX_SCHEMA_BYTES:
        raise InputError("its schema is damaged")
    if at + 4 + size > len(data):
        raise IndexError(size)
    return data[at + 4 : at + 4 + size], at + 4 + size


@lru_cache(maxsize=32)
def _decoder(declared: bytes, is_header: bool, has_tables: bool, *optional: str) -> Decoder:
    fields = schema.parse(declared)
    wanted = _HEADER_FIELDS if is_header else _FIELDS
    by_name = {field.name: field for field in reversed(fields)}
    for name, types in wanted.items():
        field = by_name.get(name)
        if not (_has_form(field, types.split()[-1 if has_tables else 0]) if field else name in optional):
            raise InputError(f"its schema lacks the field {name!r}, or gives it an unknown form")
    return schema.compile_decoder(fields, tuple(wanted))


@lru_cache(maxsize=4)
def _shapes(declared: bytes) -> RecordShapes:
    """Shared by all files with this schema, since one file's shapes are mostly the next one's."""
    return RecordShapes(schema.parse(declared), tuple(_FIELDS))


def _has_form(field: Field, kind: str) -> bool:
    """Whether its values are of the types that the layouts count on."""
    if field.name.endswith(("UUIDs", "Identifiers", "Types")):
        return (field.type, field.repetition) == (kind, MANY)
    may_be_absent = kind in ("STRING", "COMPLEX") and field.name != "Event Type"
    if field.type != kind or field.repetition not in ((ONE, OPTIONAL) if may_be_absent else (ONE,)):
        return False
    allowed = ("LONG_STRING",) if kind == "MAP" else ("STRING", "INT")
    return "Claim" in field.name or all(each.type in allowed and each.repetition != MANY for each in field.fields)


class _Framed(Layout):
    """Each record follows its length, and starts with the byte 1."""

    landmark = re.compile(rb"\x01(?<=\x00...\x01)", re.DOTALL)
    _decode: Decoder
    _shapes: RecordShapes

    def declared_size(self, head: bytes) -> int | None:
        at = self.landmark_at
        return at + _count(head, at - 4)[0] if head[at : at + 1] == b"\1" else None

    def _values(self, data: bytes, text: str, at: int, end: int) -> tuple[Any, ...]:
        if data[at] != 1:
            raise InputError("no record starts here")
        if values := self._shapes.decode(data, text, at + 1, end):
            return values
        try:
            values = self._decode(data, text, at + 1)
        except RAN_OUT as error:
            if end > len(data):
                raise
            raise InputError("its fields run past its length") from error
        if values[-1] != end:
            if end > len(data) and values[-1] > len(data):
                raise IndexError(end)
            raise InputError("its fields do not add up to its length")
        if end > len(data):
            raise IndexError(end)
        self._shapes.note_miss(data, at + 1, end)
        return values


class _EventIdFirst(_Framed):
    """From NiFi 1.2: ids and times count from those in the header, and names index its tables."""

    landmark_at = 8

    def __init__(self, data: bytes, at: int) -> None:
        event_schema, at = _schema_at(data, at)
        header_schema, at = _schema_at(data, at)
        self._decode = _decoder(event_schema, False, True, "Event ID", "FlowFile UUID")
        self._shapes = _shapes(event_schema)
        header = _decoder(header_schema, True, True)(data, data.decode("latin-1"), at + 1)
        self._first_id, self._opened, *tables, self.start = header
        if self.start > len(data):
            raise IndexError(self.start)
        self._components, self._component_types, self._queues, self._types = (dict(enumerate(each)) for each in tables)

    def read(self, data: bytes, text: str, at: int) -> tuple[NifiEvent, int]:
        id_offset, length = _two_counts(data, at)
        (
            _, type_index, time, entered, duration, lineage_start, component, component_type, _, details, previous,
            updated, claim, previous_claim, queue, parents, children, uri, remote, alternate, relationship, end,
        ) = self._values(data, text, at + 8, at + 8 + length)  # fmt: skip
        kind = self._types.get(type_index)
        if kind is None:
            raise InputError(f"the event type {type_index} is not in the file's table")
        if type(component) is int:
            component = self._components.get(component)
        if type(component_type) is int:
            component_type = self._component_types.get(component_type)
        if type(queue) is int:
            queue = self._queues.get(queue)

        # Only the low 32 bits of each offset are stored. An idle file stays open until the next event, however late.
        lost = _OVERFLOW_MS if time < -_DAY_MS else 0
        latest = time + lost + _HOUR_MS
        opened = self._opened
        entered = opened + latest - (latest - entered) % _OVERFLOW_MS
        lineage_start = opened + latest - (latest - lineage_start) % _OVERFLOW_MS

        claim = previous_claim if claim is UNCHANGED else claim
        raw = RawFields(
            component_type, entered, duration, lineage_start, claim, previous_claim, queue, remote, alternate,
            relationship,
        )  # fmt: skip
        if (parents or children) and kind not in FAMILY_TYPES:
            raw.parent_ids = parents
            raw.child_ids = children
        return NifiEvent(
            self._first_id + id_offset, kind, opened + time, component, component_type,
            updated.get("uuid") or previous.get("uuid"), parents, children, previous, updated, uri, details, remote,
            queue, raw, lost,
        ), end  # fmt: skip


def _plain_event(values: tuple[Any, ...]) -> NifiEvent:
    (
        event_id, kind, time, entered, duration, lineage_start, component, component_type, flowfile, details, previous,
        updated, claim, previous_claim, queue, parents, children, uri, remote, alternate, relationship, _,
    ) = values  # fmt: skip
    raw = RawFields(
        component_type, entered, duration, lineage_start, claim, previous_claim, queue, remote, alternate, relationship
    )
    if (parents or children) and kind not in FAMILY_TYPES:
        raw.parent_ids = parents
        raw.child_ids = children
    return NifiEvent(
        event_id, kind, time, component, component_type, flowfile, parents or (), children or (), previous, updated,
        uri, details, remote, queue, raw,
    )  # fmt: skip


class _ByteArray(_Framed):
    """NiFi 1.1 to 1.28. The schema of 1.1 repeats the source queue in place of the source system's id."""

    landmark_at = 4

    def __init__(self, data: bytes, at: int) -> None:
        event_schema, self.start = _schema_at(data, at)
        self._decode = _decoder(event_schema, False, False, "Source System FlowFile Identifier")
        self._shapes = _shapes(event_schema)

    def read(self, data: bytes, text: str, at: int) -> tuple[NifiEvent, int]:
        values = self._values(data, text, at + 4, at + 4 + _count(data, at)[0])
        return _plain_event(values), values[-1]


class _Standard(Layout):
    """Up to NiFi 1.0: no schema, no lengths, and last fields that depend on the event's type."""

    landmark = re.compile(rb"\x00[\x03-\x20][A-Z][A-Z_]{2}")
    landmark_at = 8

    def __init__(self, version: int, at: int) -> None:
        self._version = version
        self.start = at

    def read(self, data: bytes, text: str, at: int) -> tuple[NifiEvent, int]:
        if data[at + 8] or not re.fullmatch("[A-Z_]+", kind := schema.read_utf(data, at + 8)[0]):
            raise InputError("no record starts here")
        values = _standard_decoder(self._version, kind)(data, text, at)
        if values[-1] > len(data):
            raise IndexError(values[-1])
        return _plain_event(values), values[-1]


@lru_cache(maxsize=64)
def _standard_decoder(version: int, kind: str) -> Decoder:
    uuid = "RAW_UUID" if version == 7 else "STRING"
    last_texts = {
        "RECEIVE": ["Transit URI", "Source System FlowFile Identifier"],
        "SEND": ["Transit URI"],
        "FETCH": ["Transit URI"],
        "ADDINFO": ["Alternate Identifier"],
        "ROUTE": ["Relationship"],
    }
    fields = (
        Field("Event ID", "LONG"),
        Field("Event Type", "STRING"),
        *(Field(name, "LONG") for name in ("Event Time", "FlowFile Entry Date", "Event Duration")),
        *([Field("Lineage Identifiers", uuid, MANY)] if version < 9 else []),
        Field("Lineage Start Date", "LONG"),
        *(Field(name, "STRING", OPTIONAL) for name in ("Component ID", "Component Type")),
        Field("FlowFile UUID", uuid),
        Field("Event Details", "STRING", OPTIONAL),
        Field("Previous Attributes", "MAP", ONE, (_TEXT, _TEXT)),
        Field("Updated Attributes", "MAP", ONE, (_TEXT, _TEXT._replace(repetition=OPTIONAL))),
        *(Field(name, "COMPLEX", OPTIONAL, _CLAIM) for name in ("Content Claim", "Previous Content Claim")),
        Field("Source Queue Identifier", "STRING", OPTIONAL),
        *(Field(name, uuid, MANY) for name in ("Parent UUIDs", "Child UUIDs") if kind in FAMILY_TYPES),
        *(Field(name, "STRING", OPTIONAL) for name in last_texts.get(kind, ())),
    )
    return schema.compile_decoder(fields, tuple(_FIELDS))
