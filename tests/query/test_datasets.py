"""`datasets`, their map and its export, and finding a dataset or a column by its short name."""

import io
import json
import random
from datetime import UTC, datetime
from urllib.parse import urlparse

import attrs
import pytest
from openlineage.client import event_v2
from openlineage.client.facet_v2 import documentation_job, schema_dataset, symlinks_dataset
from typer.testing import CliRunner

import provhouse
from provhouse.app.cli.main import build
from provhouse.errors import NotFoundError, UsageError
from support.pipelines import EPOCH, ids, step
from support.serving import hosting

SHOP = "duckdb://shop.duckdb/shop.main."


def run_event(job, time, inputs=(), outputs=(), event_type="COMPLETE"):
    """An OpenLineage event. A dataset is a namespace, a name and, if it has any, its facets."""

    def named(datasets):
        return [dict(zip(("namespace", "name", "facets"), each, strict=False)) for each in datasets]

    return {
        "eventType": event_type,
        "eventTime": datetime.fromtimestamp(EPOCH + time, UTC).isoformat(),
        "run": {"runId": f"00000000-0000-0000-0000-{time:012}"},
        "job": {"namespace": "etl", "name": job},
        "inputs": named(inputs),
        "outputs": named(outputs),
    }


def nifi_event(number, event_type, component, flow_file, uri=None, **more):
    return {
        "eventId": f"00000000-0000-0000-0001-{number:012}",
        "eventOrdinal": number,
        "eventType": event_type,
        "timestampMillis": (EPOCH + number) * 1000,
        "componentId": f"id-of-{component}",
        "componentType": component,
        "entityId": f"00000000-0000-0000-0002-{flow_file:012}",
        "transitUri": uri,
        **more,
    }


def routes(found):
    return {(job.name, tuple(sources), tuple(targets)) for job, sources, targets in found.routes()}


@pytest.fixture
def joined(warehouse):
    """Two sources pass through one PutHDFS. Jobs read one of its folders, and a table of the database."""
    events = [
        nifi_event(1, "RECEIVE", "ConsumeKafka", 1, "PLAINTEXT://broker:9092/orders"),
        nifi_event(2, "RECEIVE", "GetFile", 2, "file:/in/2026/01/05/a.csv"),
        nifi_event(3, "SEND", "PutHDFS", 1, "hdfs://nn:8020/orders/eu/1.json"),
        nifi_event(4, "SEND", "PutHDFS", 2, "hdfs://nn/stock/day=5/a.csv"),
        nifi_event(5, "SEND", "PutSQL", 2, "jdbc:postgresql://db:5432/shop"),
    ]
    assert warehouse.add(events).stored == 5
    table = ("postgres://db:5432", "shop.public.stock")
    warehouse.add([run_event("spark", 10, [("hdfs://nn:8020", "/orders"), table], [("s3://lake", "report")])])
    return warehouse


def test_the_map_joins_flows_topics_databases_and_jobs(joined):
    found = joined.datasets()
    assert routes(found) == {
        ("PutHDFS", ("kafka://broker/orders",), ("hdfs://nn:8020//orders",)),
        ("PutHDFS", ("file:///in",), ("hdfs://nn/stock",)),
        ("PutSQL", ("file:///in",), ("postgres://db/shop",)),
        ("etl/spark", ("hdfs://nn:8020//orders", "postgres://db:5432/shop.public.stock"), ("s3://lake/report",)),
    }
    contained = [(link.source, link.target) for link in found.links if link.kind == "contains"]
    assert contained == [("postgres://db/shop", "postgres://db:5432/shop.public.stock")]
    assert [each.id for each in joined.datasets(kind="topic").datasets] == ["kafka://broker/orders"]
    assert routes(joined.datasets(as_of=EPOCH + 3)) == {
        ("PutHDFS", ("kafka://broker/orders",), ("hdfs://nn/orders/eu",)),
        ("GetFile", ("file:///in",), ()),
    }
    assert {job.name for job in joined.datasets(start=EPOCH + 6).jobs} == {"etl/spark"}
    page = joined.datasets(limit=2, offset=1)
    assert (page.datasets, page.total, page.truncated) == (found.datasets[1:3], 7, True)
    with hosting(joined) as hosted:
        assert hosted.client.get("/api/v1/datasets").json() == found.to_dict() | {"next": None}
        exported = hosted.client.get("/api/v1/export", params={"datasets": True, "format": "svg"})
        assert "ConsumeKafka" in exported.text


