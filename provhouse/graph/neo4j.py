"""The graph on Neo4j: the connection, the schema and the cursor."""

import logging
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
from neo4j import exceptions

from provhouse._util import cancellation
from provhouse._util.text import without_credentials
from provhouse.errors import StoreError, StoreUnavailableError, UsageError, refuse_newer
from provhouse.graph import neo4j_deletes, neo4j_large_writes, neo4j_ownership, neo4j_writes
from provhouse.graph.base import BULK_QUERIES, CLEARING, FORMAT, Graph, statement
from provhouse.graph.batch import GraphBatch
from provhouse.graph.dump import GraphDump
from provhouse.graph.indexes import missing_indexes
from provhouse.graph.neo4j_dump import Neo4jDump
from provhouse.graph.neo4j_ownership import DRAFT, LABELS, is_ours
from provhouse.graph.retention_periods import Period, Retained
from provhouse.graph.rows import Cursor, Head
from provhouse.ledger.health import Finding, version_finding

_CURSOR = "MATCH (c:Cursor {id: 1}) WHERE c.format IS NOT NULL"
_READ_CURSOR = f"{_CURSOR} RETURN c.ledger, c.position, c.format"
_WITH_HEAD = f"{_CURSOR} AND c.format = {FORMAT} WITH [c.ledger, c.position, coalesce(c.rules, ''), c.retained] AS head"
_LOCK_CURSOR = f"{_CURSOR} SET c.format = c.format RETURN c.ledger, c.position"
_LOCK_FOR_BATCH = f"""
{_CURSOR} SET c.format = c.format
RETURN c.ledger, c.position, coalesce(c.rules, ''), c.items IS NOT NULL, EXISTS {{ (:ProvhouseWrite) }}"""
_MOVE_CURSOR = f"""
{_CURSOR} SET c.ledger = $ledger, c.position = $position, c.items = c.items + $new_items
WITH c CALL () {{ MATCH (w:ProvhouseWrite) WHERE w.until <= $position OR $ledger IS NULL DELETE w }}
RETURN COUNT {{ (:{DRAFT}) }}"""
# `items` on the cursor spares `status` a scan. It may fall behind the number of our items but never passes it, so if
# it equals Neo4j's own count of the label, no item is another application's and that count is exact.
# It is counted afresh where it is missing, and after a large write that stopped halfway.
_RECOUNT_ITEMS = f"""
{_CURSOR}
CALL () {{ MATCH (i:Item) WHERE {is_ours("i", "Item")} RETURN count(*) AS items }}
SET c.items = items"""
_FORGET_ITEM_COUNT = f"{_CURSOR} REMOVE c.items"
_SET_FORMAT = f"{_CURSOR} SET c.format = $format"
_DELETE_ABANDONED_TRANSFERS = """
MATCH (a:ProvhouseAddress) USING INDEX a:ProvhouseAddress(position) WHERE a.position > $after
WITH a LIMIT $limit DETACH DELETE a RETURN count(*)"""
_READ_RULES = f"OPTIONAL {_CURSOR} RETURN coalesce(c.rules, '')"
_SET_RULES = f"{_CURSOR} AND coalesce(c.rules, '') = $before SET c.rules = $after"
_BEGUN = "MATCH (w:ProvhouseWrite) RETURN coalesce(max(w.until), 0)"
_READ_RETAINED = f"OPTIONAL {_CURSOR} RETURN c.retained"
_RETAIN = f"{_CURSOR} SET c.retained = $retained"
_TERMINATE = """
SHOW TRANSACTIONS YIELD transactionId AS id, metaData WHERE metaData.provhouse = $tag
TERMINATE TRANSACTIONS id YIELD message RETURN message"""
_LOST = "UNWIND $items AS id MATCH (i:Item {id: id}) WHERE i.lost IS NOT NULL RETURN id, i.lost[0], i.lost[1]"
_DELETED_AT_ONCE = 10_000

# The driver logs each failure that it also raises.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class _OutOfMemoryError(StoreUnavailableError):
    """Neo4j ran out of memory for one transaction."""


