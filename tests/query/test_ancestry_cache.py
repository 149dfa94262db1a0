"""A backtrack that fetches ahead asks the stores little, and answers as one that does not."""

import sqlite3
from contextlib import closing

import neo4j
import pytest

import provhouse
from provhouse.query.lineage import lineage
from support.hand_overs import History


def chain(length):
    return [{"component": "c", "time": n, "inputs": [f"x{n}"], "outputs": [f"x{n + 1}"]} for n in range(length)]


def test_fetching_ahead_changes_no_answer(any_warehouse):
    history = History(7, 30)
    total = [{"component": "add", "time": n, "inputs": [f"x{n}", "total"], "outputs": ["total"]} for n in range(60)]
    any_warehouse.add(
        [*history.documents, *chain(450), *total, {"component": "c", "inputs": ["total"], "outputs": ["y"]}]
    )
    for item in [*list(history.things)[:12], "x450", "x0", "total", "y"]:
        assert any_warehouse.backtrack(item) == lineage(any_warehouse.context(), "backtrack", [item]), item


@pytest.mark.parametrize("stores", ["servers"], indirect=True)
def test_a_backtrack_of_flowfiles_asks_neo4j_one_query(any_warehouse, shared, monkeypatch):
    warehouse = any_warehouse
    warehouse.ingest(shared / "nifi" / "real" / "orders-1.26")
    item = "4f58032d-4594-4c30-8cc9-88277ad283b4"
    first = warehouse.backtrack(item)
    asked = []
    run = neo4j.Session.run
    monkeypatch.setattr(neo4j.Session, "run", lambda *given: asked.append(given) or run(*given))
    assert warehouse.backtrack(item) == first and len(first.items) == 2
    assert len(asked) == 1


def test_what_questions_share_follows_another_process(stores):
    arguments = {name.removeprefix("PROVHOUSE_").lower(): value for name, value in stores.items()}
    with provhouse.open(**arguments) as reader, provhouse.open(**arguments) as writer:
        writer.add(chain(3))
        writer.catch_up()
        assert [len(reader.backtrack("x3").events) for _ in range(2)] == [3, 3]
        writer.add([{"component": "new", "time": 9, "inputs": ["x3"], "outputs": ["x4"]}])
        writer.catch_up()
        assert reader.backtrack("x4").events[-1].component == "new"
        before = writer.graph.retained()
        writer.graph.retain(before, type(before)(((0, 10**6),)), (0, 10**6))
        assert "retention load" in reader.backtrack("x4").warnings[0]


def test_a_backtrack_follows_an_entry_that_the_graph_lacks_and_an_erasure(stores):
    arguments = {name.removeprefix("PROVHOUSE_").lower(): value for name, value in stores.items()}
    order = {"id": "order", "attributes": {"city": "Lisbon"}, "subjects": ["ann"]}
    with provhouse.open(**arguments) as reader, provhouse.open(**arguments) as writer:
        writer.add({"component": "shop", "time": 1, "outputs": [order]})
        assert [reader.backtrack("order").items[0].attributes for _ in range(2)] == [{"city": "Lisbon"}] * 2
        writer.erase("ann", yes=True)
        assert [reader.backtrack("order").items[0].attributes for _ in range(2)] == [{}] * 2
        writer.writer.background_projector.want = lambda position: None
        writer.add({"component": "refund", "time": 2, "inputs": ["order"], "outputs": ["order"]})
        assert reader.backtrack("order").events[-1].component == "refund"


@pytest.mark.parametrize("store, table", [("ledger", "packed_of"), ("graph", "link")])
def test_a_backtrack_that_holds_both_files_names_the_one_that_is_damaged(warehouse, store, table):
    warehouse.add(chain(3))
    assert warehouse.backtrack("x3") == warehouse.backtrack("x3")
    with closing(sqlite3.connect(getattr(warehouse, store).path)) as file:
        file.execute(f"DROP TABLE {table}")
    with pytest.raises(provhouse.StoreError, match=f"the {store} at .* is damaged"):
        warehouse.backtrack("x3")