def test_the_map_keeps_the_latest_outputs_of_a_job_that_has_many(warehouse, monkeypatch):
    monkeypatch.setattr("provhouse.analysis.datasets._MOST_NEIGHBOURS", 3)
    monkeypatch.setattr("provhouse.analysis.dataset_names.AT_ONCE", 4)
    warehouse.add([run_event("quote", n, [("s3://b", "prices")], [("s3://b", f"quote{n}")]) for n in range(9)])
    found = warehouse.datasets("quote2")
    assert routes(found) == {("etl/quote", ("s3://b/prices",), tuple(f"s3://b/quote{n}" for n in (2, 6, 7, 8)))}
    assert found.warnings == ["the map leaves out 5 older outputs of etl/quote; a limit of 0 shows them all"]
    whole = warehouse.datasets("prices", limit=0)
    assert (len(whole.jobs[0].outputs), whole.datasets[0].reads, whole.warnings) == (9, 9, [])


def test_counts_and_flows_agree_with_following_each_record(tmp_path):
    for seed in range(4):
        chance = random.Random(seed)
        steps = []
        carried = {}
        expected = {}
        for time in range(60):
            place = f"s3://b/{chance.choice('pqrs')}"
            output = {"id": f"r{time}", "uri": f"{place}/{time}.csv"}
            inputs = chance.sample(sorted(carried), min(chance.randrange(3), len(carried)))
            carried[output["id"]] = set().union(*(carried[item] for item in inputs)) if inputs else {place}
            if not inputs:
                steps.append(step(f"e{time}", time, outputs=[output], component="get", operation="receive"))
            elif chance.random() < 0.7:
                steps.append(step(f"e{time}", time, inputs, [output["id"]]))
            else:
                writer = chance.choice("xyz")
                steps.append(step(f"e{time}", time, inputs, [output], component=writer))
                count, sources = expected.get((writer, place), (0, set()))
                expected[writer, place] = (count + 1, sources | carried[output["id"]])
        with provhouse.open(tmp_path / str(seed)) as warehouse:
            warehouse.add(chance.sample(steps, len(steps)))
            writes = [link for link in warehouse.datasets().links if link.kind == "write"]
        assert {(link.source, link.target): (link.events, set(link.sources)) for link in writes} == expected


def test_one_dataset_under_all_its_names_with_its_volume_and_columns(warehouse):
    facets = {
        "symlinks": {"identifiers": [{"namespace": "hive://meta", "name": "sales.days", "type": "TABLE"}]},
        "schema": {"fields": [{"name": "day"}, {"name": "total"}]},
    }
    events = [
        run_event("load", 1, outputs=[("s3://b", "days", facets)]),
        run_event("load", 2, outputs=[("s3a://b", "/days/")]),
        run_event("load", 3, outputs=[("s3://b", "days")], event_type="FAIL"),
        run_event("report", 4, [("hive://meta", "sales.days", {"version": {"datasetVersion": "7"}})]),
    ]
    for event in events[:3]:
        event["outputs"][0]["outputFacets"] = {"outputStatistics": {"rowCount": 10, "size": 300}}
    warehouse.add(events[::-1])
    (days,) = warehouse.datasets().datasets
    assert (days.id, days.writes, days.rows, days.bytes, days.columns) == ("s3://b/days", 2, 20, 600, ["day", "total"])
    assert days.aliases == ["hive://meta/sales.days", "s3a://b//days/"]
    assert ([user.component for user in days.readers], days.last_write) == (["etl/report"], days.writers[0].last)
    assert warehouse.datasets("sales.days").datasets == [days]
    assert warehouse.runs(dataset="s3://b/days").total == 4
    assert "readers (etl/report)" in warehouse.impact("s3://b/days#day").warnings[0]
    warehouse.add(
        run_event("drop", 5, outputs=[("s3://b", "days", {"lifecycleStateChange": {"lifecycleStateChange": "DROP"}})])
    )
    assert warehouse.datasets().datasets[0].dropped


def checked(shape, fields):
    """Build one of the official client's classes, which are generated from the spec, and so run its validators."""
    own = {name: value for name, value in fields.items() if name not in ("schemaURL", "_schemaURL", "_producer")}
    built = shape(**own)
    if "_schemaURL" in fields:
        # Later clients may know a later version of a facet.
        assert fields["_schemaURL"].rpartition("/")[2] == built._get_schema().rpartition("/")[2]
        assert urlparse(fields["_producer"]).scheme
    attrs.validate(built)
    return built


