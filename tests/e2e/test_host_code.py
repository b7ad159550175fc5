"""Host functions, from source to result, under each of the two host builders."""

import os
import shutil
from pathlib import Path

import pytest
from harness.ops import write_files
from harness.paths import ROOT

MANIFEST = """\
[op]
name = "probe"
version = "1.0.0"
summary = "Writes one number"

[host]
sources = {sources}
cpu = true
{host}

[functions.answer]
arguments = [
  {{ name = "out", kind = "tensor", dtypes = ["float64"], written = true }},
  {{ name = "count", kind = "int", default = 3 }},
  {{ name = "scale", kind = "float", default = 0.5 }},
  {{ name = "flag", kind = "bool", default = true }},
]
"""

CALLER = """\
#include <opreg/opreg.h>
#include <cstdio>

int main() try {
  double out = 0;
  opreg::load_op("probe", opreg::Device::cpu()).function("answer")(opreg::Tensor(&out, {1}));
  std::printf("%g", out);
} catch (const opreg::Error& error) {
  std::fputs(error.what(), stderr);
  return static_cast<int>(error.kind());
}
"""


def source(value="1", before="", body=""):
    return (
        f"{before}\nvoid answer(op::Call& call, const answer_args& args) {{\n"
        f"{body}\n*args.out.data<double>() = {value};\n}}\n"
    )


@pytest.fixture(params=["llvm", "cxx"])
def builder(request, sandbox):
    if request.param == "llvm":
        request.getfixturevalue("llvm")
    sandbox.env["OPREG_HOST_BUILDER"] = request.param
    return request.param


@pytest.fixture
def write(sandbox):
    def write_probe(text, files=None, host="", sources=("src/main.cc",)):
        manifest = MANIFEST.format(host=host, sources=list(sources))
        all_files = {"op.toml": manifest, sources[0]: text} | (files or {})
        return write_files(sandbox.ops / "probe", all_files)

    return write_probe


@pytest.fixture
def answer(program):
    caller = program(CALLER)
    return lambda **env: float(caller(**env).stdout)


@pytest.fixture
def build(opreg):
    def build_probe(arch="x86-64-v2", **options):
        (result,) = opreg.json("build", "probe", "--arch", arch, **options)["results"]
        return result

    return build_probe


def images_in(folder):
    """The bytes of each cached file from its ELF header on."""
    contents = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return [content[content.index(b"\x7fELF") :] for content in contents if b"\x7fELF" in content]


def test_a_function_gets_its_typed_arguments(builder, write, build, answer):
    write(source("args.flag ? args.count * args.scale + args.out.size() : 0"))
    assert build()["builder"] == builder
    assert answer() == 2.5


def test_sources_link_with_each_other_and_with_libc_and_libm(builder, write, answer):
    other = """
        extern "C" int atoi(const char*);
        double other(double x) { return op::exp(op::log(x)) + atoi("40"); }
    """
    main = source("other(args.count)", before="double other(double);")
    write(main, {"-other.cc": other}, sources=["src/main.cc", "-other.cc"])
    assert answer() == 43


def test_the_compilers_own_headers_work(builder, write, answer):
    headers = "".join(f"#include <{name}.h>\n" for name in ["float", "limits", "emmintrin"])
    write(source("_mm_cvtss_f32(_mm_set_ss(CHAR_BIT * FLT_RADIX))", before=headers))
    assert answer() == 16


def test_loops_and_scratch_memory_come_from_the_library(builder, write, answer):
    body = """
        int* cells = call.scratch<int>(1000);
        call.parallel_for(1000, 7, [=](op::int64 at, op::int64 end) {
          for (; at < end; ++at) cells[at] = at;
        });
        int sum = 0;
        for (int at = 0; at < 1000; ++at) sum += cells[at];
    """
    write(source("sum", body=body))
    assert answer(OPREG_NUM_THREADS=3) == 499500


