"""Each kind of launch, through the C++ API and through host code. The test driver shows what was
asked of it; the tests with `real_gpu` check what the kernels compute."""

import json
import shutil
import struct

import pytest
from harness.paths import ROOT, is_sanitized

OP = ROOT / "tests/e2e/launch_kinds"
LAUNCHES = ("cuLaunchKernel", "cuLaunchKernelEx")
SYMBOLS = ["weights", "lut::table", "lut::row<int,4>", "lut::hidden"]
FLOAT16, FLOAT32, UINT8 = 0x210, 0x220, 0x108


@pytest.fixture(params=["api", "host"])
def way(request):
    return request.param


@pytest.fixture
def run(program, sandbox, tmp_path_factory, way):
    """Gives the last step's answer or, where a status is expected, the error."""
    sandbox.env["OPREG_CACHE_DIR"] = tmp_path_factory.getbasetemp() / "launch-kinds-cache"
    source = (OP.parent / "launch_kinds_main.cc").read_text()
    main = program(source.replace('"launch_kinds/', f'"{OP}/'))

    def steps(*words, status=0, op=OP):
        done = main(op, way, *words, status=status)
        return done.stderr if status else json.loads(done.stdout.splitlines()[-1])

    return steps


@pytest.fixture
def as_ptx(sandbox):
    """A copy of the op that is built only as PTX."""

    def copy(arch):
        folder = shutil.copytree(OP, sandbox.ops / OP.name)
        manifest = (OP / "op.toml").read_text().replace("[cuda]", f'[cuda]\narchs = ["{arch}"]')
        (folder / "op.toml").write_text(manifest)
        return folder

    return copy


@pytest.fixture
def hopper(real_gpu):
    if int(real_gpu["arch"].removeprefix("sm_")) < 90:
        pytest.skip("needs sm_90 or later")


def only_launch(driver):
    (launch,) = driver.calls(*LAUNCHES)
    assert launch["result"] == 0
    return launch


def calls_between_launches(driver):
    names = [call["call"] for call in driver.calls() if not call["call"].startswith("cuCtx")]
    first, second = (at for at, name in enumerate(names) if name in LAUNCHES)
    return names[first + 1 : second]


@pytest.mark.parametrize("cluster", ["", "cluster=1"])
@pytest.mark.parametrize("device", ["8.0", "9.0"])
def test_a_plain_launch_takes_the_plain_call(run, driver, device, cluster):
    driver.use(device)
    run(f"launch kernel=count grid=3,2 block=32,4 stream=77 {cluster}")
    launch = only_launch(driver)
    assert (launch["call"], launch["stream"]) == ("cuLaunchKernel", 77)
    assert (launch["grid"], launch["block"]) == ([3, 2, 1], [32, 4, 1])


@pytest.mark.parametrize(
    ("settings", "attributes"),
    [
        ("kernel=clustered grid=8,6 cluster=2,3", {"cluster": [2, 3, 1]}),
        ("kernel=clustered grid=32 cluster=16", {"cluster": [16, 1, 1]}),
        ("kernel=paired grid=4", {"cluster": [2, 1, 1]}),
        ("kernel=paired grid=4 cluster=2", {"cluster": [2, 1, 1]}),
        ("kernel=unsized cluster=1", {"cluster": [1, 1, 1]}),
        ("kernel=capped grid=4 cluster=4", {"cluster": [4, 1, 1]}),
        ("kernel=together grid=216 block=1024 cooperative=1", {"cooperative": 1}),
        ("kernel=late dependent=1", {"dependent": 1}),
        (
            "kernel=count grid=8 cluster=4 cooperative=1 dependent=1",
            {"cluster": [4, 1, 1], "cooperative": 1, "dependent": 1},
        ),
    ],
)
def test_the_driver_gets_just_the_attributes_of_the_launch(run, driver, settings, attributes):
    run(f"launch {settings} stream=77 shared=64")
    launch = only_launch(driver)
    given = {key: launch[key] for key in ("cluster", "cooperative", "dependent") if key in launch}
    assert (given, launch["stream"], launch["shared"]) == (attributes, 77, 64)


