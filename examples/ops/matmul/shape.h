#pragma once

constexpr int block_side = 16;  // a block is a square of threads
constexpr int block_threads = block_side * block_side;
constexpr int cluster_blocks = 2;  // side by side in c, so they need the same tiles of a

// a is m x k, b is k x n, and c is m x n.
struct Shape {
  int m, n, k;
};
