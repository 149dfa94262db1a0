"""Notices where a question reaches history that retention has taken out of the graph."""

from collections.abc import Callable, Collection, Mapping
from datetime import tzinfo

from provhouse._util import times
from provhouse.graph.base import Graph, chunks
from provhouse.graph.retention_periods import Period, Retained
from provhouse.graph.rows import EARLIEST, LATEST


class RetentionBoundary:
    """Keeps one warning in `warnings`, which names the whole period that the answer lacks."""

    def __init__(self, graph: Graph, zone: tzinfo, warnings: list[str], retained: Callable[[], Retained]) -> None:
        self._graph = graph
        self._retained = retained
        self._zone = zone
        self._warnings = warnings
        self._lacking: Period | None = None

    @property
    def exists(self) -> bool:
        """Whether retention has taken anything out of the graph."""
        return bool(self._retained().missing)

    @property
    def edge(self) -> int | None:
        """As `Retained.edge`."""
        return self._retained().edge

    def check_period(self, start: int = EARLIEST, end: int = LATEST) -> None:
        """Warn if events of this period may be missing."""
        self._warn(self._retained().lacks(start, end))

    def check_items(
        self, items: Collection[str], reads: bool = False, since: Mapping[str, int] | None = None, warn: bool = True
    ) -> set[str]:
        """Warn of, and return, the items that may have lost a write or an end, or with `reads` a read.

        `since` gives, for some items, the time before which their history does not matter.
        """
        if not self.exists:
            return set()
        since = since or {}
        cut = set()
        lacking = []
        for some in chunks(list(items)):
            periods = list(self._graph.lost_reads(some)) if reads else []
            for item, *lifetime in self._graph.rows("lives", items=some):
                if known := [time for time in lifetime if time is not None]:
                    periods.append((item, since.get(item, min(known)), max(known)))
            for item, start, end in periods:
                if found := self._retained().lacks(start, end):
                    cut.add(item)
                    lacking += found
        self._warn(lacking if warn else [])
        return cut

    def _warn(self, periods: list[Period]) -> None:
        if not periods:
            return
        if self._lacking:
            self._warnings.remove(self._warning(*self._lacking))
            periods.append(self._lacking)
        self._lacking = min(start for start, _ in periods), max(end for _, end in periods)
        self._warnings.append(self._warning(*self._lacking))

    def _warning(self, start: int, end: int) -> str:
        since = "" if start == EARLIEST else f" --from {times.iso(start, self._zone)}"
        return (
            "this reaches the edge of what the graph retains, and may be incomplete; "
            f"`provhouse retention load{since} --to {times.iso(end, self._zone)}` brings those events back"
        )