@pytest.mark.parametrize(
    ("device", "settings", "status", "reason"),
    [
        ("9.0", "kernel=count grid=1,65536", 2, "grid.y is 65536, and cuda:0 takes 0 to 65535"),
        ("9.0", "kernel=count grid=4294967297", 2, "grid.x is 4294967297"),
        ("9.0", "kernel=capped block=129", 2, "129 threads, and this kernel takes 128"),
        ("9.0", "kernel=roomy shared=231425", 2, "has room for 231424"),
        ("8.6", "kernel=roomy shared=100353", 2, "has room for 100352"),
        ("9.0", "kernel=roomy shared=-1", 2, "shared is -1 bytes"),
        ("8.0", "kernel=clustered grid=2 cluster=2", 3, "clusters need sm_90"),
        ("9.0", "kernel=clustered grid=4,3 cluster=2,2", 2, "does not divide into clusters"),
        ("9.0", "kernel=clustered grid=32 cluster=32", 2, "takes 16 at most"),
        ("12.0", "kernel=clustered grid=16 cluster=16", 2, "takes 8 at most"),
        ("9.0", "kernel=clustered cluster=2,0", 2, "no GPU takes a cluster of (2, 0, 1)"),
        ("9.0", "kernel=clustered cluster=4294967297", 2, "no GPU takes a cluster"),
        ("9.0", "kernel=capped grid=8 cluster=8", 2, "takes 4 at most"),
        ("9.0", "kernel=paired grid=3", 2, "does not divide into clusters of (2, 1, 1)"),
        ("9.0", "kernel=paired grid=4 cluster=4", 2, "its __cluster_dims__ are (2, 1, 1)"),
        ("9.0", "kernel=unsized", 2, "the launch must give one"),
        ("8.0", "kernel=count grid=217 block=1024 cooperative=1", 2, "holds 216 of them"),
        ("9.0", "kernel=count grid=200 block=1024 cluster=8 cooperative=1", 2, "holds 192"),
        ("8.0", "kernel=late dependent=1", 3, "needs code for sm_90 or later"),
    ],
)
def test_what_cannot_run_is_refused_before_the_driver(
    run, driver, device, settings, status, reason
):
    driver.use(device)
    error = run(f"launch {settings}", status=status)
    assert error.startswith("launch_kinds: kernel ")
    assert reason in error
    assert not driver.calls(*LAUNCHES)


def test_old_ptx_on_a_new_gpu_gets_no_dependent_launch(run, driver, as_ptx):
    error = run("launch kernel=late dependent=1", op=as_ptx("compute_80"), status=3)
    assert "this is for compute_80" in error


def test_ptx_has_its_own_clusters_and_symbols_too(run, driver, as_ptx):
    op = as_ptx("compute_90")
    assert "clusters of (2, 1, 1)" in run("launch kernel=paired grid=3", op=op, status=2)
    assert [run(f"copy symbol={name}", op=op)["size"] for name in SYMBOLS] == [16, 32, 16, 16]
    assert set(driver.loaded()) == {"compute_90"}


def test_a_block_can_have_all_the_shared_memory(run, driver):
    run("launch kernel=roomy shared=231424")
    assert only_launch(driver)["shared"] == 231424


@pytest.mark.parametrize("settings", ["", "cluster=2", "cooperative=1", "dependent=1"])
def test_a_repeated_launch_asks_the_driver_nothing_more(run, driver, settings):
    run(*[f"launch kernel=count grid=2 {settings}"] * 2)
    assert calls_between_launches(driver) == []


COUNT_ALLOCATIONS = """
#include <opreg/opreg.h>
#include <cstdio>
#include <cstdlib>
#include <utility>

long allocations = 0;
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

int main(int, char** words) {
  const opreg::Kernel kernel = opreg::load_op(words[1]).kernel("count");
  const opreg::Buffer out(opreg::DType::int32, {1}, opreg::Device::cuda(0));
  for (int round = 0; round < 2; ++round) {
    std::printf("%d ", std::exchange(allocations, 0) > 0);
    kernel.launch({.grid = 2}, out);
    kernel.launch({.grid = 2, .cluster = 2, .cooperative = true, .dependent = true}, out);
  }
  std::printf("%ld", allocations);
}
"""


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer has its own new")
def test_a_repeated_launch_allocates_nothing(program, driver):
    at_load, _, repeated = program(COUNT_ALLOCATIONS)(OP, TEST_DRIVER_LOG=None).stdout.split()
    assert (at_load, repeated) == ("1", "0")


