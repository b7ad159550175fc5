"""Device code, from source to loaded kernel, on each installed NVRTC."""

import os
import signal

import pytest
from harness import ops
from harness.answers import assert_mentions, built
from harness.ops import AXPY, MANIFEST
from harness.waiting import is_alive, wait_until


def manifest(kernels=("axpy",), sources=("axpy.cu",)):
    text = MANIFEST.format(name="axpy", cuda="").replace('["axpy"]', str(list(kernels)))
    return text.replace('["axpy.cu"]', str(list(sources)))


@pytest.fixture
def gpu(driver):
    """A driver that is new enough for the PTX of any release."""
    driver.use("9.0", version="19.0")
    return driver


def failure(opreg, **options):
    (result,) = opreg.json("build", "axpy", "--arch", "sm_80", status=1, **options)["results"]
    return result["reason"]


def test_kernels_are_named_by_cxx_expressions(nvrtc, write_op, gpu, steps):
    source = """
        template <class T, int N> __global__ void scale(T*) {}
        namespace math { __global__ void plain() {} }
        namespace { struct Own { int n; }; __global__ void hidden(Own) {} }
    """
    kernels = ["scale<float, 4>", "scale<unsigned int, (3 > 2)>", "math::plain", "hidden"]
    write_op(files={"axpy.cu": source, "op.toml": manifest(kernels)})
    found, unknown = steps("kernel axpy scale<float,4>", "kernel axpy scale<float,8>")
    assert found == "ok"
    assert_mentions(unknown, "error 2", "scale<float,8>", "math::plain")
    symbols = [call["kernel"] for call in gpu.calls("cuLibraryGetKernel")]
    assert symbols[:3] == ["_Z5scaleIfLi4EEvPT_", "_Z5scaleIjLi1EEvPT_", "_ZN4math5plainEv"]
    assert "hidden" in symbols[3]


def test_each_source_is_its_own_translation_unit(nvrtc, write_op, gpu, steps):
    files = {
        "op.toml": manifest(["other<2>", "axpy"], ["axpy.cu", "more/b.cu", "nothing.cu"]),
        "axpy.cu": "struct Clash { int a; };\n" + AXPY,
        "more/b.cu": '#include "b.h"\ntemplate <int> __global__ void other(Clash) {}',
        "more/b.h": "struct Clash { float b; };",
        "nothing.cu": "",
    }
    write_op(files=files)
    assert steps("launch axpy", "kernel axpy other<2>") == ["ok", "ok"]


def test_the_toolkits_own_headers_work(nvrtc, opreg, write_op):
    source = """
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        #include <cuda/std/cstdint>
        #include <cuda/std/type_traits>
        #include <stdint.h>
        #include <type_traits>
        static_assert(std::is_unsigned<uint32_t>::value);
        static_assert(cuda::std::is_signed<cuda::std::int64_t>::value);
        __global__ void axpy(__half* y, __nv_bfloat16* x) { *y = __bfloat162float(*x); }
    """
    write_op(files={"axpy.cu": source})
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "compiled"}


def test_defines_and_folders_reach_the_compiler_as_they_are(nvrtc, opreg, sandbox):
    source = """
        #include <inner.h>
        template <int a, int b> constexpr int sum = a + b;
        static_assert(SUM == 3 && sizeof(TEXT) == 10 && YES == 1 && HALF == 0.5 && INNER == 1);
    """
    cuda = """
        include_dirs = ["a, b=c", "later"]
        defines = { SUM = "sum<1, 2>", TEXT = '"$(a); `b`"', YES = true, HALF = 0.5 }
    """
    files = {
        "axpy.cu": source + AXPY,
        "a, b=c/inner.h": "#define INNER 1",
        "later/inner.h": "#error",
    }
    folder = ops.write_op(sandbox.folder / "it's caf\xe9 [1]", files=files, cuda=cuda)
    assert built(opreg, folder, "--arch", "sm_80") == {"sm_80": "compiled"}


def test_pragma_once_holds_by_any_path(nvrtc, opreg, write_op):
    source = '#include "a.h"\n#include "sub/../a.h"\n#include <a.h>\n' + AXPY
    files = {"axpy.cu": source, "a.h": "#pragma once\nstruct Once {};", "sub/b.h": ""}
    write_op(files=files, cuda='include_dirs = ["."]')
    opreg("build", "axpy", "--arch", "sm_80")


def test_headers_in_the_working_directory_are_not_seen(nvrtc, opreg, write_op, sandbox):
    write_op(files={"axpy.cu": '#include "stray.h"\n' + AXPY})
    (sandbox.folder / "stray.h").touch()
    assert_mentions(failure(opreg, cwd=sandbox.folder), "stray.h", "include_dirs")


