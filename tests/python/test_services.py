"""The rest of the library from Python. Where the command says the same, the two are compared."""

import json
import re

import pytest
from harness.paths import ROOT

# The script names its result `found`. It must survive pickling, and comes back as JSON.
SHOWN = """
import dataclasses, json, pickle, sys, opreg
{}
assert pickle.loads(pickle.dumps(found)) == found
print(json.dumps(found, default=dataclasses.asdict))
"""

TILED = """
[variants]
tile = { values = [32, 64], default = 32 }
dtype = { values = { float32 = "float", float16 = "short" }, default = "float32" }
fast = { default = false }
"""


@pytest.fixture
def ask(python):
    return lambda *lines, **env: python(SHOWN.format("\n".join(lines)), **env).json


def only(keys, items):
    return [{key: item[key] for key in keys.split()} for item in items]


def test_a_build_gives_results_and_tells_of_progress(ask, write_op, opreg):
    write_op()
    write_op("broken", {"axpy.cu": "nonsense"})
    results, started, ended = ask(
        "started, ended = [], []",
        "results = opreg.build(['axpy', 'broken'], ['8.0', 'sm_90'], jobs=2,",
        "                      on_compile=started.append, on_result=ended.append)",
        "found = results, started, ended",
    )
    assert [(r["op"], r["target"], r["builder"], r["outcome"], r["error"]) for r in results] == [
        ("axpy", "sm_80", "nvrtc", "compiled", None),
        ("axpy", "sm_90", "nvrtc", "compiled", None),
        ("broken", "sm_80", "nvrtc", "failed", "failed"),
        ("broken", "sm_90", "nvrtc", "failed", "failed"),
    ]
    assert "nonsense" in results[2]["reason"]
    assert len(started) == 4
    assert sorted(map(json.dumps, ended)) == sorted(map(json.dumps, results))
    assert opreg.json("build", "axpy", "--arch", "sm_80")["results"][0]["outcome"] == "cached"


def test_what_a_listener_raises_stops_the_build(ask, write_op):
    write_op()
    assert ask(
        "try:",
        "    opreg.build('axpy', '8.0 8.6 9.0', jobs=1, on_result=lambda result: 1 / 0)",
        "except ZeroDivisionError:",
        "    found = [entry.target for entry in opreg.cache.entries()]",
    ) == ["sm_80"]


def test_variants_are_listed_built_and_chosen(ask, write_op, driver):
    write_op(cuda=TILED)
    listed, built, chosen, changed, spec = ask(
        "import numpy",
        "listed = opreg.list_variants('axpy', tile='all', fast=[True])",
        "built = opreg.build('axpy', 'sm_90', variants={'tile': (32, 64), 'dtype': numpy.float16})",
        "op = opreg.load_op('axpy', tile=numpy.int32(64), dtype=numpy.dtype('float16'))",
        "assert op.outcome == 'cached' and op.with_variant(tile=64) is op",
        "found = listed, built, op.variant, op.with_variant(tile=32).variant, op.manifest.variants",
    )
    assert listed == [{"tile": t, "dtype": "float32", "fast": "true"} for t in ("32", "64")]
    assert len(built) == 2
    assert chosen == {"tile": "64", "dtype": "float16", "fast": "false"}
    assert changed == chosen | {"tile": "32"}
    dtype = next(each for each in spec if each["name"] == "dtype")
    assert (dtype["macro"], dtype["value"]) == ("DTYPE", "float16")
    assert dtype["choices"] == {"float32": "float", "float16": "short"}


def test_a_report_and_an_explanation_are_those_of_the_command(ask, write_op, driver, opreg):
    write_op()
    driver.use("8.6:NVIDIA A10", version="13.1")
    report, names, (explained,) = ask(
        "found = opreg.report(), opreg.list_ops(), opreg.explain('axpy')",
        "assert (opreg.machine(), opreg.toolkits()) == (found[0].machine, found[0].toolkits)",
    )
    said = opreg.json("report")
    keys = "name installed compatible reason"
    assert only(keys, report["ops"]) == only(keys, said["ops"])
    assert names == [op["name"] for op in said["ops"]]
    assert report["machine"]["gpus"] == [{"index": 0, "name": "NVIDIA A10", "arch": "sm_86"}]
    assert report["machine"]["driver"] == "13.1"
    assert only("version", report["toolkits"]) == only("version", said["toolkits"])
    assert explained["part"] == "cuda"
    assert explained["steps"][-1]["text"] in opreg("explain", "axpy", status=None).stdout


@pytest.mark.slow
@pytest.mark.needs("deepspeed")
def test_a_report_has_deepspeeds_ops_as_the_command_does(ask, opreg):
    found = ask("found = opreg.report().deepspeed", OPREG_DEEPSPEED="1")
    assert found == opreg.json("report", OPREG_DEEPSPEED="1")["deepspeed"]
    assert {op["name"]: op["op"] for op in found["ops"]}["cpu_adam"] == "fused_adam"
    assert ask("found = opreg.report().deepspeed") is None


def test_an_arch_may_be_a_float(ask):
    found = ask("found = opreg.parse_archs(9.0), opreg.parse_archs([8.6, '9.0a'])")
    assert found == [["sm_90"], ["sm_86", "sm_90a"]]


