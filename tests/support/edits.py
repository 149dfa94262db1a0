"""Random direct edits of each store, made behind the warehouse's back. Each class can also undo its edits."""

import random
import sqlite3
from contextlib import closing, suppress
from hashlib import sha256
from itertools import groupby

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from provhouse import Warehouse
from provhouse.audit import erasure_entries, keys
from provhouse.audit.signed_note import Signer
from provhouse.errors import StoreError
from provhouse.ledger import mongo_documents
from provhouse.ledger.block_format import LEAF_BYTES, Packer
from provhouse.ledger.entries import ERASED, Entry, Erasure, Structure, encode, unplaced
from provhouse.ledger.sqlite_chunks import CHUNK_BYTES
from provhouse.ledger.sqlite_keys import indexed_form
from support.ledger_files import as_row, clear_entries, insert_loose


def changed(chance: random.Random, value):
    """Another value, mostly of the same type and a small step away."""
    if isinstance(value, dict | list) and value:
        value, at = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.2:
            del value[at]
        else:
            value[at] = changed(chance, value[at])
        return value
    if isinstance(value, str | bytes) and value:
        at = chance.randrange(len(value))
        if isinstance(value, bytes):
            return value[:at] + bytes([value[at] ^ 1 << chance.randrange(8)]) + value[at + 1 :]
        return value[:at] + chance.choice([each for each in "ab12" if each != value[at]]) + value[at + 1 :]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + chance.choice([1, -1, 1000]) if chance.random() < 0.9 else "x"
    return chance.choice(["x", 7])


class LedgerEdits:
    """Each edit returns the position that `verify` must name, or `None` if the hashes were redone."""

    KINDS = (*["alter"] * 6, "remove", "insert", "swap", "cut", "rewrite", "close_up", "forge", "forge", "unerase")

    def __init__(self, warehouse: Warehouse, before_erasure: list[Entry]) -> None:
        self.warehouse, self.ledger = warehouse, warehouse.ledger
        self.entries = list(self.ledger.scan())
        self._erased = [
            old for old, new in zip(before_erasure, self.entries, strict=False) if old.contents != new.contents
        ]

    def edit(self, chance: random.Random) -> tuple[str, int | None]:
        kind = chance.choice(self.KINDS)
        return kind, getattr(self, kind)(chance, chance.choice(self.entries[:-1]))

    def undo(self) -> None:
        self.store(self.entries)

    def remove(self, chance, entry):
        self.store([each for each in self.entries if each is not entry])
        return entry.position

    def insert(self, chance, entry):
        later = [replace(each, position=each.position + 1) for each in self.entries[entry.position - 1 :]]
        self.store([*self.entries[: entry.position - 1], replace(entry, key="id:inserted"), *later])
        return entry.position

    def swap(self, chance, entry):
        other = chance.choice([each for each in self.entries if each is not entry])
        places = {entry.position: other.position, other.position: entry.position}
        self.store([replace(each, position=places.get(each.position, each.position)) for each in self.entries])
        return entry.position

    def cut(self, chance, entry):
        self.store(self.entries[: entry.position])
        return entry.position + 1

    def rewrite(self, chance, _):
        entry = chance.choice([each for each in self.entries if each.contents and not each.lost_content()])
        contents = [encode(replace(each, details="rewritten")) for each in entry.open_contents()]
        structure = replace(entry.open_structure(), digests=tuple(sha256(each).hexdigest() for each in contents))
        self.store(self._with(_hashed(replace(entry, structure=encode(structure), contents=contents))))

    def close_up(self, chance, entry):
        """Drops an entry, renumbers the rest, and adds one so that the size is as it was."""
        left = [*(each for each in self.entries if each is not entry), replace(entry, key="id:filler")]
        self.store([_hashed(replace(each, position=at)) for at, each in enumerate(left, 1)])

    def forge(self, chance, _):
        """Blanks a content under no erasure, or under one that is unsigned, signed by a stranger, or borrowed."""
        entry = chance.choice([each for each in self.entries if each.contents and not each.lost_content()])
        erasure, real = Erasure([(entry.position, 0)], []), next(it for it in self.entries if it.type == "erasure")
        borrowed = replace(erasure, signature=real.open_structure().erasure.signature)
        stranger = Signer(keys.origin(self.ledger), Ed25519PrivateKey.from_private_bytes(chance.randbytes(32)))
        excuses = [
            [],
            [unplaced("erasure", "erasure:forged", Structure(erasure=erasure))],
            [unplaced("erasure", real.key, Structure(erasure=borrowed), "again")],
            [erasure_entries.signed(stranger, "erasure:forged", erasure)],
        ]
        added = [_hashed(replace(each, position=len(self.entries) + 1)) for each in chance.choice(excuses)]
        self.store([*self._with(replace(entry, contents=[ERASED, *entry.contents[1:]])), *added])
        return entry.position

    def unerase(self, chance, _):
        self.store(self._with(entry := chance.choice(self._erased)))
        return entry.position

    def _with(self, entry: Entry) -> list[Entry]:
        return [entry if each.position == entry.position else each for each in self.entries]