@pytest.mark.parametrize(
    ("body", "env", "status", "words"),
    [
        ('return call.refuse("count", "must be even");', {}, 2, ["count", "must be even"]),
        ('return call.fail("out of luck");', {}, 1, ["out of luck"]),
        ("if (!call.scratch<int>(-1)) return;", {}, 1, ["scratch"]),
        ("call.parallel_for(9, 1, [](auto, auto) {});", {"OPREG_NUM_THREADS": "x"}, 2, ["THREADS"]),
    ],
)
def test_a_failure_reaches_the_caller(write, program, body, env, status, words):
    write(source(body=body))
    message = program(CALLER)(status=status, **env).stderr
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("text", "host", "words"),
    [
        (source("no_such_name"), "", ["src/main.cc:4:", "no_such_name"]),
        ("", "", ["undefined", "answer"]),
        (source("absent()", before="int absent();"), "", ["undefined", "absent()"]),
        (source(before="#include <vector>"), "", ["src/main.cc:1:", "vector", "[extension]"]),
        (source(), 'options = ["--no-such-option"]', ["--no-such-option"]),
        (source(), 'options = ["-march=native"]', ["-march=native", "x86-64-v2"]),
        (source(), 'options = ["-mavx512bf16"]', ["-mavx512bf16", "x86-64-v2"]),
    ],
    ids=["syntax", "function", "symbol", "library", "option", "native", "feature"],
)
def test_a_failed_build_names_its_cause(builder, write, build, text, host, words):
    write(text, host=host)
    result = build(status=1)
    assert result["outcome"] == "failed"
    assert all(word in result["reason"] for word in words), result["reason"]


def test_a_worker_goes_on_after_a_failed_compile_and_a_failed_link(builder, opreg, sandbox):
    texts = {"a": "syntax error", "b": "", "c": source()}
    for name, text in texts.items():
        manifest = MANIFEST.format(host="", sources=["main.cc"]).replace("probe", name)
        write_files(sandbox.ops / name, {"op.toml": manifest, "main.cc": text})
    results = opreg.json("build", *texts, "--arch", "x86-64", "-j", "1", status=1)["results"]
    assert [result["outcome"] for result in results] == ["failed", "failed", "compiled"]


def test_each_level_gets_its_own_code(builder, write, answer):
    write(source("OPREG_CPU_LEVEL"))
    assert answer() >= 2
    assert answer(OPREG_CPU_LEVEL="x86-64-v2") == 2
    assert answer(OPREG_CPU_LEVEL="x86-64") == 1


