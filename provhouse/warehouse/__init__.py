"""The warehouse: one ledger, one graph, and every question under the name of its command."""

from dataclasses import replace
from typing import Self

from provhouse.graph.base import Graph
from provhouse.ledger.base import Ledger
from provhouse.settings import Settings
from provhouse.stores import Stores
from provhouse.warehouse.analyses import AnalysisMethods
from provhouse.warehouse.audit import AuditMethods
from provhouse.warehouse.intake import IntakeMethods
from provhouse.warehouse.maintenance import MaintenanceMethods
from provhouse.warehouse.questions import QuestionMethods


class Warehouse(MaintenanceMethods, AuditMethods, AnalysisMethods, QuestionMethods, IntakeMethods):
    """One ledger and one graph, with a method for each command. `provhouse.open()` makes one.

    Threads may share it, and the stores are reached when first needed. Use it in a `with` block, or call `close`.

    An item is named by its id, or by enough of the id's start to tell it; `NotFoundError` says that there is none.
    A time is a `datetime`, or text such as `2026-01-05T10:00Z`, `now` or `-2h`. `limit` and `offset` choose a page
    of an answer, and a `limit` of 0 is no limit. An answer's `warnings` say what may make it incomplete.
    """

    def __init__(self, settings: Settings, _stores: tuple[Ledger, Graph] | None = None) -> None:
        super().__init__(Stores(settings, _stores, owner=self))

    @classmethod
    def in_memory(cls, settings: Settings) -> Self:
        """A warehouse that writes nothing to disk."""
        from provhouse.graph.sqlite import SqliteGraph
        from provhouse.ledger.sqlite import SqliteLedger

        return cls(replace(settings, ledger=None, graph=None), (SqliteLedger(None), SqliteGraph(None)))

    def close(self) -> None:
        """Finish the graph's pending work and release the stores. Closing twice is harmless."""
        self.stores.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
