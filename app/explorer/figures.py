"""Small pieces that several pages are made of: cards of figures, marks of outcome, bars, and headings."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from provhouse.outcome import Outcome

from . import ui, url_state

HUES = {
    "lost": "error",
    "duplicated": "error",
    "failed": "error",
    "aborted": "error",
    "held": "warning",
    "uncertain": "warning",
    "delivered": "success",
    "completed": "success",
    "running": "info",
}
"""The style of each outcome of an item, and of each status of a run. The others are grey."""


class Figure(NamedTuple):
    """One line of a card: a number, what it counts, some small print, and the address that it leads to."""

    number: str
    what: str
    note: str
    target: str


class Card(NamedTuple):
    """The figures of one kind of incident."""

    title: str
    hue: str
    figures: Sequence[Figure]
    all_clear: str
    """What to say if there are no figures."""
    more: ui.Html | None = None
    """A link to all of them."""


def cards(shown: Sequence[Card]) -> ui.Html:
    """A grid of the cards that have figures, and under it a word on each that has none."""
    boxes = []
    for card in shown:
        if card.figures:
            heading = ui.tag("header", ui.tag("span", card.title, style="heading"), card.more)
            lines = (_figure(figure) for figure in card.figures)
            boxes.append(
                ui.tag("div", heading, *lines, style=f"card {card.hue}", role="group", **{"aria-label": card.title})
            )
    clear = [ui.tag("span", card.all_clear, style="clear") for card in shown if not card.figures and card.all_clear]
    return ui.tag("div", ui.tag("div", *boxes, style="cards"), ui.tag("div", *clear, style="row"))


def _figure(figure: Figure) -> ui.Html:
    words = ui.tag("span", ui.text(figure.what, 200), ui.tag("small", ui.text(figure.note, 200)))
    return ui.tag("a", ui.tag("b", figure.number), words, href=figure.target, style="go figure")


def mark(word: str) -> ui.Html:
    """An outcome or a status, in its colour."""
    return ui.tag("span", word, style=f"mark {HUES.get(word, '')}")


def outcome(met: Outcome | None) -> ui.Html:
    """The kind of an outcome and, for an item that is in trouble, where and why."""
    if met is None:
        return ui.Html()
    if met.kind not in ("lost", "held") or not met.component_name:
        return mark(met.kind)
    reason = ui.tag("div", ui.text(met.reason, 160), style="faint")
    return ui.tag("span", mark(met.kind), f" at {ui.short(met.component_name)}", reason, style="fate")


def share(part: int, whole: int, hue: str = "") -> ui.Html:
    """A bar that is filled to a part of its length."""
    filled = ui.Html(f'<i style="width:{100 * part / whole if whole else 0:.1f}%"></i>')
    return ui.tag("span", filled, style=f"share {hue}")


def stacked(counts: Mapping[str, int]) -> ui.Html:
    """One bar, with a piece for each outcome."""
    pieces = (
        ui.Html(f'<i class="ph-{HUES.get(kind, "plain")}" style="flex-grow:{count}"></i>')
        for kind, count in counts.items()
        if count
    )
    return ui.tag("div", *pieces, style="stacked", **{"aria-hidden": "true"})


def title(words: Any, *beside: Any) -> None:
    """Show the line that says what a page is about."""
    ui.write(ui.tag("span", ui.breakable(words), style="title"), *beside, style="row")


def items_or_explanation(total: int) -> tuple[ui.Html, ...]:
    """The two buttons that lead from a list of items to what sets them apart, and back."""
    is_explained = url_state.get("view") == "explain"
    return (
        ui.link(
            ui.counted(total, "item"), url_state.here(view=None, page=None), "button" + " chosen" * (not is_explained)
        ),
        ui.link("Explain", url_state.here(view="explain", page=None), "button" + " chosen" * is_explained),
    )


def period(first: str | None, last: str | None) -> str:
    """Two times to the second, with the date once if both have it. The zone is that of the last."""
    if not (first and last):
        return ""
    start = first[:19].replace("T", " ")
    end = last[:19].replace("T", " ")
    zone = last[19:].lstrip(".0123456789")
    if start == end:
        return start + zone
    return f"{start} to {end[11:] if start[:10] == end[:10] else end}{zone}"


def moment(time: str | None) -> str:
    """A time to the second."""
    return period(time, time)
