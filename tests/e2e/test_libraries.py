"""Header libraries and linking."""

import os
import shutil
import time

import pytest
from harness.ops import AXPY, write_files
from harness.paths import ROOT

CUTLASS = ROOT / ".deps/cutlass"


def outcome(opreg, arch="sm_80", **options):
    return opreg.json("build", "axpy", "--arch", arch, **options)["results"][0]["outcome"]


def test_ordinary_includes_resolve(opreg, write_op, nvrtc):
    shims = sorted(path.name for path in (ROOT / "ops/include/nvrtc").iterdir() if path.is_file())
    source = "".join(f"#include <{name}>\n" for name in shims)
    source += """
        #include <cuda_fp16.h>
        static_assert(std::is_same_v<std::int64_t, int64_t> && sizeof(uintptr_t) == 8);
        static_assert(std::numeric_limits<std::uint8_t>::max() == UINT8_MAX && FLT_MAX > INT_MAX);
        __global__ void uses(float* y, std::size_t n) {
          std::array<float, 2> pair{std::sqrt(y[0]), -INFINITY};
          auto [low, high] = std::make_tuple(std::move(pair[0]), std::exp(pair[1]));
          assert(n > 0);
          std::memcpy(y, &low, sizeof high);
        }
    """
    write_op(files={"axpy.cu": source + AXPY})
    assert "warning" not in opreg("build", "axpy", "--arch", "sm_80").stderr


def test_a_cub_block_reduction_builds(opreg, write_op, nvrtc):
    source = """
        #include <cstdint>
        #include <cub/block/block_reduce.cuh>
        extern "C" __global__ void axpy(float* total, const float* x) {
          using Reduce = cub::BlockReduce<float, 256>;
          __shared__ Reduce::TempStorage room;
          const float sum = Reduce(room).Sum(x[threadIdx.x]);
          if (threadIdx.x == 0) *total = sum;
        }
    """
    write_op(files={"axpy.cu": source})
    [build] = opreg.json("info", "axpy", "--arch", "sm_80")["builds"]
    assert build["kernels"][0]["shared_bytes"] >= 8 * 4


@pytest.mark.slow
def test_a_cute_kernel_builds_from_the_cutlass_package(opreg, write_op, nvrtc_prefix, driver):
    if not CUTLASS.exists():
        pytest.skip("the CUTLASS package is not installed")
    source = """
        #include <cute/tensor.hpp>
        extern "C" __global__ void axpy(float* y, const float* x) {
          using namespace cute;
          auto layout = make_layout(make_shape(Int<32>{}, Int<8>{}));
          auto from = local_partition(make_tensor(make_gmem_ptr(x), layout), layout, threadIdx.x);
          auto to = local_partition(make_tensor(make_gmem_ptr(y), layout), layout, threadIdx.x);
          copy(from, to);
        }
    """
    include = 'include_dirs = ["package:nvidia-cutlass/cutlass_library/source/include"]'
    write_op(files={"axpy.cu": source}, cuda=include)
    env = {"PYTHONPATH": CUTLASS, "OPREG_NVRTC": nvrtc_prefix("13.0")}
    assert opreg.json("load", "axpy", **env)["outcome"] == "compiled"
    assert opreg.json("load", "axpy", **env)["outcome"] == "cached"


def install(site, version, gain):
    for old in site.glob("*.dist-info"):
        shutil.rmtree(old)
    record = f"gains/include/gain.h,sha256={gain},15\n../../bin/tool,sha256={site},1\n"
    files = {"gains/include/gain.h": f"#define GAIN {gain}\n"}
    return write_files(site, files | {f"gain_lib-{version}.dist-info/RECORD": record})


def test_a_package_counts_by_its_build(opreg, write_op, sandbox):
    write_op(
        files={"axpy.cu": "#include <gain.h>\n" + AXPY},
        cuda='include_dirs = ["package:Gain-Lib/gains/include"]',
    )
    refusal = opreg("build", "axpy", "--arch", "sm_80", status=3).stderr
    assert "pip install Gain-Lib" in refusal

    site = install(sandbox.folder / "venv/lib/python3.12/site-packages", "1.0", 2)
    sandbox.env["VIRTUAL_ENV"] = sandbox.folder / "venv"
    assert [outcome(opreg), outcome(opreg)] == ["compiled", "cached"]
    install(site, "1.0", 3)
    assert "gain_lib-1.0" in opreg("explain", "axpy", "--arch", "sm_80").stdout
    assert outcome(opreg) == "compiled"
    elsewhere = install(sandbox.folder / "other", "1.0", 2)
    assert outcome(opreg, VIRTUAL_ENV=None, PYTHONPATH=elsewhere) == "cached"


