"""CUDA's semantics on emu. Each kernel runs with the checks, which must be silent, and without."""

import numpy as np
import opreg
import pytest
from harness.paths import ROOT

LANES = np.arange(32)


@pytest.fixture(params=["emu", "emu:checked"])
def device(request, llvm):
    return request.param


@pytest.fixture
def kernel(device):
    def load(source, name="k", **options):
        return opreg.load_source(source, name, device=device, **options).kernel(name)

    return load


def ints(*shape):
    return np.zeros(shape, np.int32)


def floats(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)


def test_an_op_launches_on_arrays_and_is_never_chosen_unasked(device, no_driver):
    op = opreg.load_op(ROOT / "examples/ops/axpy", device=device)
    x, y = floats(1000), np.ones(1000, np.float32)
    op.kernel("axpy").launch(y, x, 2.0, 1000, grid=4, block=256)
    np.testing.assert_array_equal(y, 1 + 2 * x)
    assert (op.device, op.target) == (device, "emu")
    with pytest.raises(opreg.Error, match="has only CUDA code"):
        opreg.load_op(ROOT / "examples/ops/axpy")


def test_a_function_takes_its_gpu_path_with_torch_tensors(device, torch):
    matmul = opreg.load_op(ROOT / "examples/ops/matmul", device=device, dtype="float32")
    a, b, c = torch.randn(70, 33), torch.randn(33, 65), torch.empty(70, 65)
    matmul.forward(c, a, b)
    torch.testing.assert_close(c, a @ b)


@pytest.mark.parametrize("wait", ["", "__syncthreads();"])
def test_every_thread_of_three_dimensions_runs_once(kernel, wait):
    out = ints(2, 3, 5, 3, 5, 7)
    kernel(f"""__global__ void k(int* out) {{
      {wait}
      const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      const int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x;
      out[i + threadIdx.x] += i + threadIdx.x;
    }}""").launch(out, grid=(5, 3, 2), block=(7, 5, 3))
    np.testing.assert_array_equal(out.ravel(), np.arange(out.size))


GUARDS = [
    "if (i < n) out[i] += 1;",
    "if (n <= (long)(i + shift)) return; out[i] += 2;",
    "if (unsigned(i + shift) <= n) out[i] += 3;",
    "if (4 * (i - p.begin) < p.end && i < n) out[i] += 4;",
    "if (size_t(unsigned(shift + i)) > size_t(n)) out[i] += 5;",
    "for (int at = i; at < n; at += gridDim.x * blockDim.x) out[at] += 6;",
    "for (unsigned at = i; n > at; at += 40) out[i] += at;",
]


@pytest.mark.parametrize("body", GUARDS)
def test_rows_that_skip_their_guards_agree_with_threads_that_run_alone(llvm, body):
    source = f"""struct Range {{ int begin, end; }};
    __global__ void k(int* out, int n, unsigned shift, Range p) {{
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      {body}
    }}"""
    kernels = [opreg.load_source(source, "k", device=d).kernel("k") for d in ("emu", "emu:checked")]
    random = np.random.default_rng(3)
    for _ in range(150):
        n, grid, block = random.integers(1, [400, 6, 70]).tolist()
        shift = (int(random.choice([0, 1 << 31])) - int(random.integers(100))) % (1 << 32)
        outs, bounds = ints(2, 400), random.integers(0, 400, 2, np.int32).tobytes()
        for each, out in zip(kernels, outs, strict=True):
            each.launch(out, n, shift, bounds, grid=grid, block=block)
        np.testing.assert_array_equal(*outs)


