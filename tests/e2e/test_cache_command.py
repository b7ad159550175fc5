"""`opreg cache`, the size limit, and the stored formats."""

import contextlib
import errno
import shutil
import sqlite3

import pytest
from harness.answers import assert_mentions, built
from harness.caches import age, entries, files_in, litter, outputs_of
from harness.faults import DIE, fault, faults
from harness.ops import AXPY, write_files
from harness.paths import ROOT
from harness.toolkits import install
from harness.waiting import wait_until

DIGEST = "0123456789abcdef" * 2
DRAFT = ".0123456789abcdef.tmp"


@pytest.fixture
def three(opreg, write_op, sandbox):
    """The entries for sm_80, sm_86 and sm_90, last used 30, 20 and 10 days ago."""
    write_op()
    opreg("build", "axpy", "--arch", "sm_80,sm_86,sm_90")
    for entry, days in zip(entries(sandbox), (30, 20, 10), strict=True):
        age(entry, days=days)
    return entries(sandbox)


def targets(opreg, *ops):
    return [entry["target"] for entry in opreg.json("cache", "list", *ops)["entries"]]


def size_of(paths):
    return sum(path.stat().st_size for path in paths)


def test_list_and_stats_tell_what_is_on_disk(opreg, sandbox, three):
    rows = opreg.json("cache", "list")["entries"]
    assert [(row["path"], row["size"], row["used"]) for row in rows] == [
        (str(entry), entry.stat().st_size, int(entry.stat().st_mtime)) for entry in three[::-1]
    ]
    assert_mentions(opreg("cache", "list").stdout, "axpy", "sm_86", "KiB", "20 days ago", "nvrtc")
    assert targets(opreg, "other") == []
    assert opreg.json("cache", "stats") == {
        "folder": str(sandbox.cache),
        "entries": 3,
        "entries_size": size_of(three),
        "size": size_of(files_in(sandbox.cache)),
        "limit": 5 << 30,
    }


@pytest.mark.parametrize("verb", ["list", "stats", "verify", "gc", "clear"])
def test_a_missing_cache_is_empty_and_an_impossible_one_an_error(opreg, sandbox, verb):
    opreg("cache", verb)
    assert not sandbox.cache.exists()
    assert "/dev/null" in opreg("cache", verb, status=1, OPREG_CACHE_DIR="/dev/null").stderr
    assert "HOME" in opreg("cache", verb, status=1, OPREG_CACHE_DIR=None, HOME=None).stderr


def test_bad_usage_points_at_the_right_help(opreg):
    assert "verify" in opreg("cache", status=2).stderr
    assert "see opreg cache gc --help" in opreg("cache", "gc", "--max-size", status=2).stderr


SIZES = {"4096": 4096, "2k": 2048, " 1.5 GiB\r": 3 << 29, "20MB": 20 * 10**6, "None": None}


@pytest.mark.parametrize(("text", "size"), SIZES.items())
def test_sizes_are_read_as_people_write_them(opreg, text, size):
    assert opreg.json("cache", "stats", OPREG_CACHE_SIZE=text)["limit"] == size


@pytest.mark.parametrize("text", ["0", "-1G", "G", "1,5G", "5 gigs", "inf", "nan", "9999999999T"])
def test_a_size_that_makes_no_sense_is_refused(opreg, write_op, text):
    write_op()
    refusal = opreg("build", "axpy", "--arch", "sm_80", status=2, OPREG_CACHE_SIZE=text).stderr
    assert_mentions(refusal, "OPREG_CACHE_SIZE", text)
    assert text in opreg("cache", "gc", f"--max-size={text}", status=2).stderr


def test_verify_removes_what_is_damaged_and_leaves_what_it_cannot_read(opreg, sandbox, three):
    unreadable = faults(sandbox, fault("read", errno.EIO, "/sm_80+"))
    (left,) = opreg.json("cache", "verify", status=1, **unreadable)["faults"]
    assert (left["path"], left["removed"]) == (str(three[0]), False)

    three[0].write_bytes(three[0].read_bytes()[:-1])
    shutil.copy(three[2], three[1])
    assert_mentions(opreg("cache", "verify", status=1).stdout, *three[:2], "checksum", "another")
    assert entries(sandbox) == three[2:]
    assert opreg.json("cache", "verify") == {"sound": 1, "faults": []}