def test_a_build_names_an_unknown_option(python):
    message = python("import opreg; opreg.build(arch='9.0')", status=1).stderr
    assert "InvalidError: there is no option arch; a build takes ops, archs," in message


def test_a_binary_is_inspected(ask):
    sample = ROOT / "tests/image/samples/nvrtc12.4-sm_80.cubin"
    (file,) = ask(f"found = opreg.inspect({str(sample)!r}, ['8.6', '9.0'], driver='12.4')")
    assert file["images"] == [{"kind": "cubin", "arch": "sm_80", "ptx_isa": None, "count": 1}]
    assert [(v["gpu"], v["runs"], v["chosen"]) for v in file["verdicts"]] == [
        ({"arch": "sm_86", "driver": "12.4"}, True, ["sm_80"]),
        ({"arch": "sm_90", "driver": "12.4"}, False, []),
    ]


def test_bundles_are_made_merged_and_served(ask, write_op, driver):
    write_op()
    (bundle,) = ask(
        "from pathlib import Path",
        "opreg.create_bundle(Path('a.bundle'), 'axpy', 'sm_80')",
        "opreg.create_bundle('b.bundle', 'axpy', 'sm_90')",
        "opreg.merge_bundles('all.bundle', ['a.bundle', Path('b.bundle')])",
        "found = opreg.examine_bundles('all.bundle')",
        "opreg.cache.clear()",
    )
    assert only("op part target", bundle["entries"]) == [
        {"op": "axpy", "part": "cuda", "target": target} for target in ("sm_80", "sm_90")
    ]
    served = {"OPREG_BUNDLES": bundle["path"], "OPREG_JIT": "off"}
    assert ask("found = opreg.load_op('axpy').outcome", **served) == "fetched"


def test_a_push_is_signed_with_a_new_key(ask, write_op, mock_remote, sandbox):
    write_op()
    key, pushed = ask(
        "found = opreg.make_signing_key('key'), opreg.push('axpy', 'sm_90')",
        OPREG_REMOTE_KEY=sandbox.folder / "key",
    )
    assert pushed["signer"] == key
    assert only("op target", pushed["entries"]) == [{"op": "axpy", "target": "sm_90"}]


def test_the_cache_is_listed_verified_and_collected(ask, write_op, sandbox):
    write_op()
    (entry,), stats, verdict, removal, after = ask(
        "opreg.build('axpy', 'sm_90')",
        "cache = opreg.cache",
        "found = cache.entries(), cache.stats(), cache.verify(), cache.collect(1), cache.entries()",
    )
    assert (entry["op"], entry["target"], entry["builder"]) == ("axpy", "sm_90", "nvrtc")
    assert (stats["folder"], stats["entries"]) == (str(sandbox.cache), 1)
    assert stats["entries_size"] == entry["size"]
    assert verdict == {"sound": 1, "faults": []}
    assert (removal["entries"], after) == (1, [])


def test_an_author_sees_what_was_built(ask, write_op):
    write_op()
    (build,), cached, magic, files = ask(
        "builds = opreg.builds_for('axpy', 'sm_90')",
        "dumped = opreg.dump('axpy', 'sm_90')",
        "magic = [data[1:4].decode() for name, data in dumped.items() if name.endswith('.cubin')]",
        "files = list(opreg.editor_files('axpy', '.', 'sm_90'))",
        "found = builds, opreg.cached_builds('axpy'), magic, files",
    )
    assert build in cached
    assert build["kernels"][0]["name"] == "axpy"
    assert build["kernels"][0]["registers"] > 0
    assert magic == ["ELF"]
    assert "compile_commands.json" in files


def test_the_doctor_finds_a_broken_driver(ask, driver):
    driver.fail(cuInit=803)
    found = ask("found = opreg.doctor()")
    assert "803" in found["machine"]["problem"]
    assert any(each["level"] == "problem" and each["fix"] for each in found["findings"])
    assert "OPREG_CACHE_DIR" in found["settings"]


def test_each_kind_of_error_has_its_class_and_the_commands_message(ask, write_op, driver, opreg):
    write_op("broken", {"axpy.cu": b"// caf\xe9\n#error caf\xe9"})
    write_op("old", cuda='archs = ["sm_80"]')
    found = ask(
        "found = []",
        "for name in 'broken', 'absent', 'old':",
        "    try:",
        "        opreg.load_op(name)",
        "    except opreg.Error as error:",
        "        copy = pickle.loads(pickle.dumps(error))",
        "        found.append((type(copy).__name__, copy.status, str(copy)))",
    )
    assert [kind for kind, _, _ in found] == ["FailedError", "InvalidError", "UnfitError"]
    for name, (_, status, message) in zip(("broken", "absent", "old"), found, strict=True):
        assert message.splitlines()[0] in opreg("load", name, status=status).stderr


def test_the_manuals_examples_run(python, write_op, driver):
    write_op()
    text = (ROOT / "docs/python.md").read_text()
    first, launch, build = re.findall(r"```python\n(.*?)```", text, re.S)
    python(f"{first}x, y, n = None, None, 1000\n{launch}{build}")
    assert [call["grid"] for call in driver.calls("cuLaunchKernel")] == [[4, 1, 1]]