@pytest.mark.parametrize("spelling", ["$GAINS/include", "${GAINS}/include"])
def test_a_variable_names_a_library_that_may_move(opreg, write_op, sandbox, spelling):
    write_op(files={"axpy.cu": "#include <gain.h>\n" + AXPY}, cuda=f'include_dirs = ["{spelling}"]')
    assert "set GAINS to" in opreg("build", "axpy", "--arch", "sm_80", status=3).stderr

    first = write_files(sandbox.folder / "a $b", {"include/gain.h": "#define GAIN 2\n"})
    assert outcome(opreg, GAINS=first) == "compiled"
    copy = shutil.copytree(first, sandbox.folder / "copy")
    assert outcome(opreg, GAINS=copy) == "cached"
    (copy / "include/gain.h").write_text("#define GAIN 3\n")
    assert [outcome(opreg, GAINS=copy), outcome(opreg, GAINS=first)] == ["compiled", "cached"]


@pytest.mark.parametrize("count", [40, 150])  # the second has its folders listed
def test_no_change_among_many_headers_hides_behind_their_times(opreg, write_op, sandbox, count):
    headers = {f"include/lib/{i % 3}/h{i}.h": f"// {i:03}\n" for i in range(count)}
    source = "".join(f"#include <{name.removeprefix('include/')}>\n" for name in headers) + AXPY
    folder = write_op(
        files=headers | {"axpy.cu": source, "first/lib/0/other.h": ""},
        cuda='include_dirs = ["first", "include"]',
    )
    assert outcome(opreg) == "compiled"
    notes = set((sandbox.cache / "v1/notes").iterdir())
    time.sleep(3.1)  # newer files are always read
    assert outcome(opreg) == "cached"
    assert len(set((sandbox.cache / "v1/notes").iterdir()) - notes) == 1
    assert outcome(opreg) == "cached"

    shadow = folder / "first/lib/0/h0.h"
    shadow.write_text("")
    assert outcome(opreg) == "compiled"
    shadow.unlink()
    edited = folder / "include/lib/2/h17.h"
    before = edited.stat()
    edited.write_text("// new\n")
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert outcome(opreg) == "compiled"


LINKED = {
    "axpy.cu": """
        __device__ float gain(float);
        static __device__ __noinline__ float own(float x) { return x + 1; }
        extern "C" __global__ void axpy(float* y) { *y = gain(own(*y)); }
    """,
    "gain.cu": """
        static __device__ __noinline__ float own(float x) { return x - 1; }
        __device__ float gain(float x) { return 1234.5f * own(x); }
        template <int Count> __global__ void fill(int* y) { *y = Count; }
    """,
}


def write_linked(write_op, link, files=LINKED):
    manifest = f"""
        [op]
        name = "axpy"
        [cuda]
        sources = ["axpy.cu", "gain.cu"]
        kernels = ["axpy", "fill<4>"]
        options = ["--use_fast_math"]
        link = "{link}"
    """
    return write_op(files=files | {"op.toml": manifest})


@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_linked_sources_load_as_one_cubin(opreg, write_op, driver, nvrtc, link):
    write_linked(write_op, link)
    messages = opreg("build", "axpy", "--arch", "sm_90").stderr.splitlines()
    assert [line for line in messages if "; compiling axpy" not in line] == []
    assert opreg.json("load", "axpy")["outcome"] == "cached"
    assert driver.loaded() == ["sm_90"]
    [build] = opreg.json("info", "axpy")["builds"]
    assert "nvJitLink (build" in build["compiler"]
    assert {kernel["name"] for kernel in build["kernels"]} == {"axpy", "fill<4>"}
    assert all(kernel["registers"] > 0 for kernel in build["kernels"])


@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_linking_gives_ptx_where_no_cubin_is_possible(opreg, write_op, driver, nvrtc, link):
    write_linked(write_op, link)
    driver.use("19.0", version="19.0")
    assert opreg.json("load", "axpy")["target"].startswith("compute_")


def test_linking_does_not_start_cuda(opreg, write_op, driver, nvrtc):
    write_linked(write_op, "lto")
    assert outcome(opreg) == "compiled"
    assert driver.calls("cuInit") == []


@pytest.mark.parametrize("link", ["rdc", "lto"])
def test_a_missing_definition_is_named(opreg, write_op, link):
    write_linked(write_op, link, LINKED | {"gain.cu": LINKED["gain.cu"].replace("gain", "loss")})
    assert "gain" in opreg("build", "axpy", "--arch", "sm_80", status=1).stderr.split(":\n")[1]


