"""The gallery's answers, against the commands and against plain counting."""

import random
from collections import Counter

import pytest

from provhouse import cypher
from provhouse._util import times
from support.pipelines import EPOCH, Reference, ids, random_pipeline, step

pytestmark = [pytest.mark.needs("ladybug"), pytest.mark.usefixtures("in_process")]

CHANGES = ("added", "removed", "changed", "transient")


class Gallery:
    def __init__(self, warehouse):
        self.warehouse = warehouse
        self.examples = cypher.guide(warehouse.stores).gallery
        self.asked = set()

    def table(self, title, **parameters):
        (example,) = (each for each in self.examples if each.title.startswith(title))
        self.asked.add(example.title)
        table = self.warehouse.cypher(example.query, parameters)
        assert not [warning for warning in table.warnings if "embedded graph" in warning or "compare" in warning]
        return table

    def rows(self, title, *columns, **parameters):
        table = self.table(title, **parameters)
        return [tuple(row[table.columns.index(name)] for name in columns) for row in table.rows]

    def items(self, title, **parameters):
        return sorted(item for (item,) in self.rows(title, "item", **parameters))

    def check_times(self, earlier, time):
        held = self.warehouse.state(times.iso(time), limit=0).items
        assert self.items("Items alive", time=time) == sorted(ids(held)), time
        diff = self.warehouse.diff(times.iso(earlier), times.iso(time), limit=0)
        changes = sorted((change, item.id) for change in CHANGES for item in getattr(diff, change))
        assert sorted(self.rows("What changed", "change", "item", earlier=earlier, time=time)) == changes
        return {change for change, _ in changes}

    def check_walks(self, item):
        back = ids(self.warehouse.backtrack(item, inferred=False, attributes=False).items) - {item}
        assert self.items("Backtrack", item=item) == sorted(back), item
        forward = ids(self.warehouse.impact(item, inferred=False, attributes=False).items) - {item}
        assert self.items("Impact", source=item) == sorted(forward), item
        return len(back) + len(forward)


def microseconds(text):
    return times.parse(text)


def most(counts, limit=None):
    return sorted(counts.items(), key=lambda each: (-each[1], each[0]))[:limit]


def test_random_pipelines_give_the_commands_items(any_warehouse):
    steps = [each for seed in range(6) for each in random_pipeline(seed)]
    any_warehouse.add(steps)
    gallery = Gallery(any_warehouse)
    moments = [(EPOCH + second) * times.SECOND for second in (-1, 3, 4, 11, 25)]
    assert set().union(*map(gallery.check_times, moments, moments[1:])) == set(CHANGES)
    assert sum(map(gallery.check_walks, random.Random(0).sample(Reference(steps).items, 10))) > 30


def test_a_walk_sees_the_right_part_of_a_long_history(any_warehouse):
    sources = [step(f"add {n}", 2 * n, [f"source:{n:02}"], ["table"]) for n in range(70)]
    any_warehouse.add([*sources, step("early", 75, ["table"], ["early"]), step("late", 200, ["table"], ["late"])])
    gallery = Gallery(any_warehouse)
    assert gallery.items("Backtrack", item="early") == [*(f"source:{n:02}" for n in range(38)), "table"]
    assert gallery.items("Impact", source="source:37") == ["early", "late", "table"]
    assert gallery.items("Impact", source="source:38") == ["late", "table"]


def test_a_wide_lineage_fits_in_the_memory_of_a_transaction(any_warehouse):
    parts = [f"part:{n}" for n in range(4900)]
    cleaned = [f"clean {part}" for part in parts]
    cleaning = (step(clean, 1, [part], [clean]) for part, clean in zip(parts, cleaned, strict=True))
    any_warehouse.add([step("split", 0, ["file"], parts), *cleaning, step("merge", 2, cleaned, ["sum"])])
    gallery = Gallery(any_warehouse)
    assert gallery.items("Impact", source="file") == sorted([*parts, *cleaned, "sum"])
    assert gallery.items("Backtrack", item="sum") == sorted([*parts, *cleaned, "file"])


