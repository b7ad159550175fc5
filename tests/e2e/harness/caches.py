"""Looking into a cache's folder."""

import os
import time


def entries(sandbox):
    return sorted(sandbox.cache.rglob("*.entry"))


def litter(sandbox):
    """Drafts and locks, of which there are none while nothing runs."""
    return [path for path in sandbox.cache.rglob("*") if path.suffix in (".tmp", ".lock", ".next")]


def files_in(folder):
    return {path for path in folder.rglob("*") if not path.is_dir() or path.is_symlink()}


def age(*paths, days):
    then = time.time() - days * 86400
    for path in paths:
        os.utime(path, (then, then))


def outputs_of(crowd):
    """Waits for processes that must all succeed, and gives what each printed and warned of."""
    __tracebackhide__ = True
    outputs = [each.communicate() for each in crowd]
    assert [each.returncode for each in crowd] == [0] * len(crowd), outputs
    return outputs
