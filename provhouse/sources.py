"""The interface that sources implement, and how they are found."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from msgspec import Struct

from provhouse._util import plugins
from provhouse.errors import InputError, ProvhouseError, UsageError
from provhouse.flow_model import FlowDefinition, FlowPart, FlowVersion
from provhouse.model import Component, Record, Rule
from provhouse.settings import Settings

GROUP = "provhouse.sources"


class FlatRaw(Struct, omit_defaults=True, gc=False):
    """A base for a `Content.raw` whose values hold no names, so that the attribute rules need not look inside them."""


@dataclass(frozen=True)
class Rejected:
    """Input that cannot be read. It goes to the quarantine, and the rest goes in."""

    origin: str
    """The file, URL or route."""
    place: str
    """Such as `line 12` or `byte 4096`."""
    reason: str
    excerpt: str = ""


@dataclass(frozen=True)
class Bookmark:
    """A source's cursor, saved once everything yielded before it is durable."""

    name: str
    value: Any


@dataclass(frozen=True)
class Flush:
    """Store what was yielded so far. When the source resumes, all of it is durable."""


@dataclass(frozen=True)
class Progress:
    """How far a source has read, in a unit of its own choice. `total` is `None` where it is not known."""

    done: int
    total: int | None
    failure: str | None = None
    """Why the source cannot read at present. It holds until the next `Progress`."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should hear of. With a `counter`, it also adds to that key of the result's `counts`."""

    message: str | None = None
    counter: str | None = None
    count: int = 1


@dataclass(frozen=True)
class Missed:
    """Numbered messages that their source deleted before they were read. `status` lists them as a hole."""

    source: str
    first: int
    last: int
    after: int | None = None
    """The time of the last message before them, in microseconds since 1970."""
    before: int | None = None
    series: str = ""
    """Differs each time that the source begins to count again."""

    @property
    def count(self) -> int:
        """How many messages were missed."""
        return self.last - self.first + 1

    def __str__(self) -> str:
        return f"{self.source} deleted offsets {self.first} to {self.last} ({self.count:,}) before they were read"


_Flow = FlowDefinition | FlowPart | FlowVersion
Yielded = Record | Component | Rule | _Flow | Rejected | Bookmark | Flush | Progress | Notice | Missed


@dataclass(frozen=True)
class Reading:
    """What a source may ask while it reads."""

    settings: Settings
    follow: bool = False
    """Keep reading until `stop` is set. Yield `Flush` before each wait."""
    since: int | None = None
    """Older events are dropped by the intake; a source may use this to avoid reading them."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Options of particular sources, such as `flow`."""
    bookmark: Callable[[str], Any] = lambda name: None
    """The value last saved under a name, or `None`."""
    stop: threading.Event = field(default_factory=threading.Event)
    prefetch_bookmarks: Callable[[list[str]], None] = lambda names: None
    """Says which names `bookmark` will soon be asked for, so that they can be fetched together."""


class Source:
    """Base of the classes registered under the entry-point group `provhouse.sources`.

    A source of paths or URLs overrides `claims` and `read`. A format of JSON documents overrides `recognises` and
    `convert`, and then works from files, HTTP and Kafka alike. Sources are asked in rising `priority`.
    """

    priority = 50
    option_names: Collection[str] | None = None
    """The keys of `Reading.options` that it reads. `ingest` refuses an option that no source names, unless a plug-in
    that may be asked leaves this at `None`."""

    def claims(self, location: str) -> bool:
        """Whether this source reads the path or URL. Decide from the content, and quickly."""
        return False

    def read(self, location: str, reading: Reading) -> Iterable[Yielded]:
        """Yield what is there. Raising a `ProvhouseError` ends the ingest; what was yielded before is kept."""
        return ()

    def bytes_read_before(self, location: str, reading: Reading) -> int:
        """About how much of a path `read` will skip. A second process is started only if much is left."""
        return 0

    def recognises(self, document: Mapping[str, Any]) -> bool:
        """Whether a JSON object is in this source's format."""
        return False

    def convert(self, document: Mapping[str, Any], reading: Reading) -> Iterable[Yielded]:
        """Yield what one JSON object holds. Raising `InputError` rejects the whole object."""
        return ()


def installed() -> dict[str, Source]:
    """The sources that work, by name, in the order in which they are asked."""
    return _loaded()[0]


def broken() -> dict[str, UsageError]:
    """Why each of the others cannot be loaded."""
    return _loaded()[1]


def with_broken(message: str) -> str:
    """For input that no source takes: a broken one might have."""
    return "; ".join([message, *map(str, broken().values())])


@cache
def _loaded() -> tuple[dict[str, Source], dict[str, UsageError]]:
    found = []
    failures = {}
    for point in entry_points(group=GROUP):
        try:
            found.append((point.name, point.load()()))
        except Exception as error:
            failures[point.name] = plugins.failure(point, error)
    return dict(sorted(found, key=lambda named: (named[1].priority, named[0]))), failures


def source_for(location: str) -> Source | None:
    """The first source that claims a path or URL, if any does."""
    return next((source for source in installed().values() if source.claims(location)), None)


def convert(document: Any, reading: Reading, format: str | None = None) -> list[Yielded]:
    """Convert one JSON document by the named source, or else by the first that recognises it."""
    if not isinstance(document, dict):
        if not isinstance(document, Mapping):
            kind = _JSON_TYPES.get(type(document), f"a Python {type(document).__name__}")
            raise InputError(f"expected a JSON object, got {kind}")
        document = dict(document)
    sources = installed()
    if format is not None and format in broken():
        raise UsageError(str(broken()[format]))
    if format is not None and format not in sources:
        raise UsageError(f"no source is named {format!r}; installed: {', '.join(sources)}")
    for name, source in sources.items():
        try:
            if name == format or (format is None and source.recognises(document)):
                return list(source.convert(document, reading))
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            # This is how a plug-in usually meets a document that lacks something. A built-in source checks first.
            if isinstance(error, ProvhouseError) or plugins.is_built_in(type(source).__module__):
                raise
            raise InputError(f"the source {name!r} failed on it ({type(error).__name__}: {error})") from error
    message = "not an assertion (it has no `component`), nor in any other known format"
    raise InputError(with_broken(message), "component")


_JSON_TYPES = {
    list: "an array",
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    type(None): "null",
}
