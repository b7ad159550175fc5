#include <cub/block/block_radix_sort.cuh>

extern "C" __global__ void block_sort(DTYPE* keys) {
  using Sort = cub::BlockRadixSort<DTYPE, THREADS, ITEMS>;
  __shared__ Sort::TempStorage room;
  keys += (blockIdx.x * THREADS + threadIdx.x) * ITEMS;
  DTYPE held[ITEMS];
  for (int i = 0; i < ITEMS; ++i) held[i] = keys[i];
  Sort(room).Sort(held);
  for (int i = 0; i < ITEMS; ++i) keys[i] = held[i];
}
