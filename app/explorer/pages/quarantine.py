"""The input that could not be read."""

import streamlit as st

from provhouse.warehouse import Warehouse

from .. import ui
from . import Page, Visit


def show(visit: Visit) -> None:
    """Draw the quarantine by itself."""
    if not table(visit.warehouse):
        ui.notice("Nothing is in the quarantine.", "success")


def table(warehouse: Warehouse) -> bool:
    """Show a page of the quarantine, and tell whether it holds anything."""
    found = warehouse.quarantine(ui.PAGE_ROWS, ui.offset())
    if found.total:
        st.subheader("Quarantine", anchor=False)
        pieces = ui.counted(found.total, "piece")
        ui.write(f"{pieces} of input could not be read, and no answer counts what is listed here.", style="faint")
        rows = (
            [ui.when(each.time), each.origin, each.place, each.reason, ui.tag("code", ui.text(each.excerpt, 300))]
            for each in found.entries
        )
        ui.table(["When", "From", "Place", "Reason", "Excerpt"], rows, "scroll rejected")
        ui.pager(found.total)
    return bool(found.total)


PAGE = Page("Quarantine", "quarantine", "block", 14, show, under="overview")
