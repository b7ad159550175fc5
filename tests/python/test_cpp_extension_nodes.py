"""opreg.cpp_extension in processes of its own: GPUs, other nodes, and Ctrl-C."""

import re
import shutil
import signal
import sys

import pytest
from harness.answers import assert_mentions
from harness.extensions import (
    KERNEL,
    MODULE,
    SpyCompiler,
    needs_nvcc,
    without_compilers,
)
from harness.ops import write_files
from harness.paths import ROOT
from harness.waiting import wait_until

pytest.importorskip("torch")

FILES = {
    "module.cpp": '#include "value.h"\n' + MODULE,
    "include/value.h": '#define VALUE "built"',
    "kernel.cu": KERNEL,
}

LOAD = """
import os, sys
from opreg.cpp_extension import load

def probe(**options):
    sources = ["module.cpp", "kernel.cu"]
    return load("probe", sources, extra_include_paths=["include"], **options)
"""


@pytest.fixture
def project(sandbox, torch):
    if not torch.version.cuda:
        pytest.skip("this torch has no CUDA")
    return write_files(sandbox.folder / "project", FILES)


def images_in(opreg, library):
    (file,) = opreg.json("inspect", library, CUDA_VISIBLE_DEVICES="")["files"]
    return sorted(image["arch"] for image in file["images"])


@needs_nvcc
def test_archs_come_from_the_options_the_variable_or_the_gpus(python, opreg, driver, project):
    driver.use("9.0:NVIDIA H100", "8.6")
    script = """
os.environ["TORCH_CUDA_ARCH_LIST"] = "8.0+PTX"
probe(build_directory="named")
probe(build_directory="options", extra_cuda_cflags=["-gencode", "arch=compute_80,code=sm_80"])
print(os.getpid())
os.environ["TORCH_CUDA_ARCH_LIST"] = "8.0;junk"
try:
    probe()
except ValueError as error:
    print(error)
"""
    result = python(LOAD + script, cwd=project)
    assert images_in(opreg, project / "named/probe.so") == ["compute_80", "sm_80"]
    assert images_in(opreg, project / "options/probe.so") == ["sm_80", "sm_90"]
    assert_mentions(result.stderr, "leave out cuda:0 (NVIDIA H100")
    assert_mentions(result.stdout, "TORCH_CUDA_ARCH_LIST", "junk")
    # As with torch's loader, a program that names its archs can still fork.
    assert int(result.stdout.split()[0]) not in [call["pid"] for call in driver.calls("cuInit")]

    python(LOAD + "probe(build_directory='found')", cwd=project)
    assert images_in(opreg, project / "found/probe.so") == ["sm_86", "sm_90"]
    assert not driver.calls("cuDevicePrimaryCtxRetain")


@needs_nvcc
def test_loads_that_name_their_archs_start_the_driver_once(python, driver, project):
    driver.use("9.0")
    python(LOAD + "probe(); probe()", cwd=project, TORCH_CUDA_ARCH_LIST="9.0")
    assert len(driver.calls("cuInit")) == 1


@needs_nvcc
def test_a_cached_or_bundled_build_needs_no_compiler(python, opreg, sandbox, driver, project):
    script = LOAD + "print(probe().value)"
    record, bundle = sandbox.folder / "record", sandbox.folder / "probe.bundle"
    bare = without_compilers(sandbox)
    driver.use("8.0:NVIDIA A100")
    python(script, cwd=project, OPREG_RECORD=record)
    assert python(script, cwd=project, **bare).stdout == "built\n"
    driver.use("9.0:NVIDIA H100")
    assert_mentions(python(script, cwd=project, status=1, **bare).stderr, "H100", "sm_80")

    opreg("bundle", "create", bundle, "--from", record, "--arch", "sm_90")
    shutil.rmtree(sandbox.cache)
    moved = shutil.move(project, sandbox.folder / "moved")
    assert python(script, cwd=moved, OPREG_BUNDLES=bundle, **bare).stdout == "built\n"


def test_ctrl_c_stops_a_build_and_its_precompiled_header(sandbox):
    spy = SpyCompiler(sandbox.folder / "spy")
    write_files(sandbox.folder, {"module.cpp": "#include <torch/extension.h>"})
    script = LOAD + "load('probe', 'module.cpp')"
    with spy.holding("module.cpp", "shared-extension.h"):
        process = sandbox.start(sys.executable, "-c", script, CXX=spy.path, MAX_JOBS=4)
        wait_until(lambda: len(spy.sources()) == 2)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        wait_until(lambda: not spy.are_running())


def blocks_of_the_manual(language):
    page = (ROOT / "docs/torch-extensions.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_manual_quotes_the_examples():
    files = [path.read_text() for path in ROOT.glob("examples/*/leaky_relu/*")]
    blocks = blocks_of_the_manual("cpp") + blocks_of_the_manual("toml")
    assert blocks
    for block in blocks:
        assert any(block in text for text in files), block


@needs_nvcc
@pytest.mark.slow
@pytest.mark.usefixtures("project")
def test_the_manuals_example_runs(python):
    script = "\n".join(blocks_of_the_manual("python"))
    assert "assert_close" in script
    python(script, cwd=ROOT, TORCH_CUDA_ARCH_LIST="9.0", OPREG_PRECOMPILE="off", timeout=290)