def test_the_export_follows_the_spec_and_carries_the_lineage(joined, tmp_path):
    links = {"identifiers": [{"namespace": "hive://meta", "name": "sales.report"}]}
    facets = {"symlinks": links, "schema": {"fields": [{"name": "total"}]}}
    joined.add(run_event("spark", 11, outputs=[("s3://lake", "report", facets)]))
    out = io.BytesIO()
    assert joined.export(out, format="openlineage", datasets=True).events == 8
    events = [json.loads(line) for line in out.getvalue().splitlines()]
    shapes = {
        "documentation": documentation_job.DocumentationJobFacet,
        "schema": schema_dataset.SchemaDatasetFacet,
        "symlinks": symlinks_dataset.SymlinksDatasetFacet,
    }
    seen = set()
    for event in events:
        parts = {
            "eventType": event_v2.RunState(event["eventType"]),
            "run": checked(event_v2.Run, event["run"]),
            "job": checked(event_v2.Job, event["job"]),
            "inputs": [checked(event_v2.InputDataset, each) for each in event["inputs"]],
            "outputs": [checked(event_v2.OutputDataset, each) for each in event["outputs"]],
        }
        assert checked(event_v2.RunEvent, event | parts).schemaURL == event["schemaURL"]
        for owner in (event["job"], *event["inputs"], *event["outputs"]):
            for name, facet in owner.get("facets", {}).items():
                checked(shapes[name], facet)
                seen.add(name)
                for identifier in facet.get("identifiers", ()):
                    checked(symlinks_dataset.Identifier, identifier)
    assert seen == shapes.keys()
    inputs = {(each["namespace"], each["name"]) for event in events for each in event["inputs"]}
    assert inputs >= {("kafka://broker:9092", "orders"), ("file", "/in"), ("hdfs://nn:8020", "/orders")}
    with provhouse.open(tmp_path / "other") as other:
        other.add(events)
        origins = other.backtrack("s3://lake/report")
        assert "kafka://broker:9092/orders" in ids(origins.items)
        assert "file//in" not in ids(origins.items)
    with pytest.raises(UsageError, match="openlineage or svg"):
        joined.export(out, format="csv", datasets=True)


def test_a_short_name_must_be_whole_and_unambiguous(any_warehouse):
    schema = {"schema": {"fields": [{"name": "Amount"}]}}
    any_warehouse.add(
        [
            run_event("a", 1, [("s3://b", "in/raw.csv")], [("postgres://db", "shop.eu.orders", schema)]),
            run_event("b", 2, [("postgres://db", "shop.eu.orders")], [("postgres://db", "shop.us.orders")]),
        ]
    )
    assert any_warehouse.show("EU.orders").id == "postgres://db/shop.eu.orders"
    links = {"symlinks": {"identifiers": [{"namespace": "hive://meta", "name": "sales.daily"}]}}
    any_warehouse.add(run_event("c", 3, outputs=[("s3://b", "t17", links)]))
    assert any_warehouse.show("sales.daily").id == any_warehouse.find("daily").items[0].id == "s3://b/t17"
    assert any_warehouse.show("raw.csv").id == "s3://b/in/raw.csv"
    with pytest.raises(NotFoundError, match=r"shop\.eu\.orders, postgres://db/shop\.us\.orders"):
        any_warehouse.show("orders")
    for name in ("rders", "csv"):
        with pytest.raises(NotFoundError, match="no item has the id"):
            any_warehouse.show(name)
    (warning,) = any_warehouse.impact("eu.orders#amount").warnings
    assert "shop.eu.orders#Amount, but its table has readers (etl/b)" in warning
    with pytest.raises(NotFoundError, match="no link or schema names the column 'tax'"):
        any_warehouse.impact("eu.orders#tax")


def test_a_real_dbt_project(any_warehouse, shared):
    any_warehouse.ingest(shared / "cases" / "dbt.jsonl.gz")
    assert any_warehouse.find("stg_orders").items[0].id == f"{SHOP}stg_orders"
    assert "exposure.shop.revenue_dashboard" in ids(any_warehouse.impact("stg_orders").items)
    assert f"{SHOP}orders" in ids(any_warehouse.backtrack("customers").items)
    for start in ("customers", "crm_dashboard"):
        assert f"{SHOP}orders" not in ids(any_warehouse.backtrack(start, latest=True).items)
    failed = [check.name for run in any_warehouse.runs(dataset="orders").runs for check in run.failed_checks]
    assert failed == ["unique_orders_order_id"]
    assert "create view" in " ".join(any_warehouse.runs("model.shop.stg_orders").runs[0].sql.split())
    assert "its table has readers" in any_warehouse.impact("stg_orders#status").warnings[0]
    (orders,) = any_warehouse.datasets("orders").datasets
    assert set(orders.columns) == {"order_id", "amount", "customer_id", "order_date"}


