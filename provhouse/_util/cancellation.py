"""Lets one thread stop the question that another is answering, for example when its client has gone.

The thread that answers runs inside `Cancellation.applied()`. The stores call `check` before each read, and wrap a
call that may take long in `interruptible`. Outside `applied`, both do nothing.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

_current: "ContextVar[Cancellation | None]" = ContextVar("cancellation", default=None)
_NOTHING = nullcontext()


class Cancelled(BaseException):
    """Unwinds a cancelled question. It is no `Exception`, so that nothing takes it for a store's failure."""


class Cancellation:
    """The means to stop one question."""

    def __init__(self) -> None:
        self._is_cancelled = False
        self._interrupts: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def applied(self) -> AbstractContextManager[None]:
        """Make what this thread does inside the block cancellable through this object."""
        return _under(self)

    def cancel(self) -> None:
        """Stop the question, from another thread.

        Call it again until the question has ended: a store ignores an interrupt that comes just before its call.
        """
        with self._lock:
            self._is_cancelled = True
            for interrupt in self._interrupts:
                interrupt()

    def _check(self) -> None:
        if self._is_cancelled:
            raise Cancelled

    @contextmanager
    def _interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._check()
            self._interrupts.append(interrupt)
        try:
            yield
        except Exception as error:
            if self._is_cancelled:
                raise Cancelled from error
            raise
        finally:
            # The lock keeps a late interrupt from reaching a connection that has passed to another question.
            with self._lock:
                self._interrupts.remove(interrupt)


def check() -> None:
    """Raise `Cancelled` if this thread's question was cancelled."""
    if cancellation := _current.get():
        cancellation._check()


def is_possible() -> bool:
    """Whether what this thread is doing can be cancelled."""
    return _current.get() is not None


def interruptible(interrupt: Callable[[], object]) -> AbstractContextManager[None]:
    """On cancellation, another thread calls `interrupt`. The error which that causes inside becomes `Cancelled`."""
    cancellation = _current.get()
    return cancellation._interruptible(interrupt) if cancellation else _NOTHING


def shielded() -> AbstractContextManager[None]:
    """Suspend cancellation inside the block, for work that later questions rely on."""
    return _under(None)


@contextmanager
def _under(cancellation: Cancellation | None) -> Iterator[None]:
    token = _current.set(cancellation)
    try:
        yield
    finally:
        _current.reset(token)
