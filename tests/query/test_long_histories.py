"""Answers from the side index are those of whole histories, in any order of arrival."""

import os
import random

import pytest

import provhouse
from provhouse.graph.side_index import KeyRange, SideIndex
from support.long_histories import SECONDS, busy_flowfile, busy_pipeline, load, many_parts, without_side_index
from support.pipelines import EPOCH, Reference, ids, step
from support.serving import hosting

SEEDS = int(os.environ.get("PROVHOUSE_TEST_SEEDS", "4"))


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr("provhouse.query.windowed_graph._WORTH_WALKING_AGAIN", 0)
    monkeypatch.setattr("provhouse.query.traversal._MORE_EVENTS", 10)
    monkeypatch.setattr("provhouse.graph.resting_items.GROUP_SIZE", 16)


def answers(warehouse, items, seed, rounds=4):
    chance = random.Random(seed)
    for _ in range(rounds):
        start, end = sorted(EPOCH + chance.randrange(-2, chance.choice((12, SECONDS + 5))) for _ in range(2))
        page = {"limit": chance.choice((1, 3, 10)), "offset": chance.choice((0, 0, 7))}
        chosen = {"pipeline": str(seed), "component": chance.choice((None, None, "x"))}
        yield "state", warehouse.state(end, **chosen, **page)
        yield "diff", warehouse.diff(start, min(end, start + 3), **chosen, **page)
        yield "events", warehouse.events(start=start, end=end, **chosen, **page)
        for item in items:
            as_of = chance.choice((None, start, end))
            yield (item, as_of, page), warehouse.show(item, as_of=as_of, **page)
            yield (item, start, end), warehouse.find(item, start=start, end=end, limit=1)
            for ask in (warehouse.backtrack, warehouse.impact):
                asked = chance.choice((item, f"{seed}/own{chance.randrange(125) * 4}"))
                options = {"as_of": as_of, "limit": chance.choice((0, 5)), "depth": chance.choice((None, 1, 2))}
                if chance.random() < 0.2 and (shown := warehouse.show(item, as_of=start, limit=1).events):
                    asked = item
                    is_timed = ask == warehouse.impact and shown[0].time
                    options |= {"as_of": None} | ({"written_at": shown[0].time} if is_timed else {"event": shown[0].id})
                try:
                    yield (ask.__name__, asked, options), ask(asked, **options)
                except provhouse.NotFoundError:
                    continue


def check(warehouse, folder, documents, items, seed):
    with without_side_index(), provhouse.open(folder / str(seed)) as plain:
        plain.add(documents)
        expected = list(answers(plain, items, seed))
        assert not list(SideIndex(plain.graph).scan(KeyRange("a", "z")))
    load(warehouse, documents, seed)
    assert warehouse.stores.context().windows.long(items)
    for (asked, wanted), (_, found) in zip(expected, answers(warehouse, items, seed), strict=True):
        assert found.to_dict() == wanted.to_dict(), (seed, asked)


def seeds(warehouse):
    return range(1, 2) if warehouse.settings.graph else range(SEEDS)


def test_busy_items(any_warehouse, tmp_path):
    for seed in seeds(any_warehouse):
        check(any_warehouse, tmp_path, busy_pipeline(seed), [f"{seed}/busy{n}" for n in range(3)], seed)
    assert any_warehouse.verify().problems == []


def test_a_flowfile_that_loops(warehouse, tmp_path):
    for seed in range(2 * SEEDS):
        check(warehouse, tmp_path, busy_flowfile(seed), [f"{seed}/flowfile"], seed)
    assert warehouse.verify().problems == []


def test_an_event_of_many_parts(any_warehouse, tmp_path):
    for seed in seeds(any_warehouse):
        documents = many_parts(seed) + busy_pipeline(seed, 300)
        check(any_warehouse, tmp_path, documents, [f"{seed}/busy0", f"{seed}/busy2"], seed)
    assert any_warehouse.verify().problems == []


def test_parts_that_come_a_few_at_a_time_give_the_event_that_all_would(any_warehouse, monkeypatch):
    extended = []
    apply = any_warehouse.graph.apply
    monkeypatch.setattr(any_warehouse.graph, "apply", lambda batch: extended.extend(batch.extended) or apply(batch))
    for seed in (1,) if any_warehouse.settings.graph else (1, 2, 5):
        parts = many_parts(seed, 330)
        any_warehouse.add(parts[:270])
        for start in range(270, 330, 4):
            any_warehouse.catch_up()
            any_warehouse.add(parts[start : start + 4])
            if start % 5 == 1:
                any_warehouse.catch_up()
                assert any_warehouse.verify().problems == []
    assert extended


def test_verify_passes_with_thousands_of_items_at_rest(warehouse):
    warehouse.add(step("split", 0, [], [f"piece{n}" for n in range(6000)]))
    assert warehouse.state(EPOCH, limit=1).total == 6000
    assert warehouse.verify().problems == []


