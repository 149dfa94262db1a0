"""Writes a batch to Neo4j.

The cursor's lock makes it safe to CREATE whatever a lookup did not find. Events name their items and components by
index into lists of nodes, which spares an index seek for each relationship. The hints are there because a plan
made while the graph was small may scan, and Neo4j keeps a plan for a while. Where they settle the plan,
`replan=skip` saves making it again as the graph grows.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import neo4j
from msgspec.structs import astuple

from provhouse.graph import neo4j_addresses, neo4j_deletes, neo4j_side_index
from provhouse.graph.batch import BatchLink, GraphBatch
from provhouse.graph.item_lifetime import STORED_NAMES, ItemLifetime
from provhouse.graph.neo4j_ownership import has_shape, id_is_taken, is_ours
from provhouse.graph.rows import END, READ, WRITE
from provhouse.graph.typed_values import cypher_datetime, cypher_number
from provhouse.ledger.merge import name_rank
from provhouse.model import Component, Event


def _each_row(table: str) -> str:
    """Cypher that names a table's columns `t`, and goes through the numbers `n` of its rows."""
    return f"WITH $tables.{table} AS t UNWIND range(0, coalesce(size(t[0]), 0) - 1) AS n"


def _each_link(role: int) -> str:
    return f"{_each_row(f'links[{role}]')} WITH t, n, events[t[0][n]] AS e, items[t[1][n]] AS i"


