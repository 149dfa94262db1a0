"""A marker file that tells queries that an import is running, so that they skip catching up the graph."""

import os
import time
from contextlib import suppress
from pathlib import Path

_MARKER = "importing"
_FRESH_SECONDS = 10


def announce(home: Path) -> None:
    """Mark this process as importing. The marker lapses unless this is called again every few seconds."""
    with suppress(OSError):
        with open(home / _MARKER, "a+") as marker:
            marker.seek(0)
            if marker.read() != str(os.getpid()):
                marker.truncate(0)
                marker.write(str(os.getpid()))
        os.utime(home / _MARKER)


def withdraw(home: Path) -> None:
    """Remove the marker, if there is one."""
    with suppress(OSError):
        (home / _MARKER).unlink()


def is_running(home: Path) -> bool:
    """Whether the marker is fresh, and the process that it names is alive."""
    try:
        if abs(time.time() - (home / _MARKER).stat().st_mtime) > _FRESH_SECONDS:
            return False
        process = int((home / _MARKER).read_text())
    except (OSError, ValueError):
        return False
    import psutil

    return psutil.pid_exists(process)
