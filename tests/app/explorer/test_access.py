"""Tokens, other sites' requests, an empty warehouse, the servers, and stores that are down."""

import json
from contextlib import closing
from itertools import islice

import httpx
import pytest
from playwright.sync_api import expect
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

import provhouse
from provhouse import settings
from provhouse.app import sample
from provhouse.app.explorer.access import Access, AccessCheck
from provhouse.app.explorer.options import ExplorerOptions
from provhouse.app.tokens import Tokens
from support import two_runs
from support.exploring import Tab, exploring
from support.nifi_files import Flow
from support.nifi_format import write_files
from support.pipelines import step


@pytest.fixture
def tokens(tmp_path):
    return Tokens(settings.load(tmp_path / "home"))


def gated(tokens, **given):
    """The gate, in process, before an application that lets everything in."""
    options = ExplorerOptions(**given)
    routes = [Route("/note", lambda request: PlainTextResponse("for anyone"))]
    gate = AccessCheck(PlainTextResponse("inside"), Access(tokens, options), options, routes)
    return TestClient(gate, "http://localhost:8501", follow_redirects=False)


def test_off_loopback_it_does_not_start_without_a_token(cli):
    done = cli("explore", "--host", "0.0.0.0")
    assert done.returncode == 2 and "needs a token" in done.stderr


def test_a_port_in_use_is_named(cli, explorer):
    done = cli("explore", "--port", explorer.url.rpartition(":")[2])
    assert done.returncode == 1 and "cannot listen" in done.stderr and "Traceback" not in done.stderr


def test_every_route_needs_a_token_that_reads_but_the_open_ones(tokens):
    reader, writer = tokens.add("reader", ["read"]), tokens.add("writer", ["write"])
    client = gated(tokens, host="0.0.0.0")
    for path in ("/", "/console", "/media/answer.csv", "/_stcore/upload_file/a/b", "/opened"):
        assert client.get(path).status_code == 401
        assert client.get(path, headers={"authorization": f"Bearer {writer}"}).status_code == 401
        assert client.get(path, headers={"authorization": f"Bearer {reader}"}).text == "inside"
    with pytest.raises(WebSocketDisconnect), client.websocket_connect("ws://localhost:8501/_stcore/stream"):
        pytest.fail("the socket opened without a token")
    assert (client.get("/open/note").text, client.get("/open/console").status_code) == ("for anyone", 404)


def test_signing_in_stays_on_the_site_and_ends_with_the_token(tokens):
    secret, client = tokens.add("reader", ["read"]), gated(tokens)
    assert client.post("/sign-in", data={"token": "x" * 5000}).status_code == 413
    answer = client.post("/sign-in?next=//elsewhere.example/", data={"token": secret})
    assert answer.headers["location"] == "/elsewhere.example/" and secret not in answer.headers["set-cookie"]
    assert client.get("/").text == "inside"
    tokens.remove("reader")
    assert client.get("/").status_code == 401


def test_signing_out_ends_the_session_and_not_only_its_cookie(tokens):
    secret, client = tokens.add("reader", ["read"]), gated(tokens)
    client.post("/sign-in", data={"token": secret})
    cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    assert client.post("/sign-out", headers={"origin": "http://localhost:3000"}).status_code == 403
    assert client.get("/", headers={"cookie": cookie}).text == "inside"
    assert client.post("/sign-out").status_code == 303
    assert client.get("/", headers={"cookie": cookie}).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "http://localhost:8501"}, 200),
        ({"origin": "https://lineage.example"}, 200),
        ({"host": "lineage.example"}, 200),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "elsewhere.example"}, 403),
        ({"host": "[::1"}, 403),
    ],
)
def test_only_its_own_pages_and_names_are_answered(tokens, headers, status):
    assert gated(tokens, public_url="https://lineage.example").get("/", headers=headers).status_code == status


