"""Finding ops, and reading their manifests as people write them."""

import codecs

import pytest
from harness import ops
from harness.answers import assert_mentions, built, status_of
from harness.ops import AXPY, MANIFEST


def folder_of(opreg, name="axpy", **options):
    return opreg.json("info", name, **options)["folder"]


def test_the_first_folder_on_the_path_wins(opreg, sandbox):
    first, second = (ops.write_op(sandbox.folder / name) for name in ("first", "second one"))
    assert folder_of(opreg, OPREG_PATH=f"/absent::{first.parent}/:{second.parent}") == str(first)
    assert folder_of(opreg, OPREG_PATH="second one:first") == str(second)
    names = [op["name"] for op in opreg.json("report", OPREG_PATH="first:second one")["ops"]]
    assert names.count("axpy") == 1


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(opreg, sandbox, nvrtc_prefix):
    ops.write_op(sandbox.home / "mine")
    (sandbox.home / "nvidia").symlink_to(nvrtc_prefix("13.0") / "nvidia")
    sandbox.env.update(OPREG_PATH="/absent:~/mine", OPREG_CACHE_DIR="~/kept", OPREG_NVRTC="~")
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "compiled"}
    assert list(sandbox.home.glob("kept/**/*.entry"))
    assert "HOME" in opreg("info", "axpy", HOME=None, status=2).stderr


def test_an_op_on_the_path_shadows_a_shipped_one_even_when_broken(opreg, write_op):
    folder = write_op("fused_adam")
    assert folder_of(opreg, "fused_adam") == str(folder)
    (folder / "op.toml").write_text("[")
    assert str(folder) in opreg("load", "fused_adam", status=2).stderr


@pytest.mark.parametrize("path", [None, "", ":", "/absent:"])
def test_the_working_directory_is_not_searched_unasked(opreg, write_op, sandbox, path):
    write_op()
    assert "./axpy" in opreg("info", "axpy", cwd=sandbox.ops, OPREG_PATH=path, status=2).stderr


def test_an_op_can_be_named_by_its_path(opreg, write_op, sandbox):
    folder = write_op().rename(sandbox.folder / "any name")
    for name in [folder, "./any name", "any name/", "any name/op.toml"]:
        assert folder_of(opreg, name) == str(folder)
    assert folder_of(opreg, ".", cwd=folder) == str(folder)


def test_an_unknown_op_comes_with_the_likely_slip(opreg, write_op, sandbox):
    folder = write_op()
    assert f"use {sandbox.ops}" in opreg("info", "axpy", OPREG_PATH=folder, status=2).stderr
    folder.rename(sandbox.ops / "axpy-main")
    assert_mentions(opreg("info", "axpy", status=2).stderr, "rename", "axpy-main")


def test_what_is_not_an_op_is_passed_over(opreg, write_op, sandbox):
    before = opreg.json("report")["ops"]
    write_op().rename(sandbox.ops / ".axpy.old")
    ops.write_files(sandbox.ops, {"README.md": "", "shared/a.h": "", "odd/op.toml/file": ""})
    (sandbox.ops / "dangling").symlink_to("absent")
    assert opreg.json("report")["ops"] == before


GOOD = MANIFEST.format(name="axpy", cuda="")
FUNCTION = '[host]\nsources = ["axpy.cu"]\n[functions.f]\narguments = [\n{}\n]'


def added(lines):
    return MANIFEST.format(name="axpy", cuda=lines)


def argument(text):
    return added(FUNCTION.format(text))


X = '{name="x", kind="tensor"}, '
Y = '{name="y", kind="tensor", returned=true, shape_of="x", dtype_of="x"}'


def backward(text, forward=X + Y):
    return argument(text) + f'\n[functions.g]\nbackward = "f"\narguments = [{forward}]'


