"""`opreg explain` and OPREG_LOG: what is chosen, what is refused, and what changed."""

import pytest
from harness.answers import assert_mentions
from harness.ops import AXPY, write_files

FILES = {"axpy.cu": "#include <a.h>\n#include <b.h>\n" + AXPY, "last/a.h": "", "last/b.h": ""}
FOLDERS = 'include_dirs = ["first", "last"]\n'


def said(opreg, topic, *arguments, **options):
    (part,) = opreg.json("explain", "axpy", *arguments, **options)["parts"]
    return [step["text"] for step in part["steps"] if step["topic"] == topic]


def test_it_names_the_target_and_each_refused_candidate(opreg, write_op, driver, wrapped_nvrtc):
    write_op()
    opreg("build", "axpy", "--arch", "sm_80,compute_80,sm_100a")
    (target,) = said(opreg, "target")
    assert_mentions(target, "sm_90 cubin", wrapped_nvrtc.library)
    refused = dict(line.split(": ", 1) for line in said(opreg, "refused"))
    assert "major version" in refused["sm_80 cubin"]
    assert "exactly 10.0" in refused["sm_100a cubin"]
    assert "sm_90" in refused["compute_80 PTX"]
    assert said(opreg, "result") == ["a load would compile sm_90 cubin"]
    assert len(wrapped_nvrtc.workers()) == 3
    assert driver.loaded() == []


def test_it_says_why_a_toolkit_was_passed_over(opreg, write_op, driver, nvrtc_prefix):
    write_op()
    driver.use("9.0", version="12.4")
    both = f"{nvrtc_prefix('13.0')}:{nvrtc_prefix('12.4')}"
    assert_mentions(said(opreg, "toolkit", PYTHONPATH=both)[0], "NVRTC 13.0", "CUDA 12.4")


def test_it_lists_exactly_what_changed(opreg, write_op, driver):
    folder = write_op(files=FILES | {"first/other.h": ""}, cuda=FOLDERS)
    assert said(opreg, "changed") == ["the cache holds no earlier build"]
    opreg("build", "axpy")
    assert said(opreg, "changed") == []
    write_op(files=FILES, cuda=FOLDERS + "defines = { BLOCK = 64 }")
    write_files(folder, {"axpy.cu": AXPY, "first/a.h": "", "last/b.h": "// edited"})
    assert sorted(said(opreg, "changed")) == [
        "axpy.cu has changed",
        "defines: was nothing, is BLOCK=64",
        "first/a.h has appeared",
        "last/b.h has changed",
    ]


def test_it_tells_of_a_new_gpu_and_a_new_toolkit(opreg, write_op, driver, nvrtc_prefix):
    write_op()
    opreg("build", "axpy", "--arch", "sm_80", OPREG_NVRTC=nvrtc_prefix("12.4"))
    target, compiler = said(opreg, "changed", OPREG_NVRTC=nvrtc_prefix("13.0"))
    assert target == "target: was sm_80, is sm_90"
    assert_mentions(compiler, "was NVRTC 12.4", "is NVRTC 13.0")


def test_it_explains_a_refusal_and_still_succeeds(opreg, write_op, driver):
    write_op()
    (part,) = opreg.json("explain", "axpy", OPREG_JIT="off")["parts"]
    assert not part["loads"]
    assert_mentions(opreg("explain", "axpy", OPREG_JIT="off").stdout, "refused", "OPREG_JIT=off")


def test_it_covers_each_gpu_and_the_host_code(opreg, driver):
    driver.use("8.0", "9.0")
    parts = opreg.json("explain", "fused_adam")["parts"]
    assert [(part["part"], part["loads"]) for part in parts] == [("cuda", True)] * 2 + [
        ("host", True)
    ]


def test_it_needs_no_gpu_for_a_named_arch(opreg, write_op):
    write_op()
    assert "--arch" in said(opreg, "result")[0]
    assert said(opreg, "result", "--arch", "9.0a") == ["a load would compile sm_90a cubin"]


def test_the_log_gives_the_same_from_inside_a_load(opreg, write_op, driver):
    folder = write_op(files=FILES, cuda=FOLDERS)
    opreg("build", "axpy", "--arch", "sm_80,sm_90")
    write_files(folder, {"last/b.h": "// edited"})
    (part,) = opreg.json("explain", "axpy")["parts"]
    expected = [step["text"] for step in part["steps"] if step["topic"] != "result"]
    assert "last/b.h has changed" in expected
    done = opreg("load", "axpy", "--json", OPREG_LOG="debug")
    assert_mentions(done.stderr, *expected, "compiling sm_90")
    assert done.json["outcome"] == "compiled"


@pytest.mark.parametrize("setting", [None, "", "0", "OFF"])
def test_a_load_is_silent_without_the_log(opreg, setting):
    assert opreg("load", "fused_adam", OPREG_LOG=setting).stderr == ""
