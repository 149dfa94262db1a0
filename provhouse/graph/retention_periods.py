"""Which periods of history a graph holds. A period includes both its ends."""

from collections.abc import Iterable

import msgspec

from provhouse.errors import StoreError
from provhouse.graph.rows import EARLIEST

Period = tuple[int, int]


class Retained(msgspec.Struct, frozen=True):
    """What retention has done to a graph. It removes only events and their links; all else stays."""

    missing: tuple[Period, ...] = ()
    """The periods whose events may be absent."""
    loaded: tuple[Period, ...] = ()
    """The periods that were loaded again on request, and stay whatever their age."""

    @classmethod
    def parse(cls, stored: str | None) -> "Retained":
        """Read what `text` wrote; `None` means that nothing is missing. Raises `StoreError` if it is damaged."""
        try:
            return cls() if stored is None else msgspec.json.decode(stored, type=cls)
        except (msgspec.DecodeError, TypeError) as error:
            raise StoreError("the graph's note of what it retains is damaged; run `provhouse rebuild`") from error

    def text(self) -> str:
        """The JSON that a graph stores."""
        return msgspec.json.encode(self).decode()

    @property
    def edge(self) -> int | None:
        """The time up to which all events may be absent, if no later one is; `EARLIEST` if none is."""
        if not self.missing:
            return EARLIEST
        (start, end), *others = self.missing
        return end if start == EARLIEST and not others else None

    def lacks(self, start: int, end: int) -> list[Period]:
        """The parts of this period whose events may be absent."""
        return [(max(start, low), min(end, high)) for low, high in self.missing if low <= end and start <= high]


def joined(periods: Iterable[Period]) -> tuple[Period, ...]:
    """The union of the periods, in order, with those that overlap or adjoin made one."""
    found: list[Period] = []
    for start, end in sorted(periods):
        if found and start <= found[-1][1] + 1:
            found[-1] = (found[-1][0], max(end, found[-1][1]))
        else:
            found.append((start, end))
    return tuple(found)


def less(periods: Iterable[Period], taken: Iterable[Period]) -> tuple[Period, ...]:
    """What remains of the periods without those in `taken`."""
    for low, high in taken:
        pieces = [each for start, end in periods for each in ((start, min(end, low - 1)), (max(start, high + 1), end))]
        periods = [(start, end) for start, end in pieces if start <= end]
    return tuple(periods)