BROKEN = {
    "empty": ("", 1, ["op", "missing"]),
    "syntax": (GOOD.replace('"1.0.0"', "1.0.0"), 3, []),
    "curly quotes": (GOOD.replace('"1.0.0"', "\u201c1.0.0\u201d"), 3, []),
    "no-break space": (GOOD.replace("name =", "name\u00a0="), 2, []),
    "fenced": (f"```toml\n{GOOD}```", 1, []),
    "key twice": (added('kernels = ["axpy"]'), 9, ["kernels"]),
    "utf-16": (GOOD.encode("utf-16"), 1, ["UTF-8"]),
    "latin-1": (GOOD.replace("y +=", "caf\xe9").encode("latin-1"), 4, ["utf-8"]),
    "unknown table": (added("[cdua]"), 9, ["cdua", 'did you mean "cuda"']),
    "unknown key": (added('option = ["-G"]'), 9, ["cuda.option", 'did you mean "options"']),
    "no name": (GOOD.replace('name = "axpy"', ""), 1, ["op.name", "missing"]),
    "other name": (GOOD.replace('name = "axpy"', 'name = "b"'), 2, ["op.name", "folder"]),
    "name as a path": (GOOD.replace('name = "axpy"', 'name = "../b"'), 2, ["op.name"]),
    "number as version": (GOOD.replace('"1.0.0"', "1.0"), 3, ["op.version", "quotes"]),
    "no code": (GOOD.split("[cuda]")[0], 1, ["[cuda]", "[host]"]),
    "no kernels": (GOOD.replace('["axpy"]', "[]"), 8, ["cuda.kernels"]),
    "kernel twice": (GOOD.replace('["axpy"]', '["a",\n"a"]'), 9, ["cuda.kernels", "twice"]),
    "no such source": (GOOD.replace("axpy.cu", "Axpy.cu"), 7, ["cuda.sources", "Axpy.cu"]),
    "junk arch": (added('archs = ["sm_80",\n"sm_9o"]'), 10, ["cuda.archs", "sm_9o"]),
    "number as arch": (added("archs = [9.0]"), 9, ["cuda.archs", "quotes"]),
    "no arch": (added("archs = []"), 9, ["cuda.archs"]),
    "range with a suffix": (added('archs = [">=sm_90a"]'), 9, ["cuda.archs", "sm_90a"]),
    "arch as an option": (added('options = ["-arch=sm_80"]'), 9, ["cuda.options", "archs"]),
    "precompiled headers": (added('options = ["--pch"]'), 9, ["cuda.options"]),
    "list of defines": (added('defines = ["A=1"]'), 9, ["cuda.defines", "{ BLOCK = 256 }"]),
    "line in a define": (added(r'defines = { A = "1\n#error" }'), 9, ["cuda.defines.A"]),
    "odd macro name": (added('defines = { "A B" = 1 }'), 9, ["cuda.defines.A B"]),
    "images and sources": (added('images = ["axpy.cu"]'), 7, ["cuda.sources", "images"]),
    "functions alone": (added("[functions.f]"), 9, ["functions", "[host]"]),
    "unknown kind": (argument('{ name = "x", kind = "tensr" }'), 13, ["kind", '"tensor"']),
    "unknown dtype": (argument('{name="x", kind="tensor", dtypes=["fp32"]}'), 13, ["float32"]),
    "unknown model": (argument('{name="x", kind="tensor", shape_of="y"}'), 13, ["shape_of"]),
    "bad default": (argument('{name="x", kind="int", min=1, default=0}'), 13, ["default"]),
    "odd slice": (argument(X + '{name="w", kind="tensor", shape_of="x[1]"}'), 13, ["x[:-1]"]),
    "result with no shape": (
        argument('{name="y", kind="tensor", returned=true}'),
        13,
        ["shape_of"],
    ),
    "result before an input": (argument(X + Y + ', {name="n", kind="int"}'), 13, ["come before y"]),
    "required from optional": (
        argument('{name="x", kind="tensor", optional=true}, ' + Y),
        13,
        ["x is optional"],
    ),
    "saves what is not there": (backward('{name="z", kind="tensor"}'), 13, ["g has no argument z"]),
    "gradient the wrong way": (
        backward('{name="dx", kind="tensor", gradient_of="x"}'),
        13,
        ["must be returned"],
    ),
    "gradient of work in place": (
        backward(X, forward='{name="x", kind="tensor", written=true}'),
        17,
        ["backward", "in place"],
    ),
    "deep value": (added("options = " + "[" * 5000), 9, []),
    "deep key": (added("a." * 50000 + "a = 1"), 9, []),
}


