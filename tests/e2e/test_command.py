"""What scripts and people rely on in the command: documents, statuses, help and progress."""

import os
import pty
import re
import subprocess

import pytest
from harness.answers import assert_mentions, built
from harness.ops import AXPY
from harness.waiting import wait_until


def test_build_gives_one_result_for_each_op_and_target(opreg, write_op):
    write_op()
    write_op("broken", {"axpy.cu": "nonsense"})
    write_op("hopper_only", cuda='archs = ["sm_90a"]')
    opreg("build", "axpy", "--arch", "sm_80")
    done = opreg("build", "axpy", "broken", "hopper_only", "--arch=8.0;9.0", "--json", status=1)
    results = done.json["results"]
    assert [(each["op"], each["target"], each["outcome"]) for each in results] == [
        ("axpy", "sm_80", "cached"),
        ("axpy", "sm_90", "compiled"),
        ("broken", "sm_80", "failed"),
        ("broken", "sm_90", "failed"),
        ("hopper_only", "sm_80", "skipped"),
        ("hopper_only", "sm_90a", "compiled"),
    ]
    for result in results:
        assert bool(result["reason"]) == (result["outcome"] in ("failed", "skipped"))
        assert result["builder"] == "nvrtc" or result["outcome"] == "skipped"
    assert "axpy.cu(1)" in done.stderr


def test_an_op_that_is_named_must_get_something_built(opreg, write_op):
    write_op(cuda='archs = ["sm_90a"]')
    assert_mentions(opreg("build", "axpy", "--arch", "sm_80", status=3).stderr, "sm_90a", "sm_80")


def test_ops_and_archs_that_repeat_are_built_once(opreg, write_op):
    folder = write_op()
    results = opreg.json("build", "--arch", "8.0", "axpy", folder, "--arch", "SM_80")["results"]
    assert [result["outcome"] for result in results] == ["compiled"]


def test_load_says_what_it_chose(opreg, write_op, driver):
    write_op()
    driver.use("9.0", "8.6")
    chosen = {"op": "axpy", "device": "cuda:1", "target": "sm_86", "outcome": "compiled"}
    assert chosen.items() <= opreg.json("load", "axpy", "--device", 1).items()
    assert_mentions(opreg("load", "axpy", "--device", "CUDA:1").stdout, "cuda:1", "sm_86", "cached")


def test_report_lists_ops_devices_and_toolkits(opreg, write_op, driver, nvrtc):
    write_op()
    driver.use("9.0:NVIDIA H100", "8.6:NVIDIA A10", version="13.2")
    report = opreg.json("report")
    assert all({"name", "installed", "compatible", "reason"} <= op.keys() for op in report["ops"])
    assert {"axpy", "fused_adam"} <= {op["name"] for op in report["ops"]}
    devices = [(device["name"], device["arch"]) for device in report["devices"]]
    assert devices == [("NVIDIA H100", "sm_90"), ("NVIDIA A10", "sm_86")]
    assert report["driver"]["version"] == "13.2"
    (toolkit,) = report["toolkits"]
    assert toolkit["version"] == "{}.{}".format(*nvrtc)
    assert "sm_90" in toolkit["archs"]
    assert_mentions(
        opreg("report").stdout, "installed", "compatible", "NVIDIA A10", toolkit["path"]
    )


def test_report_succeeds_on_a_machine_where_nothing_works(opreg, write_op, driver):
    write_op(files={"op.toml": "["})
    driver.stub()
    report = opreg.json("report", OPREG_NVRTC="/absent", OPREG_CACHE_DIR=None, HOME=None)
    assert report["devices"] == report["toolkits"] == []
    assert all(op["reason"] and not op["compatible"] for op in report["ops"])


def test_info_shows_the_manifest_and_the_builds(opreg, write_op):
    folder = write_op(cuda='archs = [">=8.0"]\ndefines = { BLOCK = 256 }')
    opreg("build", "axpy", "--arch", "sm_80")
    info = opreg.json("info", "axpy")
    assert (info["name"], info["version"], info["folder"]) == ("axpy", "1.0.0", str(folder))
    assert (info["cuda"]["archs"], info["cuda"]["defines"]) == (">=sm_80", ["BLOCK=256"])
    assert [build["target"] for build in info["builds"]] == ["sm_80"]
    assert_mentions(opreg("info", "axpy").stdout, "y += a * x", "axpy.cu", "sm_80", "NVRTC")