def connect(url: str) -> tuple[neo4j.Driver, str | None]:
    """The driver and the database for `neo4j://user:password@host:port/database`; `None` is the home database.

    Raises `UsageError` if the URL cannot be used.
    """
    try:
        parts = urlsplit(url)
        driver = neo4j.GraphDatabase.driver(
            parts._replace(netloc=parts.netloc.rpartition("@")[2], path="").geturl(),
            auth=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
            connection_timeout=3,
            connection_acquisition_timeout=15,
            # The callers' threads bound it. Waiting for a busy pool would time out, and look like an outage.
            max_connection_pool_size=-1,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
            fetch_size=-1,
        )
    except (exceptions.DriverError, ValueError) as error:
        raise UsageError(f"the graph's URL ({without_credentials(url)}) cannot be used: {error}") from error
    return driver, unquote(parts.path.strip("/")) or None


class Neo4jGraph(Graph):
    """A graph in a Neo4j database, which it may share with another application.

    Every writer first locks the `Cursor` node, so the writes of all processes take turns.
    """

    is_server = True
    cheap_levels = 2
    cypher_dialect = "neo4j"
    needs_cypher_snapshot = False

    def __init__(self, url: str) -> None:
        self.location = without_credentials(url)
        self.driver, self.database = connect(url)
        self._url = url
        self._creating = threading.Lock()

    def cypher_address(self) -> str:
        return self._url

    def cursor(self) -> Cursor:
        if not (found := self._read(_READ_CURSOR, {})):
            self._create_schema()
            found = self._read(_READ_CURSOR, {})
        ledger, position, format = found[0]
        refuse_newer("graph", format, FORMAT)
        self.is_outdated = format in range(1, FORMAT)
        return Cursor(ledger, position)

    def head(self) -> Head | None:
        found = self._read(f"{_WITH_HEAD} RETURN head", {})
        return _head(*found[0][0]) if found else None

    def head_and_rows(self, query: str, **parameters: Any) -> tuple[Head | None, Sequence[Sequence[Any]]]:
        try:
            found = self._read(_after_head(query), parameters)
        except _OutOfMemoryError:
            return super().head_and_rows(query, **parameters)
        return _head(*found[0][0]) if found else None, [row[1:] for row in found]

    def refuse_foreign(self) -> None:
        try:
            self.cursor()
        except neo4j_ownership.ForeignDataError:
            raise
        except StoreError:
            return

    def apply(self, batch: GraphBatch) -> bool:
        if not neo4j_large_writes.is_large(batch):
            with suppress(_OutOfMemoryError):
                return self._apply(batch, in_pieces=False)
        self._delete_drafts()
        return self._apply(batch, in_pieces=True)

    def begun(self) -> int:
        return int(self._read(_BEGUN, {})[0][0])

    def rules(self) -> str:
        stored: str = self._read(_READ_RULES, {})[0][0]
        return stored

    def set_rules(self, before: str, after: str) -> None:
        self.cursor()
        with self._locked() as (transaction, _):
            transaction.run(_SET_RULES, before=before, after=after)

    def retained(self) -> Retained:
        return Retained.parse(self._read(_READ_RETAINED, {})[0][0])

    def retain(self, before: Retained, after: Retained, drop: Period | None = None) -> int | None:
        with self._locked() as (transaction, _):
            if Retained.parse(transaction.run(_READ_RETAINED).value()[0]) != before:
                return None
            transaction.run(_RETAIN, retained=after.text())
        count = 0
        while drop and (hidden := self._hide_some(drop, after)):
            count += hidden
            self._delete_drafts()
        return count

    def lost_reads(self, items: list[str]) -> Sequence[Sequence[Any]]:
        return self._read(_LOST, {"items": items})

    def clear(self) -> None:
        self.cursor()
        with self._locked() as (transaction, _):
            transaction.run(_FORGET_ITEM_COUNT)
            transaction.run(_MOVE_CURSOR, ledger=CLEARING, position=0, new_items=0)
        self.finish_clearing()

    def upgrade(self) -> None:
        with self._locked() as (transaction, _):
            if transaction.run(_READ_CURSOR).values()[0][2] == FORMAT:
                return
            transaction.run(_FORGET_ITEM_COUNT)
            transaction.run(_MOVE_CURSOR, ledger=CLEARING, position=0, new_items=0)
        self.finish_clearing()

    def finish_clearing(self) -> None:
        self.cursor()
        if self.is_outdated:
            # The format changes last, so whoever finds an interrupted upgrade takes it up again.
            self._create_schema()
        self._delete_drafts()
        while self._clear_some(neo4j_deletes.HIDE_ANY):
            self._delete_drafts()
        # Another process that clears too may have hidden the last events, and not yet deleted them.
        for cypher in (*neo4j_deletes.DRAFTS, *neo4j_deletes.ALL_BUT_EVENTS):
            while self._clear_some(cypher):
                continue
        with self._locked() as (transaction, cursor):
            if cursor and cursor.ledger == CLEARING:
                transaction.run(_RETAIN, retained=None)
                transaction.run(_SET_FORMAT, format=FORMAT)
                transaction.run(_FORGET_ITEM_COUNT)
                transaction.run(_MOVE_CURSOR, ledger=None, position=0, new_items=0)

    def purge(self) -> None:
        """Does nothing: Neo4j reuses the space in its own time."""

    def rows(self, query: str, **parameters: Any) -> Sequence[Sequence[Any]]:
        cypher = statement(f"{query}.cypher", "$")
        if query == "ancestry":
            try:
                return self._read(cypher, parameters)
            except _OutOfMemoryError:
                # It only fetches ahead, so the walk can do without.
                return [([], [], [], [])]
        if query in BULK_QUERIES:
            try:
                listed = f"CALL () {{\n{cypher}}} RETURN collect([{', '.join(BULK_QUERIES[query])}])"
                return list(self._read(listed, parameters)[0][0])
            except _OutOfMemoryError:
                return self._read(cypher, parameters)
        return self._read(cypher, parameters)

    def dump(self) -> GraphDump:
        return Neo4jDump(self.session)

    def health(self) -> list[Finding]:
        with self.session() as session:
            version = session.run("CALL dbms.components() YIELD versions RETURN versions[0]").value()[0]
            online = session.run("SHOW INDEXES YIELD name, state WHERE state = 'ONLINE' RETURN name").value()
        return [version_finding("Neo4j", version, oldest_tested=(5, 26)), *missing_indexes("graph.cypher", online)]

    def close(self) -> None:
        self.driver.close()

    @contextmanager
    def session(self, **options: Any) -> Iterator[neo4j.Session]:
        """A driver session whose failures are raised as `StoreError`, or `StoreUnavailableError` if they may pass."""
        try:
            with self.driver.session(database=self.database, **options) as session:
                yield session
        except exceptions.ClientError as error:
            raise StoreError(f"Neo4j at {self.location} refuses: {error.message}") from error
        except (exceptions.Neo4jError, exceptions.DriverError, OSError, ValueError) as error:
            cause = (getattr(error, "message", None) or str(error)).partition("\n")[0].rstrip(":.")
            message = f"the graph (Neo4j at {self.location}) is not available: {cause}. Check that it is running."
            if "MemoryPoolOutOfMemory" in (getattr(error, "code", None) or ""):
                raise _OutOfMemoryError(
                    "graph", f"Neo4j at {self.location} lacks the memory for this: {cause}"
                ) from error
            raise StoreUnavailableError("graph", message) from error

    @contextmanager
    def _locked(self) -> Iterator[tuple[neo4j.Transaction, Cursor | None]]:
        """A transaction that every other writer waits for, and the cursor, unless the database was wiped."""
        with self.session() as session, session.begin_transaction() as transaction:
            found = transaction.run(_LOCK_CURSOR).values()
            yield transaction, Cursor(*found[0]) if found else None

    def _apply(self, batch: GraphBatch, in_pieces: bool) -> bool:
        with self.session() as session, session.begin_transaction() as transaction:
            if not (found := transaction.run(_LOCK_FOR_BATCH).values()):
                return False
            ledger, position, rules, is_counted, was_interrupted = found[0]
            if Cursor(ledger, position) != batch.after or batch.made_under not in (None, rules):
                return False
            if was_interrupted or not is_counted:
                transaction.run(_RECOUNT_ITEMS).consume()
            if was_interrupted:
                self._delete_abandoned_transfers(batch.after.position)
            if in_pieces:
                with self.session() as pieces:
                    new_items = neo4j_large_writes.write(transaction, pieces, batch)
            else:
                new_items = neo4j_writes.write(transaction, batch)
            drafts = transaction.run(_MOVE_CURSOR, batch.until._asdict(), new_items=new_items).value()
        if any(drafts):
            # The batch is in, so a lack of memory here must not have it written again.
            with suppress(_OutOfMemoryError):
                self._delete_drafts()
        return True

    def _delete_abandoned_transfers(self, after: int) -> None:
        """Under the lock, delete what a large write left past the cursor when it stopped halfway."""
        with self.session() as pieces:
            while pieces.run(_DELETE_ABANDONED_TRANSFERS, after=after, limit=_DELETED_AT_ONCE).value()[0]:
                continue

    def _hide_some(self, period: Period, retained: Retained) -> int:
        """Turn some of a period's events into drafts, unless what is to be retained has changed."""
        with self._locked() as (transaction, _):
            if Retained.parse(transaction.run(_READ_RETAINED).value()[0]) != retained:
                return 0
            start, end = period
            ids = transaction.run(neo4j_deletes.IN_PERIOD, start=start, end=end, limit=_DELETED_AT_ONCE).value()
            with self.session() as pieces:
                pieces.run(neo4j_deletes.NOTE_LOST_READS, ids=ids).consume()
            return int(transaction.run(neo4j_deletes.HIDE_BY_ID, ids=ids).value()[0])

    def _delete_drafts(self) -> None:
        """Delete every draft. Their writer holds the lock, so any found under the lock are abandoned."""
        links, events = neo4j_deletes.DRAFTS
        while True:
            with self._locked() as (transaction, _):
                unlinked = transaction.run(links, limit=_DELETED_AT_ONCE).value()[0]
                if not (unlinked or transaction.run(events, limit=_DELETED_AT_ONCE).value()[0]):
                    return

    def _clear_some(self, cypher: str) -> int:
        """Does nothing once another process has finished the clearing, and may be filling the graph again."""
        with self._locked() as (transaction, cursor):
            if not cursor or cursor.ledger != CLEARING:
                return 0
            return int(transaction.run(cypher, limit=_DELETED_AT_ONCE).value()[0])

    def _read(self, cypher: str, parameters: dict[str, Any]) -> list[tuple[Any, ...]]:
        with self._cancellable(cypher) as query, self.session() as session:
            # A pooled connection may have died with an earlier run of the server.
            with suppress(exceptions.SessionExpired, exceptions.ServiceUnavailable):
                return _tuples(session.run(query, parameters))
            return _tuples(session.run(query, parameters))

    @contextmanager
    def _cancellable(self, cypher: str) -> Iterator[neo4j.Query]:
        """The driver cannot interrupt a query, so it gets a tag by which another connection can end it."""
        tag = uuid.uuid4().hex if cancellation.is_possible() else None
        with cancellation.interruptible(lambda: self._terminate(tag)):
            yield neo4j.Query(cypher, metadata={"provhouse": tag} if tag else None)

    def _terminate(self, tag: str | None) -> None:
        with suppress(StoreError), self.session() as session:
            session.run(_TERMINATE, tag=tag).consume()

    def _create_schema(self) -> None:
        lines = files("provhouse.schema").joinpath("graph.cypher").read_text().splitlines()
        schema = [line for line in lines if line.startswith("CREATE")]
        with self._creating, self.session() as session:
            try:
                neo4j_ownership.refuse_foreign(session, self.location, schema)
            except neo4j_ownership.ForeignDataError:
                # Another process may have begun the graph since the cursor was looked for.
                if not session.run(_READ_CURSOR).values():
                    raise
            for line in schema:
                # Of two processes that do this at once, one can fail the first time.
                with suppress(exceptions.TransientError, exceptions.ClientError):
                    session.run(line).consume()
                    continue
                session.run(line).consume()
            session.run("CALL db.awaitIndexes()").consume()
            # What is left of a graph that lost its cursor must go, or its events would be written twice.
            is_left = any(
                session.run(f"MATCH (x:{label}) WHERE {is_ours('x', label)} RETURN 1 LIMIT 1").value()
                for label in LABELS
            )
            create = "MERGE (c:Cursor {id: 1}) ON CREATE SET c.position = 0, c.format = $format, c.ledger = $ledger"
            session.run(create, format=FORMAT, ledger=CLEARING if is_left else None).consume()


def _head(ledger: str | None, position: int, rules: str, retained: str | None) -> Head:
    return Head(Cursor(ledger, position), rules, retained)


@cache
def _after_head(query: str) -> str:
    """A query with the head as its first column. It has no row if the graph has no head."""
    body, _, columns = statement(f"{query}.cypher", "$").rpartition("RETURN")
    return f"{_WITH_HEAD}\n{body}RETURN head,{columns}"


def _tuples(result: neo4j.Result) -> list[tuple[Any, ...]]:
    return [tuple(tuple.__iter__(record)) for record in result]
