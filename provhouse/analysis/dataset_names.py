"""Decides which dataset each name and address belongs to, so that the map has one node for each."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from provhouse.addresses import PrefixRules, canonical_name, folders_above, hosts_differ
from provhouse.addresses.spellings import parse_id
from provhouse.graph.address_rows import DECLARED
from provhouse.graph.base import Graph
from provhouse.query.short_names import short_name

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

AT_ONCE = 500
"""A job that writes a new path in each run makes a great many datasets, so no more than these are held in Python."""
_PARTITIONS = re.compile(r"(?<=[^/])(/([^/=]+=[^/]*|(19|20)\d\d([-_/T]?\d\d){0,5}))+$")
"""Folders at the end of a path such as `day=5`, `2026-01-05` and `2026/01/05`."""
_RECORD_ID = re.compile(r"(?<=[^/]/)(\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=/|$)")


class DatasetNames:
    """Joins the datasets that jobs declared, by spelling and by the other names that were declared for them.

    It reads the table `declared(rank, item)`, in which the spelling to prefer has the lowest rank, and makes the table
    `dataset_names(name, canonical, dataset)`.
    """

    def __init__(self, database: "DuckDBPyConnection", graph: Graph, rules: PrefixRules) -> None:
        self._database = database
        self._rules = rules
        database.execute(_EMPTY_TABLES)
        aliases = []
        ((count,),) = database.execute("SELECT count(*) FROM declared").fetchall()
        for first in range(1, count + 1, AT_ONCE):
            chosen = f"SELECT item FROM declared WHERE rank >= {first} AND rank < {first + AT_ONCE}"
            items = [item for (item,) in database.execute(chosen).fetchall()]
            insert(database, "spellings", [(item, self.canonical(item)) for item in items])
            others = graph.rows("other_names", items=items, names=[], ids=[])
            aliases += [(item, name) for item, name, flags in others if flags & DECLARED]
        insert(database, "spellings", [(name, self.canonical(name)) for _, name in aliases])
        pairs = [(self.canonical(one), self.canonical(other)) for one, other in aliases]
        insert(database, "joined", list(_leaders(pairs).items()))
        database.execute(_DATASET_NAMES)

    def canonical(self, name: str) -> str:
        """The name's one spelling, under the prefix rules."""
        return canonical_name(name, self._rules)

    def declared(self, names: Collection[str]) -> dict[str, str]:
        """By each of these canonical names that a declared dataset has, the id that is shown for it."""
        chosen = "SELECT canonical, dataset FROM dataset_names WHERE canonical IN (SELECT unnest(?::JSON::VARCHAR[]))"
        return dict(self._database.execute(chosen, [_json(list(names))]).fetchall()) if names else {}

    def of_places(self, places: Iterable[tuple[str, str | None]]) -> dict[tuple[str, str | None], str]:
        """The dataset of each place, which comes with its host if it is a local folder on a known one."""
        hosts: dict[str, set[str | None]] = {}
        for place, host in places:
            hosts.setdefault(place, set()).add(host)
        chosen = "SELECT canonical FROM dataset_names WHERE starts_with(canonical, 'kafka:')"
        topics = _topics([*hosts, *(name for (name,) in self._database.execute(chosen).fetchall())])
        choices = {}
        for place, known in hosts.items():
            is_shared = any(hosts_differ(one, other) for one in known for other in known)
            for host in known:
                on_host = place.replace("file://", f"file://{host}", 1) if host else place
                choices[place, host] = _choices([on_host] if is_shared else [on_host, place], topics)
        declared = self.declared({name for each in choices.values() for name in each.declared_as})
        return {
            place: next((declared[name] for name in each.declared_as if name in declared), each.otherwise)
            for place, each in choices.items()
        }


class _Choices(NamedTuple):
    """What a place may belong to."""

    declared_as: list[str]
    """The names under which a job may have declared it, the nearest first."""
    otherwise: str


def insert(database: "DuckDBPyConnection", table: str, rows: Sequence[Sequence[str | None]]) -> None:
    """Add rows of text to a table. DuckDB takes them much faster as JSON than as lists."""
    if rows:
        columns = ", ".join(f"each[{number + 1}]" for number in range(len(rows[0])))
        source = "(SELECT unnest(?::JSON::VARCHAR[][]) AS each)"
        database.execute(f"INSERT INTO {table} SELECT {columns} FROM {source}", [_json(rows)])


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


def _choices(names: list[str], topics: Mapping[str, set[str]]) -> _Choices:
    place = names[-1]
    address = parse_id(place)
    family = address.family if address else "other"
    if address and family == "topic" and not address.authority and len(topics.get(address.path, ())) == 1:
        # The Kafka tap names no broker.
        (place,) = topics[address.path]
        return _Choices([place], place)
    if family == "files":
        return _Choices([each for name in names for each in (name, *folders_above(name))], _PARTITIONS.sub("", place))
    return _Choices(names, _RECORD_ID.sub("{id}", place) if family == "web" else place)


def _leaders(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """For each name, one name that stands for all those to which the pairs join it."""
    others: dict[str, list[str]] = {}
    for one, other in pairs:
        others.setdefault(one, []).append(other)
        others.setdefault(other, []).append(one)
    leaders: dict[str, str] = {}
    for leader in list(others):
        pending = [leader]
        while pending:
            name = pending.pop()
            leaders.setdefault(name, leader)
            pending += others.pop(name, ())
    return leaders


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _topics(names: Iterable[str]) -> dict[str, set[str]]:
    """By a topic's own name, its addresses that have a broker."""
    found: dict[str, set[str]] = {}
    for name in names:
        address = parse_id(name) if name.startswith("kafka:") else None
        if address and address.authority:
            found.setdefault(address.path, set()).add(name)
    return found


_EMPTY_TABLES = """
    CREATE TEMP TABLE spellings (name VARCHAR, canonical VARCHAR);
    CREATE TEMP TABLE joined (canonical VARCHAR, leader VARCHAR)"""

_DATASET_NAMES = """
    CREATE TEMP TABLE dataset_names AS
    SELECT name, canonical, arg_min(name, rank) OVER (PARTITION BY coalesce(leader, canonical)) AS dataset
    FROM (SELECT DISTINCT * FROM spellings) LEFT JOIN joined USING (canonical) LEFT JOIN declared ON item = name"""
