"""Checks a large embedded ledger in a second process, while the first compares the graph with it."""

from collections.abc import Iterator
from contextlib import nullcontext

from provhouse._util import interpreter, worker_process
from provhouse.audit.ledger_check import LedgerCheck, is_well_typed
from provhouse.audit.results import Verification
from provhouse.ledger.entries import Entry

WORTHWHILE_ENTRIES = 50_000


class ParallelCheck(LedgerCheck):
    """A `LedgerCheck` that uses a second process where it can. The problems reported are the same either way."""

    def pages(self, size: int) -> Iterator[list[Entry]]:
        """Yields entries before they are known to hold, so what is made of them counts only if no problem is found."""
        reopen = self._ledger.reopener()
        task = (reopen, self._trusted, self._sizes, size)
        with (
            worker_process.started(__name__, task)
            if reopen and size >= WORTHWHILE_ENTRIES
            else nullcontext() as running
        ):
            if not running:
                yield from super().pages(size)
                return
            yield from self._unchecked_pages(size)
            self._found.entries = 0
            try:
                self.roots, self._found.entries, self._found.erased = running.receive()
            except EOFError:
                yield from self._check_here(size)

    def _check_here(self, size: int) -> Iterator[list[Entry]]:
        """The other process found a problem, or was ended. The graph's problems must not crowd out the ledger's."""
        found = self._found
        earlier = found.problems
        was_truncated = found.truncated
        found.problems = []
        found.truncated = False
        for _ in super().pages(size):
            yield []
        for problem in earlier:
            found.add(problem.kind, problem.message, problem.position, problem.last)
        found.truncated |= was_truncated

    def _unchecked_pages(self, size: int) -> Iterator[list[Entry]]:
        while self._found.entries < size and (page := self._page(self._found.entries, size)):
            self._found.entries = page[-1].position
            yield list(filter(is_well_typed, page))


def _check() -> None:
    """The second process. It replies only if it finds no problem; otherwise the parent repeats the check."""
    channel, (reopen, trusted, sizes, size) = worker_process.from_parent()
    found = Verification()
    check = LedgerCheck(reopen(), trusted, sizes, found)
    with interpreter.rare_collections():
        if all(found.ok for _ in check.pages(size)) and found.ok:
            channel.send((check.roots, found.entries, found.erased))


if __name__ == "__main__":
    _check()
