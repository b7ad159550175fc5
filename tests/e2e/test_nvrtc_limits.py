"""Kernels as they are written for nvcc: what opreg makes up for, and what it must refuse."""

import pytest
from harness.answers import assert_mentions
from harness.ops import AXPY, write_files


@pytest.fixture
def build(opreg, write_op):
    def run(source, arch="sm_90", status=0, cuda="", **env):
        write_op(files={"axpy.cu": f"{source}\n{AXPY}"}, cuda=cuda)
        return opreg("build", "axpy", "--arch", arch, status=status, **env).stderr

    return run


def test_the_compilers_warnings_are_shown(build):
    assert "warning" in build("__global__ void k() { int idle; }")


def test_names_that_nvcc_has_need_no_include(build, nvrtc):
    source = """
        struct Pair { ushort low; uint high; };
        void declared_for_the_host(cudaStream_t stream);
        static_assert(offsetof(Pair, high) == 4 && sizeof(__int128_t) == 16);
        static_assert(INT_MAX < INFINITY && M_PI_2 * 2 == M_PI && sizeof(int64_t) == 8);
    """
    assert "warning" not in build(source)


def test_a_sources_own_definitions_meet_no_rival(build):
    assert "warning" not in build("typedef long int64_t; struct uint {}; enum { INFINITY };")


def test_an_option_that_opreg_sets_may_be_given_too(build, nvrtc):
    assert "warning" not in build("__device__ __int128 wide;", cuda='options = ["-device-int128"]')


@pytest.mark.parametrize(("arch", "instructions"), [("sm_80", 0), ("sm_90", 2)])
def test_dependent_launch_calls_become_instructions(
    opreg, build, sandbox, nvrtc, arch, instructions
):
    body = "cudaGridDependencySynchronize(); cudaTriggerProgrammaticLaunchCompletion();"
    build(f"__global__ void k() {{ {body} }}", arch)
    opreg("dump", "axpy", "--arch", arch)
    assert (sandbox.folder / f"axpy.{arch}.ptx").read_text().count("griddepcontrol") == instructions


@pytest.mark.parametrize(
    "source",
    [
        "int three() { return 3; } __global__ void k(int* y) { *y = three(); }",
        "constexpr int twice(int x) { return 2 * x; } "
        "__global__ void k(int* y) { *y = twice(*y); }",
        "constexpr int table[] = {1, 2}; __global__ void k(int* y) { *y = table[*y]; }",
        "struct S { static constexpr int t[] = {1, 2}; }; "
        "__global__ void k(int* y) { *y = S::t[*y]; }",
        "constexpr auto next = [](int x) { return x + 1; }; "
        "__global__ void k(int* y) { *y = next(*y); }",
    ],
    ids=["function", "constexpr", "table", "member", "lambda"],
)
def test_what_has_no_annotation_is_the_devices(build, nvrtc, source):
    assert "warning" not in build(source)


def test_floating_point_limits_are_constants_of_the_right_type(build, nvrtc):
    source = """
        #include <math.h>
        #include <float.h>
        #include <cuda/std/cfloat>
        #include <cuda/std/cmath>
        #include <limits>
        using Float = std::numeric_limits<float>;
        using Double = std::numeric_limits<double>;
        static_assert(sizeof(INFINITY) == 4 && sizeof(NAN) == 4 && -INFINITY < -FLT_MAX);
        static_assert(FLT_MAX == Float::max() && DBL_MAX == Double::max());
        static_assert(FLT_MIN == Float::min() && DBL_MIN == Double::min());
        static_assert(FLT_EPSILON == Float::epsilon() && DBL_EPSILON == Double::epsilon());
    """
    assert "warning" not in build(source)


def test_common_standard_functions_exist(build, nvrtc):
    source = """
        #include <algorithm>
        #include <cmath>
        #include <complex>
        #include <cstdlib>
        __global__ void k(float* y, int* n, std::complex<float> z) {
          y[0] = std::clamp(std::max(y[0], -INFINITY), std::fabs(y[1]), std::floor(y[2]));
          y[1] = std::fma(std::erf(y[0]), std::exp2(y[1]), std::fmod(y[2], std::abs(z)));
          *n = std::min(std::abs(*n), 3);
        }
    """
    assert "warning" not in build(source)


def test_all_of_cub_gives_what_a_kernel_can_call(build, nvrtc):
    source = """
        #include <cub/cub.cuh>
        __global__ void k(int* y) {
          __shared__ cub::BlockScan<int, 64>::TempStorage scan;
          __shared__ cub::WarpReduce<int>::TempStorage reduce;
          cub::BlockScan<int, 64>(scan).InclusiveSum(y[threadIdx.x], y[threadIdx.x]);
          y[64] = cub::WarpReduce<int>(reduce).Sum(y[threadIdx.x]);
        }
    """
    assert "warning" not in build(source)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("__global__ void k() {} void start() { k<<<1, 1>>>(); }", "a kernel launch"),
        ("void wait(cudaStream_t s) { cudaStreamSynchronize(s); }", "a call to the CUDA runtime"),
        ("__host__ void prepare() {}", "a __host__ function"),
        ("void check(bool ok) { if (!ok) throw 1; }", "an exception"),
        ('void tell() { fprintf(stderr, "no"); }', "input or output"),
        ("#include <vector>", "the host's header <vector>"),
        ("#include <torch/extension.h>", "the host's header <torch/extension.h>"),
    ],
)
def test_host_code_is_named_and_the_advice_works(build, nvrtc, line, kind):
    guard = "#ifndef __CUDACC_RTC__"
    assert_mentions(
        build(f"// first\n{line}", status=1), f"axpy.cu(2) has host code ({kind})", guard
    )
    build(f"{guard}\n{line}\n#endif")


def test_an_ordinary_mistake_is_not_blamed_on_host_code(build):
    error = build(
        "__global__ void k(uint* y) { *y = typo; }  // (a): error: kernel launch", status=1
    )
    assert '"typo" is undefined' in error
    assert '"uint" is undefined' not in error
    assert "host code" not in error


def test_a_parameter_that_rewrites_a_library_is_named(opreg, write_op, sandbox):
    library = write_files(sandbox.folder / "library", {"loop.h": "int first(int STEP);\n"})
    write_op(
        files={"axpy.cu": "#include <loop.h>\n" + AXPY},
        cuda='include_dirs = ["$LIBRARY"]\n[variants]\nstep = { default = 1, values = [1, 2] }',
    )
    error = opreg("build", "axpy", "--arch", "sm_90", status=1, LIBRARY=library).stderr
    assert "the op defines the macro STEP" in error


def test_what_an_old_toolkit_lacks_is_explained(build, nvrtc_prefix):
    source = "#include <variant>\nusing Number = std::variant<int, float>;"
    error = build(source, status=1, OPREG_NVRTC=nvrtc_prefix("12.4"))
    assert_mentions(error, "std::variant", "a newer toolkit")
    build(source, OPREG_NVRTC=nvrtc_prefix("13.0"))
