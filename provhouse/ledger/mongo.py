"""The ledger on MongoDB. Its methods are described in `base`.

Writers take no lock on the server and open no transaction, so one that is killed holds nobody up.
"""

import json
import re
import secrets
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.resources import files
from typing import Any

import dns.exception
import dns.resolver
import msgspec
from pymongo import MongoClient, UpdateOne, errors
from pymongo.database import Database

from provhouse._util import cancellation
from provhouse._util.text import without_credentials
from provhouse.errors import StoreError, StoreUnavailableError, UsageError
from provhouse.ledger import mongo_documents, mongo_health
from provhouse.ledger.base import PAGE_BYTES, PAGE_ENTRIES, UNFINISHED, Header, Ledger, SideState, Versioned
from provhouse.ledger.entries import Entry, encode
from provhouse.ledger.health import Finding

Session = Callable[[], AbstractContextManager[Database[Any]]]

_DUPLICATE_KEY = 11000
_ALREADY_EXISTS = 48
_REFUSALS = (13, 18, 8000)
"""The error codes for "not authorised" and for a failed sign-in."""
_PASSING_DNS_FAILURES = (dns.exception.Timeout, dns.resolver.NoNameservers, dns.resolver.NoResolverConfiguration)
"""No name server answered, or each one failed. An answer that the name does not exist is final."""
_TIMEOUTS = {"serverSelectionTimeoutMS": 3000, "connectTimeoutMS": 3000, "socketTimeoutMS": 30_000}
_SCAN_STRETCH = 200_000
_LOOKUP_KEYS = 5000
_LOOKUP_NAMES = 1000
_SPARE_PARTS = 32
_PLACE = {"key": 1, "part": 1, "of": 1}
_WORTH_A_PROBE = 500
_BEYOND = 2**62
_POSITIONS = {"_id": {"$gt": 0, "$lt": _BEYOND}}
_HEADER = {"space": UNFINISHED[0], "name": {"$in": ["ledger", UNFINISHED[1]]}}


