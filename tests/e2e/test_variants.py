"""Variants, per-arch paths and ops from a string."""

import shlex

import pytest
from harness.paths import is_sanitized

SCALE = """
#include <cuda_fp16.h>
static_assert(DTYPE_IS_FLOAT32 + DTYPE_IS_FLOAT16 == 1 && STAGES >= 1 && (CAUSAL || !CAUSAL));
template <class Element, int Tile>
__global__ void scale(Element* y, int n) {
  __shared__ int room[Tile * STAGES];
  room[threadIdx.x] = n;
  __syncthreads();
  y[threadIdx.x] = Element(float(room[n]));
}
"""

MANIFEST = """
[op]
name = "scale"

[variants]
dtype = { default = "float32", values = { float32 = "float", float16 = "__half" } }
tile = { default = 64, values = [32, 64, 128] }
stages = { default = 2, min = 1, max = 4 }
causal = { default = false }

[cuda]
sources = ["scale.cu"]
kernels = ["scale<DTYPE, TILE>"]
"""

CHOOSE = r"""
#include <linux/seccomp.h>
#include <opreg/opreg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

static int allocations = 0;
void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

int main() {
  using namespace opreg;
  const Op small = load_op("scale", {{"tile", 32}});
  const Op half = load_op("scale", {{"tile", 32}, {"dtype", "float16"}});
  // From here any system call but write and exit kills the process.
  if (std::getenv("STRICT") && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) _exit(77);
  if (allocations == 0) return 100;
  allocations = 0;
  const bool same =
      &small.with({{"dtype", DType::float16}}).manifest() == &half.manifest() &&
      &load_op("scale", {{"tile", 32}}, Device::cuda(0)).manifest() == &small.manifest();
  syscall(SYS_exit, same ? allocations : 101);
}
"""

PROGRAM = r"""
#include <opreg/opreg.h>

#include <cstdio>
#include <string>

using namespace opreg;

int main(int, char** argv) try {
  const std::string mode = argv[1];
  const Device gpu = Device::cuda(0);
  if (mode == "launch") {
    const Op op = load_op("scale", {{"dtype", DType::float16}, {"tile", 32}, {"causal", true}});
    std::puts(variant_name(op.manifest()).c_str());
    std::puts(variant_name(op.with({{"tile", "128"}}).manifest()).c_str());
    op.kernel("scale").launch({1, 32}, Buffer(DType::float16, {32}, gpu), 3);
    op.kernel("scale<DTYPE, TILE>").launch({1, 32}, Buffer(DType::float32, {32}, gpu), 3);
  } else if (mode == "call") {
    float data[4] = {};
    load_op("typed").function("touch")(Tensor(data, {4}));
    load_op("typed", {{"dtype", "float16"}}).function("touch")(Tensor(data, {4}));
  } else {
    SourceOp op{.name = "made", .source = argv[2], .kernels = {"k"}, .defines = {"GAIN=2"}};
    if (argv[3]) op.archs = argv[3];
    for (int i = 0; i < 2; ++i, op.source += "\n// another text") {
      const Op loaded = load_source(op);
      std::printf("%s %s\n", loaded.target().c_str(), to_string(loaded.outcome()).c_str());
      loaded.kernel("k").launch({1, 1}, Buffer(DType::float32, {1}, gpu));
    }
  }
} catch (const Error& error) {
  std::fputs(error.what(), stderr);
  return static_cast<int>(error.kind());
}
"""


@pytest.fixture
def scale(write_op):
    return write_op("scale", {"op.toml": MANIFEST, "scale.cu": SCALE})


def built(opreg, *arguments, **options):
    results = opreg.json("build", *arguments, **options)["results"]
    return {(each["variant"], each["target"]): each["outcome"] for each in results}


def test_only_the_variant_that_is_asked_for_is_compiled(opreg, scale, driver, sandbox):
    loaded = opreg.json("load", "scale", "--set", "tile=32")
    assert loaded["variant"] == "causal=false dtype=float32 stages=2 tile=32"
    assert loaded["outcome"] == "compiled"
    assert len(list(sandbox.cache.rglob("*.entry"))) == 1
    assert opreg.json("load", "scale")["outcome"] == "compiled"
    assert opreg.json("load", "scale", "--set", "tile=32")["outcome"] == "cached"
    assert (
        opreg.json("load", "scale", "--set", "tile=64", "--set", "causal=0")["outcome"] == "cached"
    )


