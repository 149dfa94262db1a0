"""What an event sent to an address or received from one, whichever source it came from."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from provhouse.addresses import nifi
from provhouse.addresses.names import PrefixRules, resolved
from provhouse.addresses.spellings import Address, parse_id, parse_uri
from provhouse.model import Content, Event

Direction = Literal["sent", "received"]
Kind = Literal["object", "folder", "place"]

PROV_LOCATION = "prov:location"
ATTRIBUTES = (*nifi.ATTRIBUTES, PROV_LOCATION)
"""The attributes that `transfers` reads. It also reads `item`, `uri` and, where there is a `uri`, `raw`."""
INPUT_MARK = {"role": "input"}
"""The `raw` of a content whose `uri` is where an item was read, in an event that also writes the item."""

_NIFI_DIRECTIONS: dict[str, Direction] = {"SEND": "sent", "UPLOAD": "sent", "RECEIVE": "received", "FETCH": "received"}
_MOVES_NOTHING = frozenset({"DOWNLOAD", "REMOTE_INVOCATION", "column", "dataset", "declaration"})
_MESSAGE = re.compile(r"([^/]+)/\d+/\d+")
_FOLDER_KINDS = ("dataset", "directory", "folder")


class Transfer(NamedTuple):
    """An item that went to an address, or came from one."""

    item: str
    direction: Direction
    address: str
    """Canonical. That of a local file holds no host, and that of a Kafka message no broker."""
    kind: Kind
    """An `object` is one file, cloud object or Kafka message. A `folder` is a path that may be one file or hold many,
    as an OpenLineage dataset may. A `place`, such as a database, a topic or an endpoint, names no record."""
    host: str | None
    """The machine of a local file, if it is known. Compare two with `hosts_differ`."""
    time: int | None
    """When it was sent, or read."""
    is_input: bool
    """The event reads the item. Otherwise it writes it, as NiFi's RECEIVE and FETCH do."""
    place: str
    """The dataset that it belongs to: an object's folder or topic, or else the address itself."""


def transfers(event: Event, contents: Iterable[Content | None], prefix_rules: PrefixRules = ()) -> list[Transfer]:
    """What the event sent and received. A failed event has sent nothing.

    An item whose id is a path gives a transfer too, so a sender and a receiver can be the same item.
    """
    if event.operation in _MOVES_NOTHING:
        return []
    found: list[Transfer] = []
    direction = _NIFI_DIRECTIONS.get(event.operation)
    if direction and _is_of_nifi(event):
        for content in contents:
            if content and content.uri:
                found += _of_nifi(event, content, direction, prefix_rules)
    elif event.ordinal is None:
        found += _of_ids(event, prefix_rules)
        found += _of_contents(event, contents, prefix_rules)
    if not found:
        return found
    return [each for each in dict.fromkeys(found) if not (event.failed and each.direction == "sent")]


def _is_of_nifi(event: Event) -> bool:
    """A step may call its operation FETCH too. NiFi's transfers write one item, and read only another NiFi's."""
    return len(event.writes) == 1 and all(read.sees == "all" for read in event.reads)


def _of_nifi(event: Event, content: Content, direction: Direction, rules: PrefixRules) -> Iterator[Transfer]:
    item = event.writes[0].item
    if nifi.was_refused(content):
        return
    address = nifi.stored_object(parse_uri(content.uri or ""), content, direction == "sent")
    if address is None:
        return
    if address.scheme == "file" and not address.authority:
        address = address._replace(authority=nifi.host(content) or "")
    address = resolved(address, rules)
    transfer = _transfer(event, item, direction, address, False, is_folder=False)
    if direction == "sent" and nifi.is_request(content):
        yield transfer._replace(kind="place")
    elif address.family == "topic" and (messages := nifi.messages(address.path, content)):
        yield from (transfer._replace(address=f"kafka:///{each}", kind="object") for each in messages)
    else:
        yield transfer


def _of_ids(event: Event, rules: PrefixRules) -> Iterator[Transfer]:
    """Items that are named by their path, as OpenLineage's datasets are, and the Kafka tap's messages."""
    for read in event.reads:
        if address := _path_in(read.item, event, rules):
            yield _transfer(event, read.item, "received", address, True, is_folder=True)
    for write in event.writes:
        if write.kind == "message" and event.operation == "publish" and _MESSAGE.fullmatch(write.item):
            # The tap stands between a message's producer and its consumers.
            message = Address("kafka", "", write.item)
            yield _transfer(event, write.item, "received", message, False, is_folder=False)
            yield _transfer(event, write.item, "sent", message, False, is_folder=False)
        elif event.operation != "version" and (address := _path_in(write.item, event, rules)):
            yield _transfer(event, write.item, "sent", address, False, is_folder=True)


def _path_in(id: str, event: Event, rules: PrefixRules) -> Address | None:
    # Outside OpenLineage, `file/7` is more likely an id than the path `/7`.
    if ":/" not in id and not id.startswith(("file/", "dbfs/") if event.operation == "run" else ("file//", "dbfs//")):
        return None
    address = parse_id(id)
    address = address and resolved(address, rules)
    return address if address and address.family == "files" else None


def _of_contents(event: Event, contents: Iterable[Content | None], rules: PrefixRules) -> Iterator[Transfer]:
    """The `uri` of an assertion's inputs and outputs, and the locations of PROV's entities."""
    located = [(each.item, each, uri) for each in contents if each and each.item for uri in _locations(each)]
    if not located:
        return
    kinds = {write.item: write.kind for write in event.writes}
    inputs = {read.item for read in event.reads}
    for item, content, uri in located:
        is_input = item not in kinds or (item in inputs and getattr(content, "raw", None) == INPUT_MARK)
        address = parse_uri(uri)
        if address is None or (is_input and item not in inputs):
            continue
        has_extension = "." in address.path.rpartition("/")[2]
        is_folder = uri.endswith(("/", "\\")) or not has_extension or kinds.get(item) in _FOLDER_KINDS
        yield _transfer(event, item, "received" if is_input else "sent", resolved(address, rules), is_input, is_folder)


def _locations(content: Content) -> list[str]:
    attributes = content.attributes or content.previous
    given = attributes.get(PROV_LOCATION) if attributes else None
    if given is None:
        return [content.uri] if content.uri else []
    return [each for each in (content.uri, *(given if isinstance(given, list) else [given])) if isinstance(each, str)]


def _transfer(
    event: Event, item: str, direction: Direction, address: Address, is_input: bool, is_folder: bool
) -> Transfer:
    time = event.start if is_input and event.start is not None else event.time
    name, kind, host, place = _described(address, is_folder)
    return Transfer(item, direction, name, kind, host, time, is_input, place)


@lru_cache(maxsize=1024)
def _described(address: Address, is_folder: bool) -> tuple[str, Kind, str | None, str]:
    """The `address`, `kind`, `host` and `place` of a transfer."""
    kind: Kind = "place"
    host = None
    place = address
    if address.family == "files":
        if address.scheme == "file":
            host = address.authority or None
            place = address = address._replace(authority="")
        kind = "folder" if is_folder or not address.path else "object"
        if kind == "object":
            place = address._replace(path=address.path.rpartition("/")[0])
    elif address.family == "topic" and (message := _MESSAGE.fullmatch(address.path)):
        kind = "object"
        place = address._replace(path=message[1])
        # Any of a cluster's brokers may be named, so brokers cannot tell two clusters apart.
        address = address._replace(authority="")
    return str(address), kind, host, str(place)
