"""Shows users' text as text. Streamlit reads most strings as Markdown, so what comes from a store goes through here."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape, unescape
from typing import Any, Literal, NamedTuple, TypeVar

import streamlit as st

from provhouse._util.text import counted as counted
from provhouse._util.text import cut, is_uuid, printable
from provhouse._util.text import short as short
from provhouse.analysis import store_health
from provhouse.analysis.component_labels import told_apart
from provhouse.errors import InputError, NotFoundError, ProvhouseError, StoreUnavailableError, UsageError
from provhouse.results import Result
from provhouse.warehouse import Warehouse

from . import url_state

Answer = TypeVar("Answer")
Kind = Literal["error", "warning", "info", "success"]

PAGE_ROWS = 50
_LONGEST = 2000
_REMEMBERED_SECONDS = 60
_MOST_UNSTACKED = 3
"""A table with more columns lists each row's cells under one another where it has little room."""
_WORD_ENDS = re.compile(r"(?<=[/.#_])(?=[A-Za-z{])")
_TAGS = re.compile(r"<[^>]*>")
_SIGNS = {"error": "✕", "warning": "!", "info": "i", "success": "✓"}
_IN_VIEW = """export default ({ parentElement }) => {
  requestAnimationFrame(() => parentElement.host.scrollIntoView({ block: "center" }));
}"""


class Html(str):
    """Markup made here. Any other value is escaped."""


class _Remembered(NamedTuple):
    stamp: object
    """The question, and the revision of the stores that answered it."""
    answer: Any
    expires: float


def text(value: Any, longest: int = _LONGEST) -> Html:
    """Any value as escaped HTML, cut to `longest` characters. `Html` passes unchanged."""
    if isinstance(value, Html):
        return value
    return Html(escape(printable(cut(as_words(value), longest))))


def breakable(value: Any) -> Html:
    """As `text`, but a long name such as `shop.main.orders` breaks between its words, and not within one."""
    if isinstance(value, Html):
        return value
    return Html("<wbr>".join(map(escape, _WORD_ENDS.split(printable(cut(as_words(value), _LONGEST))))))