def test_info_shows_each_argument_of_a_function(opreg):
    functions = {each["name"]: each for each in opreg.json("info", "fused_adam")["functions"]}
    arguments = {each["name"]: each for each in functions["step"]["arguments"]}
    assert arguments["params"]["written"]
    assert arguments["grads"]["shape_of"] == "params"
    assert (arguments["beta1"]["default"], arguments["beta1"]["below"]) == (0.9, 1)


@pytest.mark.parametrize(
    ("command", "settings", "status", "word"),
    [
        ("", {}, 2, "--help"),
        ("biuld", {}, 2, "biuld"),
        ("load", {}, 2, "OP is required; see opreg load --help"),
        ("load axpy broken", {}, 2, '"broken" is one argument too many'),
        ("load axpy --arch sm_90", {}, 2, "there is no option --arch;"),
        ("load axpy --device cpu --device 0", {}, 2, "--device takes one value"),
        ("--arch sm_90 build", {}, 2, "a subcommand must come before --arch"),
        ("cache", {}, 2, "Usage: opreg cache SUBCOMMAND"),
        ("build --arch", {}, 2, "--arch needs a value"),
        ("build --arch sm_80 sm_90", {}, 2, "sm_90 is an arch, not an op"),
        ("load axpi", {}, 2, 'did you mean "axpy"'),
        ("info absent", {}, 2, "absent"),
        ("explain ./absent", {}, 2, "op.toml"),
        ("build axpy absent", {}, 2, "absent"),
        ("build --bogus", {}, 2, "--bogus"),
        ("build -j many", {}, 2, '--jobs must be a whole number, not "many"'),
        ("build -j -1", {}, 2, "-1"),
        ("build --arch ,", {}, 2, "empty"),
        ("load axpy --device gpu", {}, 2, "gpu"),
        ("load axpy", {"OPREG_JIT": "maybe"}, 2, "OPREG_JIT"),
        ("load axpy", {"OPREG_BUILD_TIMEOUT": "soon"}, 2, "OPREG_BUILD_TIMEOUT"),
        ("load broken", {}, 1, "axpy.cu(1)"),
        ("load axpy --device 1", {}, 3, "cuda:1"),
        ("load axpy --device cpu", {}, 3, "only CUDA code"),
        ("load axpy", {"OPREG_JIT": "OFF"}, 3, "OPREG_JIT=off"),
    ],
)
def test_a_failure_has_its_status_and_one_document(
    opreg, write_op, driver, command, settings, status, word
):
    write_op()
    write_op("broken", {"axpy.cu": "nonsense"})
    plain = opreg(*command.split(), status=status, **settings)
    assert plain.stdout == ""
    assert word in plain.stderr
    document = opreg.json(*command.split(), status=status, **settings)
    assert document["status"] == status
    assert word in document["error"]


def test_a_document_stays_valid_with_bytes_that_are_not_utf8(opreg, write_op):
    write_op(files={"axpy.cu": b"nonsense // caf\xe9"})
    (result,) = opreg.json("build", "axpy", "--arch", "sm_80", status=1)["results"]
    assert "caf" in result["reason"]


def test_help_names_the_statuses_and_the_release(opreg):
    assert_mentions(opreg("--help").stdout, "Exit status", "--version")
    assert opreg("--version").stdout.split() == ["opreg", opreg.json("report")["version"]]


def help_pages(opreg, *words):
    page = opreg(*words, "--help").stdout
    yield words, page
    for name in re.findall(r"^  (\S+)", page.partition("Subcommands:")[2], re.MULTILINE):
        yield from help_pages(opreg, *words, name)


def test_each_subcommand_has_help_that_fits_a_terminal(opreg):
    pages = dict(help_pages(opreg))
    for words, page in pages.items():
        assert f"Usage: {' '.join(['opreg', *words])} " in page
        assert max(map(len, page.splitlines())) <= 80, page
        assert opreg("help", *words).stdout == page
    assert "create FILE [OP...] --arch LIST [OPTION...]\n" in pages["bundle", "create"]


