"""The embedded ledger's blocks: what is read from them, what an erasure leaves, and what `verify` finds."""

import random
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

import provhouse
from provhouse._util import sqlite_pool
from provhouse.ledger import block_format, sqlite
from provhouse.ledger.entries import ERASED, Entry
from provhouse.ledger.sqlite import PACK_AT, SqliteLedger
from support.edits import PackedLedgerEdits
from support.ledger_files import as_format_1, as_row, frames_in, insert_loose
from support.pipelines import step


@pytest.fixture
def ledger(tmp_path):
    with closing(SqliteLedger(tmp_path / "ledger.sqlite")) as opened:
        opened.mark_format()
        yield opened


def made(chance, earlier, count):
    """Entries that follow the earlier ones: some supplements, some with no content, and a few larger than a block."""
    entries = list(earlier)
    for position in range(len(earlier) + 1, len(earlier) + count + 1):
        first = chance.choice(entries) if entries and chance.random() < 0.1 else None
        named = chance.choice(["id:", 'id:é"', "name:", "nifi:"]) + str(position)
        # Many of these share their number in the index.
        numbered = f"nifi:{chance.choice([0, 7, 2**48 - 1]):012x}:{chance.choice('0f') * 3}{position:013x}"
        key = first.key if first else chance.choice([named, numbered])
        size = 100_000 if chance.random() < 0.004 else chance.randrange(200)
        contents = [b'{"v%d":"%s"}' % (position % 50, chance.randbytes(size).hex().encode())] * chance.randrange(3)
        of = (first.of or first.position) if first else 0
        entries.append(Entry(position, key, str(position), "event", of, 1, chance.randbytes(32), b"{}", contents))
    return entries[len(earlier) :]


def count(ledger, table):
    with closing(sqlite3.connect(ledger.path)) as file:
        return file.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def on_disk(ledger):
    """Call it last: to close a file drops this process's SQLite locks on it."""
    files = ledger.path.parent.glob("ledger.sqlite*")
    return b"".join(data for file in files for data in (file.read_bytes(), *frames_in(file)))


def check_reads(ledger, model, chance):
    def agree(found, wanted):
        assert list(map(as_row, found)) == [as_row(entry) for entry in model if wanted(entry)]

    after, until = sorted(chance.choices(range(len(model) + 2), k=2))
    events = {entry.of or entry.position for entry in chance.choices(model, k=20)} | {-1, len(model) + 1}
    keys = {entry.key for entry in chance.choices(model, k=20)} | {"id:none"}
    assert ledger.size() == len(model)
    assert ledger.leaves(after, until) == [entry.leaf for entry in model[after:until]]
    agree(ledger.scan(), lambda entry: True)
    agree(ledger.scan(after, until), lambda entry: after < entry.position <= until)
    agree(ledger.with_keys(keys), lambda entry: entry.key in keys)
    parts = {entry.key: {entry.part, "none"} for entry in model if entry.of or entry.key in keys} | {"id:none": {""}}
    agree(
        ledger.with_parts(parts), lambda entry: entry.key in parts and (not entry.of or entry.part in parts[entry.key])
    )
    for prefix in ("name:", *(chance.choice(model).key[:length] for length in (3, 9, 18, 20, 33))):
        agree(ledger.with_prefix(prefix), lambda entry, prefix=prefix: entry.key.startswith(prefix))
    agree(ledger.entries_for_events(events), lambda entry: (entry.of or entry.position) in events)
    agree(ledger.supplements_in_range(after, until), lambda entry: after < entry.of <= until)
    agree(ledger.scan_for_attribute("v7", None, len(model)), lambda entry: b'"v7":' in b"".join(entry.contents))
    agree(ledger.scan_matching(lambda data: b"name:1" in data, len(model)), lambda entry: "name:1" in entry.key)
    assert ledger.misfiled(list(ledger.scan())) == []