@pytest.mark.parametrize("block", [32, 96, 1024])
def test_a_templated_reduction_in_static_and_dynamic_shared_memory(kernel, block):
    x, out = floats(5, 3001).astype(np.float64), np.zeros(5)
    source = """template <class T> __global__ void k(T* out, const T* x, int n) {
      extern __shared__ __align__(8) unsigned char bytes[];
      T* of_threads = reinterpret_cast<T*>(bytes);
      __shared__ T of_warps[32];
      of_threads[threadIdx.x] = 0;
      for (int i = threadIdx.x; i < n; i += blockDim.x)
        of_threads[threadIdx.x] += x[blockIdx.x * n + i];
      __syncthreads();
      T sum = of_threads[blockDim.x - 1 - threadIdx.x];
      for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0u, sum, by);
      if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
      __syncthreads();
      if (threadIdx.x == 0)
        for (int w = 0; w < blockDim.x / 32; ++w) out[blockIdx.x] += of_warps[w];
    }"""
    kernel(source, "k<double>").launch(out, x, 3001, grid=5, block=block, shared=8 * block)
    np.testing.assert_allclose(out, x.sum(1), rtol=1e-12)


WARP_ANSWERS = {
    "__shfl_sync(~0u, lane, 5)": 5,
    "__shfl_sync(~0u, lane, 9, 8)": LANES // 8 * 8 + 1,
    "__shfl_up_sync(~0u, lane, 3, 16)": np.where(LANES % 16 < 3, LANES, LANES - 3),
    "__shfl_down_sync(~0u, lane, 3, 16)": np.where(LANES % 16 > 12, LANES, LANES + 3),
    "__shfl_xor_sync(~0u, lane, 6)": LANES ^ 6,
    "__shfl_xor_sync(~0u, lane, 16, 16)": LANES % 16,
    "__ballot_sync(~0u, lane % 4 == 0)": 0x11111111,
    "__any_sync(~0u, lane == 31) + 2 * __all_sync(~0u, lane < 31)": 1,
    "__reduce_add_sync(lane < 8 ? 0xff : ~0xff, lane)": np.where(LANES < 8, 28, 468),
    "__reduce_min_sync(~0u, lane - 7) * 100 + __reduce_max_sync(~0u, lane)": -669,
    "__reduce_and_sync(~0u, lane | 64)": 64,
    "__reduce_or_sync(~0u, lane)": 31,
    "__reduce_xor_sync(~0u, lane + 1)": 32,
    "__popc(__match_any_sync(~0u, lane / 10))": np.where(LANES < 30, 10, 2),
    "lane < 5 ? __activemask() : 0": np.where(LANES < 5, 31, 0),
    "__syncthreads_count(lane < 3)": 6,
    "__syncthreads_and(lane) + 2 * __syncthreads_or(lane)": 2,
    "cg::reduce(tile, lane, cg::plus<int>())": LANES // 8 * 64 + 28,
    "cg::exclusive_scan(tile, 2) + 100 * (tile.meta_group_rank() % 4)": LANES % 8 * 2
    + LANES // 8 * 100,
    "tile.ballot(lane % 8 < 2) + tile.shfl(lane, 1)": 3 + LANES // 8 * 8 + 1,
    "cg::labeled_partition(tile, lane % 2).thread_rank()": LANES % 8 // 2,
    "lane % 2 ? cg::coalesced_threads().shfl(lane, 2) : 0": LANES % 2 * 5,
}


def test_shuffles_votes_reductions_and_groups(kernel):
    lines = "\n".join(f"*out = {call}; out += 64;" for call in WARP_ANSWERS)
    out = ints(len(WARP_ANSWERS), 2, 32)
    kernel(f"""#include <cooperative_groups/reduce.h>
    namespace cg = cooperative_groups;
    __global__ void k(int* out) {{
      const auto block = cg::this_thread_block();
      const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
      const int lane = block.thread_rank() % warpSize;
      out += block.thread_rank();
      {lines}
    }}""").launch(out, grid=1, block=(16, 4))
    for found, (call, expected) in zip(out, WARP_ANSWERS.items(), strict=True):
        assert (found == expected).all(), call


