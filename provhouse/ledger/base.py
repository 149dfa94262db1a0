"""The interface of a ledger and of the state beside it, which each back end implements."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

from provhouse.errors import StoreReplacedError, UnfinishedCopyError, refuse_newer
from provhouse.ledger.entries import Entry
from provhouse.ledger.health import Finding

FORMAT = 2
PAGE_ENTRIES = 2000
PAGE_BYTES = 16 * 2**20
UNFINISHED = ("meta", "copying")
"""Present in a ledger's side state from the start of a copy into it to the end."""


class Versioned(NamedTuple):
    """A value of the side state, and how many times it has been written."""

    value: Any
    version: int


class Header(NamedTuple):
    """What a ledger says of itself."""

    about: dict[str, Any] | None
    """Its format and id. A ledger that was never used has none."""
    is_unfinished: bool
    incarnation: object = None
    """Tells a store from one that was restored in its place, where the id cannot."""


class _Identity(NamedTuple):
    id: str
    incarnation: object


class SideState(ABC):
    """JSON values beside the log, by space and name, with compare-and-set."""

    @abstractmethod
    def get(self, space: str, name: str) -> Versioned | None:
        """The value of that name, or `None`."""

    @abstractmethod
    def get_all(self, space: str, names: Sequence[str]) -> dict[str, Any]:
        """The values of those of the names that have one."""

    @abstractmethod
    def put(self, space: str, name: str, value: Any, expect: int | None = None) -> bool:
        """Store a value, and return whether it was written.

        With `expect`, it is written only if that is the stored version; 0 stands for absent.
        """

    @abstractmethod
    def put_all(self, space: str, values: Mapping[str, Any]) -> None:
        """Store several values by name, whatever their versions."""

    @abstractmethod
    def delete(self, space: str, name: str) -> None:
        """Remove a value, if it is there."""

    @abstractmethod
    def count(self, space: str) -> int:
        """The number of values in a space."""

    @abstractmethod
    def spaces(self) -> Sequence[str]:
        """The names of the spaces that hold a value, sorted."""

    @abstractmethod
    def list(self, space: str, limit: int = 0, offset: int = 0) -> Sequence[tuple[str, Versioned]]:
        """A space's names and values, sorted by name. A limit of 0 gives all."""

    def update(self, space: str, name: str, change: Callable[[Any], Any]) -> Any:
        """Replace a value, or `None`, by `change(value)`, trying again until no other writer came between."""
        while True:
            stored = self.get(space, name) or Versioned(None, 0)
            value = change(stored.value)
            if value == stored.value or self.put(space, name, value, stored.version):
                return value


