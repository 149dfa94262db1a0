"""The overview, search, time travel, console and reports, as a user goes through them."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect

from provhouse.app.reports import Report, Reports
from provhouse.app.reports.schedule_store import ScheduleStore
from support.serving import hosting


def cells(tab, table, column):
    return tab.main.locator("table").nth(table).locator(f"tbody td:nth-child({column})")


def test_the_overview_shows_volumes_the_map_sources_and_the_quarantine(tab, explorer):
    explorer.warehouse.add({"outputs": ["without a component"]}, origin="careless")
    tab.open("/")
    expect(tab.page.get_by_test_id("stMetricValue").first).to_have_text(f"{explorer.warehouse.status().events:,}")
    expect(tab.page.get_by_test_id("stVegaLiteChart")).to_contain_text("Events per")
    expect(tab.main.locator(".ph-legend")).to_contain_text("check (34)")
    expect(tab.page.locator(".sheet text").get_by_text("36", exact=True)).to_be_attached()
    expect(tab.main.get_by_role("row").filter(has_text="sample")).to_contain_text("2026-01-05 08:00:00.000Z")
    expect(tab.main.get_by_role("row").filter(has_text="careless")).to_contain_text("component")
    with tab.redrawn():
        tab.node("load-rates").press("Enter")
    expect(tab.main).to_contain_text("4 items")
    expect(tab.page.get_by_role("combobox", name="Component")).to_have_value("load-rates")


def test_each_pipeline_that_posts_with_no_token_is_a_source_after_its_first_post(tab, explorer):
    with hosting(explorer.warehouse) as served:
        for day, pipeline in enumerate(("north", "south"), 1):
            event = {"component": "till", "pipeline": pipeline, "time": f"2026-01-0{day}T09:00Z", "ends": ["receipt"]}
            served.client.post("/api/v1/assertions", json=event).raise_for_status()
        tab.open("/")
        expect(tab.main.get_by_role("row").filter(has_text="(POST ")).to_contain_text(
            ["north (POST /api/v1/assertions)2026-01-01 09:00", "south (POST /api/v1/assertions)2026-01-02 09:00"]
        )


def test_on_a_phone_a_table_shows_all_its_columns_and_a_drawing_stays_in_view(tab):
    wide = tab.page.viewport_size
    tab.open("/lineage?item=order:1019&way=back&depth=1")
    tab.click(tab.node("check-order"))
    try:
        tab.page.set_viewport_size({"width": 400, "height": 900})
        expect(tab.node("check-order")).to_be_in_viewport(ratio=1)
        tab.open("/search?q=order:1019/priced")
        for cell in tab.main.locator("tbody td").all():
            expect(cell).to_be_in_viewport(ratio=1)
        expect(tab.main.locator("tbody td")).to_have_count(5)
    finally:
        tab.page.set_viewport_size(wide)


def test_search_by_attribute_type_and_time(tab):
    tab.open("/search")
    tab.type("Attribute", "currency=GBP; status=held for review")
    expect(cells(tab, 0, 1)).to_have_text(["order:1012", "order:1036"])
    tab.type("To", "2026-01-05 12:00")
    expect(cells(tab, 0, 1)).to_have_text(["order:1012"])
    tab.main.locator("summary").click()
    expect(tab.main.locator("dl")).to_contain_text("amount305")
    tab.choose("Event type", "merge")
    expect(tab.main).to_contain_text("No item matches")
    tab.type("Attribute", "currency")
    expect(tab.page.get_by_role("alert")).to_contain_text("write it as KEY=VALUE")


def test_pages_of_a_search_meet_without_overlap(tab, explorer):
    tab.open("/search?pipeline=orders")
    ids = [item.id for item in explorer.warehouse.find(pipeline="orders", limit=0).items]
    tab.click("Next →")
    expect(tab.main).to_contain_text("Page 2 of 2")
    assert cells(tab, 0, 1).locator("> span").evaluate_all("all => all.map(each => each.title)") == ids[50:]


def test_hits_near_a_place_are_plotted_across_the_date_line(tab, explorer):
    places = {"buoy:west": 179.95, "buoy:east": -179.9, "buoy:far": -178.0}
    outputs = [{"id": id, "location": {"lat": -16.5, "lon": lon}} for id, lon in places.items()]
    explorer.warehouse.add([{"component": "radio", "outputs": [output]} for output in outputs])
    tab.open("/search?near=-16.5,180&within=20km")
    dots = tab.page.locator(".ph-node")
    expect(dots).to_have_count(2)
    west, east = (dots.filter(has_text=id) for id in ("buoy:west", "buoy:east"))
    assert west.bounding_box()["x"] + 100 < east.bounding_box()["x"]
    tab.click(east)
    expect(tab.page.locator(".ph-start")).to_contain_text("buoy:east")
    with tab.redrawn():
        tab.page.go_back()
    tab.click("Where these 2 came from")
    expect(tab.main).to_contain_text("2 events, 2 items, 2 origins")


def test_the_slider_gives_the_state_down_to_attributes(tab, explorer):
    tab.open("/time-travel?pipeline=orders&at=2026-01-05T11:05:00Z")
    tab.click("convert-currency")
    expect(cells(tab, 1, 4).filter(has_text="euros=30176.0")).to_have_count(1)
    tab.click("Show all")
    with tab.redrawn():
        tab.page.get_by_role("slider").press("ArrowLeft")
    field = tab.page.get_by_role("textbox", name="At", exact=True)
    expect(field).not_to_have_value("2026-01-05T11:05:00Z")
    assert "2026-01-05T08" < field.input_value() < "2026-01-05T11:05"
    state = explorer.warehouse.state(field.input_value(), pipeline="orders")
    expect(cells(tab, 1, 1)).to_have_count(state.total)
    expect(cells(tab, 0, 2)).to_have_text([str(each.items) for each in state.components])


def test_two_handles_give_the_diff(tab, explorer):
    tab.open("/time-travel?pipeline=orders&at=2026-01-05T10:20:00Z")
    tab.click("Changes")
    tab.type("From", "2026-01-05T10:00:05Z")
    tab.click("2 changed")
    expect(tab.main.get_by_role("row").filter(has_text="table:exchange-rates")).to_contain_text("USD0.92 → 92.0")
    with tab.redrawn():
        tab.page.get_by_role("slider").first.press("Home")
    start = tab.page.get_by_role("textbox", name="From", exact=True)
    expect(start).not_to_have_value("2026-01-05T10:00:05Z")
    totals = explorer.warehouse.diff(start.input_value(), "2026-01-05T10:20:00Z", pipeline="orders").totals
    expect(tab.main.locator(".ph-button")).to_have_text([f"{count} {name}" for name, count in totals.items()])


def run(tab, query, parameters=""):
    tab.page.get_by_role("textbox", name="Cypher").fill(query)
    tab.page.get_by_role("textbox", name="Parameters").fill(parameters)
    tab.click("Run")


@pytest.mark.needs("ladybug")
def test_the_console_runs_queries_keeps_its_guards_and_refreshes_its_snapshot(tab, explorer):
    tab.open("/console")
    run(tab, "MATCH (i:Item {id: $id})-[r:WRITTEN_BY]->(e:Event) RETURN i, r, e, -1 AS n", "id=order:1019/priced")
    expect(tab.main).to_contain_text("which is up to date")
    expect(cells(tab, 0, 1)).to_contain_text(["order:1019/priced"])
    assert list(csv.reader(io.StringIO(tab.download("CSV").decode())))[1][3] == "-1"
    tab.click("Drawing")
    expect(tab.node("price")).to_be_visible()

    run(tab, "MATCH (i:Item) DETACH DELETE i")
    expect(tab.page.get_by_role("alert")).to_contain_text("only reads the graph")
    explorer.warehouse.add({"component": "latecomer", "outputs": ["late:1"]})
    # A query would refresh a snapshot that is quick to make.
    run(tab, " ")
    expect(tab.main).to_contain_text("1 ledger entry behind")
    tab.click("Refresh the snapshot")
    expect(tab.main).to_contain_text("which is up to date")

    tab.page.get_by_role("tab", name="Schema").click()
    expect(tab.page.get_by_role("tabpanel", name="Schema")).to_contain_text("WRITTEN_BY")
    tab.page.get_by_role("tab", name="History").click()
    tab.click(tab.page.get_by_role("link", name="MATCH (i:Item {id: $id})"))
    expect(tab.page.get_by_role("textbox", name="Parameters")).to_have_value("id=order:1019/priced")
    tab.page.get_by_role("tab", name="Gallery").click()
    tab.click(tab.page.get_by_role("tabpanel", name="Gallery").get_by_role("link").first)
    expect(tab.page.get_by_role("textbox", name="Parameters")).not_to_have_value("id=order:1019/priced")
    expect(tab.main.locator(".ph-heading")).to_contain_text("row")


def test_a_report_that_cannot_be_made_says_why(tab, explorer):
    reports = Reports(explorer.warehouse)
    reports.add(Report("broken", "@daily"))
    ScheduleStore(explorer.warehouse).change("broken", lambda record: setattr(record, "error", "the <disk> is full"))
    try:
        tab.open("/reports")
        row = tab.main.get_by_role("row").filter(has_text="cannot be made")
        expect(row).to_contain_text("the <disk> is full")
    finally:
        reports.remove("broken")


def test_a_report_is_added_run_opened_paused_and_removed(tab, explorer, tmp_path, wait_until):
    reports = Reports(explorer.warehouse)
    tab.open("/reports?new=yes")
    for label, text in {"Name": "stuck", "Schedule (cron)": "daily", "Deliver to a folder": str(tmp_path)}.items():
        tab.page.get_by_role("textbox", name=label, exact=True).fill(text)
    tab.page.get_by_role("textbox", name="Only the pipeline").fill("orders")
    tab.click("Add the report")
    expect(tab.page.get_by_role("alert")).to_contain_text("daily")
    tab.page.get_by_role("textbox", name="Schedule (cron)").fill("0 6 * * *")
    tab.click("Add the report")
    tab.click("Run now")
    expect(tab.main.get_by_role("row").filter(has_text="Run 1")).to_contain_text(f"sent {tmp_path}")
    expect(tab.page.frame_locator("iframe").locator("body")).to_contain_text("order:1004")
    assert list(tmp_path.rglob("*.html"))
    tab.click("Run now")
    tab.click("Run 1")
    assert json.loads(tab.download("JSON")) == json.loads(reports.file("stuck", 1, "json"))

    def schedules():
        return [each.paused for each in reports.list() if each.report.name == "stuck"]

    tab.click("Pause")
    wait_until(lambda: schedules() == [True])
    tab.click("Resume")
    wait_until(lambda: schedules() == [False])
    expect(tab.main.get_by_role("button", name="Pause")).to_be_visible()
    tab.page.get_by_test_id("stPopoverButton").first.click()
    tab.click("Remove it and its runs")
    wait_until(lambda: schedules() == [])


def test_a_drawing_follows_the_theme(tab):
    tab.open("/lineage?item=order:1019")
    label = tab.node("check-order").locator("text").first
    expect(label).to_have_css("fill", "rgb(27, 36, 48)")
    tab.page.emulate_media(color_scheme="dark")
    expect(label).to_have_css("fill", "rgb(238, 242, 247)")
    tab.page.emulate_media(color_scheme="light")
    expect(label).to_have_css("fill", "rgb(27, 36, 48)")
