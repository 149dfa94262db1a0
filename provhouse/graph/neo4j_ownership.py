"""Tells Provhouse's nodes from those of another application, which may use the same labels in the same database.

A label proves nothing. A node is ours if it also has the properties and links that only Provhouse writes. The files in
`queries/` make the same tests, as far as an answer depends on them.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from provhouse.errors import StoreError

if TYPE_CHECKING:
    import neo4j

DRAFT = "ProvhouseDraft"
"""The label that an event has instead of `Event` while several transactions write or delete it."""
FORMER = "ProvhouseFormer"
"""The label of what is left of a deleted node, because another application's relationship ends at it."""
FACTS = {"Attribute": "HAS", "Place": "LOCATED", "Subject": "ABOUT"}
"""The nodes that describe an item, and the relationship that leads to each."""
LABELS = ("Event", "Item", "Component", "Volume", "Cursor", *FACTS)

_TESTS = {
    "Item": "{x}.span IS NOT NULL AND {x}.id IS NOT NULL",
    "Component": "{x}.seen IS NOT NULL AND {x}.id IS NOT NULL",
    "Volume": "{x}.hour IS NOT NULL AND {x}.component IS NOT NULL AND {x}.events IS NOT NULL",
    "Cursor": "coalesce({x}.id, 0) = 1 AND {x}.format IS NOT NULL",
    "Event": "{x}.position IS NOT NULL AND {x}.key IS NOT NULL"
    " AND EXISTS {{ ({x})-[:AT]->(at:Component) WHERE at.seen IS NOT NULL }}",
    "Attribute": "size(keys({x})) = CASE WHEN {x}.number IS NULL THEN 2 ELSE 3 END"
    " AND {x}.key IS NOT NULL AND {x}.value IS NOT NULL",
    "Place": "keys({x}) = ['point']",
    "Subject": "keys({x}) = ['id']",
}


class ForeignDataError(StoreError):
    """Another application's data is in the way."""


def has_shape(name: str, label: str) -> str:
    """A Cypher test of the node `name`. It is enough for a fact that was reached from an item of ours."""
    return f"({name}:{label} AND {_TESTS[label].format(x=name)})"


def is_ours(name: str, label: str) -> str:
    """A Cypher test that the node `name` has this label, and that Provhouse made it."""
    if label not in FACTS:
        return has_shape(name, label)
    return f"({has_shape(name, label)} AND {has_owner(name, FACTS[label])})"


def has_owner(name: str, types: str) -> str:
    """A Cypher test that an item of ours leads to the node `name`, by a relationship of these types."""
    # If the item had a variable, a plan made from an emptier graph would scan all items for each node.
    return f"EXISTS {{ ({name})<-[owning:{types}]-() WHERE {has_shape('startNode(owning)', 'Item')} }}"


def is_event_link(link: str, other: str) -> str:
    """A Cypher test that a relationship of an event of ours, and the node at its other end, are ours too."""
    to_item = f"{link}:WRITTEN_BY|ENDED_BY|READ AND {is_ours(other, 'Item')}"
    return f"(({to_item}) OR ({link}:AT AND {is_ours(other, 'Component')}))"


def is_fact_link(link: str, fact: str) -> str:
    """A Cypher test that a relationship from an item of ours, and the fact at its end, are ours too."""
    return "(" + " OR ".join(f"({link}:{type} AND {has_shape(fact, label)})" for label, type in FACTS.items()) + ")"


def count_foreign(session: "neo4j.Session") -> dict[str, int]:
    """How many nodes of other applications have each of our labels, where there are any."""
    counts = {}
    for label in LABELS:
        is_foreign = f"x:{label} AND NOT {is_ours('x', label)}"
        ids = session.run(f"MATCH (x:{label}) WHERE {is_foreign} RETURN elementId(x)").value()
        # A scan sees a node that is just being deleted as one with no properties, so each is looked at again.
        again = f"UNWIND $ids AS id MATCH (x) WHERE elementId(x) = id AND {is_foreign} RETURN count(*)"
        if ids and (count := session.run(again, ids=ids).value()[0]):
            counts[label] = count
    return counts


def refuse_foreign(session: "neo4j.Session", location: str, schema: Collection[str]) -> None:
    """Before a graph is begun: raise `ForeignDataError` if the database uses our labels or our index names.

    `schema` holds the statements that make our indexes and constraints.
    """
    was_ours = False
    for kind in ("CONSTRAINTS", "INDEXES"):
        for name, labels in session.run(f"SHOW {kind} YIELD name, labelsOrTypes").values():
            namesake = next((line for line in schema if f" {name} IF NOT EXISTS " in line), None)
            if namesake and any(f":{label})" in namesake for label in labels or ()):
                was_ours = was_ours or name == "item_life"
            elif namesake or (kind == "CONSTRAINTS" and set(labels) & set(LABELS)):
                raise _in_use(location, f"the index or constraint `{name}`")
    for label in LABELS:
        # Only where Provhouse has been before can a node that looks like ours be ours.
        test = f"NOT {is_ours('x', label)}" if was_ours else "true"
        if session.run(f"MATCH (x:{label}) WHERE {test} RETURN 1 LIMIT 1").value():
            raise _in_use(location, f"nodes with the label `{label}`")


def id_is_taken(label: str, id: str) -> ForeignDataError:
    """The error for an id that another application's node holds. Ids are unique within a label."""
    return ForeignDataError(
        f"Neo4j holds a node ({label}, id {id!r}) that Provhouse did not make, and Provhouse needs that id; "
        "give that node another label, or Provhouse a database of its own"
    )


def _in_use(location: str, what: str) -> ForeignDataError:
    return ForeignDataError(
        f"the Neo4j database at {location} holds {what}, which Provhouse did not make; "
        "give Provhouse a database of its own, as in neo4j://HOST/DATABASE"
    )