def test_verify_mends_an_index_that_lies(opreg, sandbox, three):
    with contextlib.closing(sqlite3.connect(sandbox.cache / "v1/index.sqlite")) as index, index:
        index.execute("UPDATE entries SET target = 'wrong'")
    opreg("cache", "verify")
    assert targets(opreg) == ["sm_90", "sm_86", "sm_80"]


def test_gc_evicts_the_least_recently_used(opreg, sandbox, driver, three):
    assert opreg.json("cache", "gc")["freed"] == 0
    # This keeps the index a small part of the whole.
    write_files(sandbox.cache, {f"v1/loaded/{DIGEST}.so": bytes(100_000)})
    driver.use("8.0")
    assert opreg.json("load", "axpy")["outcome"] == "cached"
    # Reading, as a backup does, is no use.
    three[1].read_bytes()
    limit = size_of(files_in(sandbox.cache)) - 1
    removal = opreg.json("cache", "gc", "--max-size", limit)
    assert (removal["entries"], removal["left"]) == (1, size_of(files_in(sandbox.cache)))
    assert targets(opreg) == ["sm_80", "sm_90"]


def test_builds_hold_the_cache_to_its_limit(opreg, write_op, sandbox):
    limit = 40_000
    for number in range(12):
        write_op(files={"axpy.cu": f"{AXPY}// {number}"})
        opreg("build", "axpy", "--arch", "sm_80", OPREG_CACHE_SIZE=limit)
        assert size_of(files_in(sandbox.cache)) <= limit
    assert 1 < len(entries(sandbox)) < 12
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "cached"}


def test_the_newest_entry_stays_even_above_the_limit(opreg, three):
    opreg("build", "axpy", "--arch", "sm_89", OPREG_CACHE_SIZE=1)
    assert targets(opreg) == ["sm_89"]


def test_in_a_large_cache_a_build_looks_at_a_part_and_holds_that_to_its_share(
    opreg, write_op, sandbox
):
    name = f"sm_80+{DIGEST[:16]}+{DIGEST}.entry"
    keys = [f"{shard:02x}/{shard:02x}{key:030x}" for shard in range(256) for key in range(7)]
    write_files(sandbox.cache / "v1/entries", {f"{key}/{name}": bytes(100) for key in keys})
    age(*entries(sandbox), days=1)
    write_op()
    opreg("build", "axpy", "--arch", "sm_80", OPREG_CACHE_SIZE=len(keys) * 50)
    assert 0.65 < len(entries(sandbox)) / len(keys) < 0.8


@pytest.mark.parametrize("words", [["clear"], ["gc", "--max-size", "1"]])
def test_all_that_opreg_writes_can_be_removed(opreg, sandbox, three, words):
    ours = [
        f"loaded/{DIGEST}.so",
        f"loaded/{DIGEST}.so{DRAFT}",
        f"sources/{DIGEST}/axpy.cu",
        f"headers/1000/{DIGEST}/cuda/std/array",
        f"headers/1000/{DIGEST}{DRAFT}/cuda_fp16.h",
        f"locks/{DIGEST}.lock",
        f"locks/{DIGEST}.lock.next",
        f"notes/{DIGEST}{DRAFT}",
        f"index.sqlite{DRAFT}",
    ]
    write_files(sandbox.cache / "v1", dict.fromkeys(ours, "bytes"))
    size = size_of(files_in(sandbox.cache))
    removal = opreg.json("cache", *words)
    assert removal == {"entries": 3, "leftovers": 6, "freed": size, "left": 0}
    assert not files_in(sandbox.cache)
    assert not three[0].parent.exists()