def test_a_larger_block_is_not_judged_by_the_last_answer(run, driver):
    launch = "launch kernel=count grid=400 cooperative=1 block="
    assert "holds 216" in run(launch + "128", launch + "1024", status=2)


def test_only_kernels_that_are_used_are_asked_about(run, driver):
    run("launch kernel=count")
    asked = driver.calls("cuKernelGetAttribute", "cuKernelSetAttribute")
    assert {call["kernel"] for call in asked} == {"count"}
    assert len(driver.calls("cuDeviceGetName")) == 1


def test_an_aligned_struct_goes_by_value(run, driver):
    run("launch kernel=unpack")
    assert only_launch(driver)["parameters"][:2] == ["02", struct.pack("124xi", 40).hex()]


def test_occupancy_and_facts_come_from_the_driver(run, driver):
    answer = run("ask kernel=count block=256 shared=100000 cluster=8")
    assert (answer["each"], answer["resident"], answer["largest_cluster"]) == (2, 192, 16)
    assert (answer["best_block"], answer["native"], answer["target"]) == (1024, 1, "sm_90")
    assert (answer["capability"], answer["multiprocessors"], answer["shared"]) == (90, 108, 232448)
    driver.use("8.0")
    answer = run("ask kernel=count block=256")
    assert (answer["each"], answer["resident"], answer["largest_cluster"]) == (8, 864, 1)


@pytest.mark.parametrize("way", ["host"])
def test_host_code_can_ask_for_a_kernel_that_is_not_there(run, driver):
    assert [run(f"ask kernel={name}")["has_kernel"] for name in ("count", "absent")] == [1, 0]


def test_symbols_are_found_by_their_names_in_the_source(run, driver, nvrtc):
    answers = [run(f"copy symbol={name}") for name in [*SYMBOLS, "_ZN3lut5tableE"]]
    assert [answer["size"] for answer in answers] == [16, 32, 16, 16, 32]
    assert all(answer["values"] == [1, 2, 3, 4] for answer in answers)


def test_copies_of_a_symbol_keep_the_order_of_the_stream(run, driver):
    run("copy symbol=lut::table stream=77", "copy symbol=lut::table stream=77 offset=16")
    calls = [call for call in driver.calls() if call.get("stream") == 77]
    order = ["cuMemcpyAsync", "cuLaunchKernel", "cuMemcpyAsync", "cuStreamSynchronize"]
    assert [call["call"] for call in calls] == order * 2
    assert calls[4]["address"] - calls[0]["address"] == 16


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("symbol=weigths", 'no symbol "weigths" (did you mean "weights"?)'),
        ("symbol=twin", 'has 2 symbols named "twin"'),
        ("symbol=weights offset=1", "weights has 16 bytes, and the copy is of 16 at offset 1"),
        ("symbol=weights offset=-8", "weights has 16 bytes"),
    ],
)
def test_a_bad_use_of_a_symbol_is_refused(run, driver, settings, reason):
    error = run(f"copy {settings}", status=2)
    assert reason in error
    assert "opreg_signature" not in error
    assert not driver.calls("cuMemcpyAsync", *LAUNCHES)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("shape=4,8 box=2,4", {"type": 3, "sizes": [8, 4], "strides": [32], "box": [4, 2]}),
        (f"shape=48 box=16 dtype={UINT8}", {"type": 0, "sizes": [48], "strides": []}),
        (
            f"shape=2,3,5 strides=64,8,1 box=1,2,32 dtype={FLOAT16} swizzle=64",
            {"type": 6, "sizes": [5, 3, 2], "strides": [16, 128], "box": [32, 2, 1], "swizzle": 2},
        ),
        (
            f"shape=1,5 strides=1,1 box=1,4 dtype={FLOAT32} nan_fill=1 l2_promotion=256",
            {"type": 7, "strides": [32], "fill": 1, "promotion": 3},
        ),
    ],
)
def test_a_tensor_map_reaches_the_kernel(run, driver, settings, expected):
    run(f"map {settings}")
    (encode,) = driver.calls("cuTensorMapEncodeTiled")
    assert {key: encode[key] for key in expected} == expected
    assert only_launch(driver)["parameters"][0] == struct.pack("Q120x", encode["address"]).hex()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("shape=1,1,1,1,1,4 box=4", "has 6 axes, and must have 1 to 5"),
        ("shape=4,8 box=2,4 offset=4", "not aligned to 16 bytes"),
        ("shape=0,8 box=2,4", "axis 0 has size 0"),
        ("shape=4294967297 box=4", "must have 1 to 2^32"),
        ("shape=4,8 strides=1,4 box=2,4", "the last axis has stride 4"),
        ("shape=4,6 box=2,4", "axis 0 has a stride of 6 elements of 4 bytes"),
        ("shape=2,8 strides=274877906944,1 box=2,4", "below 2^40"),
        ("shape=4,8 box=4", "the box has 1 axes, and the tensor 2"),
        ("shape=4,8 box=257,4", "axis 0 of the box is 257, and must be 1 to 256"),
        ("shape=4,8 box=2,3", "12 bytes, and must have a multiple of 16"),
        ("shape=4,8 box=256,256", "the box has 262144 bytes"),
        ("shape=4,8 box=2,16 swizzle=32", "64 bytes, and the swizzle allows 32"),
        ("shape=4,8 box=2,4 swizzle=16", "must be 0, 32, 64 or 128 bytes"),
        ("shape=4,8 box=2,4 l2_promotion=32", "must be 0, 64, 128 or 256 bytes"),
        ("shape=4,8 box=2,4 nan_fill=1", "nan_fill is for floats"),
    ],
)
def test_a_bad_tensor_map_is_refused_with_the_rule(run, driver, settings, reason):
    assert reason in run(f"map {settings}", status=2)
    assert not driver.calls("cuTensorMapEncodeTiled", *LAUNCHES)


