"""What rebuilds an op and what does not."""

import os
import shutil

import pytest
from harness.ops import AXPY, write_files
from harness.toolkits import WrappedNvrtc, install
from harness.waiting import wait_until


@pytest.fixture
def load(opreg, driver):
    return lambda **options: opreg.json("load", "axpy", **options)["outcome"]


def edit_unseen(path):
    """Changes a 1 to a 2, and keeps the file's inode, size and time."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


WITH_HEADERS = {
    "axpy.cu": '// 1\n#include "sub/outer.h"\n#include <angle.h>\n#include CHOSEN\n' + AXPY,
    "sub/outer.h": '#include "nested.h"',
    "sub/nested.h": "// 1",
    "include/angle.h": "// 1",
    "chosen.h": "// 1",
    "forced.h": "// 1",
    "unused.h": "// 1",
}
THEIR_SETTINGS = """
    include_dirs = ["include"]
    defines = { CHOSEN = '"chosen.h"' }
    options = ["--pre-include=forced.h"]
"""


def test_any_file_that_was_read_rebuilds_though_size_and_time_stay(nvrtc, write_op, load):
    folder = write_op(files=WITH_HEADERS, cuda=THEIR_SETTINGS)
    load()
    for name in ["axpy.cu", "sub/nested.h", "include/angle.h", "chosen.h", "forced.h"]:
        edit_unseen(folder / name)
        assert (name, load(), load()) == (name, "compiled", "cached")


def test_unrelated_files_and_times_do_not_rebuild(nvrtc, write_op, load):
    folder = write_op(files=WITH_HEADERS, cuda=THEIR_SETTINGS)
    load()
    write_files(folder, WITH_HEADERS | {"unused.h": "#error", "include/new.h": "", "notes.md": ""})
    assert load() == "cached"


def test_undoing_an_edit_finds_the_earlier_build(write_op, load):
    for text, outcome in [("// 1", "compiled"), ("// 2", "compiled"), ("// 1", "cached")]:
        write_op(files={"axpy.cu": '#include "a.h"\n' + AXPY, "a.h": text})
        assert load() == outcome


def test_each_setting_rebuilds(write_op, load):
    for setting in [
        "",
        'options = ["--use_fast_math"]',
        "defines = { A = 1 }",
        "defines = { A = 1.0 }",
        'include_dirs = ["a", "b"]',
        'include_dirs = ["b", "a"]',
    ]:
        write_op(cuda=setting)
        assert (setting, load()) == (setting, "compiled")


@pytest.mark.parametrize(
    "shadow", ["lib/a.h", "first/lib/a.h", "unborn/lib/a.h", "first/builtin_types.h"]
)
def test_a_new_header_that_shadows_another_rebuilds(nvrtc, opreg, write_op, load, shadow):
    source = '#include "lib/a.h"\n#include <builtin_types.h>\n' + AXPY
    files = {"axpy.cu": source, "first/lib/b.h": "", "last/lib/a.h": ""}
    folder = write_op(files=files, cuda='include_dirs = ["unborn", "first", "last"]')
    load()
    write_files(folder, {shadow: "#error shadowed"})
    assert "shadowed" in opreg("load", "axpy", status=1).stderr


@pytest.mark.parametrize("name", ['"tuning.h"', "<tuning.h>"])
def test_has_include_follows_the_disk(nvrtc, opreg, write_op, load, name):
    def probe(condition):
        source = f"#if {condition}__has_include({name})\n#error probed\n#endif\n" + AXPY
        return write_op(files={"axpy.cu": source}, cuda='include_dirs = ["."]') / "tuning.h"

    header = probe("")
    load()
    header.touch()
    assert "probed" in opreg("load", "axpy", status=1).stderr
    probe("!")
    load()
    header.unlink()
    assert "probed" in opreg("load", "axpy", status=1).stderr


SHARING = {
    "axpy.cu": '#include "own.h"\n#include "../common/a.h"\n#include <b.h>\n' + AXPY,
    "own.h": "// 1",
    "../common/a.h": "// 1",
    "../common/include/b.h": "// 1",
}


@pytest.fixture
def sharing_op(write_op):
    return write_op(files=SHARING, cuda='include_dirs = ["../common/include"]')


def test_a_moved_op_does_not_rebuild(nvrtc, sharing_op, sandbox, load):
    load()
    elsewhere = sandbox.ops.rename(sandbox.home / "deeper and elsewhere")
    assert load(OPREG_PATH=elsewhere) == "cached"


def test_a_copied_op_answers_to_its_own_headers(nvrtc, sharing_op, sandbox, load):
    load()
    copy = shutil.copytree(sandbox.ops, sandbox.folder / "copy")
    assert load(OPREG_PATH=copy) == "cached"
    for name in ["axpy/own.h", "common/a.h", "common/include/b.h"]:
        edit_unseen(copy / name)
        assert (name, load(OPREG_PATH=copy), load()) == (name, "compiled", "cached")


def test_a_linked_op_answers_to_the_headers_beside_its_real_folder(
    nvrtc, sharing_op, sandbox, load
):
    links = write_files(sandbox.folder / "links", {"common/a.h": "#error"})
    (links / "axpy").symlink_to(sharing_op)
    assert (load(OPREG_PATH=links), load(OPREG_PATH=links), load()) == (
        "compiled",
        "cached",
        "cached",
    )
    edit_unseen(sandbox.ops / "common/a.h")
    assert load(OPREG_PATH=links) == "compiled"


def test_a_link_that_is_pointed_elsewhere_rebuilds(nvrtc, write_op, sandbox, load):
    link = write_op(files={"axpy.cu": '#include "lib/a.h"\n' + AXPY}) / "lib"
    for release in "12":
        files = {"include/a.h": '#include "../version.h"', "version.h": f"// {release}"}
        link.unlink(missing_ok=True)
        link.symlink_to(write_files(sandbox.folder / release, files) / "include")
        assert (load(), load()) == ("compiled", "cached")


@pytest.mark.parametrize(
    ("include", "setting"),
    [('"{}/a.h"', ""), ("<a.h>", 'include_dirs = ["{}"]'), ("<a.h>", 'options = ["-I{}"]')],
)
def test_a_header_named_by_absolute_path_stays_there(
    nvrtc, write_op, sandbox, load, include, setting
):
    fixed = write_files(sandbox.ops / "fixed", {"a.h": "// 1"})
    source = f"#include {include.format(fixed)}\n{AXPY}"
    write_op(files={"axpy.cu": source}, cuda=setting.format(fixed))
    load()
    copy = shutil.copytree(sandbox.ops, sandbox.folder / "copy")
    edit_unseen(fixed / "a.h")
    assert load(OPREG_PATH=copy) == "compiled"
    shutil.rmtree(copy / "fixed")
    assert load(OPREG_PATH=copy) == "cached"


@pytest.mark.parametrize("name", ["axpy.cu", "a.h"])
@pytest.mark.parametrize("moment", ["start", "end"])
def test_an_entry_describes_the_bytes_that_were_compiled(
    opreg, write_op, load, wrapped_nvrtc, name, moment
):
    files = {"axpy.cu": '// 1\n#include "a.h"\n' + AXPY, "a.h": "// 1"}
    folder = write_op(files=files)
    with wrapped_nvrtc.held(moment):
        build = opreg.start("build", "axpy")
        wait_until(lambda: wrapped_nvrtc.workers(moment))
        edit_unseen(folder / name)
    build.communicate()
    edit_was_compiled = (name, moment) == ("a.h", "start")
    opreg("load", "axpy", OPREG_JIT="off", status=0 if edit_was_compiled else 3)
    write_op(files=files)
    assert load() == ("compiled" if edit_was_compiled else "cached")


def test_toolkits_that_share_a_cache_keep_their_own_entries(write_op, sandbox, nvrtc_prefix, load):
    write_op()
    patched = [WrappedNvrtc(sandbox.folder / name, nvrtc_prefix("13.0"), "13.0") for name in "ab"]
    toolkits = [nvrtc_prefix("12.4"), nvrtc_prefix("13.0"), *(each.library for each in patched)]
    assert [load(OPREG_NVRTC=toolkit) for toolkit in toolkits] == ["compiled"] * 4
    assert [load(OPREG_NVRTC=toolkit) for toolkit in toolkits] == ["cached"] * 4


def test_a_toolkit_upgraded_in_place_rebuilds(write_op, sandbox, nvrtc_prefix, wrapped_nvrtc, load):
    write_op()
    load()
    newer = WrappedNvrtc(sandbox.folder / "newer", nvrtc_prefix("13.0"), "13.0")
    newer.library.replace(wrapped_nvrtc.library)
    assert (load(), load()) == ("compiled", "cached")
    write_files(wrapped_nvrtc.folder, {"include/cuda_fp16.h": "// A package of headers"})
    assert (load(), load()) == ("compiled", "cached")


def test_a_library_in_the_toolkits_include_folder_is_followed(
    write_op, sandbox, nvrtc_prefix, load
):
    prefix = sandbox.folder / "conda"
    sandbox.env["OPREG_NVRTC"] = install(nvrtc_prefix("13.0"), prefix / "lib", prefix / "include")
    write_files(prefix, {"include/library/a.h": "// 1"})
    write_op(files={"axpy.cu": "#include <library/a.h>\n" + AXPY})
    assert (load(), load()) == ("compiled", "cached")
    edit_unseen(prefix / "include/library/a.h")
    assert load() == "compiled"


def test_the_key_is_the_same_in_any_process(write_op, sandbox, load):
    write_op(files=WITH_HEADERS, cuda=THEIR_SETTINGS)
    other = sandbox.folder / "other"
    load()
    load(OPREG_CACHE_DIR=other, cwd="/", LC_ALL="tr_TR.UTF-8", TZ="Asia/Tokyo", HOME="/absent")

    def entries(cache):
        return {path.relative_to(cache): path.read_bytes() for path in cache.rglob("*.entry")}

    assert len(entries(other)) == 1
    assert entries(other) == entries(sandbox.cache)


def test_two_cpus_that_share_a_cache_get_no_code_above_their_level(opreg, write_op, sandbox):
    manifest = '[op]\nname = "host"\n[host]\nsources = ["f.cc"]\n[functions.f]'
    write_op("host", {"op.toml": manifest, "f.cc": "void f(op::Call&, const f_args&) {}"})
    opreg("build", "host", "--arch", "x86-64-v3")
    sandbox.env["OPREG_CPU_LEVEL"] = "x86-64-v2"
    assert "x86-64-v3" in opreg("load", "host", OPREG_JIT="off", status=3).stderr
    assert opreg.json("load", "host")["target"] == "x86-64-v2"