def test_every_query_on_real_nifi_data(any_warehouse, shared):
    for repository in ("kafka-1.14", "orders-1.26"):
        any_warehouse.ingest(shared / "nifi/real" / repository)
    # NiFi names no people and marks no failures.
    about = [{"id": f"note:{n}", "subjects": [f"user:{n // 2}"]} for n in range(3)]
    any_warehouse.add([step("noted", 0, ["unknown"], about, failed=True)])
    events = any_warehouse.events(limit=0).events
    gallery = Gallery(any_warehouse)

    assert gallery.rows("Events by type", "type", "events") == most(Counter(event.type for event in events))
    busiest = gallery.rows("The busiest", "component_id", "events", "component")
    assert [row[:2] for row in busiest] == most(Counter(event.component for event in events), 20)
    names = {event.component: event.component_name for event in events}
    assert [name for *_, name in busiest] == [names[id] for id, *_ in busiest]
    assert len({name for *_, name in busiest}) < len(busiest)
    joins = {event.id: len(event.inputs) for event in events if event.inputs}
    assert gallery.rows("The widest", "event", "inputs") == most(joins, 20)
    ends = {(event.component, item) for event in events for item in event.ends}
    assert gallery.rows("Where items end", "component_id", "items") == most(Counter(id for id, _ in ends))
    assert gallery.rows("Failed", "component", "failures") == [("step", 1)]
    assert gallery.rows("The people", "subject", "items") == [("user:0", 2), ("user:1", 1)]

    items = sorted({item for event in events for item in (*event.inputs, *event.outputs, *event.ends)})
    gaps = any_warehouse.backtrack(items, inferred=False, attributes=False).gaps
    assert gallery.rows("Gaps", "item", "gaps") == [(item, len(gaps)) for item in gaps[:100]]

    fork = next(
        event for event in events if event.event_id is not None and {*event.outputs} - {*event.inputs} and event.inputs
    )
    parent = fork.inputs[0]
    child = min({*fork.outputs} - {*fork.inputs})
    history = [(event.id, microseconds(event.time)) for event in events if child in event.outputs + event.ends]
    assert [
        (id, microseconds(time)) for id, time in gallery.rows("The history", "event", "time", item=child)
    ] == history
    made = {item for event in events if parent in event.inputs for item in event.outputs}
    assert drawn_items(gallery.table("What was made", source=parent)) == made | {parent}
    near = any_warehouse.backtrack(child, depth=3, inferred=False)
    assert drawn_items(gallery.table("What an item came", item=child)) == ids(near.items)
    name = any_warehouse.show(child).attributes["filename"]
    assert (child, name) in gallery.rows("Impact", "item", "name", source=parent)

    assert gallery.check_walks(parent) and gallery.check_walks(child)
    moments = sorted({microseconds(event.time) for event in events})
    assert gallery.check_times(moments[len(moments) // 3], microseconds(fork.time) + times.HOUR * 10**5)
    assert gallery.asked == {example.title for example in gallery.examples}


def drawn_items(table):
    return {node["properties"]["id"] for node in cypher.elements(table)[0] if node["labels"] == ["Item"]}


def test_a_busy_nifi_flow_gives_the_commands_items(any_warehouse, shared):
    any_warehouse.ingest(shared / "nifi/shop-2.9")
    events = any_warehouse.events(limit=0).events
    gallery = Gallery(any_warehouse)
    chance = random.Random(0)
    moments = sorted(microseconds(event.time) for event in chance.sample(events, 4))
    assert len(set().union(*map(gallery.check_times, moments, moments[1:]))) > 2
    derived = chance.sample([event for event in events if {*event.outputs} - {*event.inputs} and event.inputs], 3)
    assert all(gallery.check_walks(item) for event in derived for item in (event.inputs[0], event.outputs[-1]))


def test_the_gaps_of_a_repository_that_has_aged_off(warehouse, shared):
    warehouse.ingest(shared / "nifi/real/taxi-1.16")
    assert set(Gallery(warehouse).rows("Gaps", "gaps")) == {(10_001,)}
