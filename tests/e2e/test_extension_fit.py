"""Extensions on other machines: what fits needs no compiler, and nothing else is opened."""

import shutil
from pathlib import Path

import pytest
from harness.answers import assert_mentions, built, status_of
from harness.extensions import (
    CUDA_HOME,
    KERNEL,
    announced,
    announcing,
    needs_nvcc,
    without_compilers,
    write_extension,
)
from harness.ops import write_files
from harness.paths import is_sanitized

CUDA_FILES = {"a.cc": announcing(), "k.cu": KERNEL}


needs_avx2 = pytest.mark.skipif(" avx2 " not in Path("/proc/cpuinfo").read_text(), reason="no AVX2")


@needs_nvcc
def test_a_build_for_a100_is_not_opened_on_h100(opreg, sandbox, driver):
    write_extension(sandbox.ops, CUDA_FILES)
    bare = without_compilers(sandbox)
    driver.use("8.0:NVIDIA A100")
    assert opreg.json("load", "probe")["target"] == "x86-64-sm_80"
    driver.use("8.6")
    assert announced(opreg("load", "probe", **bare)) == "1"

    driver.use("9.0:NVIDIA H100")
    refused = opreg("load", "probe", status=3, **bare)
    assert_mentions(refused.stderr, "NVIDIA H100", "sm_80")
    assert announced(refused) is None
    assert not status_of(opreg, "probe", **bare)["compatible"]
    assert opreg.json("load", "probe")["target"] == "x86-64-sm_90"
    assert status_of(opreg, "probe", **bare)["installed"]


@needs_nvcc
def test_a_target_too_long_for_a_files_name_is_kept(opreg, sandbox, driver, cluster, mock_remote):
    write_extension(sandbox.ops, CUDA_FILES)
    archs = sandbox.run(CUDA_HOME / "bin/nvcc", "--list-gpu-code").stdout.split()
    listed = ",".join(f"{arch}+PTX" for arch in archs)
    first, second = (opreg.json("build", "probe", "--arch", listed)["results"][0] for _ in range(2))
    assert len(first["target"]) > 216
    assert (first["outcome"], second["outcome"]) == ("compiled", "cached")
    opreg("cache", "verify")
    assert opreg.json("load", "probe", **without_compilers(sandbox))["target"] == first["target"]
    pushed = cluster.push(listed, op="probe", status=2, OPREG_CACHE_DIR=sandbox.cache)
    assert_mentions(pushed.json["results"][0]["reason"], "too long", "fewer archs")


@needs_nvcc
def test_a_hit_does_not_look_for_the_toolkits_headers(opreg, sandbox, driver):
    write_extension(sandbox.ops, CUDA_FILES | {"k.cu": "#include <cuda/std/cstdint>" + KERNEL})
    opreg("build", "probe")
    (entry,) = sandbox.cache.rglob("x86-64-sm_90+*.entry")
    assert b"cuda/std/cstdint" not in entry.read_bytes()


@needs_nvcc
def test_the_fatbins_decide_and_not_the_label(opreg, sandbox, driver):
    folder = write_extension(
        sandbox.ops,
        {"a.cc": announcing(), "k.cu": KERNEL},
        sources=["a.cc"],
        cuda=True,
        link_options=["k.o"],
    )
    nvcc = [CUDA_HOME / "bin/nvcc", "-Xcompiler", "-fPIC", "-gencode=arch=compute_80,code=sm_80"]
    sandbox.run(*nvcc, "-c", "k.cu", cwd=folder)
    driver.use("8.0")
    assert announced(opreg("load", "probe")) == "1"
    driver.use("9.0")
    refused = opreg("load", "probe", status=3)
    assert_mentions(refused.stderr, "sm_80", "sm_90")
    assert announced(refused) is None


@needs_nvcc
def test_a_bundle_needs_no_compiler_and_no_source(opreg, sandbox, driver):
    folder = write_extension(sandbox.ops, CUDA_FILES)
    bundle = sandbox.folder / "probe.bundle"
    opreg("bundle", "create", bundle, "probe", "--arch", "sm_80,sm_90")
    opreg("bundle", "verify", bundle)
    shutil.rmtree(sandbox.cache)
    node = without_compilers(sandbox) | {"OPREG_BUNDLES": bundle}
    assert opreg.json("load", "probe", **node)["outcome"] == "fetched"

    write_files(folder, {"a.cc": announcing("2")})
    assert "a.cc" in opreg("load", "probe", status=3, **node).stderr
    shutil.rmtree(folder)
    assert announced(opreg("load", "probe", **node)) == "1"
    driver.use("10.0")
    assert announced(opreg("load", "probe", status=3, **node)) is None


