"""Hand-overs and joined names in backtrack and impact: the known cases, and each rule at its edge."""

import json
import uuid

import pytest

import provhouse
from provhouse.graph import neo4j_large_writes
from provhouse.graph.address_rows import SHORT
from provhouse.graph.retention_periods import Retained
from provhouse.ledger import corrections
from provhouse.query.forward_walk import Forward
from provhouse.query.inferred_links import walk_with_inference

START = 1_772_359_200


def flowfile(number):
    return str(uuid.UUID(int=number))


def nifi(type, number, second, uri, host="north", **more):
    return {
        "eventOrdinal": int(second * 10) * 100 + number,
        "eventType": type,
        "timestampMillis": int((START + second) * 1000),
        "componentId": type,
        "entityId": flowfile(number),
        "actorHostname": host,
        "transitUri": uri,
        **more,
    }


def run(number, second, inputs, outputs):
    def datasets(pairs):
        return [{"namespace": namespace, "name": name} for namespace, name in pairs]

    return {
        "eventType": "COMPLETE",
        "eventTime": f"2026-03-01T10:00:{second:02}Z",
        "producer": "https://example.org",
        "run": {"runId": flowfile(1000 + number)},
        "job": {"namespace": "etl", "name": f"job{number}"},
        "inputs": datasets(inputs),
        "outputs": datasets(outputs),
    }


def add(warehouse, *documents):
    assert not warehouse.add(list(documents)).rejected
    warehouse.catch_up()


def ids(lineage):
    return {item.id for item in lineage.items}


def with_settings(tmp_path, text):
    (tmp_path / "home" / "provhouse.toml").write_text(text)
    return provhouse.open(tmp_path / "home")


@pytest.mark.parametrize(
    ("case", "result", "source", "gaps", "is_stated"),
    [
        ("symlinks", "db/report", "s3://b/raw.csv", ["s3://b/raw.csv"], True),
        ("symlink-later", "db/out", "db/raw", ["db/raw"], True),
        ("two-spellings", "db/out", "db/raw", ["db/raw"], False),
        ("nifi-then-spark", "db/out", flowfile(1), [], False),
    ],
)
def test_the_known_cases_are_joined(any_warehouse, shared, case, result, source, gaps, is_stated):
    any_warehouse.ingest(shared / "cases" / f"{case}.jsonl")
    back = any_warehouse.backtrack(result)
    assert source in ids(back) and flowfile(2) not in ids(back)
    assert back.gaps == gaps
    assert any(edge.inferred for edge in back.edges) != is_stated
    assert any_warehouse.impact(source).origins == [result]
    assert (source in ids(any_warehouse.backtrack(result, inferred=False))) == is_stated
    assert (result in ids(any_warehouse.impact(source, inferred=False))) == is_stated
    assert any_warehouse.verify().problems == []


@pytest.mark.parametrize("labs", ["ab", "ba"])
def test_a_prov_name_stands_for_its_iri_in_any_order(any_warehouse, shared, labs, monkeypatch):
    for lab in labs:
        any_warehouse.ingest(shared / "cases" / f"lab-{lab}.provn")
    assert any_warehouse.verify().problems == []
    corrections._names.clear()
    prefixes = []
    with_prefix = any_warehouse.ledger.with_prefix
    monkeypatch.setattr(any_warehouse.ledger, "with_prefix", lambda it: prefixes.append(it) or with_prefix(it))
    for inferred in (True, False):
        figure = any_warehouse.backtrack("ex:figure", inferred=inferred)
        assert (figure.gaps, figure.warnings) == (["ex:input"], [])
        assert not any(edge.inferred for edge in figure.edges)
    assert any_warehouse.backtrack("http://lab-b.example/result").gaps == ["ex:secret"]
    (warning,) = any_warehouse.backtrack("ex:result").warnings
    assert warning.endswith(f"other documents use it for http://lab-{labs[1]}.example/result")
    assert "prov" not in prefixes, "no question reads all PROV entries"


