"""A node is one state of an item, and a panel says no more and no less than is true of what was clicked."""

import csv
import io
from itertools import islice
from xml.etree import ElementTree

from playwright.sync_api import expect

from provhouse.app import sample
from support.nifi_files import Flow
from support.nifi_format import write_files
from support.pipelines import step


def fact(tab, name):
    return tab.panel.locator("dt").get_by_text(name, exact=True).locator("+ dd")


def test_the_wrong_rate_leads_to_what_that_rate_reached_and_so_do_the_downloads(tab):
    tab.open(f"/lineage?item={sample.WRONG_ORDER}")
    tab.click(tab.node(sample.RATES))
    expect(fact(tab, "USD")).to_have_text("92.0")
    tab.click("Its own lineage")
    expect(tab.node("rates-1015.json")).to_be_attached()
    expect(tab.node("rates-1115.json")).to_have_count(0)
    tab.click("Forward")
    expect(tab.main).to_contain_text("wrote at 2026-01-05 10:15:01.000Z, which reached 9 other items")
    expect(fact(tab, "USD")).to_have_text("92.0")

    tab.page.get_by_test_id("stPopoverButton").first.click()
    rows = list(csv.DictReader(io.StringIO(tab.download("CSV").decode())))
    spoiled = {"invoice:lisbon-1030", "invoice:boston-1100"}
    assert {row["item"] for row in rows if row["item"].startswith("invoice:")} == spoiled
    drawn = "".join(ElementTree.fromstring(tab.download("SVG, as drawn")).itertext())
    assert "invoice:boston-1100" in drawn and "invoice:lisbon-0900" not in drawn
    tab.page.keyboard.press("Escape")
    tab.click("Show all its states")
    expect(tab.main).to_contain_text("39 items")


def test_each_state_of_an_item_has_its_own_node_panel_and_readers(tab, explorer):
    for n in (1, 2, 3):
        tariff = {"id": "tariff", "attributes": {"cents": n}, "replaces": True}
        explorer.warehouse.add(step(f"fetch{n}", 10 * n, [], [f"sheet{n}"]))
        explorer.warehouse.add(step(f"set{n}", 10 * n + 1, [f"sheet{n}"], [tariff]))
        explorer.warehouse.add(step(f"bill{n}", 10 * n + 2, ["tariff"], [f"bill{n}"]))
    selected = tab.page.locator(".ph-selected")
    tab.open("/lineage?item=tariff")
    expect(selected).to_have_attribute("data-written-by", "id%3Aset3")
    with tab.redrawn():
        tab.page.locator("[data-written-by$=set2]").press("Enter")
    expect(fact(tab, "cents")).to_have_text("2")
    expect(fact(tab, "Origins")).to_contain_text("sheet2")
    tab.click("earlier")
    expect(fact(tab, "State")).to_contain_text("1 of 3")
    expect(fact(tab, "Origins")).to_contain_text("sheet1")
    expect(selected).to_have_attribute("data-written-by", "id%3Aset1")

    for n in (1, 3):
        tab.open(f"/lineage?item=tariff&node=event:id:bill{n}")
        tab.click(fact(tab, "Read").get_by_role("link", name="tariff"))
        expect(fact(tab, "cents")).to_have_text(str(n))


def test_a_state_that_was_changed_in_place_is_shown_as_it_was(tab):
    tab.open(f"/lineage?item={sample.WRONG_ORDER}&way=back")
    tab.click(tab.node("order:1019"))
    expect(fact(tab, "By")).to_have_text("split-orders")
    expect(fact(tab, "status")).to_have_count(0)
    tab.click("Only this path")
    expect(tab.node("split-orders")).to_have_count(0)
    tab.click("later")
    expect(fact(tab, "status")).to_have_text("valid")


def test_a_renamed_item_is_called_what_it_was_in_each_state(tab, explorer):
    for n, name in enumerate(("draft.txt", "final.txt")):
        explorer.warehouse.add(step(f"name{n}", 100 + n, [], [{"id": "letter", "attributes": {"filename": name}}]))
    tab.open("/lineage?item=letter&way=back")
    expect(tab.panel.locator(".ph-title")).to_have_text("final.txt")
    expect(tab.node("draft.txt")).to_contain_text("later final.txt")
    tab.click(tab.node("draft.txt"))
    expect(tab.panel.locator(".ph-title")).to_have_text("draft.txt")


def test_a_huge_attribute_is_cut_says_so_and_can_be_downloaded_whole(tab, explorer):
    attributes = {"body": "x" * 150_000, "size": "large"}
    explorer.warehouse.add(step("scan", 110, [], [{"id": "scan:1", "attributes": attributes}]))
    tab.open("/lineage?item=scan:1")
    for node in (None, tab.page.locator(".ph-node[data-node^=event]")):
        if node:
            tab.click(node)
        expect(fact(tab, "body")).to_contain_text("… (150,000 characters)")
        expect(fact(tab, "size")).to_have_text("large")
        assert len(tab.main.inner_html()) < 50_000
        assert tab.panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    tab.click(tab.panel.get_by_text("Raw ledger entry"))
    assert attributes["body"].encode() in tab.download("Cut short: download it all")


def test_an_event_lists_all_that_it_touched_and_leads_to_what_it_reached(tab, explorer):
    parts = [f"crate:{n:02}" for n in range(60)]
    explorer.warehouse.add({"component": "unpack", "inputs": ["crate"], "outputs": parts})
    tab.open("/lineage?item=crate:30")
    tab.click(tab.node("unpack"))
    expect(fact(tab, "Wrote")).to_contain_text("crate:30 crate:00 (not in this lineage)")
    tab.click("and 52 more")
    tab.click("Next →")
    expect(tab.main.locator("tbody tr")).to_have_count(10)
    tab.click("What this reached")
    expect(tab.main).to_contain_text("Only the 60 states that unpack wrote")

    tab.open(f"/lineage?item={sample.WRONG_ORDER}")
    tab.click(tab.node("load-rates"))
    tab.click("What this reached")
    expect(tab.main).to_contain_text("which reached 9 other items")


def test_among_several_items_each_has_its_own_origins(tab):
    tab.open("/lineage?item=order:1001&item=order:1019&way=back")
    for order, file in (("order:1001", "lisbon-0900.csv"), ("order:1019", "boston-1100.csv")):
        tab.click(tab.node(order))
        expect(fact(tab, "Origins").get_by_role("link")).to_have_text([f"file:{file}"])
    tab.page.get_by_test_id("stPopoverButton").first.click()
    assert {"order:1001", "order:1019"} <= {
        row["item"] for row in csv.DictReader(tab.download("CSV").decode().split("\n"))
    }
    tab.page.keyboard.press("Escape")


def test_an_origin_that_was_forked_leads_to_its_children(tab, explorer, tmp_path):
    write_files(tmp_path, islice(Flow(3).order(0, first_split=3), 3))
    explorer.warehouse.ingest(tmp_path)
    fork = explorer.warehouse.events(type="FORK").events[0]
    parent = fork.inputs[0]
    child = next(item for item in fork.outputs if item != parent)
    tab.open(f"/lineage?item={child}&way=back&node=item:{parent}")
    tab.click("Its own lineage")
    tab.click("Forward")
    expect(tab.main).to_contain_text("which reached 3 other items")