def test_build_makes_each_combination_with_its_own_code(opreg, scale):
    chosen = ("--set", "tile=32,128", "--set", "dtype=all")
    assert list(built(opreg, "scale", "--arch", "sm_80", *chosen).values()) == ["compiled"] * 4
    shared = {
        build["variant"]: build["kernels"][0]["shared_bytes"]
        for build in opreg.json("info", "scale")["builds"]
    }
    assert shared == {
        f"causal=false dtype={dtype} stages=2 tile={tile}": tile * 2 * 4
        for dtype in ("float16", "float32")
        for tile in (32, 128)
    }


def test_all_variants_covers_what_set_leaves_out(opreg, scale):
    fixed = ("--set", "dtype=float32", "--set", "tile=32", "--set", "causal=true")
    results = built(opreg, "scale", "--arch", "sm_80", "--all-variants", *fixed)
    assert [variant.split()[2] for variant, _ in results] == [f"stages={n}" for n in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("tile=48", 'tile cannot be "48"; it takes 32, 64, 128'),
        ("stages=5", "it takes 1 to 4"),
        ("stages=2;asm(x)", "it takes 1 to 4"),
        ("stages=99999999999999999999", "it takes 1 to 4"),
        ("dtype=float", "it takes float16, float32"),
        ("dtype=float32\n#error", "it takes float16, float32"),
        ("causal=2", "it takes false, true"),
        ("tiles=32", 'no parameter "tiles" (did you mean "tile"?)'),
        ("tile", "NAME=VALUE"),
    ],
)
@pytest.mark.parametrize("command", ["load", "build"])
def test_a_value_never_becomes_source_text(opreg, scale, driver, sandbox, command, setting, words):
    assert words in opreg(command, "scale", "--set", setting, status=2).stderr
    assert not list(sandbox.cache.rglob("*.entry"))


def test_a_refusal_gives_the_command_for_that_variant(opreg, scale, driver):
    refusal = opreg("load", "scale", "--set", "tile=128", status=3, OPREG_JIT="off").stderr
    opreg(*refusal.split("fix     opreg ")[1].split())
    assert opreg.json("load", "scale", "--set", "tile=128", OPREG_JIT="off")["outcome"] == "cached"


def test_too_many_variants_are_refused_before_any_is_built(opreg, write_op):
    write_op(cuda="[variants]\nsize = { default = 1, min = 1, max = 9223372036854775807 }")
    refusal = opreg("build", "axpy", "--arch", "sm_80", "--all-variants", status=2).stderr
    assert "more than 10000 variants" in refusal


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("[variants]\nt = { default = 3, values = [1, 2] }", "variants.t.default: must be among"),
        ("[variants]\nt = { default = 3 }", "variants.t: needs `values`"),
        ("[variants]\nt = { default = 3, min = 1 }", "variants.t.max: is missing"),
        ('[variants]\nt = { default = "a b", values = ["a b"] }', "whole number or a word"),
        ("[variants]\nt = { default = true }\nT = { default = true }", "has the macro T"),
        ("defines = { T = 1 }\n[variants]\nt = { default = true }", "macro of a variant"),
        ('[[cuda.path]]\nsources = ["axpy.cu"]', "cuda.path.archs: is missing"),
        ('link = "static"', 'cuda.link: must be "rdc" or "lto"'),
        ('options = ["-rdc=true"]', 'write link = "rdc"'),
        ('options = ["-std=c++11"]', "C++14 or later"),
        ('options = ["-DT=8"]\n[variants]\nt = { default = true }', "macro of a variant"),
        ('include_dirs = ["$1/x"]', "write a variable as $NAME/folder"),
        ('include_dirs = ["package:cutlass"]', "package:NAME/folder"),
    ],
)
def test_a_bad_table_names_its_key(opreg, write_op, lines, words):
    write_op(cuda=lines)
    assert words in opreg("info", "axpy", status=2).stderr


def test_a_variants_kernel_has_that_variants_types(program, scale, driver):
    result = program(PROGRAM)("launch", status=2)
    assert result.stdout.splitlines() == [
        "causal=true dtype=float16 stages=2 tile=32",
        "causal=true dtype=float16 stages=2 tile=128",
    ]
    assert "got float32 elements, not float16" in result.stderr
    assert [call["kernel"] for call in driver.calls("cuLaunchKernel")] == [
        "_Z5scaleI6__halfLi32EEvPT_i"
    ]


unsanitized = pytest.mark.skipif(is_sanitized(), reason="a sanitizer has its own new")


@unsanitized
def test_choosing_a_loaded_variant_allocates_nothing(program, scale, driver):
    program(CHOOSE)()


@unsanitized
def test_choosing_a_loaded_variant_makes_no_system_call(program, scale, driver):
    status = program(CHOOSE)(STRICT=1, status=None).status
    if status == 77:
        pytest.skip("this system does not allow strict seccomp")
    assert status == 0