class MongoLedger(Ledger):
    """A ledger in the database that the URL names, or else in `provhouse`. It connects on first use."""

    is_server = True

    def __init__(self, url: str) -> None:
        self.location = without_credentials(url)
        defaults: dict[str, Any] = {name: ms for name, ms in _TIMEOUTS.items() if name.lower() not in url.lower()}
        try:
            self.client: MongoClient[Any] = MongoClient(
                url, w="majority", readConcernLevel="majority", readPreference="primary", connect=False, **defaults
            )
            self.database = self.client.get_default_database("provhouse")
        except (errors.PyMongoError, ValueError) as error:
            # The cause is left out: it may quote the password.
            raise UsageError(f"the ledger's URL ({self.location}) cannot be used: {error}") from None
        self._ready = False
        self._writer = threading.RLock()
        self.state = _MongoState(self.session, self.confirm)
        self.prepare = mongo_documents.prepare

    def exists(self) -> bool:
        with self._translated():
            return self._ready or any(self.database[name].find_one({}, {"_id": 1}) for name in ("state", "entries"))

    def header(self) -> Header:
        with self.session() as database:
            return _header(database)

    def size(self) -> int:
        with self.session() as database:
            last = database.entries.find_one(_POSITIONS, {"_id": 1}, sort=[("_id", -1)])
        return int(last["_id"]) if last else 0

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._writer:
            yield
        # An insert into a dropped database creates it again and succeeds, so only a read afterwards can tell.
        self.confirm()

    def _size_and_header(self) -> tuple[int, Header]:
        """Both in one round trip, since every append needs them."""
        pipeline: list[dict[str, Any]] = [
            {"$match": _POSITIONS},
            {"$sort": {"_id": -1}},
            {"$limit": 1},
            {"$project": {"_id": 1}},
            {"$unionWith": {"coll": "state", "pipeline": [{"$match": _HEADER}]}},
        ]
        with self.session() as database:
            documents = list(database.entries.aggregate(pipeline))
        size = max((int(each["_id"]) for each in documents if "name" not in each), default=0)
        return size, _header_from(each for each in documents if "name" in each)

    def append(self, entries: Sequence[Entry]) -> int:
        # There is no transaction. A position is the document's unique `_id`, and an ordered insert stops at the first
        # one that is taken. So each position has one winner, and a writer inserts n + 1 only if it inserted n itself or
        # read n as majority-committed. The invariant: the positions are always 1 to `size` with no gap, and each entry
        # was judged against all those before it. A writer that loses plans the rest again (`deduplicate.append`).
        if not entries:
            return 0
        with self.session() as database:
            try:
                database.entries.insert_many([self._document(entry) for entry in entries])
            except errors.BulkWriteError as error:
                refusals = error.details["writeErrors"]
                if error.details["writeConcernErrors"] or refusals[0]["code"] != _DUPLICATE_KEY:
                    raise
                if "_id" not in refusals[0].get("keyPattern", ["_id"]):
                    raise StoreError(
                        f"the ledger at {self.location} is out of order; run `provhouse verify`"
                    ) from error
                return int(refusals[0]["index"])
        self._size_in_lock = entries[-1].position
        return len(entries)

    def page(self, after: int, until: int) -> list[Entry]:
        return self._page({"_id": {"$gt": after, "$lte": until}})

    def with_keys(self, keys: Collection[str]) -> list[Entry]:
        if len(keys) > _WORTH_A_PROBE:
            # A NiFi's keys rise, so one seek usually shows that all are new.
            with self.session() as database:
                if not database.entries.find_one({"key": {"$gte": min(keys), "$lte": max(keys)}}, {"key": 1, "_id": 0}):
                    return []
        return self._among(list(keys), lambda some: {"key": {"$in": some}})

    def with_parts(self, parts: Mapping[str, Collection[str]]) -> list[Entry]:
        positions: set[int] = set()
        keys = sorted(parts)
        with self.session() as database:
            while some := keys[:_LOOKUP_KEYS]:
                most = len(some) + _SPARE_PARTS
                among = {"key": {"$in": some}}
                found = list(database.entries.find(among, _PLACE, sort=[("key", 1)], limit=most, batch_size=most))
                done = some[-1]
                if len(found) == most:
                    # The last key may have many more parts, so the wanted ones are sought by name.
                    done = found[-1]["key"]
                    found += database.entries.find({"key": done, "part": {"$in": list(parts[done])}}, _PLACE)
                positions.update(each.get("of") or each["_id"] for each in found)
                positions.update(each["_id"] for each in found if each["part"] in parts[each["key"]])
                keys = keys[some.index(done) + 1 :]
        return self._among(sorted(positions), lambda some: {"_id": {"$in": some}})

    def with_prefix(self, prefix: str) -> list[Entry]:
        return self._among([prefix], lambda _: {"key": {"$regex": f"^{re.escape(prefix)}"}})

    def entries_for_events(self, positions: Collection[int]) -> list[Entry]:
        return self._among(
            list(positions), lambda some: {"$or": [{"_id": {"$in": some}}, {"of": {"$gt": 0, "$in": some}}]}
        )

    def supplements_in_range(self, after: int, until: int) -> list[Entry]:
        return self._among([after], lambda _: {"of": {"$gt": after, "$lte": until}})

    def leaves(self, after: int, until: int) -> list[bytes]:
        with self.session() as database:
            found = database.entries.find({"_id": {"$gt": after, "$lte": until}}, {"leaf": 1}, sort=[("_id", 1)])
            return [leaf if isinstance(leaf := document.get("leaf"), bytes) else b"" for document in found]

    def invalid_positions(self) -> list[str]:
        with self.session() as database:
            found = database.entries.find({"_id": {"$not": {"$gte": 1, "$lt": _BEYOND}}}, {"_id": 1}, limit=100)
            return [str(document["_id"]) for document in found]

    def scan_for_attribute(self, attribute: str, value: str | None, until: int) -> Iterator[Entry]:
        condition = _mentions(attribute, value)
        after = 0
        while after < until:
            end = min(after + _SCAN_STRETCH, until)
            entries = self._page({"_id": {"$gt": after, "$lte": end}, **condition})
            yield from entries
            after = entries[-1].position if entries else end

    def replace_contents(self, entries: Sequence[Entry]) -> None:
        with self.session() as database:
            for entry in entries:
                database.entries.replace_one({"_id": entry.position}, self._document(entry))
        self.purge()

    def purge(self) -> None:
        size = self.size()
        with self.session() as database:
            for first in database.pieces.find({"n": 0, "position": {"$lte": size}}, {"data": 0}):
                if not database.entries.find_one({"_id": first["position"], "pieces": first["set"]}):
                    database.pieces.delete_many({"set": first["set"]})

    def health(self) -> list[Finding]:
        with self.session() as database:
            return mongo_health.findings(database)

    def close(self) -> None:
        self.client.close()

    def _document(self, entry: Entry) -> Any:
        document = mongo_documents.whole(entry)
        if document is not None:
            return document
        name = secrets.token_hex(16)
        for n, data in enumerate(mongo_documents.pieces(entry)):
            self.database.pieces.insert_one({"set": name, "n": n, "position": entry.position, "data": data})
        return {**mongo_documents.head(entry), "pieces": name}

    def _entry(self, document: Any) -> Entry:
        if "pieces" not in document:
            return mongo_documents.to_entry(document, None)
        pieces = self.database.pieces.find({"set": {"$eq": document["pieces"]}}, sort=[("n", 1)])
        return mongo_documents.to_entry(document, b"".join(piece["data"] for piece in pieces))

    def _among(self, values: list[Any], condition: Callable[[list[Any]], Mapping[str, Any]]) -> list[Entry]:
        entries: list[Entry] = []
        with self.session() as database:
            for start in range(0, len(values), _LOOKUP_KEYS):
                found = database.entries.find(condition(values[start : start + _LOOKUP_KEYS]), batch_size=_LOOKUP_KEYS)
                entries += map(self._entry, found)
        return sorted(entries, key=lambda entry: entry.position)

    def _page(self, condition: Mapping[str, Any]) -> list[Entry]:
        entries = []
        size = 0
        with (
            self.session() as database,
            database.entries.find(condition, sort=[("_id", 1)], limit=PAGE_ENTRIES, batch_size=PAGE_ENTRIES) as found,
        ):
            for document in found:
                entries.append(entry := self._entry(document))
                size += len(entry.structure) + sum(map(len, entry.contents))
                if size > PAGE_BYTES:
                    break
        return entries

    @contextmanager
    def session(self) -> Iterator[Database[Any]]:
        """The database, with its collections made, and the driver's errors turned into `StoreError`."""
        cancellation.check()
        with self._translated():
            if not self._ready:
                self._check(lambda: _header(self.database))
                self._create_collections()
                self._ready = True
            yield self.database

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except errors.PyMongoError as error:
            cause = re.split(r", Timeout: |, full error: | \(configured timeouts", str(error))[0]
            # The driver reports every failed look-up for a mongodb+srv:// URL as a fault of the configuration.
            if isinstance(error.__context__, _PASSING_DNS_FAILURES):
                message = f"the ledger (MongoDB at {self.location}) is not available: DNS gives no answer: {cause}"
                raise StoreUnavailableError("ledger", message) from error
            if getattr(error, "code", None) in _REFUSALS or isinstance(error, errors.ConfigurationError):
                raise StoreError(f"MongoDB at {self.location} refuses: {cause} Check the ledger's URL.") from error
            message = f"the ledger (MongoDB at {self.location}) is not available: {cause}. Check that it is running."
            raise StoreUnavailableError("ledger", message) from error

    def _create_collections(self) -> None:
        if self.database.state.find_one({"space": "meta", "name": "ledger"}):
            return
        for name, about in json.loads(files("provhouse.schema").joinpath("ledger.json").read_text()).items():
            try:
                self.database.command("create", name, validator=about.get("validator", {}))
            except errors.OperationFailure as error:
                if error.code != _ALREADY_EXISTS:
                    raise
            self.database.command("createIndexes", name, indexes=about["indexes"], writeConcern={"w": "majority"})


