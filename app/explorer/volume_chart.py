"""The chart of events over time."""

import statistics
from collections import Counter
from datetime import UTC
from typing import Any

import streamlit as st

from provhouse._util import times
from provhouse.analysis import activity
from provhouse.results import Overview, Status
from provhouse.warehouse import Warehouse

from . import ui

_MOST_BARS = 100
_MOST_TYPES = 6
_BURST = 20
"""A bar this many times the usual would flatten the others."""
_COUNTED_AFRESH = 200_000
"""The graph keeps counts by the hour. Finer ones mean reading every event, which is done up to this many."""
_WIDTHS = ("1s", "5s", "15s", "1m", "5m", "15m", "1h", "3h", "6h", "12h", "1d", "1w", "4w", "52w", "520w", "5200w")
_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
_DIFFERENCE = (
    "The parts of one event, such as a run's start and its end, count once; a column's lineage is an event of its own; "
    "and events that have no time, or are past retention, are left out."
)
_COLOURS = ["#2f74d8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8b95a3"]


def chart(warehouse: Warehouse, status: Status, overview: Overview) -> None:
    """Show events over time by type, with a bar width that gives about a hundred bars at most."""
    if not (status.first and status.last):
        ui.notice("No event has a time, so there is nothing to chart.")
        return
    first = times.parse(status.first)
    last = times.parse(status.last)
    finest = 0 if status.events <= _COUNTED_AFRESH else times.HOUR
    name = next(each for each in _WIDTHS if times.duration(each) >= max(finest, (last - first) / _MOST_BARS))
    width = times.duration(name)
    counts = ui.remembered(warehouse, "volumes", width, lambda: _counts(warehouse, overview, first, last, width))
    size = int(name[:-1])
    unit = _UNITS[name[-1]]
    each = unit if size == 1 else f"{size} {unit}s"
    st.subheader("Events over time", anchor=False)
    _draw(counts, width, f"Events per {each}", f"Time ({warehouse.settings.zone_name})")
    if counts.total() != status.events:
        ui.write(f"The bars count {counts.total():,} events of {status.events:,} sent. {_DIFFERENCE}", style="faint")


def _counts(warehouse: Warehouse, overview: Overview, first: int, last: int, width: int) -> Counter[tuple[int, str]]:
    """By type, and by the start of each bar as a clock in the warehouse's zone shows it."""
    counts: Counter[tuple[int, str]] = Counter()

    def add(time: int, type: str, events: int) -> None:
        clock = times.parse(times.to_datetime(time, warehouse.settings.zone).replace(tzinfo=UTC))
        counts[clock - clock % width, type] += events

    if width >= times.HOUR:
        for volume in overview.volumes:
            if volume.time:
                add(times.parse(volume.time), volume.type, volume.events)
    else:
        for start in range(first - first % width, last + 1, width):
            for type, events in activity.events_by_type(warehouse.stores, start, start + width - 1).items():
                add(start, type, events)
    return counts


def _draw(counts: Counter[tuple[int, str]], width: int, up: str, across: str) -> None:
    totals = Counter[str]()
    for (_, type), events in counts.items():
        totals[type] += events
    types = totals.most_common()
    labels = {type: f"{type[:30]} ({events:,})" for type, events in types[:_MOST_TYPES]}
    rest = sum(events for _, events in types[_MOST_TYPES:])
    legend = [*labels.values(), *([f"others ({rest:,})"] if rest else [])]
    bars: Counter[tuple[int, int]] = Counter()
    for (start, type), events in counts.items():
        bars[start, legend.index(labels.get(type, legend[-1]))] += events
    rows = list[dict[str, Any]]()
    heights = Counter[int]()
    for (start, rank), events in sorted(bars.items()):
        span = {"from": start // 1000, "to": (start + width * 0.9) // 1000, "when": times.iso(start)[:19]}
        rows.append({**span, "type": legend[rank], "events": events, "low": heights[start]})
        heights[start] += events
        rows[-1]["high"] = heights[start]
    up_axis = {"field": "high", "type": "quantitative", "title": up, "axis": {"tickMinStep": 1, "format": ",d"}}
    if heights and max(heights.values()) > _BURST * statistics.median(heights.values()):
        tallest = max(heights.values())
        ticks = [tick for power in range(12) for tick in (10**power, 4 * 10**power) if tallest / 100 <= tick <= tallest]
        up_axis |= {"scale": {"type": "sqrt"}, "title": [up, "(square-root scale)"], "axis": {"values": [0, *ticks]}}
        # Within a bar, the types keep their true shares.
        for row in rows:
            row.update({end: row[end] ** 2 / heights[row["from"] * 1000] for end in ("low", "high")})
    clock = "%H:%M:%S" if width < 60 * times.SECOND else "%H:%M" if width < times.HOUR else "%b %d %H:%M"
    # No more ticks than seconds, since the label of one between two seconds is rounded down.
    most = min(8, max(1, (max(heights, default=0) - min(heights, default=0)) // times.SECOND))
    axis = {"format": clock if width < 6 * times.HOUR else "%Y-%m-%d", "tickCount": most, "labelOverlap": "greedy"}
    spec = {
        "mark": {"type": "rect"},
        "encoding": {
            "x": {"field": "from", "type": "temporal", "scale": {"type": "utc"}, "title": across, "axis": axis},
            "x2": {"field": "to"},
            "y": up_axis,
            "y2": {"field": "low"},
            "color": {
                "field": "type",
                "scale": {"domain": legend, "range": _COLOURS},
                "legend": None,
            },
            "tooltip": [{"field": "when"}, {"field": "type"}, {"field": "events", "format": ","}],
        },
    }
    # The chart's own legend cannot wrap, and would leave the bars no room on a phone.
    swatches = (ui.Html(f'<i class="ph-swatch" style="background:{colour}"></i>') for colour in _COLOURS)
    ui.write(*(ui.tag("span", *entry) for entry in zip(swatches, legend, strict=False)), style="row faint legend")
    st.vega_lite_chart(rows, spec, height=230, alt=f"{up}, by type")
