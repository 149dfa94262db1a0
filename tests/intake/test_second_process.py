"""Large files are read by a second process, which must change nothing but the speed."""

import json
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import provhouse
from provhouse.graph import projector
from provhouse.graph.batch_draft import FinishedDraft
from provhouse.intake import batch_reader
from provhouse.model import Rule
from support.nifi_files import write_repository
from support.pipelines import step


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(batch_reader, "WORTHWHILE_BYTES", 0)


def readers():
    return [
        each
        for each in psutil.Process().children()
        if each.status() != "zombie" and batch_reader.__name__ in each.cmdline()
    ]


@pytest.mark.parametrize("python", [sys.executable, "false", "no-such-program"])
def test_the_result_is_the_same_whether_or_not_it_runs(tmp_path, monkeypatch, python):
    file = tmp_path / "chain.jsonl"
    lines = [json.dumps(step(n, n, [f"c{n}"], [f"c{n + 1}"])) for n in (*range(50), 7)]
    file.write_text("\n".join([*lines, "{oops", json.dumps(step(3, 3, [], ["conflict"]))]))

    def outcome(home):
        with provhouse.open(tmp_path / home) as warehouse:
            runs = [warehouse.ingest(file, dry_run=dry_run, pipeline="p") for dry_run in (True, False, False)]
            assert warehouse.verify().ok
            return runs, warehouse.backtrack("c50"), warehouse.quarantine().total

    expected = outcome("here")
    assert (expected[0][1].stored, expected[0][1].rejected, expected[0][2].counts) == (50, 2, {"skipped_files": 1})
    monkeypatch.setattr(batch_reader, "WORTHWHILE_BYTES", 0)
    monkeypatch.setattr(sys, "executable", python)
    if python.startswith("/"):
        monkeypatch.delattr(batch_reader.BatchReader, "_read_here")
    assert outcome("there") == expected
    assert not readers()


def test_documents_that_it_makes_for_mongodb_verify(tmp_path, mongo_url, all_are_large):
    written = write_repository(tmp_path / "nifi", 1500)
    with provhouse.open(tmp_path / "home", ledger=mongo_url) as warehouse:
        assert warehouse.ingest(tmp_path / "nifi").stored == 1500
        assert warehouse.ingest(tmp_path / "nifi", since=written.first).duplicates == 0
        write_repository(tmp_path / "longer", 2500)
        again = warehouse.ingest(tmp_path / "longer")
        assert (again.stored, again.duplicates) == (1000, 1500)
        assert warehouse.verify().ok
        assert warehouse.ledger.database.entries.count_documents({"structure.event.ordinal": {"$gte": 0}}) == 2500


def test_an_error_of_the_source_is_raised_as_itself(warehouse, tmp_path, all_are_large):
    write_repository(tmp_path / "nifi", 10)
    with pytest.raises(provhouse.InputError, match="cannot read the flow definition"):
        warehouse.ingest(tmp_path / "nifi", flow=str(tmp_path / "missing.json"))


@pytest.mark.parametrize(
    "error", [provhouse.LimitError("it", 5, "event_bytes"), provhouse.StoreUnavailableError("graph", "down")]
)
def test_errors_pass_between_processes(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize("end", ["stop", "terminate", "kill"])
def test_following_ends_when_asked_and_says_so_when_its_reader_is_ended(
    warehouse, tmp_path, wait_until, all_are_large, end
):
    write_repository(tmp_path / "nifi", 100)
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(warehouse.ingest, tmp_path / "nifi", follow=True, stop=stop)
        try:
            wait_until(lambda: following.done() or warehouse.status().events == 100)
            (reader,) = readers()
            if end != "stop":
                getattr(reader, end)()
                with pytest.raises(provhouse.ProvhouseError, match="was ended; run this again"):
                    following.result(60)
        finally:
            stop.set()
        assert end != "stop" or following.result().stored == 100
    assert not readers()


def test_a_draft_of_the_graphs_rows_is_used_only_where_it_is_right(tmp_path, monkeypatch, neo4j_url, all_are_large):
    """`verify` makes every row again from the ledger. Each file has one thing that a draft cannot foresee, or none."""
    monkeypatch.setattr(projector, "_FEWEST_PREPARED", 1)
    filled = []
    fill = FinishedDraft.fill
    monkeypatch.setattr(FinishedDraft, "fill", lambda *given: filled.append(fill(*given)))

    def steps(start):
        for n in range(start, start + 120):
            attributes = {"filename": f"{n % 7}.csv", "order": n, "customer": n % 3}
            made = {"id": f"HDFS://host/{n}", "attributes": attributes, "location": {"lat": n % 80, "lon": 2}}
            yield step(n, n, [{"id": f"in{n // 2}", "uri": f"s3://b/{n}.csv"}], [made, f"total{n % 2}"])

    def is_drafted(warehouse, name, documents):
        filled.clear()
        (tmp_path / name).write_text("\n".join(map(json.dumps, documents)))
        warehouse.ingest(tmp_path / name)
        assert warehouse.verify().problems == []
        return bool(filled)

    with provhouse.open(tmp_path / "home", graph=neo4j_url) as warehouse:
        assert is_drafted(warehouse, "first.jsonl", steps(0))
        assert is_drafted(warehouse, "later.jsonl", steps(120))
        assert not is_drafted(warehouse, "overlapping.jsonl", [*steps(400), *steps(230)])
        warehouse.stores.writer.record_rules([Rule("subject", "customer")])
        warehouse.add(list(steps(600)))
        warehouse.catch_up()
        assert is_drafted(warehouse, "under-a-rule.jsonl", steps(800))
        monkeypatch.setattr(projector.Projector, "expected_rules", lambda _: [])
        assert not is_drafted(warehouse, "under-other-rules.jsonl", steps(1000))


def test_none_is_started_for_a_line_added_to_a_long_log(warehouse, tmp_path, monkeypatch):
    log = tmp_path / "log.jsonl"
    log.write_text("".join(json.dumps(step(n, n, [], [f"{n:0200}"])) + "\n" for n in range(400)))
    assert warehouse.ingest(log).stored == 400
    monkeypatch.setattr(batch_reader, "WORTHWHILE_BYTES", 10_000)
    monkeypatch.delattr(batch_reader.BatchReader, "_read_from_child")
    with log.open("a") as file:
        file.write(json.dumps(step("last", 400, [], ["last"])) + "\n")
    assert warehouse.ingest(log).read == 1
