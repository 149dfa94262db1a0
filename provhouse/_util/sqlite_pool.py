"""A pool of connections to one SQLite file, shared by threads and processes. Both embedded stores use it."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from provhouse._util import cancellation, sqlite_file
from provhouse.errors import StoreError, StoreReplacedError, StoreUnavailableError

LISTED = "(SELECT value FROM json_each(CAST(? AS TEXT)))"
"""The values of a parameter that is a JSON list, for `IN`."""
_LOCK_SECONDS = 60
_LONGEST_READ_SECONDS = 900
_WRITERS_WAIT_SECONDS = 0.5
_CHUNKS = (1, 16, 64, 256)
"""Rows in one statement. A few fixed sizes keep the statements cached, and larger ones would not fit the CPU's cache.
The last rows are padded to the next size, since each statement gives up Python's lock and has to wait for it again."""
_NULL = float("nan")
"""SQLite stores NaN as NULL, and Python binds a float ten times faster than `None`."""
_TRANSIENT_ERRORS = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_CANTOPEN",
    "SQLITE_READONLY",
)
_FULL_SYNC = "PRAGMA fullfsync=ON; PRAGMA checkpoint_fullfsync=ON"
"""Without these, a commit on macOS may still be in the drive's cache. Other systems ignore them."""


class SqlitePool:
    """Lends each thread a connection, and turns SQLite's errors into `StoreError` and its subclasses.

    Args:
        store: `ledger` or `graph`. It names the schema, and the store in messages.
        path: The file, or `None` for a database that is not kept.
        pragmas: Run on each new connection. `wal_autocheckpoint` among them sizes the write-ahead log.
        spills: With no path, use a nameless temporary file instead of memory.
    """

    def __init__(self, store: str, path: Path | None, pragmas: str, spills: bool = False) -> None:
        self._name = path or ("" if spills else ":memory:")
        self.store = store
        self.path = path
        self._pragmas = pragmas
        self._idle: list[sqlite3.Connection] = []
        self._held = threading.local()
        self._writer = threading.RLock()
        self._one_at_a_time = nullcontext() if path else self._writer
        """A database that is not kept has only one connection."""
        self._identity: list[sqlite_file.FileIdentity | None] | None = None
        self._translated = _Translation(store, path)
        self._full_log_bytes = 0
        # Each temporary table of a query takes 90 kB and frees them, which glibc would return to the system and fault
        # in again every time. Once a block of this size has been freed, it keeps twice as much at hand.
        bytes(2**20)

    def create_tables(self, *more_schemas: str) -> None:
        """Run the store's schema, and any others of `schema/`, if the database is empty."""
        with self.reading() as connection:
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                self.run_schemas(self.store, *more_schemas)

    def run_schemas(self, *names: str) -> None:
        """Run these files of `schema/` in one transaction of their own."""
        script = "".join(files("provhouse.schema").joinpath(f"{name}.sql").read_text() for name in names)
        with self.reading() as connection:
            connection.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")

    @contextmanager
    def reading(self, begin: bool = False) -> Iterator[sqlite3.Connection]:
        """Borrow a connection, and `begin` a transaction if asked. In the block, this thread's other calls use it."""
        if held := getattr(self._held, "connection", None):
            if begin:
                held.execute("BEGIN")
            yield held
            return
        with self._one_at_a_time, self._translated:
            self._refuse_replaced()
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            self._held.connection = connection
            try:
                with cancellation.interruptible(connection.interrupt):
                    if begin:
                        connection.execute("BEGIN")
                    yield connection
            finally:
                self._held.connection = None
                if connection.in_transaction:
                    connection.rollback()
                self._idle.append(connection)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that holds the file's write lock. One inside another joins it."""
        with self._writer, self.reading() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE")
            if self.path and sqlite_file.log_bytes(self.path) > self._full_log_bytes:
                self._checkpoint(connection)
            yield connection
            connection.execute("COMMIT")
            self._refuse_replaced()

    def snapshot(self) -> AbstractContextManager[object]:
        """The reads inside see one state of the file, and take its locks once."""
        held = getattr(self._held, "connection", None)
        return self._translated if held and held.in_transaction else self.reading(begin=True)

    def rows(self, sql: str, parameters: Any = ()) -> list[Any]:
        """Run one statement, and return all its rows."""
        cancellation.check()
        if held := getattr(self._held, "connection", None):
            try:
                return list(held.execute(sql, parameters))
            except sqlite3.DatabaseError as error:
                # Not left to the block that holds the connection: that of the other store may be inside it.
                raise self._translated.explained(error) from error
        with self.reading() as connection:
            return connection.execute(sql, parameters).fetchall()

    def insert(self, head: str, rows: Sequence[Sequence[Any]], tail: str = "") -> None:
        """Insert rows of equal length in one transaction, by statements of the form `head SELECT ... tail`."""
        with self.writing() as connection:
            for start in range(0, len(rows), _CHUNKS[-1]):
                some = rows[start : start + _CHUNKS[-1]]
                size = next(size for size in _CHUNKS if size >= len(some))
                flat = [_NULL if value is None else value for row in some for value in row]
                flat += [_NULL] * (len(some[0]) * (size - len(some)))
                flat.append(len(some))
                connection.execute(_insertion(head, len(some[0]), size, tail), flat)

    def purge(self) -> None:
        """Rewrite the file and empty its log, so that no deleted byte is left in either."""
        with self._writer, self.reading() as connection:
            connection.execute("VACUUM")
        self.empty_log()

    def rewrite(self, tables: Sequence[str]) -> None:
        """Move these tables to fresh pages. With `secure_delete`, the old ones are zeroed.

        That setting alone is not enough: SQLite leaves stale copies in a page when it moves rows to another.
        """
        with self.writing() as connection:
            for table in tables:
                connection.execute(f"CREATE TABLE rewritten AS SELECT * FROM {table}")
                connection.execute(f"DELETE FROM {table}")
                connection.execute(f"INSERT INTO {table} SELECT * FROM rewritten")
                connection.execute("DROP TABLE rewritten")

    def empty_log(self) -> None:
        """Copy the log into the file and cut it to nothing, so that neither holds an older version of a page.

        It waits for the reads that began earlier. Writers go on meanwhile.
        """
        deadline = time.monotonic() + _LONGEST_READ_SECONDS
        while self.path and not self._try_to_empty_log():
            if time.monotonic() > deadline:
                minutes = _LONGEST_READ_SECONDS // 60
                message = f"another program has been reading {self.path} for {minutes} minutes; end it, and try again"
                raise StoreUnavailableError(self.store, message)
            # Longer than the pause between a waiting writer's attempts, so that it gets its turn.
            time.sleep(0.25)

    def _try_to_empty_log(self) -> bool:
        with self._writer, self._translated, closing(self._connect()) as other:
            # Cutting the log keeps writers out while it waits for readers, so first see that no old read is left.
            with self.writing():
                give_up = time.monotonic() + _WRITERS_WAIT_SECONDS
                while not _copy_log(other, "PASSIVE"):
                    if time.monotonic() > give_up:
                        return False
                    time.sleep(0.01)
            return _copy_log(other, "TRUNCATE")

    def close(self) -> None:
        """Close the idle connections. The pool connects again if it is used later."""
        while self._idle:
            self._idle.pop().close()
        self._identity = None

    def _refuse_replaced(self) -> None:
        """An open connection would go on reading and writing a file that was deleted."""
        if self.path and self._identity and sqlite_file.identity(self.path) != self._identity:
            raise StoreReplacedError(self.store, self.path)

    def _checkpoint(self, writer: sqlite3.Connection) -> None:
        """Copy the log into the file, while `writer` holds the write lock in a transaction that is still empty.

        SQLite's automatic checkpoints run without that lock. Up to SQLite 3.51.2, a commit that restarts the log just
        as a checkpoint begins can make a later one skip pages (the "WAL-reset bug"), so they are turned off.
        """
        with closing(self._connect()) as other:
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")
        # Only a transaction that began after the checkpoint restarts the log.
        writer.execute("ROLLBACK")
        writer.execute("BEGIN IMMEDIATE")

    def _connect(self) -> sqlite3.Connection:
        if self.path and not self._identity:
            sqlite_file.prepare(self.path)
        connection = self._connect_in_wal_mode()
        if self.path:
            pages, page_bytes = (
                connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("wal_autocheckpoint", "page_size")
            )
            self._full_log_bytes = pages * page_bytes
            # A log that restarts is cut back to the limit, so a larger one is due for a checkpoint.
            connection.executescript(f"PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit={self._full_log_bytes}")
            # The first read makes the log.
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            self._identity = self._identity or sqlite_file.identity(self.path)
            self._refuse_replaced()
        return connection

    def _connect_in_wal_mode(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._name, timeout=_LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        script = f"{_FULL_SYNC}; {self._pragmas}; PRAGMA journal_mode=WAL"
        try:
            connection.executescript(script)
        except sqlite3.OperationalError:
            # Switching a new file to WAL does not wait for a process that is doing the same. That is rare, and
            # importing tenacity would slow the start of every command.
            from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

            is_busy = retry_if_exception_type(sqlite3.OperationalError)
            retrying = Retrying(retry=is_busy, stop=stop_after_attempt(20), wait=wait_fixed(0.05), reraise=True)
            retrying(connection.executescript, script)
        return connection


class _Translation:
    """A block in which the errors of SQLite and of the system become `StoreError` and its subclasses."""

    def __init__(self, store: str, path: Path | None) -> None:
        self.store = store
        self.path = path

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            raise StoreError(f"the {self.store} at {self.path} cannot be opened: {error.strerror}") from error
        if isinstance(error, sqlite3.DatabaseError):
            raise self.explained(error) from error

    def explained(self, error: sqlite3.DatabaseError) -> StoreError:
        """The error to raise in place of SQLite's."""
        where = f"the {self.store} at {self.path}"
        if getattr(error, "sqlite_errorname", "").startswith(_TRANSIENT_ERRORS):
            return StoreUnavailableError(self.store, f"{where} cannot be used just now: {error}")
        remedy = "delete it and run `provhouse rebuild`" if self.store == "graph" else "restore it from a backup"
        return StoreError(f"{where} is damaged, or not Provhouse's ({error}); {remedy}")


@lru_cache(maxsize=128)
def _insertion(head: str, columns: int, rows: int, tail: str) -> str:
    """Its last parameter says how many of the rows are real. Without a WHERE, SQLite could misread the `tail`."""
    values = ",".join([f"({','.join('?' * columns)})"] * rows)
    return f"{head} SELECT * FROM (VALUES {values}) WHERE true LIMIT ? {tail}"


def _copy_log(connection: sqlite3.Connection, mode: str) -> bool:
    """Make a checkpoint, and say whether it is complete. It fails at once while another process is making one."""
    is_busy, in_log, copied = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return not is_busy and copied == in_log
