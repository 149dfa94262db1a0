"""Writes the side index to Neo4j. Its nodes have a label of Provhouse's own, and no relationships."""

import neo4j

from provhouse.graph.neo4j_deletes import remove
from provhouse.graph.side_index import IndexChanges

_DELETE = f"""
UNWIND $rows AS key MATCH (x:ProvhouseIndex {{key: key}}) USING INDEX SEEK x:ProvhouseIndex(key)
{remove("ProvhouseIndex")}"""
_PUT = "UNWIND $rows AS r MERGE (x:ProvhouseIndex {key: r[0]}) SET x.value = r[1]"
_SET_SPANS = "UNWIND $rows AS r MATCH (i:Item {id: r[0]}) USING INDEX SEEK i:Item(id) SET i.span = r[1]"


def write(transaction: neo4j.Transaction, changes: IndexChanges) -> None:
    """Make the changes in this transaction."""
    deleted = [key for key, value in changes.values.items() if value is None]
    put = [pair for pair in changes.values.items() if pair[1] is not None]
    for cypher, rows in ((_DELETE, deleted), (_PUT, put), (_SET_SPANS, list(changes.spans.items()))):
        if rows:
            transaction.run(cypher, {"rows": rows})
