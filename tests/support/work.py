"""Counts what the stores do: SQLite's instructions, Neo4j's hits, and the ledger entries that are decoded."""

from collections import Counter
from contextlib import contextmanager

import neo4j
import pytest

from provhouse._util.sqlite_pool import SqlitePool
from provhouse.ledger.entries import Entry


@contextmanager
def counting():
    """Gives a counter of the work that is done inside the block."""
    work = Counter()
    reading = SqlitePool.reading
    open_structure = Entry.open_structure

    @contextmanager
    def counted_reading(pool, begin=False):
        with reading(pool, begin) as connection:
            connection.set_progress_handler(lambda: work.update([f"instructions of the {pool.store}"]), 1)
            connections.add(connection)
            yield connection

    def counted_structure(entry):
        work["entries"] += entry.decoded is None
        return open_structure(entry)

    def profiled(run):
        def counted_run(runner, query, *arguments, **parameters):
            result = run(runner, f"PROFILE {getattr(query, 'text', query)}", *arguments, **parameters)
            # The driver has no public way to read a summary and leave the rows to the caller.
            result._buffer_all()
            work["hits"] += _hits(result._obtain_summary().profile)
            return result

        return counted_run

    connections = set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SqlitePool, "reading", counted_reading)
        patch.setattr(Entry, "open_structure", counted_structure)
        for runner in (neo4j.Session, neo4j.Transaction):
            patch.setattr(runner, "run", profiled(runner.run))
        try:
            yield work
        finally:
            for connection in connections:
                connection.set_progress_handler(None, 0)


def _hits(plan):
    return plan.get("dbHits", 0) + sum(map(_hits, plan.get("children", ())))
