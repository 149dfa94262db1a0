"""`provhouse verify`: checks that the ledger and the graph have not been changed. It writes to neither.

`verify` runs these checks, in this order:

1. The ledger's own last checkpoint, its list of public keys, and the graph's position can be read.
2. The graph has taken no more entries than the ledger has.
3. Every entry is at its position and matches its hashes, and a signed erasure accounts for every content that
   differs from its digest (`ledger_check.py`).
4. The graph holds what the ledger's entries give, and nothing else (`graph_check.py`). Its events are compared
   during the pass of check 3, so that the ledger is read once.
5. Every checkpoint is of this ledger, is signed by a trusted key, and has the Merkle root of the entries that it
   covers (`checkpoints.py`, `merkle.py`, `keys.py`).
6. The graph has taken all of the ledger's entries.
7. The retention setting accounts for the periods that the graph lacks.
8. No erasure is unfinished (`erasure_entries.py`).
9. The columns, as far as they have been made, hold what the ledger's entries give (`columns_check.py`).

Checks 1 to 5 and 9 report problems, which make the verdict a failure. Checks 6 to 8 give warnings.

The hashes of check 3 need no secret, so someone who can write to the ledger can make them fit again. Only check 5,
with a checkpoint and a public key that were kept elsewhere, detects that.
"""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from provhouse._util import interpreter, times
from provhouse.audit import checkpoints, columns_check, erasure_entries, keys, signed_note
from provhouse.audit.checkpoints import Head
from provhouse.audit.graph_check import GraphCheck
from provhouse.audit.ledger_check import LedgerCheck
from provhouse.audit.parallel_check import ParallelCheck
from provhouse.audit.results import Checkpoint, Verification
from provhouse.audit.signed_note import Given, PublicKey
from provhouse.errors import InputError, StoreError, StoreUnavailableError
from provhouse.graph.neo4j_ownership import ForeignDataError
from provhouse.graph.retention_options import RetentionOptions
from provhouse.graph.retention_periods import Retained
from provhouse.graph.rows import Cursor
from provhouse.settings import Settings
from provhouse.stores import OnCount, Stores

Against = Given | Checkpoint | Sequence[Given | Checkpoint] | None
_OWN = "the ledger's own last checkpoint"


class _NamedHead(NamedTuple):
    """A checkpoint, and what messages call it."""

    name: str
    head: Head


def verify(stores: Stores, against: Against, key: Given | None, graph: bool, on_progress: OnCount) -> Verification:
    """Run the checks listed at the top of this module. Other processes may write meanwhile.

    `against` gives earlier checkpoints, and `key` the public key to trust. Without `graph`, checks 2, 4, 6, 7 and 9
    are left out. Damage is reported in the result. Raises `InputError` if a checkpoint or key given cannot be read,
    and `StoreUnavailableError` if a store cannot be reached.
    """
    ledger = stores.ledger
    found = Verification()
    given = _read_checkpoints(against)
    given_key = None if key is None else signed_note.read_key(key)

    # Check 1. The ledger's size is read after the checkpoint and the cursor, so that a writer cannot make either
    # seem to be ahead of it.
    heads = given + _own_checkpoint(stores, found)
    cursor = _graph_cursor(stores, found) if graph else None
    size = ledger.size()
    trusted = _trusted_keys(stores, given_key, [each.head for each in given], found)

    # Check 2.
    if cursor and cursor.position > size:
        message = f"the graph has taken {cursor.position} entries, and the ledger ends at {size}"
        found.add("removed", f"{message}: its last entries were removed, or the graph was changed", size + 1)
        cursor = None

    # Checks 3 and 4.
    ledger_check = (ParallelCheck if cursor else LedgerCheck)(
        ledger, trusted, [each.head.size for each in heads], found
    )
    retained = Retained()
    with interpreter.rare_collections():
        if cursor:
            with closing(GraphCheck(ledger, stores.graph, cursor, found)) as graph_check:
                _read_ledger(ledger_check, graph_check, size, found, on_progress)
                if not _finish_graph_check(graph_check, ledger_check, cursor, found):
                    cursor = None
                retained = graph_check.retained
        else:
            _read_ledger(ledger_check, None, size, found, on_progress)
    found.checked.append(f"{found.entries:,} entries against their hashes")

    # Check 5.
    for each in heads:
        _check_checkpoint(each, keys.origin(ledger), trusted, ledger_check.roots, size, found)

    # Check 6.
    if cursor:
        found.checked.append(f"the graph against the first {cursor.position:,} entries")
        if cursor.position < size:
            found.warnings.append(
                f"the graph is behind: it has taken {cursor.position:,} of the ledger's {size:,} entries, and was "
                "compared only that far; unless something is writing, run `provhouse rebuild --resume`"
            )

    # Check 7.
    if retained.missing:
        _check_retention(stores.settings, retained, found)

    # Check 8.
    if ledger.state.count(erasure_entries.JOBS) or ledger_check.read_erasures().has_unfinished():
        found.warnings.append("an erasure is not finished; unless it is running, run `provhouse erase --resume`")

    # Check 9. Differences from a damaged ledger would say nothing about the columns.
    if graph and all(each.kind in ("graph", "checkpoint") for each in found.problems):
        with interpreter.rare_collections():
            columns_check.check(stores, found)

    found.problems.sort(key=lambda problem: (problem.kind == "graph", problem.position is None, problem.position or 0))
    return found