def test_a_database_names_no_record(any_warehouse, shared):
    any_warehouse.ingest(shared / "cases" / "not-a-hand-over.jsonl")
    assert ids(any_warehouse.backtrack(flowfile(2))) == {flowfile(2)}


def test_each_invoice_backtracks_to_its_input_file(any_warehouse, shared):
    shop = shared / "nifi" / "shop-2.9"
    any_warehouse.ingest(shop / "provenance_repository")
    came_from = json.loads((shop / "expected.json").read_text())["came_from"]
    for invoice, input_file in came_from.items():
        assert input_file in any_warehouse.backtrack(invoice, attributes=False).origins
    assert invoice in ids(any_warehouse.impact(input_file, attributes=False))


def test_the_command_can_leave_inferred_links_out(warehouse, shared, cli):
    warehouse.ingest(shared / "cases" / "two-spellings.jsonl")
    assert "db/raw" in cli("backtrack", "db/out", "--json").stdout
    assert json.loads(cli("backtrack", "db/out", "--no-inferred", "--json").stdout)["gaps"] == ["s3://lake/sales"]


def test_a_link_that_its_source_guessed_is_left_out_too(warehouse):
    inputs = [{"id": "request", "inferred": "by time"}]
    add(warehouse, {"component": "service", "time": START, "inputs": inputs, "outputs": ["reply"]})
    assert warehouse.backtrack("reply", inferred=False).origins == ["reply"]
    assert ids(warehouse.impact("request", inferred=False)) == {"request"}


@pytest.mark.parametrize(
    ("sends", "sender"),
    [
        ([(1, 12, "south")], 1),
        ([(1, 16, "south")], None),
        ([(1, 12, "north")], None),
        ([(1, 9, "south"), (2, 11, "south")], 1),
        ([(1, 11, "south"), (2, 12, "south")], 1),
    ],
)
def test_the_allowance_is_for_another_clock_when_nothing_came_before(warehouse, sends, sender):
    add(warehouse, nifi("RECEIVE", 9, 10, "s3://b/a.csv"))
    add(warehouse, *(nifi("SEND", number, second, "s3://b/a.csv", host) for number, second, host in sends))
    assert ids(warehouse.backtrack(flowfile(9))) - {flowfile(9)} == ({flowfile(sender)} if sender else set())
    for number, *_ in sends:
        assert (flowfile(9) in ids(warehouse.impact(flowfile(number)))) == (number == sender)


def test_settings_hold_for_history_that_is_stored_already(warehouse, tmp_path):
    add(
        warehouse,
        nifi("SEND", 1, 1, "file:/mnt/lake/in/a.csv"),
        nifi("SEND", 2, 2, "http://gateway:9000/lake/in/b.csv"),
        nifi("SEND", 3, 40, "s3://lake/in/c.csv"),
        nifi("RECEIVE", 4, 3, "http://gateway:9000/lake/in/b.csv"),
        run(1, 10, [("s3://lake", "in")], [("old", "t")]),
        run(2, 20, [("new", "t")], [("db", "out")]),
    )
    assert ids(warehouse.backtrack("db/out")) == {"db/out", "new/t"}
    assert ids(warehouse.backtrack(flowfile(4))) == {flowfile(4)}
    rules = """
        [rules]
        clock_allowance = 60
        [rules.prefixes]
        "/mnt/lake" = "s3://lake"
        "http://gateway:9000/lake" = "s3://lake"
        "old" = "new"
    """
    with with_settings(tmp_path, rules) as ruled:
        assert {flowfile(1), flowfile(2), flowfile(3)} <= ids(ruled.backtrack("db/out"))
        assert flowfile(2) in ids(ruled.backtrack(flowfile(4)))
        assert all("db/out" in ids(ruled.impact(flowfile(number))) for number in (1, 2, 3))
        assert ruled.verify().problems == []


