"""Child processes: run one of our modules in a new interpreter, and exchange pickled messages with it.

The parent makes a `Child`, and the module calls `parent_channel`. `multiprocessing.Process` is not used, since it
would either fork or import the user's `__main__` again. A child learns from an `EOFError` that its parent is gone.
"""

import io
import multiprocessing.connection
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

_READY = "ready"
_BACKGROUND_NICENESS = 5
"""Where cores are short, the parent goes first, and the child still gets a quarter of a core that they share."""

if sys.platform == "win32":
    _Connection = multiprocessing.connection.PipeConnection

    def _spawn(module: str, handle: int, stderr: int | None, own_group: bool) -> "subprocess.Popen[bytes]":
        os.set_handle_inheritable(handle, True)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(handle)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}),
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP if own_group else 0,
        )

    def _inherited_handle() -> int:
        return int(sys.argv[1])

    def _for_parent(connection: Any) -> Any:
        return connection

else:

    class _Connection(multiprocessing.connection.Connection):
        """Reads a message in one system call. After each call, a thread has to wait for the interpreter's lock."""

        def _recv(self, size: int) -> Any:
            data = _read_all(self.fileno(), size)
            if len(data) < size:
                data += super()._recv(size - len(data)).getvalue()  # type: ignore[misc]
            return io.BytesIO(data)

    def _read_all(descriptor: int, size: int) -> bytes:
        end = socket.socket(fileno=descriptor)
        try:
            if end.gettimeout() is not None:
                end.setblocking(True)
            return end.recv(size, socket.MSG_WAITALL)
        finally:
            end.detach()

    def _spawn(module: str, handle: int, stderr: int | None, own_group: bool) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=handle,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            process_group=0 if own_group else None,
        )

    def _inherited_handle() -> int:
        return os.dup(0)

    def _for_parent(connection: Any) -> Any:
        with connection:
            return _Connection(os.dup(connection.fileno()))


class Channel:
    """One end of a connection that only the two processes hold. Once the other has gone, it raises `EOFError`."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def send(self, message: object) -> None:
        """Send anything that can be pickled. This waits while the other side is not reading."""
        # A `PickleBuffer` in the message follows it as it is, and so is not copied on either side.
        buffers: list[pickle.PickleBuffer] = []
        data = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
        try:
            for each in (data, *(buffer.raw() for buffer in buffers)):
                self._connection.send_bytes(each)
        except OSError as error:
            raise EOFError("the other process has ended") from error

    def receive(self) -> Any:
        """Wait for the next message."""
        return pickle.loads(self._receive_bytes(), buffers=iter(self._receive_bytes, None))

    def has_message(self, seconds: float | None) -> bool:
        """Wait up to this long, or with `None` for ever, until `receive` has a message or the end to report."""
        try:
            return bool(self._connection.poll(seconds))
        except OSError:
            return True

    def _receive_bytes(self) -> Any:
        try:
            return self._connection.recv_bytes()
        except OSError as error:
            raise EOFError("the other process has ended") from error


class Child(Channel):
    """A running `python -m module`, and the channel to it. Leaving its `with` block kills it.

    `stderr` is as for `subprocess.Popen`. In a process group of its own, the child does not get the user's Ctrl-C,
    and the parent decides how it ends. Raises `OSError` if it cannot be started.
    """

    def __init__(self, module: str, *, stderr: int | None = None, own_group: bool = True) -> None:
        ours, theirs = multiprocessing.connection.Pipe()
        with theirs:
            self.process = _spawn(module, theirs.fileno(), stderr, own_group)
        super().__init__(_for_parent(ours))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.finish()

    def finish(self) -> None:
        """Close the channel, and wait until the child has dealt with what was sent and has ended."""
        self._connection.close()
        self.process.wait()


def parent_channel() -> Channel:
    """In the child: the channel to its parent."""
    return Channel(_Connection(_inherited_handle()))


def run_in_background() -> None:
    """In a child that stores what its parent hands over: give way to the parent, and end only after it."""
    # A supervisor may signal every process of a service at once.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(_BACKGROUND_NICENESS)


@contextmanager
def started(module: str, task: object) -> Iterator[Child | None]:
    """Hand a task to a module that calls `from_parent`, to use a second core. `None` means: do the work here.

    That is so with one core, if the child cannot start or load the task, and on Windows, which has no signal that
    asks a child to stop early.
    """
    worker = None
    if os.name == "posix" and (os.cpu_count() or 1) > 1:
        with suppress(OSError, TypeError):
            worker = Child(module, stderr=subprocess.DEVNULL)
    if worker is None:
        yield None
        return
    with worker:
        yield worker if _takes(worker, task) else None


def _takes(channel: Channel, task: object) -> bool:
    try:
        channel.send(task)
        return bool(channel.receive() == _READY)
    except (EOFError, pickle.PicklingError, TypeError, AttributeError):
        return False


def from_parent() -> tuple[Channel, Any]:
    """In a child of `started`: the channel, and the task."""
    channel = parent_channel()
    task = channel.receive()
    channel.send(_READY)
    return channel, task