def _read_checkpoints(against: Against) -> list[_NamedHead]:
    given = [against] if isinstance(against, str | Path | Checkpoint) else against or []
    texts = [signed_note.read(each.note if isinstance(each, Checkpoint) else each, "the checkpoint") for each in given]
    return [_NamedHead(name, Head.parse(text, name)) for text, name in texts]


def _own_checkpoint(stores: Stores, found: Verification) -> list[_NamedHead]:
    try:
        head = checkpoints.latest(stores.ledger)
    except (InputError, ValueError):
        found.add("checkpoint", f"{_OWN} is damaged")
        return []
    return [_NamedHead(_OWN, head)] if head else []


def _graph_cursor(stores: Stores, found: Verification) -> Cursor | None:
    try:
        return stores.projector.cursor()
    except (StoreUnavailableError, ForeignDataError):
        # Neither is damage, and `rebuild` is the remedy for neither.
        raise
    except (StoreError, TypeError) as error:
        found.add("graph", f"the graph cannot be compared with the ledger: {error}")
        return None


def _trusted_keys(stores: Stores, given: PublicKey | None, heads: list[Head], found: Verification) -> keys.Trusted:
    """Start from the first of these: the key given, this machine's key, the signers of the checkpoints given."""
    try:
        links = keys.chain(stores.ledger)
    except StoreUnavailableError:
        raise
    except (StoreError, ValueError) as error:
        found.add("checkpoint", str(error))
        links = []
    if anchor := given or keys.own_key(stores):
        return keys.trusted(links, [anchor])
    listed = [PublicKey.parse(link.key) for link in links]
    if heads:
        return keys.trusted(links, [key for head in heads if (key := head.note.signer(listed))])
    if listed:
        found.warnings.append("signatures were checked with a key from the ledger itself; --key gives one you trust")
    return keys.trusted(links, listed[-1:])


def _read_ledger(
    ledger_check: LedgerCheck, graph_check: GraphCheck | None, size: int, found: Verification, on_progress: OnCount
) -> None:
    for page in ledger_check.pages(size):
        if graph_check:
            graph_check.compare_page(page)
        if on_progress:
            on_progress(found.entries, size)


def _finish_graph_check(
    graph_check: GraphCheck, ledger_check: LedgerCheck, cursor: Cursor, found: Verification
) -> bool:
    """Return whether the comparison counts. Differences from a damaged ledger say nothing about the graph."""
    if ledger_problems := [each for each in found.problems if each.kind not in ("graph", "checkpoint")]:
        found.problems = ledger_problems
        found.warnings.append("the graph was not checked, since the ledger that it is held against is not whole")
        return False
    graph_check.finish(lambda: ledger_check.read_erasures().unsettled_items(cursor.position))
    return True


def _check_checkpoint(
    checkpoint: _NamedHead, origin: str, trusted: keys.Trusted, roots: dict[int, bytes], size: int, found: Verification
) -> None:
    name, head = checkpoint
    found.checked.append(f"the first {head.size:,} entries against {name}")
    if head.origin != origin:
        found.add("checkpoint", f"{name} is of another ledger ({head.origin}) than this one ({origin})")
    elif not head.is_signed(trusted):
        found.add("checkpoint", f"{name} was changed, or no trusted key signed it")
    elif head.size > size:
        message = f"the ledger was cut short: {name} has {head.size} entries, and it ends at {size}"
        found.add("removed", message, size + 1, head.size)
    elif roots.get(head.size) != head.root:
        found.add("checkpoint", f"the first {head.size} entries are not those that {name} was signed for")


def _check_retention(settings: Settings, retained: Retained, found: Verification) -> None:
    """Whoever can edit the graph can also claim that retention emptied it, so the settings must bear that out."""
    last = retained.missing[-1][1]
    keep = settings.section("retention", RetentionOptions).keep
    boundary = times.iso(last, settings.zone) if times.is_in_range(last) else "any time"
    found.checked.append(f"of the events up to {boundary}, only those that the graph retains")
    if not keep or last > times.now() - times.duration(keep):
        found.warnings.append(
            f"the graph lacks events up to {boundary}, which retention.keep does not account for; "
            "`provhouse rebuild` brings them back"
        )
