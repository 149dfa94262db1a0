"""What most questions need and seldom changes, so that they can share it while the stores stay as they are."""

import time
from functools import cached_property
from typing import NamedTuple

from provhouse.graph.base import Graph
from provhouse.graph.long_histories import HEADS
from provhouse.graph.part_summaries import SUMMARIES
from provhouse.graph.retention_periods import Retained
from provhouse.graph.side_index import SideIndex, under
from provhouse.ledger.base import Ledger
from provhouse.model import Component
from provhouse.nifi_options import NifiOptions
from provhouse.query.component_names import ComponentNames
from provhouse.query.flow_history import FlowHistory
from provhouse.query.nifi_links import NifiLinks

_FEW_KEYS = 100
_FRESH_SECONDS = 60
"""NiFi's address is kept beside the ledger, so it can change while both stores look the same."""


class ShownComponent(NamedTuple):
    """A component in an answer."""

    name: str
    type: str | None
    label: str | None
    """What tells it from another of that name, if there is one."""


class SharedFacts:
    """Each is read when it is first needed. `flow` and `retained` may be given if they are known already."""

    def __init__(
        self,
        ledger: Ledger,
        graph: Graph,
        nifi: NifiOptions,
        flow: FlowHistory | None = None,
        retained: Retained | None = None,
    ) -> None:
        self._ledger = ledger
        self._graph = graph
        self._nifi = nifi
        self._retained = retained
        self._shown: dict[str, ShownComponent] = {}
        self._made = time.monotonic()
        self.flow = flow or FlowHistory(ledger)

    @property
    def is_fresh(self) -> bool:
        """Whether another question may still use these."""
        return time.monotonic() - self._made < _FRESH_SECONDS

    def retained(self) -> Retained:
        """What retention has taken out of the graph."""
        if self._retained is None:
            self._retained = self._graph.retained()
        return self._retained

    def name(self, id: str) -> str:
        """The name of the component with this id, else its type, else its id."""
        known = self.components.get(id)
        return (known and (known.name or known.type)) or id

    def shown(self, id: str) -> ShownComponent:
        """The component with this id, as an event shows it."""
        if id not in self._shown:
            known = self.components.get(id) or Component(id)
            name = self.name(id)
            label = self.names.label(id)
            self._shown[id] = ShownComponent(name, known.type, None if label == name else label)
        return self._shown[id]

    def may_be_indexed(self, key: str) -> bool:
        """Whether the side index may have this key of a long history or a summary. Most warehouses have few."""
        keys = self._indexed[key[0]]
        return len(keys) == _FEW_KEYS or key in keys

    @property
    def has_long_histories(self) -> bool:
        """Whether any item has so many events that the side index lists them."""
        return bool(self._indexed[HEADS])

    @property
    def has_summaries(self) -> bool:
        """Whether any event has so many parts that it has a summary."""
        return bool(self._indexed[SUMMARIES])

    @cached_property
    def _indexed(self) -> dict[str, set[str]]:
        found = SideIndex(self._graph).first([under(HEADS), under(SUMMARIES)], _FEW_KEYS)
        return dict(zip((HEADS, SUMMARIES), map(set, found), strict=True))

    @cached_property
    def components(self) -> dict[str, Component]:
        """Every component, by id."""
        return self._graph.components()

    @cached_property
    def names(self) -> ComponentNames:
        """What the components are called."""
        return ComponentNames(self.components, self.flow, self._ledger)

    @cached_property
    def nifi(self) -> NifiLinks:
        """Where NiFi is, and the links into its pages."""
        return NifiLinks(self._nifi, self._ledger.state, self.flow)
