"""The state beside the embedded ledger, in the table `state`. Its methods are described in `base`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from provhouse._util.sqlite_pool import LISTED, SqlitePool
from provhouse.ledger.base import SideState, Versioned
from provhouse.ledger.entries import encode

_OVERWRITE = "ON CONFLICT DO UPDATE SET version = version + 1, value = excluded.value"


class SqliteState(SideState):
    """`database` gives the open file, and `before_write` raises if it must not be written to."""

    def __init__(self, database: Callable[[], SqlitePool], before_write: Callable[[], None]) -> None:
        self._database = database
        self._before_write = before_write

    def get(self, space: str, name: str) -> Versioned | None:
        rows = self._database().rows("SELECT value, version FROM state WHERE space = ? AND name = ?", (space, name))
        return Versioned(msgspec.json.decode(rows[0][0]), rows[0][1]) if rows else None

    def get_all(self, space: str, names: Sequence[str]) -> dict[str, Any]:
        sql = f"SELECT name, value FROM state WHERE space = ? AND name IN {LISTED}"
        return {name: msgspec.json.decode(value) for name, value in self._database().rows(sql, (space, encode(names)))}

    def put(self, space: str, name: str, value: Any, expect: int | None = None) -> bool:
        self._before_write()
        if expect:
            sql = "UPDATE state SET version = version + 1, value = ?3 WHERE space = ?1 AND name = ?2 AND version = ?4"
        else:
            sql = f"INSERT INTO state VALUES (?, ?, 1, ?) {_OVERWRITE if expect is None else 'ON CONFLICT DO NOTHING'}"
        with self._database().writing() as connection:
            return connection.execute(sql, (space, name, encode(value), expect)[: 4 if expect else 3]).rowcount > 0

    def put_all(self, space: str, values: Mapping[str, Any]) -> None:
        self._before_write()
        rows = [(space, name, 1, encode(value)) for name, value in values.items()]
        self._database().insert("INSERT INTO state", rows, _OVERWRITE)

    def delete(self, space: str, name: str) -> None:
        self._before_write()
        with self._database().writing() as connection:
            connection.execute("DELETE FROM state WHERE space = ? AND name = ?", (space, name))

    def count(self, space: str) -> int:
        return int(self._database().rows("SELECT count(*) FROM state WHERE space = ?", (space,))[0][0])

    def spaces(self) -> Sequence[str]:
        return [space for (space,) in self._database().rows("SELECT DISTINCT space FROM state ORDER BY space")]

    def list(self, space: str, limit: int = 0, offset: int = 0) -> Sequence[tuple[str, Versioned]]:
        sql = "SELECT name, value, version FROM state WHERE space = ? ORDER BY name LIMIT ? OFFSET ?"
        rows = self._database().rows(sql, (space, limit or -1, offset))
        return [(name, Versioned(msgspec.json.decode(value), version)) for name, value, version in rows]
