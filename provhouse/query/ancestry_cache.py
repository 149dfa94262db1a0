"""Answers a backtrack's many small reads of the graph from a few large ones.

A backtrack asks for an item, its history, the inputs of its writes, what they received, and so on for each level. On a
server each of those is a round trip. The query `ancestry` gives them all for the nearest ancestors at once.
"""

from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any

from provhouse.graph.address_rows import RECEIVED
from provhouse.graph.base import Graph
from provhouse.graph.rows import READ, WRITE, Head, ItemEventRow, LinkRow

_FIRST_ON_A_SERVER = 400
_FIRST_EMBEDDED = 16
"""With no round trip to save, little should be fetched in vain."""
_EMBEDDED_LEVELS = 4
_LONGEST_HISTORY = 50
"""An item with more events than this is fetched only when a walk gets to it."""

_Rows = Sequence[Sequence[Any]]


class AncestryCache:
    """Stands in for a `Graph` during one backtrack, and passes on whatever it has not fetched.

    It leaves out the receipts that no send can match. Under prefix rules only the caller can tell, so it must then ask
    for `all_receipts`.
    """

    def __init__(self, graph: Graph, all_receipts: bool) -> None:
        self._graph = graph
        self.cheap_levels = 0 if graph.is_server else _EMBEDDED_LEVELS
        self._first_limit = _FIRST_ON_A_SERVER if graph.is_server else _FIRST_EMBEDDED
        self._all_receipts = all_receipts
        self._asked: set[str] = set()
        self._histories: dict[str, list[ItemEventRow]] = {}
        self.items = self._histories.keys()
        """Those that have been fetched, now or later."""
        self._reads: dict[str, list[ItemEventRow]] = {}
        self._inputs: dict[int, list[LinkRow]] = {}
        self._receipts: dict[int, list[Sequence[Any]]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._graph, name)

    def start(self, items: Sequence[str]) -> Collection[str]:
        """Fetch ahead from the ids that were asked for. Returns ids that are known to be items'."""
        return self.items if self._asked.issuperset(items) else self.fetch(items, self._first_limit)

    def start_with_head(self, items: Sequence[str]) -> Head | None:
        """As `start`, in the same round trip as `Graph.head`, which it returns."""
        head, rows = self._graph.head_and_rows("ancestry", **self._ask(items, self._first_limit))
        for row in rows:
            self._keep(*row)
        return head

    def fetch(self, items: Sequence[str], limit: int) -> Collection[str]:
        """Fetch about `limit` ancestors of the items. Returns all that have been fetched so far."""
        if missing := [item for item in items if item not in self._histories and item not in self._asked]:
            self._keep(*self._graph.rows("ancestry", **self._ask(missing, limit))[0])
        return self.items

    def _ask(self, items: Sequence[str], limit: int) -> dict[str, Any]:
        """The parameters of `ancestry`. What it leaves out of these items, it would leave out again."""
        self._asked.update(items)
        return {"items": list(items), "limit": limit, "most": _LONGEST_HISTORY, "all_receipts": self._all_receipts}

    def _keep(self, found: _Rows, history: _Rows, inputs: _Rows, receipts: _Rows) -> None:
        histories = self._histories
        for item, has_reads in found:
            histories[item] = []
            if has_reads:
                self._reads[item] = []
        for values in history:
            row = ItemEventRow(*values)
            (self._reads if row.role == READ else histories)[row.item].append(row)
            if row.role == WRITE:
                self._inputs[row.position] = []
                self._receipts.pop(row.position, None)
        for values in sorted(inputs, key=itemgetter(1)):
            self._inputs[values[0]].append(LinkRow(*values))
        for values in receipts:
            self._receipts.setdefault(values[0], []).append(values)

    def histories(self, items: Collection[str], reads: bool = False) -> dict[str, list[ItemEventRow]]:
        """As `Graph.histories`."""
        known = self._reads if reads else self._histories
        found = {}
        missing = []
        for item in items:
            if item in known:
                found[item] = self._histories[item] + (self._reads[item] if reads else [])
            else:
                found[item] = []
                missing.append(item)
        return found | self._graph.histories(missing, reads) if missing else found

    def links(self, positions: Collection[int], role: int) -> dict[int, list[LinkRow]]:
        """As `Graph.links`."""
        if role != READ:
            return self._graph.links(positions, role)
        found = {position: list(self._inputs[position]) for position in positions if position in self._inputs}
        if len(found) < len(positions):
            found |= self._graph.links([position for position in positions if position not in found], role)
        return found

    def rows(self, query: str, **parameters: Any) -> Sequence[Sequence[Any]]:
        """As `Graph.rows`."""
        if query == "backtrack":
            return [(item,) for item in self.fetch(**parameters)]
        if query != "addresses" or parameters["role"] != RECEIVED:
            return self._graph.rows(query, **parameters)
        positions = parameters["events"]
        found = [row for position in positions for row in self._receipts.get(position, ())]
        if missing := [position for position in positions if position not in self._inputs]:
            found += self._graph.rows(query, events=missing, role=RECEIVED)
        return found

    def lacks_receipts(self, positions: Collection[int]) -> bool:
        """Whether it is known that the events at these positions received nothing that a send could match."""
        return self._receipts.keys().isdisjoint(positions) and all(map(self._inputs.__contains__, positions))

    def column(self, query: str, **parameters: Any) -> list[Any]:
        """As `Graph.column`."""
        return [row[0] for row in self.rows(query, **parameters)]