@needs_nvcc
def test_the_remote_serves_a_node_with_no_compiler(sandbox, driver, cluster, mock_remote):
    write_extension(sandbox.ops, CUDA_FILES)
    cluster.push("sm_90", op="probe")
    assert cluster.outcome("probe", **without_compilers(sandbox)) == "fetched"
    driver.use("8.0")
    assert announced(cluster.load("probe", status=3, **without_compilers(sandbox))) is None


@needs_nvcc
def test_cublas_and_device_code_in_two_sources_are_linked(opreg, sandbox, driver):
    if not (CUDA_HOME / "include/cublas_v2.h").exists():
        pytest.skip("the toolkit has no cuBLAS")
    version = "#include <cublas_v2.h>\nint major() { int n; cublasGetProperty(MAJOR_VERSION, &n); "
    files = {
        "a.cc": announcing("major() == CUBLAS_VER_MAJOR", version + "return n; }"),
        "k.cu": "__device__ float one();\n__global__ void fill(float* x) { *x = one(); }",
        "one.cu": "__device__ float one() { return 1; }",
    }
    write_extension(sandbox.ops, files, nvcc_options=["-rdc=true"], link_options=["-lcublas"])
    assert announced(opreg("load", "probe")) == "1"


@needs_avx2
def test_native_code_is_not_opened_on_a_lesser_cpu(opreg, sandbox):
    probe = '#ifdef __AVX2__\n#define USES "avx2"\n#else\n#define USES "less"\n#endif'
    write_extension(sandbox.ops, {"a.cc": announcing("USES", probe)}, options=["-march=native"])
    assert announced(opreg("load", "probe")) == "avx2"
    assert announced(opreg("load", "probe", **without_compilers(sandbox))) == "avx2"

    sandbox.env["OPREG_CPU_LEVEL"] = "x86-64-v2"
    refused = opreg("load", "probe", status=3, **without_compilers(sandbox))
    assert "-march=native" in refused.stderr
    assert announced(refused) is None
    assert announced(opreg("load", "probe")) == "less"


@needs_avx2
def test_native_code_travels_as_a_level(opreg, sandbox):
    write_extension(sandbox.ops, {"a.cc": announcing()}, options=["-march=native"])
    bundle = sandbox.folder / "probe.bundle"
    opreg("bundle", "create", bundle, "probe", "--arch", "x86-64-v2,x86-64-v3")
    shutil.rmtree(sandbox.cache)
    sandbox.env.update(without_compilers(sandbox), OPREG_BUNDLES=bundle)
    assert opreg.json("load", "probe")["target"] == "x86-64-v3"
    assert opreg.json("load", "probe", OPREG_CPU_LEVEL="x86-64-v2")["target"] == "x86-64-v2"
    assert announced(opreg("load", "probe", status=3, OPREG_CPU_LEVEL="x86-64")) is None


def test_a_feature_that_the_cpu_lacks_is_named(opreg, sandbox):
    write_extension(sandbox.ops, {"a.cc": announcing()}, options=["-mavx512f"])
    assert list(built(opreg, "probe", "--arch", "x86-64-v4").values()) == ["compiled"]
    refused = opreg("load", "probe", status=3, OPREG_CPU_LEVEL="x86-64-v3")
    assert "avx512f" in refused.stderr
    assert announced(refused) is None


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer's library must be loaded first")
def test_a_bundle_from_a_newer_system_is_passed_over(opreg, sandbox):
    """The library stands for glibc or libstdc++: the process has it before the extension."""
    library = sandbox.folder / "system/libbase.so"

    def install(release):
        files = {"base.cc": f"int base() {{ return {release}; }}", "map": f"BASE_{release} {{*;}};"}
        link = ["-shared", "-fPIC", "-Wl,--version-script=map,-soname=libbase.so", "-o", library]
        sandbox.run("g++", "base.cc", *link, cwd=write_files(library.parent, files))

    write_extension(
        sandbox.ops, {"a.cc": announcing("base()", "int base();")}, link_options=["-lbase"]
    )
    # Found as the system's libraries are, so that it is no input.
    sandbox.env["CXX"] = f"g++ -L{library.parent}"
    install(2)
    opreg("bundle", "create", "probe.bundle", "probe", "--arch", "cpu")
    shutil.rmtree(sandbox.cache)
    install(1)
    sandbox.env.update(LD_PRELOAD=library, OPREG_BUNDLES=sandbox.folder / "probe.bundle")
    assert_mentions(opreg("load", "probe", status=3, OPREG_JIT="off").stderr, "BASE_2", "libbase")
    assert announced(opreg("load", "probe")) == "1"