_FORGOTTEN_AT_ONCE = 100_000
_FEW_FACTS = 50
_TAKEN = {
    label: f"UNWIND $ids AS id MATCH (x:{label} {{id: id}}) WHERE NOT {is_ours('x', label)} RETURN id LIMIT 1"
    for label in ("Component", "Subject")
}
_COMPONENTS = "UNWIND $ids AS id MERGE (c:Component {id: id}) ON CREATE SET c.seen = 0"
_LIFETIMES = """CYPHER replan=skip
UNWIND $items AS id MATCH (i:Item {id: id}) USING INDEX SEEK i:Item(id)
RETURN collect([id, i.span, i.kind, i.born, i.written, i.ended, i.lead])"""
_NAMES = "UNWIND $ids AS id MATCH (c:Component {id: id}) RETURN id, c.name, c.type, c.group, c.seen"
_RENAME = "UNWIND $names AS name MERGE (c:Component {id: name.id}) SET c = name"
# Each table is a list of columns, which is quicker to send and to read than rows. All are in one parameter, because
# Neo4j plans a statement again for each order of magnitude of each list that is a parameter of its own.
_CREATE = f"""CYPHER replan=skip
CALL () {{
    UNWIND $tables.components AS id MERGE (c:Component {{id: id}}) ON CREATE SET c.seen = 0
    RETURN collect(c) AS components
}}
CALL () {{
    CALL () {{
        UNWIND $tables.known AS r MATCH (i:Item {{id: r[0]}}) USING INDEX SEEK i:Item(id) SET i += r[1] RETURN i
        UNION ALL
        {_each_row("new")}
        CREATE (i:Item {{id: t[0][n], kind: t[1][n], born: t[2][n], written: t[3][n], ended: t[4][n], lead: t[5][n],
                        span: t[6][n]}})
        RETURN i
    }}
    RETURN collect(i) AS items
}}
CALL (components) {{
    {_each_row("events")}
    WITH t, n, components[t[0][n]] AS c, t[4][n] AS time
    CREATE (e:Event {{position: t[1][n], key: t[2][n], type: t[3][n], time: time, start: t[5][n], pipeline: t[6][n],
                     failed: t[7][n], ordinal: t[8][n], session: t[9][n], datetime: {cypher_datetime("time")}}})
           -[:AT]->(c)
    RETURN collect(e) AS events
}}
CALL (items, events) {{ {_each_link(WRITE)} CREATE (i)-[:WRITTEN_BY {{flags: t[2][n]}}]->(e) }}
CALL (items, events) {{ {_each_link(END)} CREATE (i)-[:ENDED_BY]->(e) }}
CALL (items, events) {{ {_each_link(READ)} CREATE (e)-[:READ {{flags: t[2][n], inferred: t[3][n]}}]->(i) }}
CALL (items) {{
    {_each_row("attributes")}
    WITH items[t[0][n]] AS i, t[1][n] AS key, t[2][n] AS value
    CREATE (i)-[:HAS]->(:Attribute {{value: value, key: key, number: {cypher_number("value")}}})
}}"""
_EXTEND = f"""
UNWIND $events AS r MATCH (e:Event {{position: r[4]}}) USING INDEX SEEK e:Event(position) WHERE {is_ours("e", "Event")}
MATCH (e)-[at:AT]->(former) WHERE {is_ours("former", "Component")}
MATCH (c:Component {{id: r[3]}})
SET e.type = r[6], e.time = r[7], e.start = r[8], e.pipeline = r[9], e.failed = r[10],
    e.datetime = {cypher_datetime("r[7]")}
FOREACH (_ IN CASE WHEN c = former THEN [] ELSE [1] END | DELETE at CREATE (e)-[:AT]->(c))
WITH e, r
CALL (e, r) {{ UNWIND r[0] AS l MATCH (i:Item {{id: l[0]}}) CREATE (i)-[:WRITTEN_BY {{flags: l[1]}}]->(e) }}
CALL (e, r) {{ UNWIND r[1] AS l MATCH (i:Item {{id: l[0]}}) CREATE (i)-[:ENDED_BY]->(e) }}
CALL (e, r) {{
    UNWIND r[2] AS l MATCH (i:Item {{id: l[0]}}) CREATE (e)-[:READ {{flags: l[1], inferred: l[2]}}]->(i)
}}"""
# Whether an item has a fact already is looked up from the item if it has few, and otherwise from the fact's index.
_ATTRIBUTES = f"""
UNWIND $rows AS r MATCH (i:Item {{id: r[2]}}) USING INDEX SEEK i:Item(id)
WITH r, i, CASE WHEN COUNT {{ (i)-[:HAS]->() }} < {_FEW_FACTS}
    THEN any(a IN [(i)-[:HAS]->(a) | a] WHERE {has_shape("a", "Attribute")} AND a.value = r[0] AND a.key = r[1])
    ELSE EXISTS {{
        MATCH (a:Attribute {{value: r[0]}}) USING INDEX SEEK a:Attribute(value)
        WHERE {has_shape("a", "Attribute")} AND a.key = r[1] AND i IN [(a)<-[:HAS]-(owner) | owner]
    }} END AS is_stored
WHERE NOT is_stored
CREATE (i)-[:HAS]->(:Attribute {{value: r[0], key: r[1], number: {cypher_number("r[0]")}}})"""
_ABOUT = """
UNWIND $rows AS r MATCH (i:Item {id: r[1]}) USING INDEX SEEK i:Item(id)
MERGE (s:Subject {id: r[0]}) MERGE (i)-[:ABOUT]->(s)"""
_PLACES = f"""
UNWIND $rows AS r MATCH (i:Item {{id: r[2]}}) USING INDEX SEEK i:Item(id)
WITH i, point({{latitude: r[0], longitude: r[1]}}) AS point
WITH i, point, CASE WHEN COUNT {{ (i)-[:LOCATED]->() }} < {_FEW_FACTS}
    THEN point IN [(i)-[:LOCATED]->(p:Place) | p.point]
    ELSE EXISTS {{
        MATCH (p:Place {{point: point}}) USING POINT INDEX SEEK p:Place(point)
        WHERE i IN [(p)<-[:LOCATED]-(owner) | owner]
    }} END AS is_stored
WHERE NOT is_stored
WITH collect([i, point]) AS missing
FOREACH (r IN missing | FOREACH (i IN [r[0]] | CREATE (i)-[:LOCATED]->(:Place {{point: r[1]}})))"""
_VOLUMES = """
UNWIND $rows AS r MERGE (v:Volume {hour: r[0], component: r[1], type: r[2], pipeline: r[3]})
SET v.events = coalesce(v.events, 0) + r[4] WITH v WHERE v.events = 0 DELETE v"""


class Rows(list[Any]):
    """A list with a short `repr`, since the driver formats every parameter for its log even when logging is off."""

    def __repr__(self) -> str:
        return f"<{len(self)} rows>"


def write(transaction: neo4j.Transaction, batch: GraphBatch) -> int:
    """Write the batch in this transaction, and return how many items are new.

    The events that it replaces are left as drafts, for the caller to delete. Raises `ForeignDataError` if another
    application's node holds an id that the batch needs.
    """
    _refuse_taken(transaction, "Component", batch.components())
    if batch.replaced:
        transaction.run(neo4j_deletes.HIDE_AT_POSITIONS, events=batch.replaced)
    if batch.forgotten:
        while transaction.run(neo4j_deletes.FORGET, items=batch.forgotten, limit=_FORGOTTEN_AT_ONCE).value()[0]:
            continue
    _refuse_taken(transaction, "Subject", list({subject for subject, _ in batch.about}))
    if batch.names:
        _rename(transaction, batch.names)
    stored = {}
    for id, span, *lifetime in transaction.run(_LIFETIMES, items=Rows(batch.items)).value()[0]:
        if span is None:
            raise id_is_taken("Item", id)
        stored[id] = ItemLifetime(*lifetime)
    new = batch.items.keys() - stored.keys()
    if batch.index_changes:
        neo4j_side_index.write(transaction, batch.index_changes(stored))
    if batch.items or batch.events:
        transaction.run(_CREATE, tables=_tables(batch, stored, new))
    extend(transaction, batch)
    for cypher, rows in (
        (_ATTRIBUTES, [row for row in batch.attributes if row[2] not in new]),
        (_ABOUT, list(batch.about)),
        (_PLACES, list(batch.places)),
    ):
        if rows:
            transaction.run(cypher, rows=Rows(rows))
    neo4j_addresses.delete(transaction, batch.readdressed)
    neo4j_addresses.create(transaction, batch.addresses())
    count_volumes(transaction, batch)
    return len(new)


