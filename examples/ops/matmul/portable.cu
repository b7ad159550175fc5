#include "tiles.cuh"

// What lies outside the matrix reads as zero.
template <class Element, int tile>
__device__ void load(Element (&to)[tile][tile], const Element* matrix, op::int64 rows,
                     op::int64 columns, int top, int left) {
  for (int y = threadIdx.y; y < tile; y += block_side) {
    for (int x = threadIdx.x; x < tile; x += block_side) {
      const bool inside = top + y < rows && left + x < columns;
      to[y][x] = inside ? matrix[(top + y) * columns + left + x] : Element{};
    }
  }
}

template <class Element, int tile>
__global__ void __launch_bounds__(block_threads)
    matmul(Element* c, const Element* a, const Element* b, Shape shape) {
  __shared__ Tiles<Element, tile> tiles;
  Sums<Element, tile> sums;
  for (int k = 0; k < shape.k; k += tile) {
    load(tiles.a, a, shape.m, shape.k, blockIdx.y * tile, k);
    load(tiles.b, b, shape.k, shape.n, k, blockIdx.x * tile);
    __syncthreads();
    sums.add(tiles);
    __syncthreads();
  }
  sums.store(c, shape);
}
