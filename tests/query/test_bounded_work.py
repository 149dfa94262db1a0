"""The work of one more event, and of a small question, does not grow with what has piled up."""

import pytest

from support.shapes import SHAPES
from support.work import counting

SMALL = 450
LARGE = 3 * SMALL
"""Work that followed the history would treble."""
ON_SERVERS_TOO = ("a total", "never ended", "many readers", "with an output each", "locations")


def work_of(warehouse, shape, size):
    found = {}
    # `datasets` looks up the other names of all datasets, whichever it shows.
    for question in (each for each in shape.questions if not each.startswith("datasets")):
        shape.ask(warehouse, question, size)
        with counting() as found[question]:
            shape.ask(warehouse, question, size)
    # Now and then one more event also fills a block of the ledger, so the least of a few is taken.
    added = []
    for number in range(size, size + 3):
        with counting() as work:
            shape.grow(warehouse, number, number + 1)
        added.append(work)
    return found | {"one more event": min(added, key=lambda work: work.total())}


@pytest.mark.parametrize(
    "stores, shape",
    [("embedded", each) for each in SHAPES] + [("servers", each) for each in SHAPES if each.name in ON_SERVERS_TOO],
    indirect=["stores"],
    ids=lambda each: getattr(each, "name", each),
)
def test_work_does_not_grow(any_warehouse, shape, monkeypatch):
    monkeypatch.setattr(any_warehouse.writer.background_projector, "want", lambda position: None)
    # A page of ten reads ten groups of resting items, so even the small history must have so many.
    monkeypatch.setattr("provhouse.graph.resting_items.GROUP_SIZE", 16)
    shape.grow(any_warehouse, 0, SMALL)
    before = work_of(any_warehouse, shape, SMALL)
    shape.grow(any_warehouse, SMALL + 3, LARGE)
    after = work_of(any_warehouse, shape, LARGE)
    assert all(work.total() for work in after.values())
    grown = {
        f"{what}: {unit}": (before[what][unit], count)
        for what, work in after.items()
        for unit, count in work.items()
        if count > 1.5 * before[what][unit] + 20
    }
    assert not grown