def test_columns_are_joined_with_their_tables(warehouse):
    def with_column(event, source, **facets):
        fields = {"x": {"inputFields": [{"namespace": "db", "name": source, "field": "x"}]}}
        event["outputs"][0]["facets"] = {"columnLineage": {"fields": fields}, **facets}
        return event

    symlinks = {"identifiers": [{"namespace": "db", "name": "two", "type": "TABLE"}]}
    add(warehouse, with_column(run(2, 20, [("db", "two")], [("db", "out")]), "two"))
    add(warehouse, with_column(run(1, 10, [("db", "raw")], [("db", "one")]), "raw", symlinks=symlinks))
    assert warehouse.backtrack("db/out#x").gaps == ["db/raw#x"]
    assert "db/out#x" in ids(warehouse.impact("db/raw#x"))


@pytest.mark.parametrize("step", [1, -1])
def test_a_short_table_name_is_the_runs_input_in_any_order(any_warehouse, step):
    def messages(number, database):
        start = run(number, 10, [("db", f"{database}.main.orders")], []) | {"eventType": "START"}
        end = run(number, 20, [], [("db", f"out{number}")])
        fields = {"x": {"inputFields": [{"namespace": "db", "name": "orders", "field": "x"}]}}
        end["outputs"][0]["facets"] = {"columnLineage": {"fields": fields}}
        return [start, end][::step]

    first = run(0, 5, [("db", "raw")], [("db", "shop.main.orders")])
    fields = {"x": {"inputFields": [{"namespace": "db", "name": "raw", "field": "x"}]}}
    first["outputs"][0]["facets"] = {"columnLineage": {"fields": fields}}
    add(any_warehouse, first, *messages(1, "shop"), *messages(2, "other"))
    assert ids(any_warehouse.backtrack("db/out1#x")) == {"db/out1#x", "db/shop.main.orders#x", "db/raw#x"}
    assert any_warehouse.backtrack("db/out2#x").gaps == ["db/other.main.orders#x"]
    assert any_warehouse.impact("db/raw#x").origins == ["db/out1#x"]


def test_a_run_that_fails_later_hands_nothing_over(any_warehouse):
    started = run(1, 1, [("db", "raw")], [("s3://b", "out")]) | {"eventType": "START"}
    add(any_warehouse, started, nifi("RECEIVE", 1, 30, "s3://b/out/part-0.csv"))
    assert "db/raw" in ids(any_warehouse.backtrack(flowfile(1)))
    add(any_warehouse, started | {"eventType": "FAIL", "eventTime": "2026-03-01T10:00:05Z"})
    assert ids(any_warehouse.backtrack(flowfile(1))) == {flowfile(1)}
    assert any_warehouse.verify().problems == []


def stored_addresses(warehouse):
    pages = warehouse.graph.dump().tables()
    return sorted(row[4] for table, rows in pages if table == "addresses" for row in rows if row[6] != SHORT)


def test_an_erasure_takes_the_address_out_of_the_graph(any_warehouse):
    def export(person):
        output = {"id": f"letter:{person}", "uri": f"s3://b/{person}.pdf", "subjects": [f"person:{person}"]}
        return {"component": "print", "time": START, "outputs": [output]}

    add(any_warehouse, export("ada"), export("bob"))
    assert stored_addresses(any_warehouse) == ["s3://b/ada.pdf", "s3://b/bob.pdf"]
    any_warehouse.erase("person:ada", yes=True)
    assert stored_addresses(any_warehouse) == ["s3://b/bob.pdf"]
    assert any_warehouse.verify().problems == []
    any_warehouse.rebuild()
    assert stored_addresses(any_warehouse) == ["s3://b/bob.pdf"]


def test_verify_finds_a_changed_address(any_warehouse):
    add(any_warehouse, nifi("SEND", 1, 1, "s3://b/a.csv"))
    if any_warehouse.settings.graph:
        with any_warehouse.graph.session() as session:
            session.run("MATCH (a:ProvhouseAddress) SET a.time = 5").consume()
    else:
        any_warehouse.graph.database().rows("UPDATE address SET time = 5")
    (problem,) = any_warehouse.verify().problems
    assert f"the transfers or other names of the item '{flowfile(1)}'" in problem.message