def as_words(value: Any) -> str:
    """A value as plain text: a string as it is, `None` as nothing, and the rest as JSON."""
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def tag(name: str, *parts: Any, style: str = "", **attributes: str) -> Html:
    """An element. `style` names classes of style.css, without their prefix."""
    if style:
        attributes["class"] = " ".join(f"ph-{each}" for each in style.split())
    listed = "".join(f' {key}="{escape(printable(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{listed}>{''.join(map(text, parts))}</{name}>")


def link(label: Any, target: str, style: str = "") -> Html:
    """A link to an address from `url_state.to` or `url_state.here`."""
    return tag("a", breakable(label), href=target, style=f"go {style}")


def item_link(id: str, name: str | None = None, **view: url_state.Value) -> Html:
    """An item's name, leading to its lineage."""
    return named_link(id, name, url_state.to("lineage", item=id, **view))


def named_link(id: str, name: str | None, target: str) -> Html:
    """A link that shows an item's name, with its short id beside it if the two differ."""
    label = called(id, name)
    also = [" ", tag("span", short(id), style="faint")] if label != id else []
    return tag("span", link(label, target), *also, title=id[:300])


def called(id: str, name: str | None) -> str:
    """The name, if it adds to the id. NiFi's default name is an ancestor's UUID, which would mislead."""
    return id if not name or id.endswith(name) or is_uuid(name) else name


def clock(time: str) -> str:
    """An ISO time with a space for its T. No digit is cut, so it means the same moment when pasted into a field."""
    return time.replace("T", " ", 1)


def when(time: str | None) -> Html:
    """An ISO time, styled for a table."""
    return tag("span", time and clock(time), style="time")


def count(number: int) -> Html:
    """A number with its thousands grouped. A table aligns a column of these to the right."""
    return tag("span", f"{number:,}", style="number")


def write(*parts: Any, style: str = "") -> None:
    """Show a block of text and markup."""
    st.html(tag("div", *parts, style=f"text {style}"))


def notice(message: Any, kind: Kind = "info") -> None:
    """Show a message in a coloured box."""
    sign = tag("b", _SIGNS[kind], style="sign", title=kind)
    role = "alert" if kind == "error" else "status"
    lines = [message] if isinstance(message, Html) else [_with_commands(line) for line in str(message).split("\n")]
    st.html(tag("div", sign, tag("div", *(tag("div", line) for line in lines)), style=f"notice {kind}", role=role))


def scroll_here() -> None:
    """Bring this place into view, for the result of something that was done elsewhere on a long page."""
    st.components.v2.component("in_view", js=_IN_VIEW)(data=time.time(), height=0)


def _with_commands(line: str) -> Html:
    linked = text(line).replace("`provhouse runs`", link("Runs", "/runs"))
    return Html(re.sub(r"`(provhouse [\w -]+)`", r"<code>\1</code>", linked))


def warnings(*answers: Result) -> None:
    """Show each distinct warning of these answers."""
    for warning in dict.fromkeys(each for answer in answers for each in answer.warnings):
        notice(warning, "warning")


@contextmanager
def refusals() -> Iterator[None]:
    """Show what is wrong with the user's request here, and go on with the rest of the page."""
    try:
        yield
    except (InputError, NotFoundError, UsageError) as error:
        notice(str(error), "error")


@contextmanager
def failures() -> Iterator[None]:
    """Show any error as a message."""
    try:
        yield
    except StoreUnavailableError as error:
        notice(f"The {error.store} cannot be reached: {error}", "error")
        st.markdown(
            "Nothing is lost. Start the store (`provhouse services up`, or `docker compose up -d`), or check "
            "`PROVHOUSE_LEDGER` and `PROVHOUSE_GRAPH`. `provhouse status` says what is reachable."
        )
        st.button("Try again", icon=":material/refresh:")
    except (ProvhouseError, OSError) as error:
        notice(str(error), "error")
    except Exception:
        logging.getLogger(__name__).exception("a page failed")
        notice("Provhouse failed to draw this page. The explorer's log has the details for a bug report.", "error")


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]], style: str = "") -> None:
    """Show a table. With the style `scroll`, a long one scrolls under its heading."""
    cells = [[breakable(cell) for cell in row] for row in rows]
    numeric = [cell.startswith('<span class="ph-number"') for cell in cells[0]] if cells else [False] * len(columns)
    heads = (tag("th", name, style="number" * right) for name, right in zip(columns, numeric, strict=True))
    labels = [unescape(_TAGS.sub("", text(name))) for name in columns]
    body = tag("tbody", *(tag("tr", *map(_cell, row, labels)) for row in cells))
    style += " stacking" * (len(columns) > _MOST_UNSTACKED)
    st.html(tag("div", tag("table", tag("thead", tag("tr", *heads)), body), style=f"table {style}"))


def _cell(content: Html, label: str) -> Html:
    """A stacked table shows the label beside the content, and leaves out the cells that have none."""
    return tag("td", content, **{"data-label": label} if _TAGS.sub("", content).strip() else {})


def facts(pairs: Mapping[str, Any]) -> None:
    """Show names and values. Those with no value are left out."""
    given = {name: value for name, value in pairs.items() if value not in (None, "", [])}
    parts = (part for name, value in given.items() for part in (tag("dt", name), tag("dd", breakable(value))))
    st.html(tag("dl", *parts, style="facts"))


def offset(name: str = "page") -> int:
    """The number of rows before the page that the address gives under this name."""
    return ((url_state.number(name) or 1) - 1) * PAGE_ROWS


def pager(total: int, name: str = "page") -> None:
    """Links to the rows before and after those that start at `offset(name)`."""
    page = offset(name) // PAGE_ROWS + 1
    last = max(1, -(-total // PAGE_ROWS))
    if last > 1 or page > 1:
        back = link("← Previous", url_state.here(**{name: min(page - 1, last)})) if page > 1 else ""
        onward = link("Next →", url_state.here(**{name: page + 1})) if page < last else ""
        write(back, tag("span", f"Page {page:,} of {last:,}", style="faint"), onward, style="row")


def remembered(warehouse: Warehouse, name: str, question: object, ask: Callable[[], Answer]) -> Answer:
    """Call `ask`, or reuse this visitor's last answer under `name` if the question and the stores are unchanged.

    An answer is kept for a minute at most, since an erasure goes on clearing the stores after it enters the ledger.
    """
    stamp = (question, store_health.revision(warehouse.stores))
    key = f"answer-{name}"
    if (kept := st.session_state.get(key)) is None or kept.stamp != stamp or time.monotonic() > kept.expires:
        shown = told_apart(warehouse.stores, ask())
        st.session_state[key] = kept = _Remembered(stamp, shown, time.monotonic() + _REMEMBERED_SECONDS)
    answer: Answer = kept.answer
    return answer
