"""Writes the address index to Neo4j. Its nodes have a label of Provhouse's own, and no relationships."""

import neo4j

from provhouse.graph.address_rows import NAMED, AddressRow
from provhouse.graph.neo4j_deletes import remove

_DELETE = f"""
UNWIND $positions AS position MATCH (x:ProvhouseAddress {{position: position}})
USING INDEX SEEK x:ProvhouseAddress(position) {remove("ProvhouseAddress")}"""
_CREATE = """
UNWIND $rows AS r
CREATE (:ProvhouseAddress {position: r[0], role: r[1], item: r[2], address: r[3], time: r[4], flags: r[5], host: r[6],
                           clock: r[7], ordinal: r[8]})"""
# `named` repeats the item, so that only names pay for an index on it.
_ADD_NAMES = f"""
UNWIND $rows AS r
WITH r WHERE NOT EXISTS {{
    MATCH (a:ProvhouseAddress {{named: r[2]}}) USING INDEX SEEK a:ProvhouseAddress(named)
    WHERE [a.address, a.flags] = [r[3], r[5]]
}}
CREATE (:ProvhouseAddress {{named: r[2], role: {NAMED}, item: r[2], address: r[3], time: 0, flags: r[5]}})"""


def delete(transaction: neo4j.Transaction, positions: list[int]) -> None:
    """Delete the transfers of the events at these ledger positions."""
    if positions:
        transaction.run(_DELETE, positions=positions)


def create(transaction: neo4j.Transaction, rows: list[AddressRow]) -> None:
    """Create the transfers, and those of the names that do not exist yet."""
    transfers = [list(row) for row in rows if row.role != NAMED]
    names = [list(row) for row in rows if row.role == NAMED]
    for cypher, some in ((_CREATE, transfers), (_ADD_NAMES, names)):
        if some:
            transaction.run(cypher, rows=some)
