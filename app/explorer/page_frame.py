"""What surrounds every page: the menu, the style, the check of the token, and errors as messages."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import streamlit as st

from provhouse.warehouse import Warehouse

from ..tokens import Token
from . import ui, url_state
from .access import Access
from .pages import Page, Visit

_HERE = Path(__file__).parent
_LINKS = (_HERE / "links.js").read_text(encoding="utf-8")
_LOGO = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" width="32" height="32" fill="#fff">
<path d="M16 2 31 14v16H1V14z" fill="#2f74d8"/><path d="m9 16 7 8 7-8" fill="none" stroke="#fff" stroke-width="2"/>
<circle cx="9" cy="16" r="3"/><circle cx="23" cy="16" r="3"/><circle cx="16" cy="24" r="3"/></svg>"""


def run(warehouse: Warehouse, access: Access, pages: Sequence[Page]) -> None:
    """Draw the menu and the chosen page. Streamlit calls this at every interaction."""
    # Before the menu, or Streamlit fetches the page's icon from the internet for the browser's tab.
    st.set_page_config(page_icon=_LOGO, layout="wide")
    st.html(_HERE / "style.css")
    asked = (st.context.headers, st.context.cookies)

    def is_allowed() -> bool:
        return not access.needs_token() or access.token(*asked) is not None

    visit = Visit(warehouse, access.token(*asked), access.secret(*asked), is_allowed)
    if access.needs_token() and visit.token is None:
        ui.notice("You have signed out, or your token is no longer valid. Reload the page to sign in.", "error")
        return
    menu = [
        st.Page(
            partial(_show, page, visit, pages),
            title=page.title,
            icon=f":material/{page.icon}:",
            url_path=page.path,
            default=page is pages[0],
            visibility="visible" if page.is_listed and not page.under else "hidden",
        )
        for page in pages
    ]
    chosen = st.navigation(menu, position="top")
    st.set_page_config(f"{chosen.title} · Provhouse")
    st.logo(_LOGO)
    st.html(_HERE / "figures.css")
    st.html(_HERE / "narrow.css")
    with st.container(key="ph-unseen"):
        st.components.v2.component("links", js=_LINKS)()
    if visit.token:
        _signed_in(visit.token, access.cookie in st.context.cookies)
    with url_state.fields_of(chosen.title):
        chosen.run()


def _signed_in(token: Token, has_session: bool) -> None:
    """The token's name and scopes at the end of the top bar, and the button that signs out."""
    scopes = ui.tag("span", ", ".join(token.scopes), style="mark", title="What this token may do")
    sign_out = ui.tag("button", "Sign out") if has_session else ""
    name = ui.tag("span", token.name, style="faint", title=token.name)
    with st.container(key="ph-account"):
        st.html(ui.tag("form", name, scopes, sign_out, method="post", action="/sign-out"))


def _tabs(page: Page, pages: Sequence[Page]) -> None:
    """Links to the pages that share this one's entry of the menu."""
    entry = page.under or page.path
    tabs = [each for each in pages if each.is_listed and entry in (each.path, each.under)]
    if len(tabs) > 1:
        links = (
            ui.link(each.title, "/" if each is pages[0] else f"/{each.path}", "chosen" * (each is page))
            for each in tabs
        )
        ui.write(*links, style="tabs")


def _show(page: Page, visit: Visit, pages: Sequence[Page]) -> None:
    if not visit.may(page.scope):
        ui.notice(f"This page needs a token with the scope {page.scope}.", "error")
        return
    _tabs(page, pages)
    for name in ("from", "to", "as_of"):
        url_state.settle_time(name, visit.warehouse.settings.zone, is_end=name == "to")
    with ui.failures():
        page.show(visit)