def test_a_shuffle_from_an_absent_lane_shows_only_with_checks(kernel, device):
    out = np.ones(1, np.float32)
    source = "__global__ void k(float* out) { *out = __shfl_down_sync(~0u, *out, 1); }"
    kernel(source).launch(out, grid=1, block=1)
    np.testing.assert_array_equal(out, 0 if device == "emu" else np.nan)


def test_atomics_across_blocks_and_in_shared_memory(kernel):
    x = np.random.default_rng(2).integers(0, 1000, 64 * 128, dtype=np.int32)
    counts, rest, total = ints(16), ints(3), np.zeros(1, np.float32)
    kernel("""__global__ void k(int* counts, int* rest, float* total, const int* x) {
      __shared__ int own[16], most;
      if (threadIdx.x < 16) own[threadIdx.x] = most = 0;
      __syncthreads();
      const int value = x[blockIdx.x * blockDim.x + threadIdx.x];
      atomicAdd(&own[value % 16], 1);
      int seen = most, assumed;
      do seen = atomicCAS(&most, assumed = seen, max(seen, value)); while (seen != assumed);
      atomicAdd(total, 0.5f);
      atomicInc((unsigned*)&rest[1], 99);
      atomicXor(&rest[2], value);
      __syncthreads();
      if (threadIdx.x < 16) atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
      atomicMax(&rest[0], most);
    }""").launch(counts, rest, total, x, grid=64, block=128)
    np.testing.assert_array_equal(counts, np.bincount(x % 16))
    assert [*rest, *total] == [x.max(), x.size % 100, np.bitwise_xor.reduce(x), x.size / 2]


def test_threads_can_wait_for_a_later_thread_and_an_earlier_block(kernel):
    chain = ints(41)
    chain[0] = 1
    kernel("""__global__ void k(volatile int* chain) {
      __shared__ volatile int ready;
      __shared__ int value;
      if (threadIdx.x == 0) ready = 0;
      __syncthreads();
      if (threadIdx.x == 63) {
        while (chain[blockIdx.x] == 0) {}
        value = chain[blockIdx.x] + 1;
        __threadfence_block();
        ready = 1;
      } else if (threadIdx.x == 0) {
        while (ready == 0) {}
        chain[blockIdx.x + 1] = value;
      }
    }""").launch(chain, grid=40, block=64)
    np.testing.assert_array_equal(chain, np.arange(1, 42))


def test_half_and_bfloat16_round_as_torch_does(kernel, torch):
    x = torch.from_numpy(floats(512) * 100)
    half, brain = torch.zeros(512, dtype=torch.half), torch.zeros(512, dtype=torch.bfloat16)
    kernel("""#include <cuda_bf16.h>
    #include <cuda_fp16.h>
    __global__ void k(__half2* half, __nv_bfloat16* brain, const float4* x) {
      const int i = threadIdx.x;
      const float4 v = x[i];
      half[2 * i] = __hmul2(__floats2half2_rn(v.x, v.y), __float2half2_rn(3));
      half[2 * i + 1] = make_half2(v.z, v.w) * __half2half2(3);
      const float all[] = {v.x, v.y, v.z, v.w};
      for (int j = 0; j < 4; ++j) brain[4 * i + j] = __float2bfloat16(all[j]) + __nv_bfloat16(1);
    }""").launch(half, brain, x, grid=1, block=128)
    assert torch.equal(half, x.half() * 3)
    assert torch.equal(brain, x.bfloat16() + 1)


