"""The Cypher that deletes from Neo4j: only what Provhouse made, and never more than fits in one transaction.

An event may have a million links. So it first becomes a draft, which hides it at once, and is then taken apart.
Each statement with `$limit` returns how much it did, and is repeated until that is nothing.
"""

from provhouse.graph.neo4j_ownership import (
    DRAFT,
    FACTS,
    FORMER,
    has_owner,
    has_shape,
    is_event_link,
    is_fact_link,
    is_ours,
)


def remove(labels: str, kept: str = "{}") -> str:
    """Deletes the node `x`. If another application links to it, an empty node stays, so that the link does."""
    return f"""
WITH x, {kept} AS kept, EXISTS {{ (x)--() }} AS is_linked
FOREACH (_ IN CASE WHEN is_linked THEN [1] ELSE [] END | SET x = kept REMOVE x:{labels} SET x:{FORMER})
FOREACH (_ IN CASE WHEN is_linked THEN [] ELSE [1] END | DELETE x)"""


_HIDE = f"REMOVE e:Event SET e:{DRAFT} RETURN count(*)"
_AT_POSITIONS = f"""
UNWIND $events AS position MATCH (e:Event {{position: position}}) USING INDEX SEEK e:Event(position)
WHERE {is_ours("e", "Event")}"""
_BY_ID = "UNWIND $ids AS id MATCH (e) WHERE elementId(e) = id"
_UNLINK_FACTS = f"""
WITH link, x LIMIT $limit DELETE link
WITH collect(DISTINCT x) AS facts, count(*) AS links
CALL (facts) {{
    UNWIND facts AS x
    WITH x WHERE NOT {has_owner("x", "|".join(FACTS.values()))}
    {remove(":".join(FACTS))}
}}
RETURN links"""

HIDE_AT_POSITIONS = f"{_AT_POSITIONS} {_HIDE}"
HIDE_BY_ID = f"{_BY_ID} {_HIDE}"
HIDE_ANY = f"MATCH (e:Event) USING SCAN e:Event WHERE {is_ours('e', 'Event')} WITH e LIMIT $limit {_HIDE}"
IN_PERIOD = f"""
MATCH (e:Event) USING INDEX e:Event(time) WHERE e.time >= $start AND e.time <= $end AND {is_ours("e", "Event")}
RETURN elementId(e) LIMIT $limit"""
NOTE_LOST_READS = f"""
{_BY_ID} MATCH (e)-[:READ|ENDED_BY]-(i)
WHERE {is_ours("i", "Item")}
  AND (i.born IS NULL OR e.time < i.born OR (e.time > i.written AND e.time > coalesce(i.ended, i.written)))
WITH i, e.time AS time
CALL (i, time) {{
    SET i.lost = [CASE WHEN i.lost[0] < time THEN i.lost[0] ELSE time END,
                  CASE WHEN i.lost[1] > time THEN i.lost[1] ELSE time END]
}} IN TRANSACTIONS OF 10000 ROWS"""
FORGET = f"""
UNWIND $items AS id MATCH (i:Item {{id: id}}) USING INDEX SEEK i:Item(id) WHERE {is_ours("i", "Item")}
MATCH (i)-[link:HAS|LOCATED|ABOUT]->(x) WHERE {is_fact_link("link", "x")} {_UNLINK_FACTS}"""

DRAFTS = (
    f"""MATCH (e:{DRAFT})-[link]-(x) USING SCAN e:{DRAFT} WHERE {is_event_link("link", "x")}
    WITH link LIMIT $limit DELETE link RETURN count(*)""",
    f"MATCH (x:{DRAFT}) WITH x LIMIT $limit {remove(DRAFT, 'x {.key}')} RETURN count(*)",
)
"""In this order, they delete every draft."""

ALL_BUT_EVENTS = (
    *(
        f"""MATCH (x:{label})<-[link:{type}]-(i) USING SCAN x:{label}
        WHERE {has_shape("x", label)} AND {is_ours("i", "Item")} {_UNLINK_FACTS}"""
        for label, type in FACTS.items()
    ),
    *(
        f"MATCH (x:{label}) WHERE {is_ours('x', label)} WITH x LIMIT $limit {remove(label, 'x {.id}')} RETURN count(*)"
        for label in ("Item", "Component", "Volume")
    ),
    *(
        f"MATCH (x:{label}) WITH x LIMIT $limit {remove(label)} RETURN count(*)"
        for label in ("ProvhouseAddress", "ProvhouseIndex")
    ),
)
"""In this order, what is left after each transaction can still be told to be ours."""
