"""File calls that fail, in a test's own folder."""

from .paths import BUILD

PRETEND = 0  # the call does nothing, and says that it succeeded
DIE = -1  # the process is killed in place of the call


def fault(call, error, path="/cache", *, after=0, times=10**9):
    """A rule for the calls whose path, below the test's folder, has `path` in it.

    The calls are open, create, read, write, fsync, close, flock, mkdir, unlink, touch, list and
    rename, or any of them; renameat2 is that form of rename alone. Each process counts for itself.
    """
    return f"{call} {path} {error} {after} {times}"


def faults(sandbox, *rules):
    """The variables that make a command meet these faults."""
    return {
        "LD_PRELOAD": BUILD / "tests/file-faults.so",
        "TEST_FAULTS_FOLDER": sandbox.folder,
        "TEST_FAULTS": " ".join(rules),
        "ASAN_OPTIONS": sandbox.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