def test_device_maths_and_the_standard_headers(kernel):
    x = floats(64) + np.float32(1.5)
    answers = {
        "expf(x) + __logf(x)": np.exp(x) + np.log(x),
        "rsqrtf(x) * std::sqrt(x) + tanhf(x)": 1 + np.tanh(x),
        "powf(x, 1.5f) + sinpif(x) + M_PI": x**1.5 + np.sin(np.pi * x) + np.pi,
        "std::min(x, 1.f) + std::numeric_limits<float>::epsilon() / FLT_EPSILON": x.clip(0, 1) + 1,
        "__float2int_rn(x) + (int(x * 1e20f) == INT_MAX)": np.rint(x) + 1,
        "(1u << uint32_t(32 + x)) + 0 * (7 / int(x / 10)) + std::is_same_v<int, int>": 1,
    }
    out = np.zeros((len(answers), 64), np.float32)
    headers = "algorithm cfloat climits cmath cstdint cstdio cstdlib limits type_traits utility"
    source = "".join(f"#include <{name}>\n" for name in headers.split())
    source += "__global__ void k(float* out, const float* in) { const float x = in[threadIdx.x];"
    source += "".join(f"out[threadIdx.x] = {each}; out += 64;" for each in answers) + "}"
    kernel(source).launch(out, x, grid=1, block=64)
    for found, (expression, expected) in zip(out, answers.items(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, err_msg=expression)


@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_no_division_ends_the_process(kernel, kind):
    least = np.iinfo(kind).min
    x = np.array([least, -1, 0, 6], kind)
    source = """__global__ void k(T* x) {
      const T least = x[0], minus_one = x[1], zero = x[2];
      x[0] = least / -1;
      x[1] = least / minus_one + least % minus_one + least % -1;
      x[2] = 0 * (least / zero + least % zero);
      x[3] /= -1;
    }"""
    kernel(f"#include <cstdint>\nusing T = {kind}_t;\n{source}").launch(x, grid=1, block=1)
    assert x.tolist() == [least, least, 0, -6]


def test_variables_structs_and_functions_that_are_not_inlined(device):
    source = """struct Pair { char scale; double offset; };
    __constant__ int table[4];
    __device__ int launches;
    __device__ __noinline__ int fib(int n) {
      return n < 2 ? n + 0 * threadIdx.x : fib(n - 1) + fib(n - 2);
    }
    __device__ __noinline__ void store(int* to, int value) { *to = value; }
    __global__ void k(int* out, Pair pair) {
      int local[2];
      store(&local[threadIdx.x % 2], fib(table[threadIdx.x]));
      pair.offset += threadIdx.x;
      out[threadIdx.x] = local[threadIdx.x % 2] * pair.scale + pair.offset;
      atomicAdd(&launches, 1);
    }"""
    op, out = opreg.load_source(source, "k", device=device), ints(4)
    op.symbol("table").write(np.array([1, 5, 10, 15], np.int32))
    pair = np.array((2, 100), np.dtype([("scale", "i1"), ("offset", "f8")], align=True))
    op.kernel("k").launch(out, pair, grid=1, block=4)
    launches = np.frombuffer(op.symbol("launches").read(), np.int32)
    assert [*out, *launches] == [102, 111, 212, 1323, 4]


def test_two_sources_keep_their_own_functions_of_one_name(device, write_op):
    source = "__device__ int f() {{ return {}; }}\n__global__ void {}(int* p) {{ *p += f(); }}"
    manifest = '[op]\nname = "two"\n[cuda]\nsources = ["a.cu", "b.cu"]\nkernels = ["a", "b"]'
    files = {"op.toml": manifest, "a.cu": source.format(1, "a"), "b.cu": source.format(20, "b")}
    op, out = opreg.load_op(write_op("two", files), device=device), ints(1)
    for name in "ab":
        op.kernel(name).launch(out, grid=1, block=1)
    assert out == 21


def test_a_barrier_orders_restricted_pointers_too(kernel):
    out = ints(64)
    kernel("""__global__ void k(int* __restrict__ out) {
      out[threadIdx.x] = 1;
      __syncthreads();
      atomicAdd(&out[(threadIdx.x + 1) % 64], 1);
      __syncthreads();
      out[threadIdx.x] *= 5;
    }""").launch(out, grid=1, block=64)
    assert (out == 10).all()


@pytest.mark.parametrize("wait", ["", "__syncwarp();"])
def test_printf_and_assert(kernel, capfd, wait):
    launch = kernel(
        """__global__ void k(int limit) {
      printf("%d %5.2f %s %lld%% %c\\n", threadIdx.x, 0.5f, "text", 1ll << 40, 'x');
      assert(threadIdx.x < limit); WAIT
    }""",
        defines={"WAIT": wait},
    ).launch
    launch(2, grid=1, block=2)
    assert capfd.readouterr().out == "".join(f"{i}  0.50 text {1 << 40}% x\n" for i in (0, 1))
    report = (
        r"assert\(threadIdx.x < limit\) failed\n.*source.cu:3\n.*\(0, 0, 0\), thread \(1, 0, 0\)"
    )
    with pytest.raises(opreg.Error, match=report):
        launch(1, grid=9, block=2)
    launch(2, grid=1, block=1)


def test_endless_recursion_is_stopped(kernel):
    source = """__device__ __noinline__ void down(volatile int* p) {
      volatile int q = *p; down(&q); *p = 1;
    }
    __global__ void k(int* p) { down(p); }"""
    with pytest.raises(opreg.Error, match="stack overflow"):
        kernel(source).launch(ints(1), grid=1, block=1)


def test_without_checks_lanes_keep_in_step_and_may_leave_before_a_barrier(llvm):
    source = """__global__ void k(int* out) {
      __shared__ volatile int sums[64];
      const int t = threadIdx.x;
      sums[t] = t < 32;
      if (t >= 32) return;
      __syncthreads();
      for (int by = 16; by > 0; by /= 2) sums[t] += sums[t + by];
      if (t == 0) *out = sums[0];
    }"""
    out = ints(1)
    opreg.load_source(source, "k", device="emu").kernel("k").launch(out, grid=1, block=64)
    assert out == 32


@pytest.mark.parametrize(
    ("launch", "refusal"),
    [
        ({"block": 257}, "257 threads, and this kernel takes 256 at most"),
        ({"block": (1, 1, 65)}, "block.z is 65"),
        ({"grid": (1, 65536)}, "grid.y is 65536"),
        ({"shared": 164 << 10}, "has room for 166912"),
        ({"cooperative": True}, "emu has no cooperative launches"),
        ({"cluster": 2, "grid": 2}, "clusters need sm_90 or later, and this is emu"),
    ],
)
def test_launch_limits_are_a_gpus(llvm, launch, refusal):
    op = opreg.load_source("__global__ void __launch_bounds__(256) k() {}", "k", device="emu")
    with pytest.raises(opreg.Error, match=refusal):
        op.kernel("k").launch(**{"grid": 1, "block": 1} | launch)


@pytest.mark.parametrize(
    ("top", "body", "refusal"),
    [
        ("", 'asm("mov.u32 %0, %%laneid;" : "=r"(*p));', r"source.cu:2: .* inline PTX: mov.u32"),
        ("#include <mma.h>", "", "tensor cores"),
        ("#include <cub/cub.cuh>", "", "CUB"),
        ("__device__ int absent();", "*p = absent();", r"absent\(\), which no source defines"),
        (
            "#include <cooperative_groups.h>",
            "cooperative_groups::this_grid().sync();",
            "source.cu:2: emu cannot run a barrier across the grid",
        ),
    ],
)
def test_what_it_cannot_run_is_refused_by_name(llvm, top, body, refusal):
    with pytest.raises(opreg.UnfitError, match=refusal):
        opreg.load_source(f"{top}\n__global__ void k(int* p) {{ {body} }}", "k", device="emu")


def test_the_macros_follow_the_ops_archs(llvm):
    source = "__global__ void k(int* p) { *p = __CUDA_ARCH__ + __OPREG_EMU__; }"
    for archs, expected in {"": 801, ">=sm_89": 891, "sm_75": 751}.items():
        out = ints(1)
        op = opreg.load_source(source, "k", device="emu", archs=archs)
        op.kernel("k").launch(out, grid=1, block=1)
        assert out == expected
    with pytest.raises(opreg.UnfitError, match="only for sm_90a"):
        opreg.load_source(source, "k", device="emu", archs="sm_90a")