def test_latest_keeps_every_model_of_a_dashboard_and_joins_spellings(warehouse):
    shown = {"dbt_exposures": {"exposures": [{"name": "sales", "unique_id": "exposure.shop.sales"}]}}
    warehouse.add(
        [
            run_event("a", 1, [("db", "old")], [("s3://b", "a", shown)]),
            run_event("b", 2, [("db", "other")], [("s3://b", "b", shown)]),
            run_event("renamed", 3, [("db", "new")], [("s3://b", "a", shown)]),
            run_event("spark", 4, [("db", "newest")], [("s3a://b", "a")]),
        ]
    )
    for start, sources in (("sales", {"db/other", "db/new"}), ("s3://b/a", {"db/newest"})):
        assert {id for id in ids(warehouse.backtrack(start, latest=True).items) if "db/" in id} == sources


def test_runs_tell_how_each_went(warehouse):
    start = run_event("load", 1, event_type="START")
    start["job"]["facets"] = {"sql": {"query": "select 1"}}
    start["run"]["facets"] = {"parent": {"run": {"runId": "0a"}, "job": {"namespace": "etl", "name": "dag"}}}
    checks = [{"assertion": "unique", "column": "id", "success": success} for success in (False, True)]
    end = run_event("load", 4, [("db", "t", {"dataQualityAssertions": {"assertions": checks}})], event_type="FAIL")
    end["run"] = {"runId": start["run"]["runId"], "facets": {"errorMessage": {"message": "disk \x1b[2Jfull"}}}
    others = [run_event("load", time, event_type=kind) for time, kind in ((5, "START"), (6, "ABORT"), (7, "COMPLETE"))]
    warehouse.add([end, *others, start, run_event("reload", 8), step("s", 9, ["db/t"], ["x"], component="python")])
    found = warehouse.runs("load")
    assert [(run.status, run.duration) for run in found.runs] == [
        ("completed", None),
        ("aborted", None),
        ("running", None),
        ("failed", 3.0),
    ]
    failed = found.runs[-1]
    assert (failed.sql, failed.error, failed.parent.job) == ("select 1", "disk \x1b[2Jfull", "etl/dag")
    assert [(check.name, check.dataset, check.column) for check in failed.failed_checks] == [("unique", "db/t", "id")]
    for question in (
        {"status": "failed"},
        {"parent": "0a"},
        {"job": failed.id},
        {"start": EPOCH + 2, "end": EPOCH + 3},
    ):
        assert warehouse.runs(**question).runs == [failed]
    assert [run.outputs[0].id for run in warehouse.runs("python").runs] == ["x"]
    with pytest.raises(NotFoundError, match="no job or run"):
        warehouse.runs("unheard")
    with hosting(warehouse) as hosted:
        assert hosted.client.get("/api/v1/runs", params={"job": "load"}).json()["runs"] == found.to_dict()["runs"]
    printed = CliRunner().invoke(build(), ["--home", str(warehouse.settings.home), "runs", "load", "--full"]).output
    assert "Failed check: unique on db/t#id" in printed
    assert "\x1b" not in printed


def test_an_empty_warehouse_has_neither(warehouse):
    assert (warehouse.datasets().total, warehouse.runs().total) == (0, 0)


def test_a_file_that_is_named_by_its_path_and_its_uri_is_read_once(warehouse):
    file = "file:///data/flights.csv"
    warehouse.add({"component": "load", "inputs": [{"id": file, "uri": file}], "outputs": ["flights"]})
    assert [(each.id, each.reads) for each in warehouse.datasets().datasets] == [("file:///data", 1)]


def test_an_endpoint_with_ids_in_its_path_is_not_called_by_the_id(warehouse):
    warehouse.add({"component": "ask", "outputs": [{"id": "order", "uri": "http://credit/check/17"}]})
    assert [each.name for each in warehouse.datasets().datasets] == ["check/{id}"]
