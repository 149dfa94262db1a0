"""A ledger entry, and what its Merkle leaf commits to. All of this is part of the stored format."""

import re
from collections.abc import Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from provhouse.errors import StoreError
from provhouse.flow_model import FlowPart, FlowVersion
from provhouse.model import Component, Content, Event, Rule

ERASED = b'{"erased":true}'
"""Stands where a content was."""
COPY = "\x1e"
"""In the part of a later, fuller copy of a record, separates the record's own part from the copy's number."""
NIFI_KEY = re.compile(r"nifi:([0-9a-f]{12}):([0-9a-f]{16})")
"""The key of a NiFi event: its id and a digest. The embedded stores keep these in shorter forms."""


class Erasure(Struct, omit_defaults=True):
    """What an erasure entry records: which contents were removed, under the warehouse's signature."""

    parts: list[tuple[int, int]]
    """The position of an entry, and the index of one of its contents."""
    items: list[str]
    """The items that those contents were about."""
    kept: list[tuple[int, int, str]] = []
    """Contents that others share, and that lose only one person's part: with the SHA-256 of what is left."""
    finishes: str = ""
    """In a second entry, made once the contents are gone: the key of the first."""
    signature: str = ""
    corrected: list[tuple[int, Event]] = []
    """By position, the events as `ledger.corrections` read them from raw JSON that is now erased."""

    def positions(self) -> set[int]:
        """The entries that lose a content, or a part of one."""
        return {part[0] for part in self.parts} | {part[0] for part in self.kept}


class Structure(Struct, omit_defaults=True, gc=False):
    """The part of an entry that is never erased."""

    event: Event | None = None
    digests: tuple[str, ...] = ()
    """SHA-256 of each content's JSON, which holds a random salt."""
    fingerprint: str | None = None
    """A digest of what was sent, keyed with the warehouse's secret."""
    detail: int | None = None
    component: Component | None = None
    rule: Rule | None = None
    erasure: Erasure | None = None
    withdrawn: Rule | None = None
    """A rule that ends here."""
    flow_part: FlowPart | None = None
    flow_version: FlowVersion | None = None


encode = msgspec.json.Encoder().encode
decode_structure = msgspec.json.Decoder(Structure).decode
decode_content = msgspec.json.Decoder(Content).decode


class Entry(Struct, gc=False):
    """One record in the ledger: a structure that is permanent, and contents that can be erased.

    `key` names the event, `part` the record within it, and `received` is in microseconds since 1970.
    """

    position: int
    key: str
    part: str
    type: str
    """`event`, `supplement`, `name`, `rule` or `erasure`."""
    of: int
    """The position of the first entry with this key; 0 in that entry itself."""
    received: int
    leaf: bytes
    structure: bytes
    contents: Sequence[bytes]
    decoded: Structure | None = None
    opened: Sequence[Content | None] | None = None
    prepared: bytes | None = None
    """What `Ledger.prepare` made of the structure and contents, until the entry is appended."""

    def expected_leaf(self) -> bytes:
        """The Merkle leaf hash that the entry's other fields give. `leaf` equals it unless one was changed."""
        head = f"\0{self.position}\0{self.of}\0{self.received}\0{self.type}\0{self.key}\0{self.part}\0"
        return sha256(head.encode() + self.structure).digest()

    def open_structure(self) -> Structure:
        """The decoded structure. Raises `StoreError` if it is damaged."""
        if self.decoded is None:
            try:
                self.decoded = decode_structure(self.structure)
            except ValueError as error:
                raise self._damaged(error) from error
        return self.decoded

    def event(self) -> Event:
        """The event in the structure. Raises `StoreError` if there is none."""
        event = self.open_structure().event
        if event is None:
            raise self._damaged("it holds no event")
        return event

    def open_contents(self) -> Sequence[Content | None]:
        """The decoded contents, with `None` for each that was erased. Raises `StoreError` if one is damaged."""
        if self.opened is None:
            try:
                self.opened = [None if each == ERASED else decode_content(each) for each in self.contents]
            except ValueError as error:
                raise self._damaged(error) from error
        return self.opened

    def lost_content(self) -> bool:
        """Whether an erasure took a content, or part of one."""
        return tuple([sha256(each).hexdigest() for each in self.contents]) != self.open_structure().digests

    @property
    def is_event(self) -> bool:
        """Whether it holds an event or a supplement to one."""
        return self.type in ("event", "supplement")

    def to_dict(self) -> dict[str, object]:
        """The entry as JSON values. Raises `StoreError` if it is damaged."""
        self.open_structure()
        self.open_contents()
        return {
            **{name: getattr(self, name) for name in ("position", "key", "part", "type", "of", "received")},
            "leaf": self.leaf.hex(),
            "structure": msgspec.json.decode(self.structure),
            "contents": [msgspec.json.decode(each) for each in self.contents],
        }

    def _damaged(self, cause: object) -> StoreError:
        return StoreError(f"ledger entry {self.position} is damaged ({cause}); run `provhouse verify`")


def unplaced(type: str, key: str, structure: Structure, part: str = "") -> Entry:
    """An entry with no contents, which has no position yet."""
    return Entry(0, key, part, type, 0, 0, b"", encode(structure), (), structure, ())