def _header(database: Database[Any]) -> Header:
    return _header_from(database.state.find(_HEADER))


def _header_from(documents: Iterable[Any]) -> Header:
    _, mark = UNFINISHED
    found = {each["name"]: each for each in documents}
    if "ledger" not in found:
        return Header(None, mark in found)
    # MongoDB makes a new `_id` when the document is written again into an emptied database.
    return Header(_versioned(found["ledger"]).value, mark in found, found["ledger"]["_id"])


def _mentions(attribute: str, value: str | None) -> dict[str, Any]:
    """A filter that passes at least the entries with that attribute. Contents stored as text always pass."""
    if "\0" in attribute:
        return {}
    spellings: list[Any] = [value]
    with suppress(ValueError):
        parsed = msgspec.json.decode(value or "")
        spellings += [parsed] if not isinstance(parsed, int) or abs(parsed) < 2**63 else []
    tests: list[Any] = [{"$eq": [{"$type": "$$this"}, "string"]}]
    for name in ("attributes", "previous"):
        field = {"$getField": {"field": {"$literal": attribute}, "input": {"$ifNull": [f"$$this.{name}", {}]}}}
        present = {"$ne": [{"$type": field}, "missing"]}
        tests.append(present if value is None else {"$in": [field, {"$literal": spellings}]})
    each = {"$map": {"input": {"$ifNull": ["$contents", ["in pieces"]]}, "in": {"$or": tests}}}
    return {"$expr": {"$anyElementTrue": [each]}}