def test_a_tensor_map_needs_hopper(run, driver):
    driver.use("8.0")
    assert "need sm_90 or later" in run("map shape=4,8 box=2,4", status=3)


def test_on_a_gpu_plain_launches_and_structs_work(run, real_gpu):
    assert run("launch kernel=count grid=3,2 block=32,4")["out"] == 768
    assert run("launch kernel=unpack")["out"] == 42


def test_on_a_gpu_a_block_has_all_the_shared_memory(run, real_gpu):
    room = run("ask kernel=roomy")["shared"] - 1024
    assert run(f"launch kernel=roomy shared={room}")["out"] == room


def test_on_a_gpu_the_largest_cooperative_grid_is_resident(run, real_gpu):
    answer = run("ask kernel=together block=256")
    blocks = answer["resident"]
    assert blocks == answer["each"] * answer["multiprocessors"] > 0
    assert run(f"launch kernel=together block=256 grid={blocks} cooperative=1")["out"] == blocks


@pytest.mark.parametrize("symbol", SYMBOLS)
def test_on_a_gpu_a_kernel_sees_a_written_symbol(run, real_gpu, symbol):
    answer = run(f"copy symbol={symbol}")
    assert answer["out"] == 10
    assert answer["values"] == ([2, 3, 4, 5] if symbol == "lut::hidden" else [1, 2, 3, 4])


def test_on_a_gpu_clusters_have_the_size_asked_for(run, hopper):
    largest = run("ask kernel=clustered")["largest_cluster"]
    assert run(f"launch kernel=clustered grid={largest} cluster={largest}")["out"] == largest
    assert run("launch kernel=clustered grid=4,2 cluster=2,2")["out"] == 4
    assert run("launch kernel=paired grid=4")["out"] == 2
    assert run("launch kernel=unsized grid=4 cluster=4")["out"] == 4
    assert "takes 4 at most" in run("launch kernel=capped grid=8 cluster=8", status=2)


def test_on_a_gpu_a_dependent_launch_sees_the_kernel_before_it(run, hopper):
    assert run("launch kernel=early", "launch kernel=late dependent=1")["out"] == 42


def test_on_a_gpu_a_tensor_map_fetches_its_box(run, hopper):
    expected = sum(row * 8 + column for row in (1, 2) for column in range(4, 8))
    assert run("map shape=4,8 box=2,4")["out"] == expected
