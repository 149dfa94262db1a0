"""The steps of a pandas run, and the differences between two runs."""

from collections.abc import Sequence

from provhouse.analysis.compare import Comparison
from provhouse.analysis.frame_runs import RunStep
from provhouse.analysis.run_comparison.results import FrameChange, RowChange, StepChange

from ..cli.run_text import rows_in, step_name, step_place
from . import item_tables, ui

_STEP_CHANGES = {
    "added": "only in the other",
    "removed": "only in the one",
    "code": "other code",
    "rows": "other counts",
}
_MOST_CAUSES = 5


def steps(found: Sequence[RunStep]) -> None:
    """Show each step with its rows in and out."""
    rows = (
        [
            step_name(step),
            ui.tag("span", rows_in(step), style="number"),
            ui.count(step.rows_out),
            ui.tag("span", step_place(step), title=step.file or ""),
            ui.tag("code", ui.text(step.code, 300)),
        ]
        for step in found
    )
    ui.table(["Step", "Rows in", "Rows out", "Where", "Code"], rows, "scroll")


def show(found: Comparison) -> None:
    """Show the steps that differ, the input rows that changed, and the output rows that changed because of them."""
    if found.steps:
        ui.write("Steps", style="heading")
        ui.table(
            ["Step", "Has", "Rows in the one", "Rows in the other", "Where", "Code"], map(_step, found.steps), "scroll"
        )
    for frame in found.inputs:
        _frame(frame, is_output=False)
    for frame in found.outputs:
        _frame(frame, is_output=True)


def _step(change: StepChange) -> list[str]:
    sides = (change.a, change.b)
    both = [step for step in sides if step]
    counts = [f"{rows_in(step)} → {step.rows_out:,}".removeprefix(" → ") if step else "" for step in sides]
    code = (ui.tag("div", ui.tag("code", ui.text(line, 300))) for line in dict.fromkeys(step.code for step in both))
    return [step_name(both[-1]), _STEP_CHANGES[change.change], *counts, step_place(both[-1]), ui.tag("div", *code)]


def _frame(frame: FrameChange, is_output: bool) -> None:
    counts = {"changed": frame.changed, "added": frame.added, "removed": frame.removed}
    columns = {"new columns": frame.added_columns, "columns gone": frame.removed_columns}
    notes = [f"{count:,} {change}" for change, count in counts.items() if count]
    notes += [f"{change}: {', '.join(names)}" for change, names in columns.items() if names]
    if len(frame.rows) < frame.total:
        notes.append(f"the first {len(frame.rows):,} rows are listed, and `provhouse compare --limit 0` lists all")
    heading = ui.tag("span", f"{'Output' if is_output else 'Input'} {frame.name}", style="heading")
    ui.write(heading, ui.tag("span", "; ".join(notes).replace("`", ""), style="faint"), style="row")
    if frame.rows:
        rows = ([*_row(row), *[_causes(row)] * is_output] for row in frame.rows)
        ui.table(["Row", "Change", "Values", *["Because of"] * is_output], rows, "scroll")


def _row(row: RowChange) -> list[str]:
    values = {name: (each.before, each.after) for name, each in row.values.items()}
    return [ui.item_link(row.id), row.change, item_tables.changes(values, existed=row.change == "changed")]


def _causes(row: RowChange) -> ui.Html:
    links = [ui.item_link(id) for id in row.causes[:_MOST_CAUSES]]
    rest = row.total_causes - len(links)
    words = "no changed input row" if not links else f"and {rest:,} more" if rest else ""
    return ui.tag("span", *links, ui.tag("span", words, style="faint"), style="row")