class _MongoState(SideState):
    def __init__(self, session: Session, before_write: Callable[[], None]) -> None:
        self.session = session
        self._before_write = before_write

    def get(self, space: str, name: str) -> Versioned | None:
        with self.session() as database:
            document = database.state.find_one({"space": space, "name": name})
        return _versioned(document) if document else None

    def get_all(self, space: str, names: Sequence[str]) -> dict[str, Any]:
        values = {}
        with self.session() as database:
            for start in range(0, len(names), _LOOKUP_NAMES):
                found = database.state.find({"space": space, "name": {"$in": names[start : start + _LOOKUP_NAMES]}})
                values.update({document["name"]: _versioned(document).value for document in found})
        return values

    def put(self, space: str, name: str, value: Any, expect: int | None = None) -> bool:
        self._before_write()
        where: dict[str, Any] = {"space": space, "name": name}
        if expect is not None:
            where["version"] = expect
        with self.session() as database:
            try:
                done = database.state.update_one(where, _change(value), upsert=not expect)
            except errors.DuplicateKeyError:
                return False
        return done.matched_count > 0 or done.upserted_id is not None

    def put_all(self, space: str, values: Mapping[str, Any]) -> None:
        writes = [UpdateOne({"space": space, "name": name}, _change(value), True) for name, value in values.items()]
        if writes:
            self._before_write()
            with self.session() as database:
                database.state.bulk_write(writes)

    def delete(self, space: str, name: str) -> None:
        self._before_write()
        with self.session() as database:
            database.state.delete_one({"space": space, "name": name})

    def count(self, space: str) -> int:
        with self.session() as database:
            return database.state.count_documents({"space": space})

    def spaces(self) -> Sequence[str]:
        with self.session() as database:
            return sorted(database.state.distinct("space"))

    def list(self, space: str, limit: int = 0, offset: int = 0) -> Sequence[tuple[str, Versioned]]:
        with self.session() as database:
            found = database.state.find({"space": space}, sort=[("name", 1)], limit=limit, skip=offset)
            return [(document["name"], _versioned(document)) for document in found]


def _change(value: Any) -> dict[str, Any]:
    return {"$set": {"value": encode(value).decode()}, "$inc": {"version": 1}}


def _versioned(document: Any) -> Versioned:
    return Versioned(msgspec.json.decode(document["value"]), int(document["version"]))