def test_nothing_else_is_removed_and_no_link_is_followed(opreg, sandbox, three):
    key = three[0].parent.relative_to(sandbox.cache)
    theirs = ["thesis.tex", "a.tmp", "b.entry", "v1/c.lock", "v1/notes/todo", "v1/loaded/libx.so"]
    theirs += [f"{key}/mine.entry", f"{key}/mine{DRAFT}", "v1/headers/0/mine/a.h"]
    theirs += [f"v2/{key.relative_to('v1')}/{three[0].name}", f"v2/notes/{DIGEST}"]
    write_files(sandbox.cache, dict.fromkeys(theirs, "theirs"))
    victims = [three[0].name, "a.cu", f"ff{DIGEST[2:]}/{three[0].name}", f"{DIGEST}/a.cu"]
    outside = write_files(sandbox.folder / "outside", dict.fromkeys(victims, "theirs"))
    links = [
        "sources",
        f"headers/0/{DIGEST}",
        "headers/1",
        f"{key.parent.relative_to('v1')}/{DIGEST}",
    ]
    links += ["entries/ff" if key.parent.name != "ff" else "entries/fe", f"notes/{DIGEST}"]
    for link in links:
        (sandbox.cache / "v1" / link).symlink_to(outside)
    inner = write_files(sandbox.cache / "v1/headers/0/abcd", {"a.h": ""}) / "link"
    inner.symlink_to(outside)

    before = files_in(outside)
    for words in (["verify"], ["gc", "--max-size", "1"], ["clear"]):
        opreg("cache", *words)
    left = {str(path.relative_to(sandbox.cache)) for path in files_in(sandbox.cache)}
    assert left == {*theirs, *(f"v1/{link}" for link in links)}
    assert files_in(outside) == before


def test_clear_leaves_a_running_build_its_lock_and_headers(opreg, write_op, sandbox, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held():
        build = opreg.start("build", "axpy", "--arch", "sm_80")
        wait_until(wrapped_nvrtc.workers)
        headers = write_files(sandbox.cache / "v1/headers/0" / DIGEST, {"a.h": "text"})
        opreg("cache", "clear")
        assert files_in(sandbox.cache) == {*litter(sandbox), headers / "a.h"}
        assert len(litter(sandbox)) == 1
    outputs_of([build])
    assert targets(opreg) == ["sm_80"]


def test_headers_that_nvrtc_unpacked_are_counted_and_removed(
    opreg, write_op, sandbox, nvrtc_prefix
):
    library = install(nvrtc_prefix("13.5"), sandbox.folder / "bare/lib")
    write_op(files={"axpy.cu": "#include <cuda_fp16.h>\n" + AXPY})
    opreg("build", "axpy", "--arch", "sm_80", OPREG_NVRTC=library)
    assert list(sandbox.cache.rglob("cuda_fp16.h"))
    assert opreg.json("cache", "stats")["size"] == size_of(files_in(sandbox.cache))
    opreg("cache", "clear")
    assert not files_in(sandbox.cache)


def test_gc_removes_what_a_killed_job_left(opreg, write_op, sandbox):
    write_op()
    killed = faults(sandbox, fault("rename", DIE, ".entry"))
    opreg("build", "axpy", "--arch", "sm_80", status=-9, **killed)
    assert sorted(path.suffix for path in litter(sandbox)) == [".lock", ".tmp"]
    # With no lock to tell, only age shows that a file is abandoned.
    no_locks = faults(sandbox, fault("flock", errno.ENOLCK))
    assert opreg.json("cache", "gc", **no_locks)["leftovers"] == 0
    age(litter(sandbox)[0], days=1)
    assert opreg.json("cache", "gc", **no_locks)["leftovers"] == 1
    assert opreg.json("cache", "gc")["leftovers"] == 1
    assert not litter(sandbox) + list(sandbox.cache.glob("v1/entries/*/*"))


def test_the_stored_entry_and_index_of_format_1_are_read(opreg, sandbox):
    shutil.copytree(ROOT / "tests/cache/samples", sandbox.cache)
    (entry,) = entries(sandbox)
    sound = entry.read_bytes()
    # Only the index can tell of an entry that cannot be read.
    entry.write_bytes(b"")
    (from_index,) = opreg.json("cache", "list")["entries"]
    entry.write_bytes(sound)
    assert opreg.json("cache", "verify") == {"sound": 1, "faults": []}
    (from_entry,) = opreg.json("cache", "list")["entries"]
    for row in (from_index, from_entry):
        assert (row["op"], row["target"], row["builder"]) == ("axpy", "sm_80", "nvrtc")
        assert row["size"] == len(sound)


def test_an_index_of_a_later_format_is_left_alone(opreg, sandbox, three):
    path = sandbox.cache / "v1/index.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as index:
        index.executescript("DROP TABLE entries; CREATE TABLE entries (x); PRAGMA user_version = 2")
    before = path.read_bytes()
    opreg("build", "axpy", "--arch", "sm_89")
    assert len(targets(opreg)) == 4
    for verb in ("verify", "gc", "clear"):
        opreg("cache", verb)
    assert path.read_bytes() == before
