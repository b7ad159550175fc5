"""The cache on disks that fail, and among several users."""

import errno
import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from harness.answers import assert_mentions
from harness.caches import age, entries, files_in, litter
from harness.faults import fault, faults

IDLE = {
    "op.toml": '[op]\nname = "idle"\n[host]\nsources = ["idle.cc"]\n[functions.idle]',
    "idle.cc": "void idle(op::Call&, const idle_args&) {}",
}


@pytest.fixture
def load(opreg, write_op, sandbox, driver):
    """Loads axpy among these faults, and gives the outcome and the warnings."""
    write_op()

    def run(*rules):
        done = opreg("load", "axpy", "--json", **faults(sandbox, *rules))
        assert driver.loaded()[-1] == "sm_90"
        return done.json["outcome"], done.stderr.splitlines()

    return run


@pytest.mark.parametrize("nfs", [[], [fault("renameat2", errno.EINVAL)]])
def test_the_loser_of_a_race_to_publish_uses_its_own_bytes(load, sandbox, nfs):
    assert load(*nfs, fault("rename", errno.EEXIST, ".entry")) == ("compiled", [])
    assert not entries(sandbox) + litter(sandbox)


@pytest.mark.parametrize("call", ["list", "open", "read"])
@pytest.mark.parametrize("error", [errno.ESTALE, errno.EBUSY])
def test_a_read_that_fails_for_a_moment_still_hits(load, call, error):
    load()
    assert load(fault(call, error, "/entries/", times=4)) == ("cached", [])


@pytest.mark.parametrize("call", ["create", "write", "close", "rename"])
@pytest.mark.parametrize("error", [errno.ESTALE, errno.EBUSY])
def test_a_write_that_fails_for_a_moment_is_kept(load, sandbox, call, error):
    assert load(fault(call, error, ".entry", times=3)) == ("compiled", [])
    assert not litter(sandbox)
    assert load() == ("cached", [])


@pytest.mark.parametrize("nfs", [[], [fault("renameat2", errno.EINVAL)]])
def test_an_entry_that_stays_stale_is_compiled_but_not_rewritten(load, sandbox, nfs):
    load()
    (entry,) = entries(sandbox)
    before = entry.stat()
    outcome, (warning,) = load(*nfs, fault("read", errno.ESTALE, ".entry"))
    assert outcome == "compiled"
    assert_mentions(warning, entry, os.strerror(errno.ESTALE))
    assert (entry.stat().st_ino, entry.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)


def test_an_entry_on_a_bad_block_is_replaced(load, sandbox):
    load()
    (entry,) = entries(sandbox)
    inode = entry.stat().st_ino
    assert load(fault("read", errno.EIO, ".entry"))[0] == "compiled"
    assert entry.stat().st_ino != inode


FULL = [
    *[
        (call, error)
        for call in ("write", "close", "rename")
        for error in (errno.ENOSPC, errno.EDQUOT)
    ],
    ("create", errno.EDQUOT),
    ("mkdir", errno.ENOSPC),
    ("rename", errno.EBUSY),
]


@pytest.mark.parametrize(("call", "error"), FULL)
def test_on_a_full_disk_the_op_runs_and_nothing_is_left(load, sandbox, call, error):
    outcome, (warning,) = load(fault(call, error))
    assert outcome == "compiled"
    assert_mentions(warning, os.strerror(error), "OPREG_CACHE_DIR")
    assert not files_in(sandbox.cache)
    assert load() == ("compiled", [])


def test_nothing_rests_on_a_flush(load):
    assert load(fault("fsync", errno.EDQUOT)) == ("compiled", [])
    assert load() == ("cached", [])


def test_a_read_only_cache_hits_silently_and_misses_with_one_warning(load, opreg, sandbox):
    load()
    age(*files_in(sandbox.cache), days=30)
    writes = ("create", "write", "mkdir", "rename", "unlink", "touch")
    read_only = [fault(call, errno.EROFS) for call in writes]
    assert load(*read_only) == ("cached", [])
    assert len(opreg.json("cache", "list", **faults(sandbox, *read_only))["entries"]) == 1
    refusal = opreg("cache", "clear", status=1, **faults(sandbox, *read_only)).stderr
    assert os.strerror(errno.EROFS) in refusal

    with (sandbox.ops / "axpy/axpy.cu").open("a") as source:
        source.write("// edited")
    outcome, (warning,) = load(*read_only)
    assert outcome == "compiled"
    assert os.strerror(errno.EROFS) in warning