class Ledger(ABC):
    """An append-only log of entries. Positions count from 1, and reads see durable entries only.

    Any method may raise `StoreUnavailableError` in an outage, or `StoreError` if the store is damaged.
    """

    state: SideState
    location: str
    """Where it is, without credentials."""
    is_server = False
    """Whether it is reached over a network, so that an outage may pass by itself."""
    prepare: Callable[[Entry], None] | None = None
    """Encodes an entry for this store ahead of `append`, before it has a position. Any process may call it."""
    must_be_whole = False
    """Whether to refuse all use while a copy into it is unfinished."""
    _id: str | None = None
    _identity: _Identity | None = None
    _was_replaced = False
    _least_size = 0
    """The size when this object last held the write lock. A ledger never shrinks below it."""
    _size_in_lock = 0
    """The size under the write lock that is held now. `append` keeps it current, which saves reading it again."""

    @property
    def id(self) -> str:
        """The ledger's random id, which is made on first use. A backup or a migration keeps it."""
        if self._id is None:
            about = self.state.update(
                "meta", "ledger", lambda it: it or {"format": FORMAT, "id": secrets.token_hex(16)}
            )
            self.confirm()
            self._id = str(about["id"])
        return self._id

    def mark_format(self) -> None:
        """Give an older ledger the present format, so that older releases refuse it. Call it before a write."""
        if self.id:
            self.state.update("meta", "ledger", lambda it: it and it | {"format": max(it["format"], FORMAT)})

    def forget_id(self) -> None:
        """Forget which ledger this is, after a restore has given it another's id."""
        self._id = None
        self._identity = None
        self._was_replaced = False
        self._least_size = 0

    def confirm(self) -> None:
        """Raise `StoreReplacedError` or `UnfinishedCopyError` unless this is the ledger that was opened, and whole."""
        self._check(self.header)

    def confirmed_size(self) -> tuple[int, Header]:
        """`confirm`, `size` and `header` in one, which reads the store once."""
        known = self._identity
        size, header = self._size_and_header()
        self._check_header(header, known)
        return size, header

    @abstractmethod
    def exists(self) -> bool:
        """Whether the store is there. Unlike every other question, this one does not create it."""

    @abstractmethod
    def header(self) -> Header:
        """The ledger's format, id and completeness, read afresh from the store."""

    @abstractmethod
    def size(self) -> int:
        """The position of the last entry, or 0."""

    @contextmanager
    def write_lock(self) -> Iterator[int]:
        """Keep other writers out as far as the store can, and give the ledger's size.

        What is appended inside is durable when the block ends. If the store is replaced before or during the block,
        `StoreReplacedError` is raised, so that nothing is acknowledged that went into a lost ledger.
        """
        known = self._identity
        with self._exclusive():
            size, header = self._size_and_header()
            # A ledger never shrinks, so this is an older copy that was put in its place.
            if size < self._least_size:
                self._was_replaced = True
            self._check_header(header, known)
            self._size_in_lock = size
            yield size
            size = self._size_in_lock
        self._least_size = size

    @abstractmethod
    def _exclusive(self) -> AbstractContextManager[object]:
        """The back end's lock. On leaving, it raises `StoreReplacedError` if the store was taken away meanwhile."""

    def _size_and_header(self) -> tuple[int, Header]:
        return self.size(), self.header()

    @abstractmethod
    def append(self, entries: Sequence[Entry]) -> int:
        """Store entries whose positions go on from `size`. Returns how many went in before another writer's did."""

    @abstractmethod
    def page(self, after: int, until: int) -> list[Entry]:
        """The entries past position `after` and up to `until`, at most about `PAGE_ENTRIES` or `PAGE_BYTES`."""

    @abstractmethod
    def with_keys(self, keys: Collection[str]) -> list[Entry]:
        """The entries with any of these keys, in order of position."""

    def with_parts(self, parts: Mapping[str, Collection[str]]) -> list[Entry]:
        """In order of position, at least the first entry of each key, and those that have one of its parts.

        It need not read the other parts of an event, which may be very many.
        """
        return self.with_keys(parts)

    @abstractmethod
    def with_prefix(self, prefix: str) -> list[Entry]:
        """The entries whose key starts with the prefix, in order of position."""

    @abstractmethod
    def entries_for_events(self, positions: Collection[int]) -> list[Entry]:
        """The entries at those positions and their supplements, in order of position."""

    @abstractmethod
    def supplements_in_range(self, after: int, until: int) -> list[Entry]:
        """The supplements to the entries in that range of positions, in order of position."""

    @abstractmethod
    def leaves(self, after: int, until: int) -> list[bytes]:
        """The leaf hashes stored in that range of positions."""

    @abstractmethod
    def invalid_positions(self) -> list[str]:
        """The first few positions that no entry can have, and that no other read returns."""

    @abstractmethod
    def scan_for_attribute(self, attribute: str, value: str | None, until: int) -> Iterator[Entry]:
        """At least the entries with a content that has the attribute, with that value if one is given."""

    @abstractmethod
    def replace_contents(self, entries: Sequence[Entry]) -> None:
        """For erasure: store these entries' contents in place of the stored ones."""

    @abstractmethod
    def purge(self) -> None:
        """Clear away what is left of replaced contents, as far as the store allows."""

    @abstractmethod
    def close(self) -> None:
        """Release the connections."""

    def snapshot(self) -> AbstractContextManager[object]:
        """A block around the reads of one question, which some stores make cheaper. Write nothing inside it."""
        return nullcontext()

    def misfiled(self, entries: Sequence[Entry]) -> list[int]:
        """Of entries from one page, the positions that are stored twice, or that an index which can be edited lacks."""
        return []

    def pack(self, on_progress: Callable[[int, int], None] | None = None) -> int:
        """Bring the ledger to the present format, as small as the store allows. Returns how many entries it packed.

        No hash changes. Others may use the ledger meanwhile, and after an interruption it goes on where it was.
        """
        self.mark_format()
        return 0

    def bytes_on_disk(self) -> int | None:
        """The size of the ledger's files, if it has any of its own."""
        return None

    def health(self) -> list[Finding]:
        """Check the store's set-up, such as its version and indexes, for `doctor`."""
        return []

    def is_in_memory(self) -> bool:
        """Whether the ledger has no file or server behind it, and is lost when it is closed."""
        return False

    def is_provisioned(self) -> bool:
        """Whether there is a store to ask: a server, or a file. Reading an embedded store would create its file."""
        return True

    def reopener(self) -> "Callable[[], Ledger] | None":
        """A function that can be sent to a child process to open this ledger there, if the store supports that."""
        return None

    def ping(self) -> None:
        """Raise unless the ledger can be read now, and is the one that was opened."""
        self.confirm()
        self.size()

    def scan(self, after: int = 0, until: int | None = None) -> Iterator[Entry]:
        """Every entry past position `after`, up to `until` or else the present size, read a page at a time."""
        until = self.size() if until is None else until
        while after < until and (entries := self.page(after, until)):
            yield from entries
            after = entries[-1].position

    def scan_matching(self, test: Callable[[bytes], bool], until: int) -> Iterator[Entry]:
        """At least the entries whose key, structure or a content passes the test, as a search for some bytes would.

        The test is given the bytes of many entries at once, so it must pass whatever holds bytes that pass.
        """
        return (entry for entry in self.scan(0, until) if test(searched_bytes(entry)))

    def _check(self, read_header: Callable[[], Header]) -> None:
        # Taken before the read, since another thread may give a new ledger its id meanwhile.
        known = self._identity
        self._check_header(read_header(), known)

    def _check_header(self, header: Header, known: _Identity | None) -> None:
        identity = _Identity(header.about["id"], header.incarnation) if header.about else None
        if self._was_replaced or known not in (None, identity):
            self._was_replaced = True
            raise StoreReplacedError("ledger", self.location)
        if header.about:
            refuse_newer("ledger", header.about["format"], FORMAT)
        if header.is_unfinished and self.must_be_whole:
            raise UnfinishedCopyError(
                f"the ledger at {self.location} is incomplete: a restore, migrate or backup into it has not finished; "
                "if that was interrupted, run the same command again"
            )
        self._identity = self._identity or identity


def searched_bytes(entry: Entry) -> bytes:
    """What `Ledger.scan_matching` searches of an entry."""
    return b"\n".join([entry.key.encode(), entry.structure, *entry.contents])