class SqliteLedgerEdits(LedgerEdits):
    """Edits of entries that are not packed."""

    def store(self, entries):
        with closing(_connect(self.ledger.path)) as file, file:
            clear_entries(file)
            insert_loose(file, entries)

    def alter(self, chance, entry):
        column = chance.choice(["key", "part", "type", "of", "received", "leaf", *["structure", "contents"] * 3])
        with closing(_connect(self.ledger.path)) as file, file:
            (value,) = file.execute(f'SELECT "{column}" FROM entry WHERE position = ?', [entry.position]).fetchone()
            sql = f'UPDATE OR REPLACE entry SET "{column}" = ? WHERE position = ?'
            file.execute(sql, [changed(chance, value), entry.position])
        return entry.position


class PackedLedgerEdits(LedgerEdits):
    """Edits of packed entries, by someone who knows the format, and of the bytes and rows that hold them."""

    KINDS = (*LedgerEdits.KINDS, "flip", "flip", "drop_block", "drop_chunk", "move_block", "unindex", "double")
    _BLOCK_ENTRIES = 7

    def store(self, entries):
        entries = sorted(entries, key=lambda entry: entry.position)
        runs = groupby(enumerate(entries), lambda pair: (pair[1].position - pair[0], pair[0] // self._BLOCK_ENTRIES))
        parts = [(e.of, e.part, e.position) for e in entries if e.of]
        data = b""
        with closing(_connect(self.ledger.path)) as file, file:
            clear_entries(file)
            for _, run in runs:
                block = [entry for _, entry in run]
                packed = Packer().pack(block)
                file.execute(
                    "INSERT INTO block VALUES (?, ?, ?, ?)", (block[0].position, len(block), len(data), len(packed))
                )
                data += packed
            chunks = [data[at : at + CHUNK_BYTES].ljust(CHUNK_BYTES, b"\0") for at in range(0, len(data), CHUNK_BYTES)]
            file.executemany("INSERT INTO chunk VALUES (?, ?)", enumerate(chunks))
            keys = [(indexed_form(entry.key), entry.position) for entry in entries]
            file.executemany("INSERT INTO packed_key VALUES (?, ?)", keys)
            file.executemany("INSERT INTO packed_of VALUES (?, ?, ?)", parts)

    def alter(self, chance, entry):
        field = chance.choice(["key", "part", "type", "of", "received", "leaf", *["structure", "contents"] * 3])
        self.store(self._with(replace(entry, **{field: changed(chance, getattr(entry, field))})))
        return entry.position

    def flip(self, chance, entry):
        """One bit of the entry's leaf hash, or of the compressed bytes of its block."""
        first, count, start, length = self._block(entry)
        leaf = start + (entry.position - first) * LEAF_BYTES
        frame = range(start + count * LEAF_BYTES, start + length)
        number, offset = divmod(chance.choice(chance.choice([range(leaf, leaf + LEAF_BYTES), frame])), CHUNK_BYTES)
        with closing(_connect(self.ledger.path)) as file, file.blobopen("chunk", "bytes", number) as chunk:
            chunk[offset] ^= 1 << chance.randrange(8)
        # A flip may also turn one way of writing the same bytes into another, which changes no entry.
        with suppress(StoreError):
            if list(map(as_row, self.ledger.scan())) == list(map(as_row, self.entries)):
                return self.flip(chance, entry)
        return entry.position

    def drop_block(self, chance, entry):
        first = self._block(entry)[0]
        self._run("DELETE FROM block WHERE first = ?", first)
        return first

    def drop_chunk(self, chance, entry):
        self._run("DELETE FROM chunk WHERE number = ?", self._block(entry)[2] // CHUNK_BYTES)
        return entry.position

    def move_block(self, chance, entry):
        first = self._block(entry)[0]
        column = chance.choice(["start", "length"])
        self._run(f"UPDATE block SET {column} = {column} + ? WHERE first = ?", chance.choice([1, -1, 1000]), first)
        return entry.position

    def unindex(self, chance, entry):
        table = chance.choice(["packed_key", "packed_of"])
        entry = chance.choice([each for each in self.entries if each.of or table == "packed_key"])
        self._run(f"DELETE FROM {table} WHERE position = ?", entry.position)
        return entry.position

    def double(self, chance, entry):
        """Puts a row with a fitting hash beside the packed entry, for readers to take in its place."""
        with closing(_connect(self.ledger.path)) as file, file:
            file.execute("DROP TRIGGER IF EXISTS entry_after_blocks")
            insert_loose(file, [_hashed(replace(entry, received=1))])
        return entry.position

    def _block(self, entry):
        return self._run("SELECT * FROM block WHERE first <= ? ORDER BY first DESC LIMIT 1", entry.position)[0]

    def _run(self, sql, *parameters):
        with closing(_connect(self.ledger.path)) as file, file:
            return file.execute(sql, parameters).fetchall()


class MongoEdits(LedgerEdits):
    def store(self, entries):
        self.ledger.database.entries.delete_many({})
        self.ledger.database.entries.insert_many(map(mongo_documents.whole, entries))

    def alter(self, chance, entry):
        collection = self.ledger.database.entries
        document = collection.find_one({"_id": entry.position})
        field = chance.choice(["key", "part", "type", "of", "received", "leaf", "note", *["structure", "contents"] * 3])
        document[field] = changed(chance, document.get(field))
        collection.delete_many({"_id": {"$ne": entry.position}, "key": document["key"], "part": document["part"]})
        collection.replace_one({"_id": entry.position}, document, bypass_document_validation=True)
        return entry.position


class SqliteGraphEdits:
    TABLES = ("item", "component", "event", "link", "attribute", "about", "place", "volume")

    def __init__(self, warehouse: Warehouse, _: object) -> None:
        self.warehouse = warehouse

    def edit(self, chance: random.Random) -> tuple[str, None]:
        while True:
            with suppress(sqlite3.IntegrityError), closing(_connect(self.warehouse.graph.path)) as file, file:
                table, kind = chance.choice(self.TABLES), chance.choice(["update"] * 4 + ["delete", "insert"])
                names = [f'"{name}"' for (name,) in file.execute("SELECT name FROM pragma_table_info(?)", [table])]
                row = list(chance.choice(file.execute(f"SELECT {', '.join(names)} FROM {table}").fetchall()))
                if kind != "insert":
                    file.execute(f"DELETE FROM {table} WHERE {' AND '.join(f'{name} IS ?' for name in names)}", row)
                if kind != "delete":
                    for at in chance.sample(range(len(row)), 1 if kind == "update" else 2):
                        row[at] = changed(chance, row[at])
                    file.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
                return f"{kind} {table} {row}", None

    def undo(self) -> None:
        self.warehouse.rebuild()


class Neo4jEdits:
    LABELS = ("Item", "Item", "Event", "Event", "Event", "Component", "Attribute", "Subject", "Place", "Volume")
    TYPES = ("READ", "WRITTEN_BY", "ENDED_BY", "AT", "HAS", "ABOUT", "LOCATED")
    OF_NODES = (
        *["SET x = $properties"] * 5,
        "DETACH DELETE x",
        "SET x:Checked",
        "SET x.note = 'fine'",
        "CREATE (y:{label}) SET y = $properties",
    )
    OF_RELATIONSHIPS = (
        "DELETE r",
        "SET r.flags = coalesce(r.flags, 0) + 1",
        "SET r.inferred = 'by hand'",
        "CREATE (a)-[:{type}]->(b)",
        "CREATE (b)-[:{type}]->(a) DELETE r",
        "CREATE (a)-[:{other}]->(b) DELETE r",
    )

    def __init__(self, warehouse: Warehouse, _: object) -> None:
        self.warehouse = warehouse

    def edit(self, chance: random.Random) -> tuple[str, None]:
        from neo4j.exceptions import ConstraintError

        while True:
            with self.warehouse.graph.session() as session, suppress(ConstraintError):
                return (self._node if chance.random() < 0.6 else self._relationship)(chance, session), None

    def undo(self) -> None:
        # An edit may have made a node that is not Provhouse's, which `rebuild` leaves.
        self.warehouse.graph.driver.execute_query("MATCH (x) WHERE NOT x:Cursor DETACH DELETE x")
        self.warehouse.rebuild()

    def _node(self, chance, session):
        label = chance.choice(self.LABELS)
        found = session.run(f"MATCH (x:{label}) RETURN properties(x), elementId(x)").values()
        properties, id = chance.choice(sorted(found, key=lambda row: repr(sorted(row[0].items()))))
        change, properties = chance.choice(self.OF_NODES).format(label=label), dict(sorted(properties.items()))
        cypher = f"MATCH (x) WHERE elementId(x) = $id {change}"
        session.run(cypher, id=id, properties=(properties := changed(chance, properties))).consume()
        return f"{label}: {change} {properties}"

    def _relationship(self, chance, session):
        type, other = chance.sample(self.TYPES, 2)
        found = session.run(f"MATCH (a)-[r:{type}]->(b) RETURN elementId(r) ORDER BY a.id, a.key, b.id, b.key").value()
        change = chance.choice(self.OF_RELATIONSHIPS).format(type=type, other=other)
        session.run(f"MATCH (a)-[r]->(b) WHERE elementId(r) = $id {change}", id=chance.choice(found)).consume()
        return f"{type}: {change}"


def _hashed(entry: Entry) -> Entry:
    return replace(entry, leaf=entry.expected_leaf())


def _connect(path) -> sqlite3.Connection:
    file = sqlite3.connect(path)
    file.execute("PRAGMA synchronous=OFF")
    return file
