"""Settings of the interpreter that suit heavy work. Each holds for all threads while its block runs."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 1_000_000
_TURN_SECONDS = 0.0005


@contextmanager
def rare_collections() -> Iterator[None]:
    """Run the garbage collector less often inside the block.

    Batches and lineages hold many objects and few cycles. Looking for those takes an eighth of the time.
    """
    usual, *older = gc.get_threshold()
    changes = 0 < usual < _OBJECTS_PER_COLLECTION
    if changes:
        gc.set_threshold(_OBJECTS_PER_COLLECTION, *older)
    try:
        yield
    finally:
        if changes:
            gc.set_threshold(usual, *older)


@contextmanager
def quick_turns() -> Iterator[None]:
    """Let a thread that returns from a store have Python's lock soon, so that the store gets its next work."""
    usual = sys.getswitchinterval()
    changes = usual > 2 * _TURN_SECONDS
    if changes:
        sys.setswitchinterval(_TURN_SECONDS)
    try:
        yield
    finally:
        if changes:
            sys.setswitchinterval(usual)
