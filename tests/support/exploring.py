"""A running `provhouse explore`, and a browser tab on it."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import Browser, Locator
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from support.waiting import wait_until

_FOLLOW = "address => { history.pushState({}, '', address); dispatchEvent(new PopStateEvent('popstate')) }"
_IDLE = "() => new Promise(done => requestIdleCallback(done, { timeout: 2000 }))"


@contextmanager
def exploring(env: Mapping[str, object]) -> Iterator[str]:
    """Gives the address of an explorer that has only these `PROVHOUSE_*` variables. It must log no traceback."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROVHOUSE_")}
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "log"), "wb") as out:
        process = subprocess.Popen(
            [sys.executable, "-m", "provhouse", "explore", "--port", "0"],
            env=inherited | {name: str(value) for name, value in env.items()},
            cwd=folder,
            stdout=out,
            stderr=out,
        )

        def address() -> re.Match[str] | None:
            assert process.poll() is None, f"the explorer ended:\n{log.read_text()}"
            return re.search(r"is at (\S+) ", log.read_text())

        try:
            yield wait_until(address, timeout=120, what="the explorer to listen")[1]
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
        assert process.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


class Tab:
    """`problems` gathers script errors, dialogs, and whatever the page tried to load from another site."""

    def __init__(self, browser: Browser, url: str) -> None:
        self.url, self.problems, self._finished = url, [], 0
        self.page = browser.new_page(viewport={"width": 1440, "height": 900}, reduced_motion="reduce")
        self.page.set_default_timeout(60_000)
        self.main = self.page.get_by_test_id("stMainBlockContainer")
        self.panel = self.page.locator(".st-key-ph-panel")
        self.page.on("websocket", lambda socket: socket.on("framereceived", self._received))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        self.page.on("console", lambda said: "Content Security" in said.text and self.problems.append(said.text))
        own = (url, "data:", "blob:")
        self.page.on("request", lambda request: request.url.startswith(own) or self.problems.append(request.url))

    def open(self, path: str, afresh: bool = False) -> None:
        """As by a link within the explorer, which is cheap, or `afresh` as by a link that was shared."""
        with self.redrawn():
            if afresh or not self.page.url.startswith(self.url):
                self.page.goto(self.url + path)
            else:
                self.page.evaluate(_FOLLOW, path)

    def sign_in(self, token: str, path: str = "/") -> None:
        self.page.goto(self.url + path)
        self.page.get_by_label("Access token").fill(token)
        self.click("Sign in")

    def address(self) -> dict[str, list[str]]:
        """The values in the address bar."""
        return parse_qs(urlsplit(self.page.evaluate("location.href")).query)

    @contextmanager
    def redrawn(self) -> Iterator[None]:
        """Waits until the explorer has answered what is done inside."""
        before = self._finished
        yield
        wait_until(lambda: self.page.wait_for_timeout(10) or self._finished > before, 120, "the page to be drawn")
        self.page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
        # A field takes its new value a moment after the run ends. A click before that sends the old one back.
        self.page.evaluate(_IDLE)

    def click(self, target: Locator | str) -> None:
        """A locator, or the name of a link or a button."""
        if isinstance(target, str):
            target = self.page.locator("a, button").get_by_text(target, exact=True).locator("visible=true").first
        with self.redrawn():
            target.click()

    def type(self, label: str, text: str) -> None:
        field = self.page.get_by_role("textbox", name=label, exact=True)
        field.fill(text)
        with self.redrawn():
            field.press("Enter")

    def choose(self, label: str, option: str) -> None:
        field = self.page.get_by_role("combobox", name=label)
        field.click()
        field.fill(option)
        self.click(self.page.get_by_role("option", name=option, exact=True))

    def node(self, text: str) -> Locator:
        return self.page.locator(".ph-node").filter(has=self.page.locator("text").get_by_text(text, exact=True)).first

    def download(self, button: str) -> bytes:
        with self.page.expect_download() as started:
            self.page.get_by_test_id("stDownloadButton").get_by_text(button, exact=True).click()
        return started.value.path().read_bytes()

    def _received(self, frame: bytes) -> None:
        message = ForwardMsg.FromString(frame)
        if message.WhichOneof("type") == "script_finished":
            self._finished += message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY
