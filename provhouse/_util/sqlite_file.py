"""The files of an SQLite database: creating them privately, and noticing when they were replaced."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from provhouse._util.atomic_files import make_private, private_opener

FileIdentity = tuple[int, int]
"""The device and inode of a file. No other file can have these numbers while this one is open."""


def identity(path: Path) -> list[FileIdentity | None]:
    """The identities of the database and of its write-ahead log, with `None` for one that is missing."""
    found: list[FileIdentity | None] = []
    database = str(path)
    for name in (database, f"{database}-wal"):
        try:
            status = os.stat(name)
        except (FileNotFoundError, NotADirectoryError):
            found.append(None)
        else:
            found.append((status.st_dev, status.st_ino))
    return found


def log_bytes(path: Path) -> int:
    """The size of the write-ahead log."""
    try:
        return os.stat(f"{path}-wal").st_size
    except FileNotFoundError:
        return 0


def protect(path: Path) -> None:
    """Make the files that exist private. SQLite gives those that it makes later the mode of the database."""
    for suffix in ("", "-wal", "-shm", "-journal"):
        make_private(Path(f"{path}{suffix}"))


def prepare(path: Path) -> None:
    """Before connecting: see that the database exists, if only as an empty file, and is private."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _alone_in(path.parent):
        if not path.exists():
            # A process that still has a deleted database open would share its log and index with the new one.
            for suffix in ("-wal", "-shm"):
                with suppress(OSError):
                    os.unlink(f"{path}{suffix}")
            open(path, "ab", opener=private_opener).close()
    protect(path)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Lock the folder. That also keeps other threads from connecting early.

    It matters because closing a file drops all of a process's locks on it.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            # Some network file systems cannot lock a folder.
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                # Closing alone would not unlock it if a forked child holds the descriptor too.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
        yield
