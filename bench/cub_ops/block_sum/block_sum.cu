#include <cub/block/block_reduce.cuh>

extern "C" __global__ void block_sum(float* sums, const float* x) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage room;
  const float sum = Reduce(room).Sum(x[blockIdx.x * 256 + threadIdx.x]);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