def test_a_newcomer_signs_in_uploads_a_bad_file_loads_the_sample_and_uploads_a_good_one(browser, tokens, tmp_path):
    reader, writer = tokens.add("reader", ["read"]), tokens.add("writer", ["read", "write"])
    with exploring({"PROVHOUSE_HOME": tmp_path / "home"}) as url, closing((tab := Tab(browser, url)).page) as page:

        def upload(name, data):
            with tab.redrawn():
                file = {"name": name, "mimeType": "application/json", "buffer": data}
                with page.expect_response(lambda response: "upload_file" in response.url):
                    page.locator("input[type=file]").set_input_files(file)
                page.get_by_role("button", name="Ingest").click()

        page.goto(url + "/?from=a-friend")
        page.get_by_label("Access token").fill("a guess")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown")
        page.get_by_label("Access token").fill(writer)
        tab.click("Sign in")
        assert page.url == url + "/?from=a-friend"

        for _ in range(2):
            upload("notes.json", b'{"component": "half')
            expect(page.get_by_role("alert")).to_contain_text("notes.json")
            expect(tab.main).to_contain_text("1 piece of input could not be read")
        tab.click("Load the sample")
        expect(tab.main).to_contain_text("107 stored")
        page.get_by_text("Upload events").click()
        upload("my events.json", json.dumps({"component": "mine", "outputs": ["mine:1"]}).encode("utf-16"))
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("108")
        expect(page.get_by_text("1 event read: 1 stored")).to_be_in_viewport()

        write_files(tmp_path / "nifi", islice(Flow(1).events(), 30), file_events=10)
        for name in ("0.prov.gz", "20.prov.gz"):
            page.get_by_role("button", name="Ingest").wait_for(state="attached")
            if not page.get_by_role("button", name="Ingest").is_visible():
                page.get_by_text("Upload events").click()
            upload(name, (tmp_path / "nifi" / name).read_bytes())
        expect(tab.main.get_by_role("row").filter(has_text="10–19")).to_contain_text("uploads")
        with provhouse.open(tmp_path / "home") as warehouse:
            warehouse.add([step(f"s{n}", n, outputs=["tick"], pipeline=f"site {n:03}") for n in range(205)])
        tab.open("/?sources=5")
        expect(tab.main).to_contain_text("site 204 (api)")

        tab.click("Reports")
        expect(tab.main).to_contain_text("needs a token with the scope admin")
        expect(page.get_by_role("button", name="Add the report")).to_have_count(0)
        tokens.remove("writer")
        tab.click("Search")
        expect(page.get_by_role("alert")).to_contain_text("no longer valid")
        assert httpx.get(url, headers={"authorization": f"Bearer {reader}"}, trust_env=False).status_code == 200
        assert tab.problems == []


def test_signing_in_and_every_page_work_on_mongodb_and_neo4j(browser, tmp_path, mongo_url, neo4j_url):
    secret = Tokens(settings.load(tmp_path)).add("team", ["admin"])
    with provhouse.open(tmp_path, ledger=mongo_url, graph=neo4j_url) as warehouse:
        warehouse.add(sample.assertions())
    variables = {"PROVHOUSE_HOME": tmp_path, "PROVHOUSE_LEDGER": mongo_url, "PROVHOUSE_GRAPH": neo4j_url}
    with exploring(variables) as url, closing((tab := Tab(browser, url)).page):
        tab.sign_in(secret)
        expect(tab.page.locator(".st-key-ph-account")).to_have_text("teamadminSign out")
        for path, words in {
            "/": "convert-currency",
            "/search?where=euros=30176.0": sample.WRONG_ORDER,
            "/lineage": "invoice:leeds-1300",
            f"/lineage?item={sample.WRONG_ORDER}": "8 events, 6 items, 2 origins",
            f"/lineage?item={sample.RATES}&event=sample/load-rates/rates-1015.json": "reached 9 other items",
            "/time-travel": "6 items held",
            "/time-travel?view=diff&from={}&at={}".format(*sample.DIFF): "2 changed",
            "/reports": "New report",
            "/console?q=MATCH (i:Item) RETURN count(i) * 1001": "87087",
        }.items():
            tab.open(path)
            expect(tab.main).to_contain_text(words)
        expect(tab.main).to_contain_text("Queries run on Neo4j")
        with provhouse.open(tmp_path, ledger=mongo_url, graph=neo4j_url) as warehouse:
            two_runs.add_reported(warehouse, "roll-up", "no such column")
            two_runs.add_tracked(warehouse)
        for job, difference in {"roll-up": "Statuscompletedfailed", "nightly": "7.0 → 14.0box:2"}.items():
            tab.open(f"/runs?job={job}")
            tab.click(tab.main.locator("tbody a").first)
            tab.click("Compare with the run before")
            expect(tab.main).to_contain_text(difference)
        tab.page.get_by_role("button", name="Sign out").click()
        expect(tab.page.get_by_label("Access token")).to_be_visible()
        assert tab.problems == []


def test_an_unreachable_graph_is_a_message_with_advice_on_every_page(browser, warehouse, free_port):
    warehouse.add(sample.assertions(), origin="the sample")
    variables = {"PROVHOUSE_HOME": warehouse.settings.home, "PROVHOUSE_GRAPH": f"bolt://u:hush@127.0.0.1:{free_port()}"}
    with exploring(variables) as url, closing((tab := Tab(browser, url)).page):
        for path in ("/search", "/lineage?item=order:1019", "/time-travel", "/console", "/"):
            tab.open(path)
            expect(tab.page.get_by_role("alert")).to_contain_text("cannot be reached")
            expect(tab.main).to_contain_text("provhouse services up")
            expect(tab.main).not_to_contain_text("hush")
        expect(tab.main).to_contain_text("the sample")