def test_a_compile_error_has_its_file_line_and_words(nvrtc, opreg, write_op):
    files = {"axpy.cu": '#include "sub/a.h"\n' + AXPY, "sub/a.h": "\n\n__device__ int n = typo;"}
    folder = write_op(files=files)
    assert_mentions(failure(opreg), folder, "sub/a.h(3): error", '"typo" is undefined', "sm_80")


def test_a_warning_is_shown_and_does_not_fail(nvrtc, opreg, write_op):
    write_op(files={"axpy.cu": "__global__ void axpy() { int idle; }"})
    assert_mentions(opreg("build", "axpy", "--arch", "8.0").stderr, "axpy.cu(1): warning", "idle")


@pytest.mark.parametrize(
    ("kernel", "words"),
    [("absent", ["undefined"]), ("twice", ["overloaded"]), ("variable", [])],
)
def test_a_listed_kernel_must_be_one_kernel(nvrtc, opreg, write_op, kernel, words):
    source = "__global__ void twice(int) {}\n__global__ void twice() {}\n__device__ int variable;"
    write_op(files={"axpy.cu": AXPY + source, "op.toml": manifest(["axpy", kernel])})
    message = failure(opreg)
    assert_mentions(message, f'kernel "{kernel}"', *words)
    assert "opreg_signature" not in message


def test_an_unknown_option_is_named(nvrtc, opreg, write_op):
    write_op(cuda='options = ["--no-such-option"]')
    assert "--no-such-option" in failure(opreg)


def test_an_option_cannot_change_the_arch(nvrtc, opreg, write_op, sandbox):
    write_op(cuda='options = ["--ptxas-options=-arch=sm_86"]')
    assert_mentions(failure(opreg), "sm_86", "sm_80")
    assert not list(sandbox.cache.rglob("*.entry"))


def test_a_gpu_newer_than_the_toolkit_gets_its_newest_ptx(nvrtc, opreg, write_op, driver):
    write_op()
    driver.use("19.0", version="19.0")
    (toolkit,) = opreg.json("report")["toolkits"]
    newest = toolkit["archs"][-1].replace("sm", "compute")
    assert opreg.json("load", "axpy")["target"] == newest
    assert opreg.json("load", "axpy")["outcome"] == "cached"
    assert driver.loaded() == [newest] * 2


def test_the_compiler_never_starts_cuda(nvrtc, opreg, write_op, driver):
    write_op()
    opreg("build", "axpy", "--arch", "9.0+PTX")
    assert {call["call"] for call in driver.calls()} <= {"cuDriverGetVersion"}


def test_builds_work_where_the_host_ignores_sigchld(nvrtc, write_op, gpu, steps):
    write_op()
    write_op("broken", {"axpy.cu": "nonsense"})
    *fine, broken = steps("ignore-children", "report", "load axpy", "load broken")
    assert fine == ["ok", "ok", "cuda:0 sm_90 compiled"]
    assert_mentions(broken, "error 1", "axpy.cu(1)")


def test_builds_work_with_the_standard_streams_closed(opreg, write_op, sandbox):
    write_op()
    sandbox.run("sh", "-c", '"$0" build axpy --arch sm_80 <&- >&- 2>&-', opreg.path, status=1)
    assert built(opreg, "axpy", "--arch", "sm_80") == {"sm_80": "cached"}


def test_a_worker_dies_with_its_parent(opreg, write_op, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held(), opreg.start("build", "axpy", "--arch", "sm_80") as build:
        wait_until(wrapped_nvrtc.workers)
        build.kill()
        wait_until(lambda: not is_alive(*wrapped_nvrtc.workers()))


def test_a_killed_worker_fails_only_its_own_compile(opreg, write_op, wrapped_nvrtc):
    write_op()
    with wrapped_nvrtc.held():
        build = opreg.start("build", "axpy", "--arch", "sm_80,sm_90", "-j", 1)
        wait_until(wrapped_nvrtc.workers)
        os.kill(wrapped_nvrtc.workers()[0], signal.SIGKILL)
    assert_mentions(build.communicate()[1], "sm_80", "signal 9")
    assert build.returncode == 1
    assert built(opreg, "axpy", "--arch", "8.0 9.0") == {"sm_80": "compiled", "sm_90": "cached"}


def test_a_compile_that_hangs_is_ended_at_the_time_limit(opreg, write_op, wrapped_nvrtc):
    write_op()
    opreg("report")
    with wrapped_nvrtc.held():
        assert_mentions(failure(opreg, OPREG_BUILD_TIMEOUT=1), "within 1 s", "OPREG_BUILD_TIMEOUT")
        assert not any(map(is_alive, wrapped_nvrtc.workers()))
