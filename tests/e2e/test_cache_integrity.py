"""The cache under crowds, kills, damage and odd permissions."""

import re
import shutil
import stat

import pytest
from harness.answers import assert_mentions
from harness.ops import AXPY
from harness.waiting import wait_until


def entries(sandbox):
    return sorted(sandbox.cache.rglob("*.entry"))


def stamps(folder):
    return {path: path.stat().st_ctime_ns for path in [folder, *folder.rglob("*")]}


def test_a_hit_starts_no_process_opens_no_compiler_and_writes_nothing(opreg, sandbox, driver):
    opreg("build", "fused_adam")
    before = stamps(sandbox.cache)
    # The dynamic loader names each program that starts, and each library that it opens.
    done = opreg("load", "fused_adam", "--json", LD_DEBUG="files")
    assert done.json["outcome"] == "cached"
    assert len(re.findall("transferring control", done.stderr)) == 1
    assert not re.findall("libnvrtc|libLLVM|libclang", done.stderr)
    assert stamps(sandbox.cache) == before


def test_a_crowd_on_a_cold_cache_compiles_once(opreg, write_op, sandbox, driver, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held():
        crowd = [opreg.start("load", "axpy") for _ in range(16)]
        wait_until(lambda: len(driver.calls("cuInit")) >= 16 and wrapped_nvrtc.workers())
    assert [each.communicate()[1] for each in crowd] == [""] * 16
    assert driver.loaded() == ["sm_90"] * 16
    assert len(wrapped_nvrtc.workers()) == 1
    (entry,) = entries(sandbox)
    assert list(entry.parent.iterdir()) == [entry]


def test_each_of_a_crowd_gets_the_compile_error(opreg, write_op, driver, wrapped_nvrtc):
    write_op(files={"axpy.cu": "\n__device__ int n = typo;"})
    with wrapped_nvrtc.held():
        crowd = [opreg.start("load", "axpy") for _ in range(4)]
        wait_until(lambda: len(driver.calls("cuInit")) >= 4 and wrapped_nvrtc.workers())
    for each in crowd:
        assert_mentions(each.communicate()[1], "axpy.cu(2)", '"typo" is undefined')
        assert each.returncode == 1


def test_a_killed_build_holds_nobody_up(opreg, write_op, driver, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held(), opreg.start("load", "axpy") as victim:
        wait_until(wrapped_nvrtc.workers)
        waiter = opreg.start("load", "axpy", OPREG_LOCK_TIMEOUT=3600)
        wait_until(lambda: len(driver.calls("cuInit")) == 2)
        victim.kill()
        wait_until(lambda: len(wrapped_nvrtc.workers()) == 2)
    assert "compiled" in waiter.communicate()[0]
    assert opreg.json("load", "axpy")["outcome"] == "cached"


def test_a_wait_is_bounded_and_names_the_holder(opreg, write_op, driver, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held():
        holder = opreg.start("load", "axpy")
        wait_until(wrapped_nvrtc.workers)
        waiter = opreg.start("load", "axpy", OPREG_LOCK_TIMEOUT=1)
        wait_until(lambda: len(wrapped_nvrtc.workers()) == 2)
    assert f"process {holder.pid} " in waiter.communicate()[1]
    holder.communicate()
    assert (holder.returncode, waiter.returncode) == (0, 0)


def test_a_broken_op_fails_each_time_and_loads_once_mended(write_op, driver, steps):
    write_op(files={"axpy.cu": "nonsense", "mended.cu": AXPY})
    mend = "move ops/axpy/mended.cu ops/axpy/axpy.cu"
    answers = steps(*["launch axpy"] * 3, mend, "launch axpy")
    assert [answer[:7] for answer in answers] == ["error 1"] * 3 + ["ok"] * 2
    assert len(driver.calls("cuLaunchKernel")) == len(driver.loaded()) == 1


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "lengthened": lambda data: data + b"\n",
    "bit in the label": lambda data: flipped(data, 60),
    "bit in the image": lambda data: flipped(data, len(data) - 500),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_entry_is_rebuilt_with_one_warning(opreg, write_op, sandbox, driver, damage):
    write_op()
    opreg("build", "axpy")
    (entry,) = entries(sandbox)
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    done = opreg("load", "axpy", "--json")
    assert done.json["outcome"] == "compiled"
    (warning,) = done.stderr.splitlines()
    assert_mentions(warning, "warning", entry)
    assert driver.loaded() == ["sm_90"]
    assert entry.read_bytes() == sound


@pytest.mark.parametrize("other", [["other", "--arch", "sm_90"], ["axpy", "--arch", "sm_80"]])
def test_an_entry_under_anothers_name_is_never_loaded(opreg, write_op, sandbox, driver, other):
    write_op()
    write_op("other")
    opreg("build", "axpy")
    (own,) = entries(sandbox)
    opreg("build", *other)
    (foreign,) = set(entries(sandbox)) - {own}
    shutil.copy(foreign, own)
    assert "warning" in opreg("load", "axpy", OPREG_JIT="off", status=3).stderr
    assert driver.loaded() == []


@pytest.mark.parametrize("damage", ["emptied", "cut", "zeroed"])
def test_only_the_entries_matter(opreg, write_op, sandbox, driver, damage):
    write_op()
    opreg("build", "axpy")
    others = [
        path for path in sandbox.cache.rglob("*") if path.is_file() and path.suffix != ".entry"
    ]
    assert "index.sqlite" in [path.name for path in others]
    for path in others:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert opreg.json("load", "axpy")["outcome"] == "cached"
    assert [build["target"] for build in opreg.json("info", "axpy")["builds"]] == ["sm_90"]


def test_notes_that_this_release_cannot_read_are_made_anew(opreg, write_op, sandbox, driver):
    write_op()
    opreg("build", "axpy")
    notes = list(sandbox.cache.glob("*/notes/*"))
    assert notes
    for note in notes:
        # A whole note with nothing in it: this is the XXH3-128 of no bytes.
        note.write_text("99aa06d3014798d86001c324468d497f")
    assert opreg.json("load", "axpy")["outcome"] == "cached"


def test_the_index_follows_the_files(opreg, write_op, sandbox):
    write_op()
    opreg("build", "axpy", "--arch", "sm_80,sm_90")
    entries(sandbox)[0].unlink()
    moved = sandbox.cache.rename(sandbox.folder / "moved")
    (build,) = opreg.json("info", "axpy", OPREG_CACHE_DIR=moved)["builds"]
    assert build["target"] == "sm_90"


@pytest.mark.parametrize(
    ("xdg", "place"), [(None, ".cache"), ("relative", ".cache"), ("{}/xdg", "xdg")]
)
def test_the_default_cache_is_private(opreg, write_op, sandbox, xdg, place):
    write_op()
    sandbox.env.update(OPREG_CACHE_DIR=None, XDG_CACHE_HOME=xdg and xdg.format(sandbox.home))
    cache = sandbox.home / place / "opreg"
    for _ in ("new", "opened by someone"):
        opreg("build", "axpy", "--arch", "sm_80")
        assert stat.S_IMODE(cache.stat().st_mode) == 0o700
        assert len(list(cache.rglob("*.entry"))) == 1
        cache.chmod(0o777)


def test_the_chosen_cache_needs_no_home(opreg, write_op, sandbox, driver):
    write_op()
    assert opreg("load", "axpy", HOME=None, XDG_CACHE_HOME=sandbox.home).stderr == ""
    assert len(entries(sandbox)) == 1
    assert not list(sandbox.home.iterdir())


# Not even root can make a folder below a device.
NO_CACHE = [
    {"HOME": None, "OPREG_CACHE_DIR": None},
    {"HOME": "/dev/null", "OPREG_CACHE_DIR": None},
    {"OPREG_CACHE_DIR": "/dev/null/cache"},
]


@pytest.mark.parametrize("settings", NO_CACHE)
def test_with_nowhere_to_write_a_load_warns_and_a_build_fails(opreg, write_op, driver, settings):
    write_op()
    (warning,) = opreg("load", "axpy", **settings).stderr.splitlines()
    assert "OPREG_CACHE_DIR" in warning
    assert driver.loaded() == ["sm_90"]
    assert "OPREG_CACHE_DIR" in opreg("build", "axpy", status=1, **settings).stderr
