"""A record that is decoded by a known shape must give just what the general decoder gives."""

import gzip
import random

import pytest

from provhouse.errors import InputError
from provhouse.ingest.nifi import layouts, record_shapes
from provhouse.ingest.nifi.schema import RAN_OUT

FOLDERS = ["real/http-2.0", "real/kafka-1.14", "real/orders-1.26", "shop-2.9", "live", "layouts"]


class NoShapes:
    def decode(self, *_):
        return None

    def note_miss(self, *_):
        return None


def outcome(layout, data, at):
    try:
        return layout.read(data, data.decode("latin-1"), at)
    except (*RAN_OUT, InputError) as error:
        return type(error), str(error)


def framed_files(folder):
    """For each file: its bytes, a layout that uses shapes, and one that does not."""
    for path in sorted(folder.rglob("*.prov*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if data and hasattr(shaped := layouts.layout_of(data), "_shapes"):
            general = layouts.layout_of(data)
            general._shapes = NoShapes()
            yield data, shaped, general


def records(data, general):
    text = data.decode("latin-1")
    at = general.start
    while at < len(data):
        _, end = general.read(data, text, at)
        yield data[at:end]
        at = end


@pytest.fixture(autouse=True)
def learn_at_once(monkeypatch):
    monkeypatch.setattr(record_shapes, "_MISSES_TO_LEARN", 0)
    layouts._shapes.cache_clear()
    yield
    layouts._shapes.cache_clear()


@pytest.mark.parametrize("folder", FOLDERS)
def test_real_records_and_damaged_copies_of_them_decode_as_without_shapes(shared, folder):
    chance = random.Random(folder)
    by_shape = 0
    for data, shaped, general in framed_files(shared / "nifi" / folder):
        found = [record for record in records(data, general) if len(record) < 5000]
        for record in chance.sample(found, min(len(found), 25)):
            outcome(shaped, record, 0)
            copies = [record, record[:-1], record + record]
            for _ in range(20):
                changed = bytearray(record)
                at = chance.randrange(len(record))
                changed[at] = chance.choice([0, 1, 0xC3, changed[at] ^ 1, chance.randrange(256)])
                copies.append(bytes(changed))
            for copy in copies:
                start = shaped.landmark_at + 1
                by_shape += bool(shaped._shapes.decode(copy, copy.decode("latin-1"), start, len(record)))
                assert outcome(shaped, copy, 0) == outcome(general, copy, 0)
    assert by_shape > 50


def test_shapes_are_forgotten_when_they_are_too_many(shared, monkeypatch):
    monkeypatch.setattr(record_shapes, "_MOST_BYTES", 10_000)
    for data, shaped, general in framed_files(shared / "nifi/live"):
        for record in records(data, general):
            assert outcome(shaped, record, 0) == outcome(general, record, 0)
    kept = [length for length, shapes in shaped._shapes._by_length.items() for _ in shapes]
    assert 0 < sum(kept) <= 10_000