def extend(transaction: neo4j.Transaction, batch: GraphBatch) -> None:
    """Bring the batch's extended events up to date. Their items and components must exist."""
    if batch.extended:
        events: dict[int, tuple[Any, ...]] = {
            position: ([], [], [], event.component, *event_row(position, key, event))
            for position, key, event in batch.events
            if position in batch.extended
        }
        for position, role, item, flags, inferred in batch.links:
            if position in events:
                events[position][role].append((item, flags or None, inferred))
        transaction.run(_EXTEND, events=Rows(events.values()))


def count_volumes(transaction: neo4j.Transaction, batch: GraphBatch) -> None:
    """Add the batch's events to the hourly counts. This is the one write that must not be repeated."""
    if rows := [(*cell, count) for cell, count in batch.volumes.items() if count]:
        transaction.run(_VOLUMES, rows=rows)


def create_components(transaction: neo4j.Transaction, ids: list[str]) -> None:
    """Create those of the components that do not exist yet."""
    _refuse_taken(transaction, "Component", ids)
    transaction.run(_COMPONENTS, ids=ids)


def event_row(position: int, key: str, event: Event) -> tuple[Any, ...]:
    """An event's properties, in the order in which the statements name them."""
    failed = event.failed or None
    return position, key, event.operation, event.time, event.start, event.pipeline, failed, event.ordinal, event.session


def distinct_links(batch: GraphBatch) -> list[BatchLink]:
    """Of the links of new events that join the same event and item in the same role, the first."""
    links = [link for link in batch.links if link[0] not in batch.extended] if batch.extended else batch.links
    return list({link[:3]: link for link in reversed(links)}.values())


def _refuse_taken(transaction: neo4j.Transaction, label: str, ids: list[str]) -> None:
    if ids and (taken := transaction.run(_TAKEN[label], ids=ids).value()):
        raise id_is_taken(label, taken[0])


def _rename(transaction: neo4j.Transaction, names: dict[str, Component]) -> None:
    stored = {row[0]: Component(*row) for row in transaction.run(_NAMES, ids=list(names)).values()}
    newer = [
        {field: getattr(named, field) for field in Component.__struct_fields__}
        for id, named in names.items()
        if id not in stored or name_rank(named) > name_rank(stored[id])
    ]
    transaction.run(_RENAME, names=newer)


def _tables(batch: GraphBatch, stored: dict[str, ItemLifetime], new_ids: set[str]) -> dict[str, Any]:
    new = {id: lifetime for id, lifetime in batch.items.items() if id in new_ids}
    items = _numbered([*stored, *new])
    components = _numbered(batch.components())
    events = [each for each in batch.events if each[0] not in batch.extended]
    numbers = _numbered([position for position, _, _ in events])
    links: dict[int, list[tuple[int, int, int | None, str | None]]] = {WRITE: [], END: [], READ: []}
    for position, role, item, flags, inferred in distinct_links(batch):
        links[role].append((numbers[position], items[item], flags or None, inferred))
    return {
        "components": list(components),
        "known": Rows([id, _changes(before, batch.items[id])] for id, before in stored.items()),
        "new": _columns([(id, *astuple(lifetime), lifetime.span()) for id, lifetime in new.items()]),
        "events": _columns([(components[each[2].component], *event_row(*each)) for each in events]),
        "links": [_columns(links[role]) for role in sorted(links)],
        "attributes": _columns([(items[item], key, value) for value, key, item in batch.attributes if item in new_ids]),
    }


def _numbered(values: Sequence[Any]) -> dict[Any, int]:
    return dict(zip(values, itertools.count()))


def _columns(rows: Sequence[tuple[Any, ...]]) -> Rows:
    return Rows(map(list, zip(*rows, strict=True)))


def _changes(before: ItemLifetime, lifetime: ItemLifetime) -> dict[str, Any]:
    lifetime.merge(before)
    changes = {
        name: new for name, old, new in zip(STORED_NAMES, astuple(before), astuple(lifetime), strict=True) if new != old
    }
    return {**changes, **({"span": lifetime.span()} if lifetime.span() != before.span() else {})}
