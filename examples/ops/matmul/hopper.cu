#include "tiles.cuh"
#include "tma.cuh"

// Each block of a cluster fetches one slice of the tile of a for them all, and its own tile of b.
// A block past the edge of c still does so, and stores nothing.
template <class Element, int tile>
__global__ void __cluster_dims__(cluster_blocks, 1, 1) __launch_bounds__(block_threads)
    matmul_tma(Element* c, const __grid_constant__ op::TensorMap a,
               const __grid_constant__ op::TensorMap b, Shape shape) {
  constexpr op::uint16 all_blocks = (1 << cluster_blocks) - 1;
  __shared__ Tiles<Element, tile> tiles;
  __shared__ Arrivals arrivals;
  const bool leads = threadIdx.x == 0 && threadIdx.y == 0;
  const int slice = blockIdx.x % cluster_blocks * (tile / cluster_blocks);

  if (leads) arrivals.init();
  sync_cluster();  // no copy may reach an mbarrier before it is set up

  Sums<Element, tile> sums;
  for (int k = 0; k < shape.k; k += tile) {
    if (leads) {
      arrivals.expect(sizeof tiles);
      multicast(tiles.a[slice], a, blockIdx.y * tile + slice, k, arrivals, all_blocks);
      fetch(tiles.b, b, k, blockIdx.x * tile, arrivals);
    }
    arrivals.wait(k / tile);
    sums.add(tiles);
    sync_cluster();  // the next copies overwrite every block's tile of a
  }
  sums.store(c, shape);
}
