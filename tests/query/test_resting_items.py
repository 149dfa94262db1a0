"""`state` gives the same answers with items at rest as when it reads every timeline."""

import random

import pytest

import provhouse
from provhouse.graph import neo4j_large_writes
from provhouse.graph.retention_periods import Retained
from provhouse.graph.rows import EARLIEST
from support.long_histories import many_parts
from support.pipelines import EPOCH, step

SECONDS = 60


@pytest.fixture(autouse=True)
def small_groups(monkeypatch):
    monkeypatch.setattr("provhouse.graph.resting_items.GROUP_SIZE", 5)
    monkeypatch.setattr("provhouse.query.settling.FEW", 3)


def comings_and_goings(seed, size=240):
    """Items that are written again by other components, ended and brought back, in no order of time."""
    chance = random.Random(seed)
    steps = []
    for n in range(size):
        items = [f"{seed}/{chance.choice('aé😀')}{chance.randrange(70)}" for _ in range(chance.choice((1, 1, 4)))]
        links = ([], items[:1]) if chance.random() < 0.2 else (list(set(items)), [])
        time = None if chance.random() < 0.02 else chance.randrange(SECONDS)
        labels = {"component": chance.choice("xxxyz"), "pipeline": chance.choice((str(seed), str(seed), "other"))}
        if chance.random() < 0.15:
            labels["part_of"] = f"{seed}/run{n % 7}"
        steps.append(step(f"{seed}/e{n}", time, [], *links, **labels))
    return steps


def check_states(warehouse, documents, seed, monkeypatch, at_once):
    chance = random.Random(seed)
    for start in range(0, len(documents), at_once):
        assert not warehouse.add(documents[start : start + at_once]).errors
        for _ in range(3):
            options = {
                "at": EPOCH + chance.randrange(-1, 2 * SECONDS),
                "component": chance.choice((None, None, "x")),
                "pipeline": chance.choice((None, str(seed))),
                "limit": chance.choice((1, 3, 10, 0)),
                "offset": chance.choice((0, 0, 7)),
            }
            found = warehouse.state(**options)
            with monkeypatch.context() as patch:
                patch.setattr("provhouse.query.temporal._ATTEMPTS", 0)
                wanted = warehouse.state(**options)
            # The period that a warning of retention names may be wider.
            alike = [each.to_dict() | {"warnings": len(each.warnings)} for each in (found, wanted)]
            assert alike[0] == alike[1], (seed, start, options)


def test_items_that_wake_and_rest_again(any_warehouse, monkeypatch):
    for seed in range(1 if any_warehouse.settings.graph else 3):
        check_states(any_warehouse, comings_and_goings(seed), seed, monkeypatch, at_once=40)
    assert any_warehouse.verify().problems == []


def test_retention_takes_items_out_of_the_counts(any_warehouse, monkeypatch):
    graph = any_warehouse.graph
    for seed in range(1 if any_warehouse.settings.graph else 3):
        steps = comings_and_goings(seed, 160)
        for start in range(0, 160, 40):
            check_states(any_warehouse, steps[start : start + 40], seed + start, monkeypatch, at_once=20)
            period = (EARLIEST, (EPOCH + start // 3 + 5) * 10**6)
            graph.retain(graph.retained(), Retained((period,)), period)
        assert graph.rows("resting", spans=list(range(101, 999)), limit=1)
        any_warehouse.retention.load(EPOCH + 30, None)
        check_states(any_warehouse, steps[:1], seed, monkeypatch, at_once=1)
        assert any_warehouse.verify().problems == []
        any_warehouse.retention.load()
        check_states(any_warehouse, steps[:2], seed, monkeypatch, at_once=1)
    assert any_warehouse.verify().problems == []


def test_the_outputs_of_a_wide_event_move_with_it(any_warehouse, monkeypatch):
    parts = many_parts(1, 330)
    any_warehouse.add(parts[:270])
    check_states(any_warehouse, parts[270:], 1, monkeypatch, at_once=20)
    assert len(any_warehouse.graph.column("state", at=(EPOCH + 999) * 10**6, resting=False)) < 20
    assert any_warehouse.verify().problems == []


def test_a_batch_that_neo4j_takes_in_pieces_wakes_items(tmp_path, neo4j_url, monkeypatch):
    monkeypatch.setattr(neo4j_large_writes, "MOST_ROWS", 10)
    monkeypatch.setattr(neo4j_large_writes, "PIECE_ROWS", 40)
    with provhouse.open(tmp_path, graph=neo4j_url) as warehouse:
        check_states(warehouse, comings_and_goings(0), 0, monkeypatch, at_once=80)
        assert warehouse.verify().problems == []


@pytest.mark.parametrize("span", ["0", "100", "span - 1", "span + 1", "999"])
def test_verify_notices_an_item_that_left_its_group(warehouse, span):
    warehouse.add(step(n, n, [], [f"open{n:02}"]) for n in range(20))
    warehouse.state(EPOCH)
    assert warehouse.verify().ok
    warehouse.graph.database().rows(f"UPDATE item SET span = {span} WHERE id = 'open07'")
    assert not warehouse.verify().ok


def test_an_item_at_rest_takes_a_few_bytes(warehouse, monkeypatch):
    monkeypatch.undo()
    warehouse.add(step(n, n, [], [f"piece{n}/{each}" for each in range(50)]) for n in range(100))
    warehouse.catch_up()
    pages = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    before = warehouse.graph.database().rows(pages)[0][0]
    assert warehouse.state(EPOCH + 100, limit=1).total == 5000
    assert not warehouse.graph.rows("unsettled", limit=1)
    assert warehouse.graph.database().rows(pages)[0][0] - before < 25 * 5000
