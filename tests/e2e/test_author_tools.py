"""info's resource figures, dump, OPREG_DEBUG and compile-commands."""

import json
import shutil
from pathlib import Path

import pytest
from harness.paths import ROOT

SPILLS = """
extern "C" __global__ void __launch_bounds__(1024, 2) axpy(float* y) {
  __shared__ float room[100];
  float held[64];
  for (int i = 0; i < 64; ++i) held[i] = y[i * 33 + threadIdx.x];
  room[threadIdx.x] = held[0];
  __syncthreads();
  for (int i = 0; i < 64; ++i) y[i * 17] = held[i] * room[i];
}
"""


def test_info_shows_registers_shared_memory_and_spills(opreg, write_op, nvrtc):
    write_op(files={"axpy.cu": SPILLS})
    builds = opreg.json("info", "axpy", "--arch", "sm_80,sm_90")["builds"]
    assert [build["target"] for build in builds] == ["sm_80", "sm_90"]
    for [kernel] in (build["kernels"] for build in builds):
        assert (kernel["name"], kernel["registers"], kernel["shared_bytes"]) == ("axpy", 32, 400)
        assert 0 < kernel["spill_store_bytes"] <= 64 * 4
        assert kernel["stack_bytes"] > 0
    assert "axpy: 32 registers, 400 B shared" in opreg("info", "axpy").stdout


def test_info_leaves_out_builds_of_older_sources(opreg, write_op):
    write_op()
    [build] = opreg.json("info", "axpy", "--arch", "sm_80")["builds"]
    assert build["kernels"][0]["spill_store_bytes"] == 0
    write_op(files={"axpy.cu": SPILLS})
    assert opreg.json("info", "axpy")["builds"] == []


def test_dump_writes_the_cubin_its_ptx_and_the_log(opreg, write_op, sandbox):
    write_op(cuda='archs = ["sm_90a"]')
    files = opreg.json("dump", "axpy", "--arch", "9.0", "-o", "out/deep")["files"]
    assert files == [f"out/deep/axpy.sm_90a.{ending}" for ending in ("cubin", "ptx", "log")]
    images = [file["images"] for file in opreg.json("inspect", *files[:2])["files"]]
    assert [image["arch"] for [image] in images] == ["sm_90a", "compute_90a"]
    assert "registers" in (sandbox.folder / files[2]).read_text()


def test_dump_with_no_gpu_asks_for_an_arch(opreg, write_op):
    write_op()
    assert "--arch" in opreg("dump", "axpy", status=3).stderr


@pytest.mark.parametrize("mode", ["lineinfo", "device"])
def test_debug_builds_are_apart_and_name_real_files(opreg, write_op, sandbox, nvrtc, mode):
    def outcome(**env):
        return opreg.json("build", "axpy", "--arch", "sm_80", **env)["results"][0]["outcome"]

    def named_source():
        opreg("dump", "axpy", "--arch", "sm_80", OPREG_DEBUG=mode)
        assert b".debug_line" in (sandbox.folder / "axpy.sm_80.cubin").read_bytes()
        lines = (sandbox.folder / "axpy.sm_80.ptx").read_text().splitlines()
        return Path(next(line for line in lines if ".file" in line).split('"')[1])

    folder = write_op()
    assert [outcome(), outcome(OPREG_DEBUG=mode), outcome()] == ["compiled", "compiled", "cached"]
    assert named_source() == folder / "axpy.cu"

    sandbox.env["OPREG_PATH"] = moved = sandbox.ops.rename(sandbox.folder / "moved")
    assert [outcome(), outcome(OPREG_DEBUG=mode)] == ["cached", "compiled"]
    assert named_source() == moved / "axpy/axpy.cu"


def test_an_unknown_debug_mode_is_refused(opreg, write_op):
    write_op()
    refusal = opreg("build", "axpy", "--arch", "sm_80", status=2, OPREG_DEBUG="1").stderr
    assert "lineinfo, device or off" in refusal


@pytest.fixture
def commands(opreg, sandbox):
    folder = shutil.copytree(ROOT / "examples/ops/leaky_relu", sandbox.ops / "leaky_relu")
    opreg("compile-commands", "leaky_relu")
    listed = json.loads((folder / "compile_commands.json").read_text())
    return {Path(command["file"]).suffix: command for command in listed}


def check_with(clang, command, sandbox):
    if not shutil.which(clang):
        pytest.skip(f"{clang} is not installed")
    sandbox.run(clang, *command["arguments"][1:], "-fsyntax-only", cwd=command["directory"])


def test_clang_reads_host_code_by_its_compile_command(commands, sandbox):
    check_with("clang++-19", commands[".cc"], sandbox)


def test_clang_reads_device_code_by_its_compile_command(commands, sandbox):
    [toolkit] = (word for word in commands[".cu"]["arguments"] if word.startswith("--cuda-path="))
    if not Path(toolkit.partition("=")[2], "include/curand_mtgp32_kernel.h").exists():
        pytest.skip("Clang needs a whole CUDA toolkit")
    check_with("clang++-22", commands[".cu"], sandbox)


def test_only_its_own_compile_commands_are_replaced(opreg, write_op):
    file = write_op() / "compile_commands.json"
    for _ in range(2):
        opreg("compile-commands", "axpy")
    file.write_text('[{"file": "mine.cc"}]')
    assert "is not opreg's" in opreg("compile-commands", "axpy", status=2).stderr
    assert "mine.cc" in file.read_text()