def test_walks_through_busy_items_agree_with_the_reference(warehouse):
    chance = random.Random(0)
    steps = []
    for n in range(150):
        rates = {"id": "rates", "attributes": {}, "replaces": chance.random() < 0.6}
        steps.append(step(f"w{n}", 2 * n, [f"feed{n}", "rates"][: 1 + (n % 9 == 5)], [rates]))
        start = EPOCH + 2 * n - chance.choice((0, 0, 3, 100))
        steps.append(step(f"r{n}", 2 * n + 1, ["rates"], [{"id": f"price{n}", "replaces": False}], start=start))
    load(warehouse, steps, 1)
    reference = Reference(steps)
    for n in chance.sample(range(150), 8):
        found = warehouse.backtrack(f"price{n}")
        events = {event.id.removeprefix("id:") for event in found.events}
        assert (ids(found.items), events, set(found.gaps)) == reference.backtrack(f"price{n}", EPOCH + 999)
        assert ids(warehouse.impact(f"feed{n}").items) == reference.impact(f"feed{n}", EPOCH + 999)


def test_pages_of_an_impact_add_up_to_all_of_it(warehouse):
    warehouse.add([step("w", 0, [], ["table"]), *(step(n, n + 1, ["table"], ["summary"]) for n in range(150))])
    with hosting(warehouse) as hosted:
        pages = [hosted.client.get("/api/v1/impact?item=table&limit=40").json()]
        while pages[-1]["next"]:
            pages.append(hosted.client.get(pages[-1]["next"]).json())
    assert (len(pages[0]["events"]), pages[0]["truncated"], pages[0]["shortened"]) == (
        51,
        True,
        {"table": 151, "summary": 150},
    )
    assert len({event["id"] for page in pages for event in page["events"]}) == 151


def test_states_of_a_busy_item_agree_with_the_reference(warehouse):
    chance = random.Random(0)
    outputs = [
        {"id": "total", "attributes": {chance.choice("aaaaaaabc"): chance.choice((n, n, None))}, "replaces": n == 90}
        for n in range(400)
    ]
    steps = [step(n, n, [], [each, {**each, "id": f"o{n}"}], ["total"] * (n == 250)) for n, each in enumerate(outputs)]
    load(warehouse, steps, 1)
    reference = Reference(steps)
    for time in (0, 89, 90, 200, 250, 251, 500):
        found = warehouse.state(EPOCH + time, limit=0)
        assert {item.id: item.attributes for item in found.items} == reference.state(EPOCH + time)
        assert found.total == len(found.items)


def total_of(count):
    first = step("first", 0, [], [{"id": "total", "attributes": {"owner": "shop"}}])
    return [first, *(step(n, n + 1, ["total"], [{"id": "total", "attributes": {"sum": n}}]) for n in range(count))]


def test_an_erasure_uncovers_the_earlier_value_of_an_attribute(any_warehouse):
    theirs = {"id": "total", "attributes": {"owner": "ann"}, "subjects": ["ann"]}
    others = [
        step(f"o{n}", 5 + n, [], [{**theirs, "attributes": {"owner": "bob"}, "subjects": ["bob"]}]) for n in (0, 1)
    ]
    any_warehouse.add([*total_of(300), *others, *(step(f"a{n}", 20 + n, [], [theirs]) for n in range(40))])
    assert any_warehouse.show("total", limit=1).attributes["owner"] == "ann"
    any_warehouse.erase("ann", yes=True)
    assert any_warehouse.show("total", limit=1).attributes == any_warehouse.show("total", limit=0).attributes
    assert any_warehouse.verify().problems == []


def test_retention_and_loading_leave_the_totals_true(tmp_path, monkeypatch):
    monkeypatch.setenv("PROVHOUSE_RETENTION_KEEP", "1d")
    with provhouse.open(tmp_path) as warehouse:
        later = [step(f"l{n}", 10**9 + n, [], ["total", f"open{n}"]) for n in range(200)]
        warehouse.add(total_of(100))
        warehouse.add(later[0])
        assert warehouse.retention.apply().events == 101
        warehouse.add(later)
        assert warehouse.show("total", limit=1).total == 200
        warehouse.retention.load(EPOCH - 1, EPOCH + 1000)
        shown = warehouse.show("total", limit=1)
        assert (shown.total, shown.attributes) == (301, {"owner": "shop", "sum": 99})
        assert warehouse.verify().problems == []


@pytest.mark.parametrize("start", ["c", "g", "h", "i", "l", "n", "p", "r", "s"])
def test_verify_notices_an_edit_of_the_side_index(warehouse, start):
    parts = [step(f"p{n}", n, [], ["out"], part_of="job") for n in range(40)]
    warehouse.add([*total_of(130), *parts, *(step(f"o{n}", n, [], [f"open{n}"]) for n in range(110))])
    warehouse.state(EPOCH)
    assert warehouse.verify().ok
    first = "(SELECT min(key) FROM side_index WHERE key >= ?)"
    warehouse.graph.database().rows(f"UPDATE side_index SET key = key || '0' WHERE key = {first}", [start])
    assert not warehouse.verify().ok