@pytest.mark.parametrize("seed", range(4))
def test_every_read_agrees_with_a_list_however_the_entries_came(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PAGE_ENTRIES", 130)
    chance = random.Random(seed)
    ledger = SqliteLedger(tmp_path / "ledger.sqlite")
    ledger.mark_format()
    model = made(chance, [], 400 * (seed % 2))
    if model:
        ledger.append(model)
        as_format_1(ledger)
        ledger.close()
        ledger = SqliteLedger(ledger.path)

    for _ in range(12):
        new = made(chance, model, chance.choice([1, 1, 47, 150, 300]))
        assert ledger.append(new) == len(new)
        model += new
        ledger.mark_format()
        changed = chance.sample(model, min(3, len(model)))
        for entry in changed:
            entry.contents = [chance.choice([ERASED, b'"%s"' % chance.randbytes(900).hex().encode()])]
        ledger.replace_contents(changed)
        if chance.random() < 0.15:
            ledger.pack()
        check_reads(ledger, model, chance)
    assert count(ledger, "block")
    ledger.close()


def test_single_entries_are_stored_at_once_and_packed_later(ledger):
    entries = made(random.Random(0), [], PACK_AT + 1)
    ledger.append(entries[: PACK_AT - 2])
    ledger.append([entries[PACK_AT - 2]])
    assert (count(ledger, "entry"), count(ledger, "block")) == (PACK_AT - 1, 0)
    ledger.append([entries[PACK_AT - 1]])
    ledger.append([entries[PACK_AT]])
    assert (count(ledger, "entry"), count(ledger, "packed_key")) == (1, PACK_AT)


def test_a_damaged_loose_entry_stays_as_it_is_and_stops_no_write(ledger):
    entries = made(random.Random(0), [], PACK_AT + 5)
    ledger.append(entries[:5])
    with closing(sqlite3.connect(ledger.path)) as file, file:
        file.execute("UPDATE entry SET key = CAST(x'ff' AS TEXT) WHERE position = 3")
    assert ledger.append(entries[5:]) == PACK_AT
    ledger.purge()
    assert count(ledger, "entry") == 5
    with pytest.raises(provhouse.StoreError, match="damaged"):
        ledger.pack()


def test_a_process_that_knows_no_blocks_cannot_use_their_positions(ledger):
    entries = made(random.Random(0), [], PACK_AT)
    ledger.append(entries)
    with closing(sqlite3.connect(ledger.path)) as file, pytest.raises(sqlite3.IntegrityError, match="newer Provhouse"):
        insert_loose(file, entries[:1])


def test_nothing_is_left_of_a_replaced_content_or_of_its_old_block(ledger):
    chance = random.Random(0)
    entries = []
    for size in [*chance.choices([1, 30, 100, 300], k=12), 300, 40]:
        entries += (new := made(chance, entries, size))
        ledger.append(new)
    erased = [entry for entry in entries if chance.random() < 0.2 and len(b"".join(entry.contents)) > 100]
    with closing(sqlite3.connect(ledger.path)) as file:
        chunks = b"".join(data for (data,) in file.execute("SELECT bytes FROM chunk ORDER BY number"))
        blocks = file.execute("SELECT first, entries, start + length FROM block").fetchall()
    # The end of a frame is its checksum, which is another once anything in it has changed.
    positions = {entry.position for entry in erased}
    traces = [chunks[end - 12 : end] for first, size, end in blocks if positions & set(range(first, first + size))]
    traces += [entry.contents[0][10:50] for entry in erased]
    kept = next(entry for entry in entries[1:] if entry.position not in positions and entry.contents)

    larger = b'"%s"' % chance.randbytes(3000).hex().encode()
    ledger.replace_contents([replace(entry, contents=[chance.choice([ERASED] * 30 + [larger])]) for entry in erased])
    ledger.purge()

    left = on_disk(ledger)
    assert kept.contents[0] in left
    assert [trace for trace in traces if trace in left] == []


def test_nothing_is_left_of_deleted_values_that_sqlite_had_moved_between_pages(ledger):
    chance = random.Random(0)
    names = [f"{number:04}" for number in range(4000)]
    ledger.state.put_all("quarantine", dict.fromkeys(names, ""))
    chance.shuffle(names)
    ledger.state.put_all("quarantine", {name: f"<{name}>" * chance.randrange(5, 150) for name in names})
    with ledger.write_lock():
        for name in names[1000:]:
            ledger.state.delete("quarantine", name)
    ledger.purge()
    assert set(re.findall(r"<(\d{4})>", on_disk(ledger).decode("latin-1"))) == set(names[:1000])


def test_an_erasure_changes_few_pages_of_the_file(ledger):
    entries = made(random.Random(0), [], 5000)
    ledger.append(entries)
    ledger.close()
    before = ledger.path.read_bytes()
    ledger.replace_contents([replace(entries[2500], contents=[ERASED])])
    ledger.purge()
    ledger.close()
    after = ledger.path.read_bytes()
    starts = range(0, len(before), 2**14)
    assert len(starts) > 100
    assert sum(before[at : at + 2**14] != after[at : at + 2**14] for at in starts) < 10


def test_an_erasure_in_another_process_shows_at_once(ledger):
    entries = made(random.Random(0), [], PACK_AT)
    ledger.append(entries)
    assert ledger.page(9, 10)[0].contents != [ERASED]
    with closing(SqliteLedger(ledger.path)) as other:
        other.replace_contents([replace(entries[9], contents=[ERASED])])
    assert ledger.page(9, 10)[0].contents == ledger.entries_for_events([10])[0].contents == [ERASED]


def test_purging_outlasts_a_long_read_and_lets_others_write_meanwhile(ledger, monkeypatch):
    entries = made(random.Random(0), [], 3)
    ledger.append(entries[:1])
    monkeypatch.setattr(sqlite_pool, "_WRITERS_WAIT_SECONDS", 0.02)
    has_tried = threading.Event()
    copy_log = sqlite_pool._copy_log
    monkeypatch.setattr(sqlite_pool, "_copy_log", lambda *arguments: (copy_log(*arguments), has_tried.set())[0])
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(ledger.path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM entry").fetchall()
        purging = pool.submit(ledger.purge)
        assert has_tried.wait(30)
        with closing(SqliteLedger(ledger.path)) as other:
            assert other.append(entries[1:]) == 2
        assert not purging.done()
        reader.rollback()
        purging.result()
        assert ledger.path.with_name("ledger.sqlite-wal").stat().st_size == 0


def test_purging_outlasts_the_checkpoints_of_another_process(ledger):
    stop = threading.Event()

    def make_checkpoints():
        with closing(sqlite3.connect(ledger.path)) as other:
            while not stop.wait(0.002):
                other.execute("PRAGMA wal_checkpoint(PASSIVE)")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(make_checkpoints)
        try:
            for number in range(8):
                ledger.state.put("quarantine", "large", str(number) * 2**20)
                ledger.purge()
                assert ledger.path.with_name("ledger.sqlite-wal").stat().st_size == 0
        finally:
            stop.set()


def test_verify_names_the_altered_positions_of_a_block_and_no_others(warehouse):
    warehouse.add([step(n, n, [], [{"id": f"i{n}", "attributes": {"n": n}}]) for n in range(PACK_AT)])
    editor = PackedLedgerEdits(warehouse, [])
    entries = list(editor.entries)
    entries[9] = replace(entries[9], received=1)
    entries[11] = replace(entries[11], contents=[entries[11].contents[0].replace(b'"n":', b'"m":')])
    editor.store(entries)
    assert [(each.kind, each.position) for each in warehouse.verify(graph=False).problems] == [
        ("altered", 10),
        ("altered", 12),
    ]


def test_a_block_that_cannot_be_opened_is_an_error_and_the_others_are_read(warehouse):
    warehouse.add([step(n, n, [], [f"i{n}"]) for n in range(PACK_AT)])
    size = block_format.BLOCK_ENTRIES
    with closing(sqlite3.connect(warehouse.ledger.path)) as file, file:
        file.execute("UPDATE block SET length = length - 1 WHERE first = 1")
    with pytest.raises(provhouse.StoreError, match=f"entries 1 to {size} are damaged.*provhouse verify"):
        warehouse.ledger.entries_for_events([2])
    assert len(warehouse.ledger.page(size, PACK_AT)) == PACK_AT - size
    assert [each.position for each in warehouse.verify(graph=False).problems] == list(range(1, size + 1))
