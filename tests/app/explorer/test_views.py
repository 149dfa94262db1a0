"""The Overview's incidents, explain, datasets, runs, comparisons and SQL, on histories made for the purpose."""

import csv
import io
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from provhouse.app.explorer import sql_gallery
from provhouse.model import Component
from support import two_runs

ODD = "<u id=odd>u</u> **b** $x$"


@pytest.fixture(scope="module", autouse=True)
def history(explorer):
    steps = []
    for number in range(40):
        parcel = {"id": f"parcel:{number}", "attributes": {"size": ODD if number % 4 == 0 else "small"}}
        time = f"2026-01-05T12:00:{number:02}"
        steps.append({"component": "weigh", "outputs": [parcel], "time": f"{time}Z"})
        lost = {"ends": [parcel["id"]], "failed": True, "details": f"=jammed {ODD}"}
        sent = {"outputs": [{"id": parcel["id"], "uri": "file:///van/load"}]}
        steps.append({"component": f"sort {ODD}", "time": f"{time}.5Z", **(sent if number % 4 else lost)})
    assert not explorer.warehouse.add(steps, origin="views").rejected
    two_runs.add_reported(explorer.warehouse, f"roll-up {ODD}", f"no such column {ODD}")


def shows(tab, *texts):
    """The page has these texts, and none of them has acted as markup."""
    for text in texts:
        expect(tab.main).to_contain_text(text)
    assert tab.main.locator("u, strong, .katex").count() == 0


def test_a_figure_leads_to_its_items_to_their_cause_and_to_a_comparison(tab):
    tab.open("/")
    shows(tab, f"10at sort {ODD}=jammed {ODD}", "without an event from receive-orders")
    tab.click(tab.main.locator(".ph-figure").filter(has_text="jammed"))
    expect(tab.main.locator("tbody tr")).to_have_count(10)
    tab.click("Explain")
    shows(tab, f"All 10 have size = {ODD}", "0 of 30")
    tab.click("Compare it with another")
    shows(tab, f"size{ODD}small", "failed")
    tab.open("/compare?a=parcel:4")
    tab.click(tab.main.locator("tbody a").first)
    shows(tab, f"size{ODD}small")


def test_since_leaves_out_earlier_losses_in_the_figure_and_in_its_list(tab):
    tab.open("/")
    tab.type("Since", "2026-01-05 12:00:30")
    tab.click(tab.main.locator(".ph-figure").filter(has_text="2at sort"))
    expect(tab.main.locator("tbody td:first-child")).to_have_text(["parcel:36", "parcel:32"])


def test_a_search_is_explained_and_a_period_reconciled(tab):
    tab.open("/search?q=parcel")
    tab.choose("Outcome", "lost")
    tab.click("Explain")
    shows(tab, f"All 10 have size = {ODD}")
    tab.open("/reconcile?from=2026-01-05T12:00:01Z&to=2026-01-05T12:00:12Z")
    shows(tab, "12 records: 9 delivered, 3 lost")
    rows = list(csv.DictReader(io.StringIO(tab.download("CSV").decode())))
    assert [(row["id"], row["reason"]) for row in rows] == [(f"parcel:{n}", f"'=jammed {ODD}") for n in (4, 8, 12)]
    tab.type("File or item", "no such file")
    expect(tab.page.get_by_role("alert")).to_contain_text("no such file")


def test_a_failed_run_leads_to_its_error_its_sql_and_its_datasets(tab):
    tab.open("/")
    tab.click(tab.main.get_by_role("group", name="Failed runs").locator(".ph-figure").filter(has_text="roll-up"))
    shows(tab, f"no such column {ODD}", "select 1 as total", "30 s", "2 runs")
    tab.click("Compare with the run before")
    expect(tab.main.locator("tr:has(.ph-chosen)").first).to_have_text("Statuscompletedfailed")
    tab.click("Datasets")
    tab.type("Dataset", "db.totals")
    shows(tab, f"roll-up {ODD}", "1 write")
    with tab.redrawn():
        tab.node("sales").press("Enter")
    tab.click("Its runs")
    expect(tab.main.locator("tbody .ph-mark")).to_have_text(["failed", "completed"])


def test_two_pandas_runs_lead_to_the_row_that_changed(tab, explorer):
    two_runs.add_tracked(explorer.warehouse)
    tab.open("/runs?job=nightly")
    tab.click(tab.main.locator("tbody a").first)
    shows(tab, "dropna32")
    tab.click("Compare with the run before")
    expect(tab.main.get_by_role("row").filter(has_text="van:b")).to_contain_text("7.0 → 14.0box:2")
    tab.open("/search?q=box:&view=explain")
    shows(tab, "None of these items can be explained", "Runs gives the rows in and out")


def test_the_console_runs_sql_and_keeps_its_guard(tab):
    tab.open("/console")
    tab.click("SQL")
    tab.page.get_by_role("textbox", name="SQL").fill("SELECT attributes['size'] AS size FROM items WHERE item = $id")
    tab.page.get_by_role("textbox", name="Parameters").fill("id=parcel:8")
    tab.click("Run")
    expect(tab.main.locator("tbody td")).to_have_text([ODD])
    tab.open(f"/console?in=sql&q={quote('DROP VIEW items')}")
    expect(tab.page.get_by_role("alert")).to_contain_text("read-only")


def test_a_large_map_starts_with_its_groups_closed(tab, explorer):
    names = [f"{group}-{number}" for group in ("Inbound", "Outbound") for number in range(13)]
    steps = [
        {"component": name, "outputs": ["pallet"], "time": f"2026-01-05T12:10:{second:02}Z"}
        for second, name in enumerate(names)
    ]
    explorer.warehouse.add([*(Component(name, name, group=name.partition("-")[0]) for name in names), *steps])
    tab.open("/")
    expect(tab.node("Outbound")).to_contain_text("1 WAITING")
    expect(tab.node("Outbound-12")).to_have_count(0)
    with tab.redrawn():
        tab.node("Outbound").press("Enter")
    expect(tab.node("Outbound-12")).to_contain_text("1 WAITING")
    expect(tab.node("Inbound")).to_contain_text("13 components")


def test_each_query_of_the_sql_gallery_has_an_answer(explorer):
    with explorer.warehouse.stores.columns.connect() as database:
        for query in (*sql_gallery.QUERIES.values(), *(f"DESCRIBE {view}" for view in sql_gallery.VIEWS)):
            assert database.execute(query).fetchall(), query