@pytest.mark.parametrize("subcommand", ["build", "info", "explain", "dump"])
def test_arch_may_be_repeated(opreg, write_op, sandbox, subcommand):
    write_op()
    done = opreg(subcommand, "axpy", "--arch", "sm_80", "--arch=9.0", cwd=sandbox.folder)
    assert_mentions(done.stdout, "sm_80", "sm_90")


def test_json_may_come_before_the_subcommand(opreg):
    assert opreg("--json", "cache", "stats").json["entries"] == 0


def test_an_op_may_bear_the_name_of_an_arch(opreg, write_op):
    write_op("hopper")
    assert built(opreg, "hopper", "--arch", "sm_90") == {"sm_90": "compiled"}


def test_with_no_gpu_a_load_points_to_emu(opreg, write_op):
    write_op()
    assert_mentions(opreg("load", "axpy", status=3).stderr, "device emu", "build axpy --arch")


def test_info_titles_an_op_that_has_no_version(opreg, write_op):
    write_op(files={"op.toml": '[op]\nname="axpy"\n[cuda]\nsources="axpy.cu"\nkernels="axpy"'})
    assert opreg("info", "axpy").stdout.startswith("axpy\n")


def test_info_keeps_a_long_name_in_its_column(opreg):
    lines = opreg("info", "fused_adam").stdout.splitlines()
    assert len({line.index(" tensor") for line in lines if re.match(r"  \w+ +tensor", line)}) == 1


def on_a_terminal(opreg, *arguments, **settings):
    env = {name: str(value) for name, value in (opreg.sandbox.env | settings).items()}
    screen, terminal = pty.openpty()
    subprocess.run([opreg.path, *arguments], env=env, stdout=terminal, stderr=terminal, check=False)
    text = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    return text


@pytest.mark.parametrize("command", [["build", "--arch", "x86-64"], ["load", "absent"], ["report"]])
def test_colour_is_only_for_a_terminal(opreg, command):
    piped = opreg(*command, status=None)
    assert "\x1b" not in piped.stdout + piped.stderr
    assert "\x1b[" in on_a_terminal(opreg, *command)
    assert "\x1b" not in on_a_terminal(opreg, *command, NO_COLOR=1)


def test_output_that_cannot_be_written_is_a_failure(opreg, sandbox):
    done = sandbox.run("sh", "-c", '"$0" info fused_adam >/dev/full', opreg.path, status=1)
    assert "standard output" in done.stderr


def test_a_long_build_shows_progress_beside_the_document(opreg, write_op, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held():
        build = opreg.start("build", "axpy", "--arch", "sm_80", "--json")
        while "compiling axpy for sm_80" not in (line := build.stderr.readline()):
            assert line
    assert build.communicate()[0].startswith("{")
    assert build.returncode == 0


@pytest.mark.parametrize("jobs", [1, 3])
def test_jobs_is_the_number_of_compilers(opreg, write_op, wrapped_nvrtc, jobs):
    manifest = (write_op() / "op.toml").read_text().replace('"axpy.cu"', '"axpy.cu", "b.cu"')
    write_op(files={"op.toml": manifest, "axpy.cu": AXPY, "b.cu": "__global__ void axpy(int);"})
    archs = ["--arch", "7.5 8.0 8.6 9.0"]
    with wrapped_nvrtc.held():
        build = opreg.start("build", "axpy", *archs, "-j", jobs)
        wait_until(lambda: len(wrapped_nvrtc.workers()) >= jobs)
    build.communicate()
    assert len(set(wrapped_nvrtc.workers())) == jobs
    assert list(built(opreg, "axpy", *archs).values()) == ["cached"] * 4


@pytest.mark.parametrize("before", [[], ["cache"]])
def test_a_mistyped_subcommand_is_named(opreg, before):
    message = opreg(*before, "lsit", "axpy", status=2).stderr
    assert f"there is no subcommand lsit; see {' '.join(['opreg', *before])} --help" in message
