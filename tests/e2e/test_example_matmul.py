"""examples/ops/matmul: an op with variants, a path for Hopper and a portable one."""

import itertools
import random
import struct

import pytest
from harness.paths import ROOT

OP = ROOT / "examples/ops/matmul"
FORMATS = {"float16": "e", "float32": "f"}
VARIANTS = list(itertools.product(FORMATS, [32, 64]))
LAUNCHES = ("cuLaunchKernel", "cuLaunchKernelEx")

# main OP DTYPE TILE PORTABLE, then M N K and the rows of b for each product. It reads each a and b
# from the file "inputs", writes each c to "outputs", and prints the target.
MAIN = """
#include <opreg/opreg.h>
#include <fstream>
#include <iostream>

int main(int count, char** words) try {
  const auto gpu = opreg::Device::cuda(0);
  const auto dtype = std::string(words[2]) == "float16" ? opreg::DType::float16
                                                        : opreg::DType::float32;
  const auto op = opreg::load_op(words[1], {{"dtype", dtype}, {"tile", std::stoi(words[3])}});
  std::ifstream inputs("inputs");
  std::ofstream outputs("outputs");
  const auto matrix = [&](long rows, long columns) {
    std::string bytes(rows * columns * opreg::size_of(dtype), 0);
    inputs.read(bytes.data(), bytes.size());
    opreg::Buffer buffer(dtype, {rows, columns}, gpu);
    buffer.upload(std::as_bytes(std::span(bytes)));
    return buffer;
  };
  for (int i = 5; i < count; i += 4) {
    const long m = std::stol(words[i]), n = std::stol(words[i + 1]), k = std::stol(words[i + 2]);
    const opreg::Buffer a = matrix(m, k), b = matrix(std::stol(words[i + 3]), n);
    std::string bytes(m * n * opreg::size_of(dtype), 0x7f);
    opreg::Buffer c(dtype, {m, n}, gpu);
    c.upload(std::as_bytes(std::span(bytes)));
    op.function("forward")(c, a, b, opreg::arg("portable", words[4][0] == '1'));
    c.download(std::as_writable_bytes(std::span(bytes)));
    outputs << bytes;
  }
  std::cout << op.target();
} catch (const opreg::Error& error) {
  std::cerr << error.what();
  return static_cast<int>(error.kind());
}
"""


@pytest.fixture
def matmul(program, sandbox, tmp_path_factory):
    sandbox.env["OPREG_CACHE_DIR"] = tmp_path_factory.getbasetemp() / "matmul-cache"

    def run(*shapes, dtype="float16", tile=64, portable=False, status=0):
        sizes = [size for m, n, k, *rows in shapes for size in (m, n, k, *(rows or [k]))]
        return program(MAIN)(OP, dtype, tile, int(portable), *sizes, status=status)

    return run


@pytest.mark.parametrize(("dtype", "tile"), [("float16", 64), ("float32", 32)])
def test_it_builds_for_three_generations(opreg, dtype, tile):
    settings = ["--set", f"dtype={dtype}", "--set", f"tile={tile}"]
    results = opreg.json("build", OP, "--arch", "sm_80,sm_90a,sm_120", *settings)["results"]
    compiled = {result["target"] for result in results if result["outcome"] == "compiled"}
    assert compiled >= {"sm_80", "sm_90a", "sm_120"}


def test_each_nvrtc_builds_the_hopper_path(opreg, driver, nvrtc):
    assert opreg.json("load", OP)["target"] == "sm_90a"


@pytest.mark.parametrize(("dtype", "tile"), VARIANTS)
def test_hopper_gets_tensor_maps_and_whole_clusters(matmul, driver, dtype, tile):
    m, n, k = 2 * tile + 1, 3 * tile, 40
    assert matmul((m, n, k), dtype=dtype, tile=tile).stdout == "sm_90a"
    (launch,) = driver.calls(*LAUNCHES)
    assert "matmul_tma" in launch["kernel"]
    assert (launch["grid"], launch["block"], launch["cluster"]) == (
        [4, 3, 1],
        [16, 16, 1],
        [2, 1, 1],
    )

    maps = {tuple(call["sizes"]): call for call in driver.calls("cuTensorMapEncodeTiled")}
    a, b = maps[k, m], maps[n, k]
    element = struct.calcsize(FORMATS[dtype])
    assert (a["box"], a["strides"]) == ([tile, tile // 2], [k * element])
    assert (b["box"], b["strides"]) == ([tile, tile], [n * element])
    expected = [struct.pack("Q120x", each["address"]) for each in (a, b)] + [
        struct.pack("3i", m, n, k)
    ]
    assert launch["parameters"][1:] == [value.hex() for value in expected]


@pytest.mark.parametrize(
    ("device", "target", "k", "portable"),
    [
        ("8.0", "sm_80", 64, False),
        ("12.0", "sm_120", 64, False),
        ("9.0", "sm_90a", 64, True),
        ("9.0", "sm_90a", 63, False),
        ("9.0", "sm_90a", 0, False),
    ],
)
def test_the_portable_kernel_takes_the_rest(matmul, driver, device, target, k, portable):
    driver.use(device)
    assert matmul((65, 192, k), portable=portable).stdout == target
    (launch,) = driver.calls("cuTensorMapEncodeTiled", *LAUNCHES)
    assert (launch["call"], launch["grid"]) == ("cuLaunchKernel", [3, 2, 1])
    assert "matmul_tma" not in launch["kernel"]


def test_an_empty_product_launches_nothing(matmul, driver):
    matmul((0, 64, 64), (64, 0, 64))
    assert not driver.calls(*LAUNCHES)


def test_shapes_that_do_not_match_are_refused(matmul, driver):
    assert "b must have a row for each column of a" in matmul((8, 8, 8, 16), status=2).stderr


@pytest.mark.parametrize("portable", [True, False], ids=["portable", "tma"])
@pytest.mark.parametrize(("dtype", "tile"), VARIANTS)
def test_on_a_gpu_it_matches_the_reference(matmul, real_gpu, sandbox, dtype, tile, portable):
    if not portable and real_gpu["arch"] != "sm_90":
        pytest.skip("needs sm_90")
    # Small whole numbers, so that every sum is exact in both dtypes.
    shapes = [(64, 128, 64), (1, 8, 8), (70, 136, 200), (33, 35, 37), (5, 8, 0)]
    draw = random.Random(1).choices
    inputs, expected = [], []
    for m, n, k in shapes:
        a, b = draw(range(-3, 4), k=m * k), draw(range(-3, 4), k=k * n)
        inputs += a + b
        rows, columns = [a[i * k : (i + 1) * k] for i in range(m)], [b[j::n] for j in range(n)]
        expected += [sum(map(int.__mul__, row, column)) for row in rows for column in columns]
    code = FORMATS[dtype]
    (sandbox.folder / "inputs").write_bytes(struct.pack(f"{len(inputs)}{code}", *inputs))

    target = matmul(*shapes, dtype=dtype, tile=tile, portable=portable).stdout
    assert portable or target == "sm_90a"
    outputs = (sandbox.folder / "outputs").read_bytes()
    assert list(struct.unpack(f"{len(expected)}{code}", outputs)) == expected
