"""Writes a batch that is too large for one Neo4j transaction, such as an event with a million inputs.

The caller's transaction holds the cursor's lock throughout, while a second session commits the batch piece by piece.
Its events are drafts, which no query reads, until the caller's transaction turns them all into events and moves the
cursor. After a crash the drafts are deleted; items and their facts stay, since writing them again changes nothing.
The transfers of its events are deleted by the next batch, which writes them again.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import neo4j

from provhouse.graph import neo4j_deletes, neo4j_side_index, neo4j_writes
from provhouse.graph.base import chunks
from provhouse.graph.batch import GraphBatch
from provhouse.graph.neo4j_ownership import DRAFT
from provhouse.graph.rows import END, READ, WRITE
from provhouse.graph.typed_values import cypher_datetime

PIECE_ROWS = 5000
MOST_ROWS = 60_000
"""The most nodes and relationships in one transaction. That leaves most of a heap of 1 GB to others."""
_CHARACTERS_A_ROW = 200

_ANNOUNCE = "MERGE (:ProvhouseWrite {until: $until})"
_CREATE_DRAFTS = f"""
UNWIND $events AS r MATCH (c:Component {{id: r[0]}})
CREATE (e:{DRAFT} {{writer: $writer, position: r[1], key: r[2], type: r[3], time: r[4], start: r[5], pipeline: r[6],
                   failed: r[7], ordinal: r[8], session: r[9], datetime: {cypher_datetime("r[4]")}}})-[:AT]->(c)
RETURN collect([r[1], elementId(e)])"""
# Neo4j gives a deleted node's id to another, hence the test of `writer`.
_EACH_LINK = """
UNWIND $events AS r MATCH (e) WHERE elementId(e) = r[0] AND e.writer = $writer
UNWIND r[1] AS l MATCH (i:Item {id: l[0]}) USING INDEX SEEK i:Item(id)"""
_CREATE_LINKS = {
    WRITE: f"{_EACH_LINK} CREATE (i)-[:WRITTEN_BY {{flags: l[1]}}]->(e)",
    END: f"{_EACH_LINK} CREATE (i)-[:ENDED_BY]->(e)",
    READ: f"{_EACH_LINK} CREATE (e)-[:READ {{flags: l[1], inferred: l[2]}}]->(i)",
}
_PUBLISH = f"MATCH (e:{DRAFT} {{writer: $writer}}) REMOVE e:{DRAFT}, e.writer SET e:Event"


def is_large(batch: GraphBatch) -> bool:
    """Whether the batch may pass the memory of one transaction."""
    facts = len(batch.attributes) + len(batch.about) + len(batch.places)
    rows = len(batch.events) + len(batch.links) + len(batch.items) + len(batch.forgotten) + 2 * facts
    rows += len(batch.readdressed) + 2 * (len(batch.transfers) + len(batch.other_names))
    texts = chain(batch.items, (fact[0] for fact in chain(batch.attributes, batch.about)))
    return rows + sum(map(len, texts)) // _CHARACTERS_A_ROW > MOST_ROWS


def write(locked: neo4j.Transaction, pieces: neo4j.Session, batch: GraphBatch) -> int:
    """Commit the batch through `pieces`, and publish its events in `locked`. Returns how many items are new.

    `locked` changes no node of the batch before the last piece is in, or the two sessions would wait for each other.
    """
    pieces.run(_ANNOUNCE, until=batch.until.position).consume()
    new_items = 0
    for piece in _without_events(batch):
        with pieces.begin_transaction() as transaction:
            new_items += neo4j_writes.write(transaction, piece)
    writer = uuid.uuid4().hex
    _write_drafts(pieces, batch, writer)
    if batch.index_changes:
        neo4j_side_index.write(locked, batch.index_changes(batch.items))
    neo4j_writes.create_components(locked, [event.component for at, _, event in batch.events if at in batch.extended])
    neo4j_writes.extend(locked, batch)
    locked.run(neo4j_deletes.HIDE_AT_POSITIONS, events=batch.replaced).consume()
    locked.run(_PUBLISH, writer=writer).consume()
    neo4j_writes.count_volumes(locked, batch)
    return new_items


def _without_events(batch: GraphBatch) -> Iterator[GraphBatch]:
    """Small batches that together hold the components, the items and their facts."""

    def piece(**parts: object) -> GraphBatch:
        made = GraphBatch(batch.after, batch.after)
        vars(made).update(parts)
        return made

    for items in chunks(batch.forgotten, PIECE_ROWS):
        yield piece(forgotten=items)
    for names in chunks(list(batch.names.items()), PIECE_ROWS):
        yield piece(names=dict(names))
    for lifetimes in chunks(list(batch.items.items()), PIECE_ROWS):
        yield piece(items=dict(lifetimes), index_changes=batch.waking)
    for facts in ("attributes", "about", "places", "other_names"):
        for some in chunks(list(getattr(batch, facts)), PIECE_ROWS):
            yield piece(**{facts: set(some)})
    for positions in chunks(batch.readdressed, PIECE_ROWS):
        yield piece(readdressed=positions)
    for transfers in chunks(batch.transfers, PIECE_ROWS):
        yield piece(transfers=transfers)


def _write_drafts(session: neo4j.Session, batch: GraphBatch, writer: str) -> None:
    drafts: dict[int, str] = {}
    for some in chunks([each for each in batch.events if each[0] not in batch.extended], PIECE_ROWS):
        rows = [(event.component, *neo4j_writes.event_row(position, key, event)) for position, key, event in some]
        with session.begin_transaction() as transaction:
            neo4j_writes.create_components(transaction, sorted({event.component for _, _, event in some}))
            drafts.update(transaction.run(_CREATE_DRAFTS, events=neo4j_writes.Rows(rows), writer=writer).value()[0])
    links = neo4j_writes.distinct_links(batch)
    for role, cypher in _CREATE_LINKS.items():
        for some_links in chunks([link for link in links if link[1] == role], PIECE_ROWS):
            by_event = defaultdict(list)
            for position, _, item, flags, inferred in some_links:
                by_event[drafts[position]].append((item, flags or None, inferred))
            session.run(cypher, events=neo4j_writes.Rows(by_event.items()), writer=writer).consume()
