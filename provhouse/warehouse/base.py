"""What the groups of methods of a `Warehouse` share."""

from provhouse.intake.group_commit import GroupCommit
from provhouse.query.context import QueryContext
from provhouse.stores import Stores


class WarehouseBase:
    """The open stores of one warehouse."""

    def __init__(self, stores: Stores) -> None:
        self.settings = stores.settings
        self.stores = stores
        self.ledger = self.stores.ledger
        self.graph = self.stores.graph
        self.projector = self.stores.projector
        self.writer = self.stores.writer
        self._group_commit = GroupCommit(self.writer)

    def context(self) -> QueryContext:
        """What one question works with. Not public."""
        return self.stores.context()