def test_an_arguments_dtype_can_follow_the_variant(program, write_op):
    manifest = """
        [op]
        name = "typed"
        [variants]
        dtype = { default = "float32", values = ["float16", "float32"] }
        [host]
        sources = ["touch.cc"]
        [functions.touch]
        arguments = [{ name = "x", kind = "tensor", dtypes = ["{dtype}"] }]
    """
    source = (
        "void touch(op::Call& call, const touch_args&) { static_assert(DTYPE_IS_FLOAT16 < 2); }"
    )
    write_op("typed", {"op.toml": manifest, "touch.cc": source})
    assert "x is float32, and must be float16" in program(PROGRAM)("call", status=2).stderr


PATHS = """
    archs = [">=sm_75"]
    defines = { WIDTH = 1, KEPT = 1 }
    [[cuda.path]]
    archs = ["sm_90a"]
    sources = ["hopper.cu"]
    kernels = ["hopper"]
    defines = { WIDTH = 2 }
    [[cuda.path]]
    archs = ["sm_100f"]
    options = ["--maxrregcount=32"]
"""

HOPPER = """
    static_assert(WIDTH == 2 && KEPT == 1);
    __global__ void hopper() { asm volatile("wgmma.fence.sync.aligned;"); }
"""


@pytest.mark.parametrize(
    ("device", "target", "kernel"),
    [
        ("8.0", "sm_80", "axpy"),
        ("9.0", "sm_90a", "_Z6hopperv"),
        ("10.3", "sm_100f", "axpy"),
        ("12.0", "sm_120", "axpy"),
    ],
)
def test_each_gpu_gets_its_own_path(opreg, write_op, driver, nvrtc_prefix, device, target, kernel):
    write_op(files={"hopper.cu": HOPPER}, cuda=PATHS)
    driver.use(device)
    assert opreg.json("load", "axpy", OPREG_NVRTC=nvrtc_prefix("13.0"))["target"] == target
    assert [call["kernel"] for call in driver.calls("cuLibraryGetKernel")] == [kernel]


def test_a_path_does_not_narrow_an_op_that_takes_any_arch(opreg, write_op):
    write_op(files={"hopper.cu": HOPPER}, cuda=PATHS.replace('archs = [">=sm_75"]', ""))
    assert list(built(opreg, "axpy", "--arch", "8.6;9.0")) == [("", "sm_86"), ("", "sm_90a")]


SOURCE = "__global__ void k(float* y) { *y *= GAIN; }"


def test_an_op_from_a_string_is_cached_by_its_text(program, driver):
    run = program(PROGRAM)
    assert run("source", SOURCE).stdout == "sm_90 compiled\nsm_90 compiled\n"
    assert run("source", SOURCE, OPREG_JIT="off").stdout == "sm_90 cached\nsm_90 cached\n"
    assert len(driver.calls("cuLaunchKernel")) == 4


def test_an_op_from_a_string_has_the_same_checks(program, driver, sandbox):
    run = program(PROGRAM)
    assert "leave out sm_90" in run("source", SOURCE, "sm_80", status=3).stderr
    assert "made.cu(2): error" in run("source", "\nnonsense", status=1).stderr
    assert "got float32 elements" in run("source", SOURCE.replace("float", "int"), status=2).stderr
    (sandbox.folder / "near.h").write_text("")
    assert "near.h" in run("source", f'#include "near.h"\n{SOURCE}', status=1).stderr


def test_a_string_gets_a_file_for_the_debugger(program, driver, sandbox):
    program(PROGRAM)("source", SOURCE, OPREG_DEBUG="lineinfo")
    entries = b"".join(path.read_bytes() for path in sandbox.cache.rglob("*.entry"))
    files = list(sandbox.cache.rglob("made.cu"))
    assert sorted(file.read_text() for file in files) == [SOURCE, SOURCE + "\n// another text"]
    assert all(bytes(file.parent) in entries for file in files)


def test_a_parameter_may_have_a_name_that_nvrtc_uses_itself(opreg, write_op, nvrtc):
    table = '[variants]\nt = { default = "float", values = ["float", "double"] }'
    source = 'static_assert(__LINE__ == 1);\nextern "C" __global__ void axpy(T* y) { *y = 1; }'
    write_op(files={"axpy.cu": source}, cuda=table)
    assert set(built(opreg, "axpy", "--arch", "sm_80", "--all-variants").values()) == {"compiled"}


def test_the_command_in_a_refusal_can_be_pasted(opreg, write_op, driver, sandbox):
    folder = write_op().rename(sandbox.folder / "it's é $here")
    refusal = opreg("load", folder, status=3, OPREG_JIT="off").stderr
    opreg(*shlex.split(refusal.split("fix     opreg ")[1]))
    opreg("load", folder, OPREG_JIT="off")
