#include <opreg/tensor_map.h>

#define HOPPER (__CUDA_ARCH__ >= 900)
#if HOPPER
#define ON_HOPPER(...) __VA_ARGS__
#else
#define ON_HOPPER(...)
#endif

__constant__ int weights[4];
__device__ int twin;
namespace lut {
__device__ int table[8];
template <class Value, int size>
__constant__ Value row[size];
namespace {
__device__ int hidden[4];
}
}  // namespace lut

struct alignas(64) Aligned {
  int values[32];
};

__device__ void note_cluster(int* out) {
  ON_HOPPER(asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*out));)
}

extern "C" {

__global__ void count(int* out) { atomicAdd(out, 1); }

// One thread passes a number through both ends of its shared memory.
__global__ void roomy(int* out) {
  __shared__ volatile int fixed[256];
  extern __shared__ int dynamic[];
  int bytes = 0;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
  volatile int& last = dynamic[bytes / 4 - 1];
  last = bytes;
  fixed[threadIdx.x] = last;
  *out = fixed[0];
}

__global__ void clustered(int* out) { note_cluster(out); }
__global__ void ON_HOPPER(__cluster_dims__(2, 1, 1)) paired(int* out) { note_cluster(out); }
__global__ void ON_HOPPER(__cluster_dims__()) unsized(int* out) { note_cluster(out); }
__global__ void ON_HOPPER(__launch_bounds__(128, 1, 4)) capped(int* out) { note_cluster(out); }

// It ends only if all blocks are resident at once.
__global__ void together(int* out) {
  if (threadIdx.x == 0) {
    atomicAdd(out, 1);
    while (atomicAdd(out, 0) < gridDim.x) {
    }
  }
  __syncthreads();
}

__global__ void early(int* out) {
  ON_HOPPER(asm volatile("griddepcontrol.launch_dependents;");)
  for (const auto start = clock64(); clock64() - start < 1000000;) {
  }
  out[1] = 41;
}

__global__ void late(int* out) {
  ON_HOPPER(asm volatile("griddepcontrol.wait;" :: : "memory");)
  out[0] = out[1] + 1;
}

__global__ void weigh(int* out) {
  for (int i = 0; i < 4; ++i) {
    *out += weights[i] + lut::table[i] + lut::row<int, 4>[i] + lut::hidden[i]++;
  }
}

__global__ void unpack(char first, const __grid_constant__ Aligned aligned, int* out) {
  *out = first + aligned.values[31];
}

// One thread adds up the box of 2 x 4 ints at row 1, column 4.
__global__ void fetch(const __grid_constant__ op::TensorMap map, int* out) {
#if HOPPER
  __shared__ alignas(128) int box[8];
  __shared__ op::uint64 barrier;
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(box));
  const auto at = static_cast<unsigned>(__cvta_generic_to_shared(&barrier));
  asm volatile(
      "{\n"
      ".reg .pred done;\n"
      "mbarrier.init.shared::cta.b64 [%1], 1;\n"
      "fence.proxy.async.shared::cta;\n"
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%1], 32;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %4}], [%1];\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;\n"
      "@!done bra again;\n"
      "}" ::"r"(to),
      "r"(at), "l"(&map), "r"(4), "r"(1)
      : "memory");
  for (const int value : box) *out += value;
#endif
}
}
