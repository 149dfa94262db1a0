"""Decides which dataset each name and address belongs to, so that the map has one node for each."""

import re
from collections.abc import Iterable, Mapping

from provhouse.addresses import PrefixRules, canonical_name, folders_above, hosts_differ
from provhouse.addresses.spellings import parse_id
from provhouse.query.short_names import short_name

_PARTITIONS = re.compile(r"(?<=[^/])(/([^/=]+=[^/]*|(19|20)\d\d([-_/T]?\d\d){0,5}))+$")
"""Folders at the end of a path such as `day=5`, `2026-01-05` and `2026/01/05`."""
_RECORD_ID = re.compile(r"(?<=[^/]/)(\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=/|$)")


class DatasetNames:
    """The datasets that jobs declared, joined by spelling and by `aliases`, which are pairs of names of one dataset.

    `declared` has their ids, with the spelling to prefer first.
    """

    def __init__(self, declared: Iterable[str], aliases: Iterable[tuple[str, str]], rules: PrefixRules) -> None:
        self._rules = rules
        self.spellings: dict[str, set[str]] = {}
        """By the id that is shown, all the names of a dataset."""
        self._shown: dict[str, str] = {}
        others: dict[str, list[str]] = {}
        for one, other in aliases:
            others.setdefault(self.canonical(one), []).append(other)
            others.setdefault(self.canonical(other), []).append(one)
        for id in declared:
            pending = [id]
            while pending:
                name = pending.pop()
                shown = self._shown.setdefault(self.canonical(name), self._shown.get(self.canonical(id), id))
                self.spellings.setdefault(shown, set()).add(name)
                pending += others.pop(self.canonical(name), ())

    def canonical(self, name: str) -> str:
        """The name's one spelling, under the prefix rules."""
        return canonical_name(name, self._rules)

    def declared(self, name: str) -> str | None:
        """The shown id of the declared dataset that has this name, if any has."""
        return self._shown.get(self.canonical(name))

    def addresses(self) -> dict[str, str]:
        """The shown id of each declared dataset, by each of its canonical names."""
        return self._shown

    def of_places(self, places: Iterable[tuple[str, str | None]]) -> dict[tuple[str, str | None], str]:
        """The dataset of each place, which comes with its host if it is a local folder on a known one."""
        hosts: dict[str, set[str | None]] = {}
        for place, host in places:
            hosts.setdefault(place, set()).add(host)
        topics = _topics([*hosts, *self._shown])
        found = {}
        for place, known in hosts.items():
            is_shared = any(hosts_differ(one, other) for one in known for other in known)
            for host in known:
                on_host = place.replace("file://", f"file://{host}", 1) if host else place
                names = [on_host] if is_shared else [on_host, place]
                found[place, host] = self._of_place(names, topics)
        return found

    def _of_place(self, names: list[str], topics: Mapping[str, set[str]]) -> str:
        place = names[-1]
        address = parse_id(place)
        family = address.family if address else "other"
        if address and family == "topic" and not address.authority and len(topics.get(address.path, ())) == 1:
            # The Kafka tap names no broker.
            (place,) = topics[address.path]
            names = [place]
        if family == "files":
            names = [each for name in names for each in (name, *folders_above(name))]
        for name in names:
            if name in self._shown:
                return self._shown[name]
        if family == "web":
            return _RECORD_ID.sub("{id}", place)
        return _PARTITIONS.sub("", place) if family == "files" else place


def place_name(id: str) -> str:
    """What to call a place: the last part of its address or, where that is a record's id, the last two."""
    if id.endswith("/{id}"):
        return f"{place_name(id.removesuffix('/{id}'))}/{{id}}"
    return short_name(id)


def kind_of(id: str, is_declared: bool) -> str:
    """What sort of dataset an id names, as far as the id shows."""
    address = parse_id(id)
    if address is None:
        return "table" if id.startswith(("bigquery/", "arn:aws:glue:")) else "dataset"
    if address.family == "other":
        if address.scheme.startswith(("amqp", "mqtt", "jms", "tcp", "udp", "nifi")):
            return "endpoint"
        return "table" if is_declared else "database"
    return {"files": "files", "topic": "topic", "web": "endpoint"}[address.family]


def _topics(names: Iterable[str]) -> dict[str, set[str]]:
    """By a topic's own name, its addresses that have a broker."""
    found: dict[str, set[str]] = {}
    for name in names:
        address = parse_id(name) if name.startswith("kafka:") else None
        if address and address.authority:
            found.setdefault(address.path, set()).add(name)
    return found
