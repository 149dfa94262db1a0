"""The answer of `explain`: each cause with its counts, and the way on to a lineage."""

import streamlit as st

from provhouse.analysis.causes.results import Cause, Explanation

from . import figures, ui, url_state


def show(found: Explanation) -> None:
    """Show the causes, the strongest first, and name the groups of items that have none."""
    ui.warnings(found)
    if not found.total:
        ui.notice("None of these items can be explained.")
        return
    if not found.causes:
        ui.notice(found.summary.replace("`compare`", "Compare"))
        return
    findings: list[list[Cause]] = []
    for cause in found.causes:
        if cause.alternative:
            findings[-1].append(cause)
        else:
            findings.append([cause])
    st.html(ui.tag("div", *(_finding(*finding) for finding in findings), style="causes"))
    explained = {cause.group for cause in found.causes}
    notes = [f"Nothing stands out about the {it.text}. " for at, it in enumerate(found.groups) if at not in explained]
    ui.write(*notes, "A cause is a difference from the items that passed the same way, and no proof.", style="faint")


def _finding(cause: Cause, *alternatives: Cause) -> ui.Html:
    bars = ui.tag(
        "div",
        ui.tag("span", "These"),
        figures.share(cause.chosen, cause.chosen_total, "info"),
        ui.tag("span", f"{cause.chosen:,} of {cause.chosen_total:,}", style="number"),
        ui.tag("span", "Others"),
        figures.share(cause.others, cause.others_total),
        ui.tag("span", f"{cause.others:,} of {cause.others_total:,}", style="number"),
        style="shares",
    )
    ways_on = []
    if cause.example:
        ways_on.append(ui.link("Lineage of one", url_state.to("lineage", item=cause.example), "button"))
    if cause.example and cause.counterexample:
        target = url_state.to("compare", a=cause.example, b=cause.counterexample)
        ways_on.append(ui.link("Compare it with another", target, "button"))
    if any(factor.kind == "change" for each in (cause, *alternatives) for factor in each.factors):
        ways_on.append(ui.link("Flow changes", "/changes", "button"))
    words = ui.tag(
        "div",
        ui.tag("div", f"{cause.text[0].upper()}{cause.text[1:]}.", style="lead"),
        *(ui.tag("div", f"Or: {each.text}.", style="faint") for each in alternatives),
        ui.tag("div", *ways_on, style="row"),
    )
    return ui.tag("div", words, bars, style="cause text")