def test_a_send_that_retention_took_is_a_gap(any_warehouse):
    add(any_warehouse, nifi("SEND", 1, 1, "s3://b/a.csv"), nifi("RECEIVE", 2, 9000, "s3://b/a.csv"))
    before = any_warehouse.graph.retained()
    period = (START * 10**6, (START + 4000) * 10**6)
    any_warehouse.graph.retain(before, Retained((period,)), period)
    back = any_warehouse.backtrack(flowfile(2))
    assert (back.gaps, back.origins) == ([flowfile(1)], [])
    assert "retention load" in back.warnings[0]
    assert any_warehouse.verify().problems == []


def test_a_large_write_that_stopped_halfway_leaves_no_second_transfer(mongo_url, neo4j_url, tmp_path, monkeypatch):
    def stop(*_):
        raise provhouse.errors.StoreError("stopped")

    with provhouse.open(tmp_path, ledger=mongo_url, graph=neo4j_url) as warehouse:
        monkeypatch.setattr(neo4j_large_writes, "MOST_ROWS", 1)
        with monkeypatch.context() as patch:
            patch.setattr(neo4j_large_writes, "_write_drafts", stop)
            warehouse.add([nifi("SEND", 1, 1, "s3://b/a.csv"), run(1, 9, [("s3a://b", "a.csv")], [("db", "out")])])
            with pytest.raises(provhouse.errors.StoreError):
                warehouse.catch_up()
            assert stored_addresses(warehouse)
        warehouse.catch_up()
        assert flowfile(1) in ids(warehouse.backtrack("db/out"))
        assert warehouse.verify().problems == []


@pytest.mark.parametrize("was_interrupted", [False, True])
def test_a_graph_of_format_1_is_projected_again(stores, shared, was_interrupted):
    arguments = {name.removeprefix("PROVHOUSE_").lower(): value for name, value in stores.items()}
    with provhouse.open(**arguments) as old:
        old.ingest(shared / "cases" / "nifi-then-spark.jsonl")
    with provhouse.open(**arguments) as old:
        if old.settings.graph:
            clearing = ", c.ledger = '(being cleared)', c.position = 0" if was_interrupted else ""
            with old.graph.session() as session:
                session.run("MATCH (a:ProvhouseAddress) DELETE a").consume()
                session.run("DROP INDEX provhouse_address_time").consume()
                session.run(f"MATCH (c:Cursor) SET c.format = 1{clearing}").consume()
        else:
            old.graph.database().rows("DELETE FROM address" if was_interrupted else "DROP TABLE address")
            old.graph.database().rows("UPDATE cursor SET format = 1")
    with provhouse.open(**arguments) as new:
        back = new.backtrack("db/out")
        assert (back.origins, back.warnings) == ([flowfile(1)], [])
        assert not new.graph.is_outdated
        assert new.verify().problems == []


def test_any_walk_can_follow_hand_overs(warehouse):
    def spread(graph):
        walk = Forward(graph, None, None, 0)
        walk.run([flowfile(1)])
        return walk

    add(warehouse, nifi("SEND", 1, 1, "s3://b/a.csv"), nifi("RECEIVE", 2, 9, "s3://b/a.csv"))
    assert flowfile(2) in walk_with_inference(warehouse.context(), spread).items


def test_stated_sources_hold_under_another_name(warehouse):
    def only_from(name):
        return {"lineage": {"inputs": [{"namespace": "db", "name": name, "type": "DATASET"}]}}

    both = run(1, 10, [("db", "a"), ("s3://b", "b")], [("s3a://b", "c"), ("db", "d")])
    both["outputs"][0]["facets"] = only_from("a")
    both["outputs"][1]["facets"] = {"lineage": {"inputs": [{"namespace": "s3://b", "name": "b", "type": "DATASET"}]}}
    add(warehouse, run(0, 5, [("db", "raw")], [("s3a://b", "b")]), both, run(2, 20, [("s3://b", "c")], [("db", "out")]))
    assert warehouse.backtrack("db/out").gaps == ["db/a"]
    assert warehouse.impact("db/raw").origins == ["db/d"]
