"""Waiting for other processes to reach some point."""

import contextlib
import time
from pathlib import Path


def wait_until(condition, seconds=120):
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.005)


def is_alive(pid):
    try:
        return not Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return False


def open_locks(process):
    # A descriptor may be closed while its link is read.
    with contextlib.suppress(FileNotFoundError):
        files = [each.readlink() for each in Path(f"/proc/{process.pid}/fd").iterdir()]
        return [each for each in files if each.suffix == ".lock"]
    return []