def test_where_memory_cannot_hold_code_it_loads_from_the_cache(opreg, write_op, sandbox):
    write_op("idle", IDLE)
    no_memory = fault("create", errno.EACCES, "/memory/idle")
    for _ in ("written", "damaged"):
        opreg("load", "idle", **faults(sandbox, no_memory))
        (library,) = sandbox.cache.glob("v1/loaded/*.so")
        assert library.read_bytes().startswith(b"\x7fELF")
        library.write_bytes(b"rubbish")


def test_where_nothing_can_hold_code_the_error_says_why_and_cubins_load(
    opreg, write_op, sandbox, driver
):
    write_op()
    write_op("idle", IDLE)
    sandbox.cache.mkdir()
    script = 'mount -t tmpfs -o noexec none "$OPREG_CACHE_DIR" && exec "$@"'
    inside = ("unshare", "--mount", "--map-root-user", "sh", "-c", script, "sh")
    if sandbox.run(*inside, "true", status=None).status != 0:
        pytest.skip("this system allows no private mount")
    no_memory = faults(
        sandbox, *(fault("create", errno.EACCES, f"/memory/{op}") for op in ("idle", "axpy"))
    )
    error = sandbox.run(*inside, opreg.path, "load", "idle", status=1, **no_memory).stderr
    assert_mentions(error, os.strerror(errno.EACCES), "noexec", "OPREG_CACHE_DIR")
    assert sandbox.run(*inside, opreg.path, "load", "axpy", **no_memory).stderr == ""


def under_umask(mask, *command):
    return ("sh", "-c", f'umask {mask} && exec "$@"', "sh", *command)


@pytest.mark.parametrize("mask", ["000", "077"])
@pytest.mark.parametrize(
    ("top", "folders", "files"),
    [(None, 0o700, 0o600), (0o755, 0o755, 0o644), (0o2770, 0o2770, 0o660), (0o1777, 0o755, 0o644)],
)
def test_the_top_folder_decides_who_shares_a_cache_whatever_the_umask(
    opreg, write_op, sandbox, mask, top, folders, files
):
    write_op()
    if top:
        sandbox.cache.mkdir()
        sandbox.cache.chmod(top)
    sandbox.run(*under_umask(mask, opreg.path, "build", "axpy", "--arch", "sm_80"))
    modes = {
        (path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in sandbox.cache.rglob("*")
    }
    assert modes == {(True, folders), (False, files)}


@pytest.mark.parametrize("top", [0o2770, 0o770])
def test_the_members_of_a_group_share_a_cache(opreg, write_op, sandbox, top):
    def as_member(user, *words, **options):
        become = ("setpriv", f"--reuid={user}", f"--regid={user}", "--groups=50000")
        return sandbox.run(*under_umask("077", *become, opreg.path, *words), cwd="/", **options)

    if not shutil.which("setpriv") or as_member(50001, "--version", status=None).status != 0:
        pytest.skip("opreg cannot be run as another user here")
    # Others cannot reach the test's own folder.
    with tempfile.TemporaryDirectory() as name:
        shared = Path(name)
        shutil.copytree(write_op(), shared / "axpy")
        os.chown(shared, -1, 50000)
        shared.chmod(top)
        sandbox.env.update(OPREG_CACHE_DIR=shared, OPREG_PATH=shared, HOME=None)

        def outcomes(user, archs):
            results = as_member(user, "build", "axpy", "--arch", archs, "--json").json["results"]
            return [result["outcome"] for result in results]

        assert outcomes(50001, "sm_80") == ["compiled"]
        assert outcomes(50002, "sm_80,sm_90") == ["cached", "compiled"]
        assert outcomes(50001, "sm_90") == ["cached"]
        assert as_member(50003, "cache", "clear", "--json").json["entries"] == 2
        assert not files_in(shared / "v1")