def test_a_change_to_a_header_rebuilds_though_size_and_time_stay(builder, write, build, answer):
    name = "odd $ # folder/value.h"
    main = source("VALUE", before=f'#define HEADER "../{name}"\n#include HEADER')
    header = write(main, {name: "\ufeff#define VALUE 1\r\n"}) / name
    assert answer() == 1
    before = header.stat()
    header.write_bytes(header.read_bytes().replace(b"1", b"2"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert answer() == 2


@pytest.mark.parametrize("shadow", ["src/lib/value.h", "first/lib/value.h", "first/float.h"])
def test_a_new_header_that_shadows_another_rebuilds(builder, write, answer, shadow):
    main = source("VALUE", before='#include <float.h>\n#include "lib/value.h"')
    files = {"first/other.h": "", "second/lib/value.h": "#ifndef VALUE\n#define VALUE 1\n#endif"}
    folder = write(main, files, host='include_dirs = ["first", "second"]')
    assert answer() == 1
    write_files(folder, {shadow: "#define VALUE 2"})
    assert answer() == 2


def test_has_include_follows_the_disk(builder, write, answer):
    probe = (
        '#define NAME "tuning.h"\n#if __has_include(NAME)\n#define V 2\n#else\n#define V 1\n#endif'
    )
    header = write(source("V", before=probe)) / "src/tuning.h"
    assert answer() == 1
    header.touch()
    assert answer() == 2
    header.unlink()
    assert answer() == 1


def test_include_variables_change_nothing(builder, write, answer, sandbox):
    stray = write_files(sandbox.folder / "stray", {"stddef.h": "#error", "stray.h": ""})
    write(source(before="#if __has_include(<stray.h>)\n#error\n#endif"))
    assert answer(CPATH=stray, CPLUS_INCLUDE_PATH=stray) == 1


def test_a_moved_op_is_cached_and_builds_to_the_same_bytes(builder, write, build, sandbox):
    main = source("name[args.count]", before='#include "name.h"')
    folder = write(main, {"src/name.h": "const char name[] = __FILE__;"}, host='options = ["-g"]')
    assert build()["outcome"] == "compiled"
    elsewhere = sandbox.folder / "some other place"
    elsewhere.mkdir()
    shutil.move(folder, elsewhere)
    assert build(OPREG_PATH=elsewhere)["outcome"] == "cached"
    build(OPREG_PATH=elsewhere, OPREG_CACHE_DIR=sandbox.folder / "second")
    (image,) = images_in(sandbox.cache)
    assert images_in(sandbox.folder / "second") == [image]


def test_fast_math_leaves_the_process_its_subnormals(builder, write, answer):
    write(source("tiny / 2 > 0", body="volatile float tiny = 1e-38F;"), host='options = ["-Ofast"]')
    assert answer() == 1


def test_llvm_needs_no_compiler_and_no_temporary_folder(llvm, write, answer):
    write(source())
    assert answer(PATH="/absent", CXX="false", TMPDIR="/absent") == 1


def script(sandbox, name, text):
    path = Path(write_files(sandbox.folder, {name: f"#!/bin/sh\n{text}\n"}), name)
    path.chmod(0o755)
    return path


def test_cxx_names_the_system_compiler(write, answer, build, sandbox):
    sandbox.env["OPREG_HOST_BUILDER"] = "cxx"
    write(source("VALUE"))
    assert answer(CXX="g++ -DVALUE=4") == 4
    assert answer(CXX=script(sandbox, "my c++", 'exec g++ -DVALUE=5 "$@"')) == 5
    assert answer(CXX=script(sandbox, "my c++", 'exec g++ -DVALUE=66 "$@"')) == 66
    assert "CXX" in build(CXX="false", status=1)["reason"]


def test_a_header_saved_during_the_build_is_the_one_compiled(write, answer, sandbox):
    write(source("VALUE", before='#include "value.h"'), {"src/value.h": "#define VALUE 1"})
    edit = 'case "$*" in *" -c "*) sed -i.old s/1/2/ src/value.h;; esac'
    once = f'g++ "$@" || exit\n[ -e src/value.h.old ] || {edit}'
    assert answer(OPREG_HOST_BUILDER="cxx", CXX=script(sandbox, "editing-c++", once)) == 2


LEAKY_RELU = """\
#include <opreg/opreg.h>
#include <cstdio>

int main() {
  const auto op = opreg::load_op("leaky_relu");
  std::array<float, 300> values{-2, 3};
  opreg::Buffer x(opreg::DType::float32, {300}, op.device());
  opreg::Buffer y(opreg::DType::float32, {300}, op.device());
  x.upload(std::as_bytes(std::span(values)));
  op.function("forward")(y, x, 0.25);
  y.download(std::as_writable_bytes(std::span(values)));
  std::printf("%g %g", values[0], values[1]);
}
"""


def test_the_example_op_runs_on_the_cpu(builder, program):
    assert program(LEAKY_RELU)(OPREG_PATH=ROOT / "examples/ops").stdout == "-0.5 3"


def test_the_example_op_runs_on_a_gpu(real_gpu, program):
    assert program(LEAKY_RELU)(OPREG_PATH=ROOT / "examples/ops").stdout == "-0.5 3"


def test_the_example_op_launches_its_kernel(driver, program):
    program(LEAKY_RELU)(OPREG_PATH=ROOT / "examples/ops")
    (launch,) = driver.calls("cuLaunchKernel")
    assert (launch["grid"], launch["block"]) == ([2, 1, 1], [256, 1, 1])
    assert launch["parameters"][2:] == ["0000803e", "2c01000000000000"]


def test_the_training_example_learns(program):
    lines = program(ROOT / "examples/train.cc")().stdout.splitlines()
    losses = [float(line.split()[-1]) for line in lines[1:]]
    assert losses[-1] < losses[0] / 100


MANY_TENSORS = """\
#include <opreg/opreg.h>

int main() {
  const auto adam = opreg::load_op("fused_adam");
  // The test driver runs no kernel, so no memory needs to lie behind the tensors.
  std::uintptr_t next = 0;
  const auto list = [&] {
    std::vector<opreg::Tensor> tensors;
    for (int position = 0; position < 100; ++position) {
      const long size = position < 99 ? 1 : (1L << 32) + 1;
      auto* data = reinterpret_cast<float*>(next += 1L << 35);
      tensors.push_back(opreg::Tensor(data, {size}, adam.device()));
    }
    return tensors;
  };
  const opreg::Stream stream{reinterpret_cast<void*>(64)};
  adam.function("step")(list(), list(), list(), list(), 1, stream);
}
"""


def test_fused_adam_only_launches_on_the_callers_stream(nvrtc, driver, program):
    program(MANY_TENSORS)()
    launches = driver.calls("cuLaunchKernel")
    assert [launch["stream"] for launch in launches] == [64, 64]
    assert sum(launch["grid"][0] for launch in launches) == 99 + 2**32 // 4096 + 1
    assert not [call for call in driver.calls() if "Memcpy" in call["call"]]