def test_the_linkers_build_is_in_the_key(opreg, write_op, sandbox, nvrtc_prefix):
    write_linked(write_op, "rdc")
    real = nvrtc_prefix("13.0") / "nvidia/cu13/lib"
    folder = sandbox.folder / "site/nvidia/cu13/lib"
    folder.mkdir(parents=True)
    for library in real.glob("libnvrtc*"):
        (folder / library.name).symlink_to(library)
    sandbox.env["OPREG_NVRTC"] = sandbox.folder / "site"
    assert "nvidia-nvjitlink==13" in opreg("build", "axpy", "--arch", "sm_80", status=3).stderr

    linker = shutil.copy(real / "libnvJitLink.so.13", folder / "libnvJitLink.so.13")
    assert [outcome(opreg), outcome(opreg)] == ["compiled", "cached"]
    with linker.open("r+b") as file:
        file.seek(file.read(4096).index(b"GNU\0") + 4)
        file.write(b"other build")
    assert outcome(opreg) == "compiled"


def test_lto_ir_alone_never_fits(opreg, write_op, driver):
    manifest = '[op]\nname = "axpy"\n[cuda]\nimages = ["ir.fatbin"]\nkernels = ["axpy"]'
    [sample] = (ROOT / "tests/image/samples").glob("*lto*")
    write_op(files={"op.toml": manifest, "ir.fatbin": sample.read_bytes()})
    driver.use("8.0")
    assert "must be linked" in opreg("load", "axpy", status=3).stderr
    assert driver.loaded() == []


def test_a_kernel_in_two_unlinked_sources_is_refused(opreg, write_op):
    manifest = '[op]\nname = "axpy"\n[cuda]\nsources = ["axpy.cu", "twin.cu"]\nkernels = ["axpy"]'
    write_op(files={"op.toml": manifest, "twin.cu": AXPY})
    refusal = opreg("build", "axpy", "--arch", "sm_80", status=1).stderr
    assert 'two sources define the kernel "axpy"' in refusal


USES_GAIN = {"axpy.cu": "#include <gain.h>\n" + AXPY}


def test_a_package_that_comes_to_shadow_another_takes_its_place(opreg, write_op, sandbox, driver):
    write_op(files=USES_GAIN, cuda='include_dirs = ["package:gain-lib/gains/include"]')
    install(sandbox.home / ".local/lib/python3.12/site-packages", "1.0", 2)
    site = sandbox.folder / "venv/lib/python3.12/site-packages"
    site.mkdir(parents=True)
    sandbox.env["VIRTUAL_ENV"] = sandbox.folder / "venv"
    assert opreg.json("load", "axpy")["outcome"] == "compiled"
    install(site, "2.0", 3)
    assert opreg.json("load", "axpy")["outcome"] == "compiled"
    assert opreg.json("load", "axpy")["outcome"] == "cached"


def test_an_absolute_path_into_an_ops_folder_stays_where_it_is(opreg, write_op, sandbox):
    include = f'options = ["-I{sandbox.ops}/axpy/inc"]'
    folder = write_op(files=USES_GAIN | {"inc/gain.h": ""}, cuda=include)
    assert outcome(opreg) == "compiled"
    copy = shutil.copytree(sandbox.ops, sandbox.folder / "copy")
    (folder / "inc/gain.h").write_text("// edited")
    assert outcome(opreg, OPREG_PATH=copy) == "compiled"


def test_an_absolute_path_into_a_variables_folder_stays_where_it_is(opreg, write_op, sandbox):
    library = write_files(sandbox.folder / "library", {"v1/gain.h": ""})
    write_op(files=USES_GAIN, cuda=f'include_dirs = ["{library}/v1", "$GAINS"]')
    assert outcome(opreg, GAINS=library) == "compiled"
    copy = shutil.copytree(library, sandbox.folder / "copy")
    (library / "v1/gain.h").write_text("// edited")
    assert outcome(opreg, GAINS=copy) == "compiled"


def test_a_folder_that_becomes_a_header_shadows_another(opreg, write_op):
    folder = write_op(files=USES_GAIN | {"b/gain.h": ""}, cuda='include_dirs = ["a", "b"]')
    (folder / "a/gain.h").mkdir(parents=True)
    assert [outcome(opreg), outcome(opreg)] == ["compiled", "cached"]
    (folder / "a/gain.h").rmdir()
    (folder / "a/gain.h").write_text("")
    assert outcome(opreg) == "compiled"


def test_a_waiter_with_other_headers_does_not_share_a_failure(
    opreg, write_op, sandbox, wrapped_nvrtc
):
    write_op(files=USES_GAIN, cuda='include_dirs = ["$GAINS"]')
    write_files(sandbox.folder, {"bad/gain.h": "#error broken", "good/gain.h": ""})
    build = ("build", "axpy", "--arch", "sm_80")
    with wrapped_nvrtc.held():
        bad = opreg.start(*build, GAINS=sandbox.folder / "bad")
        while not wrapped_nvrtc.workers():
            assert bad.poll() is None
            time.sleep(0.01)
        good = opreg.start(*build, GAINS=sandbox.folder / "good")
        time.sleep(0.5)  # to reach the lock; were it later, it would pass all the same
    with bad, good:
        assert (bad.wait(), good.wait()) == (1, 0)
