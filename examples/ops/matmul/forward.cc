#include "shape.h"

namespace {

// TMA takes no empty matrix, and wants every row to start at a multiple of 16 bytes.
bool suits_tma(op::Tensor matrix) {
  const auto address = reinterpret_cast<op::uint64>(matrix.data());
  return matrix.size() != 0 && address % 16 == 0 && matrix.shape(1) * sizeof(DTYPE) % 16 == 0;
}

// The kernels count rows and columns in an int.
bool is_matrix(op::Tensor x) { return x.rank() == 2 && op::max(x.shape(0), x.shape(1)) <= 1 << 30; }

}  // namespace

void forward(op::Call& call, const forward_args& args) {
  const auto& [c, a, b, portable] = args;
  if (!is_matrix(a)) return call.refuse("a", "must be a matrix, of up to 2^30 rows and columns");
  if (!is_matrix(b)) return call.refuse("b", "must be a matrix, of up to 2^30 rows and columns");
  if (b.shape(0) != a.shape(1)) return call.refuse("b", "must have a row for each column of a");
  if (c.rank() != 2 || c.shape(0) != a.shape(0) || c.shape(1) != b.shape(1)) {
    return call.refuse("c", "must have the rows of a and the columns of b");
  }

  const Shape shape = {.m = static_cast<int>(c.shape(0)),
                       .n = static_cast<int>(c.shape(1)),
                       .k = static_cast<int>(a.shape(1))};
  op::LaunchConfig config = {.grid = {op::ceil_div(shape.n, TILE), op::ceil_div(shape.m, TILE)},
                             .block = {block_side, block_side}};

  if (call.has_kernel("matmul_tma") && !portable && suits_tma(a) && suits_tma(b)) {
    config.grid.x = op::ceil_div(config.grid.x, cluster_blocks) * cluster_blocks;
    call.launch("matmul_tma", config, c, call.tensor_map(a, {.box = {TILE / cluster_blocks, TILE}}),
                call.tensor_map(b, {.box = {TILE, TILE}}), shape);
  } else {
    call.launch("matmul", config, c, a, b, shape);
  }
}