@pytest.mark.parametrize(("text", "line", "words"), BROKEN.values(), ids=BROKEN)
def test_a_broken_manifest_names_its_file_line_and_key(opreg, write_op, text, line, words):
    folder = write_op(files={"op.toml": text})
    assert_mentions(opreg("info", "axpy", status=2).stderr, f"{folder}/op.toml:{line}:", *words)


def test_a_huge_manifest_is_refused_with_the_limit(opreg, write_op):
    write_op(files={"op.toml": GOOD + "#" * 2**21})
    assert_mentions(opreg("info", "axpy", status=2).stderr, "op.toml", "limit")


def test_a_broken_manifest_spoils_only_its_op(opreg, write_op, driver):
    write_op()
    write_op("a_broken_one", cuda="bogus = 1")
    results = opreg.json("build", status=2)["results"]
    assert [each["op"] for each in results if each["outcome"] == "failed"] == ["a_broken_one"]
    assert status_of(opreg)["installed"]
    broken = status_of(opreg, "a_broken_one")
    assert not broken["compatible"]
    assert "op.toml:9: cuda.bogus" in broken["reason"]
    assert opreg("load", "axpy").stderr == ""


SAVED = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "both, with no last newline": lambda text: (
        text.strip().replace("\n", "\r\n").encode("utf-8-sig")
    ),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_saved_on_windows_give_the_same_image(opreg, write_op, sandbox, nvrtc, save):
    texts = {
        "op.toml": GOOD.replace("y += a * x", "y += \u03b1x \u4e2d"),
        "axpy.cu": '#include "a.h"\n' + AXPY.replace("a * x", "SCALE * x") + "// caf\xe9\n",
        "a.h": "#pragma once\n#define SCALE \\\n  3\n",
    }

    def build(files):
        write_op(files=files)
        opreg("build", "axpy", "--arch", "sm_80")
        (entry,) = sandbox.cache.rglob("*.entry")
        image = entry.read_bytes().partition(b"\x7fELF")[2]
        entry.unlink()
        return image, opreg.json("info", "axpy")

    clean = build(texts)
    assert clean[0]
    assert build({name: save(text) for name, text in texts.items()}) == clean


def test_a_source_saved_as_utf16_is_refused_by_name(opreg, write_op):
    write_op(files={"axpy.cu": AXPY.encode("utf-16")})
    assert_mentions(opreg("build", "axpy", "--arch", "8.0", status=1).stderr, "axpy.cu", "UTF-8")


def test_comments_and_order_in_a_manifest_do_not_rebuild(opreg, write_op):
    write_op(cuda="defines = { A = 1, B = 2 }")
    opreg("build", "axpy", "--arch", "sm_80")
    write_op(cuda="# Tuned\n[cuda.defines]\nB = 2\nA = 1")
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "cached"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('["SM_90A", "Compute_80"]', "sm_90a, compute_80"),
        ('["9.0A+ptx"]', "sm_90a, compute_90a"),
        ('"8.0;8.6 9.0"', "sm_80, sm_86, sm_90"),
        ('["HOPPER"]', "sm_90, compute_90"),
        ('[" >= Sm_80 "]', ">=sm_80"),
    ],
)
def test_archs_are_read_in_any_case_and_spelling(opreg, write_op, typed, meant):
    write_op(cuda=f"archs = {typed}")
    assert opreg.json("info", "axpy")["cuda"]["archs"] == meant
