// What both paths share: all but how the tiles get into shared memory.
#pragma once

#include <opreg/numeric.h>

#include "shape.h"

template <class Element, int tile>
struct alignas(128) Tiles {  // as TMA wants them
  Element a[tile][tile];
  Element b[tile][tile];
};

__device__ inline float widen(float x) { return x; }
__device__ inline float widen(op::half x) { return op::to_float(x); }
__device__ inline void assign(float& to, float x) { to = x; }
__device__ inline void assign(op::half& to, float x) { to = op::to_half(x); }

// One thread's part of its block's tile of c.
template <class Element, int tile>
class Sums {
 public:
  __device__ void add(const Tiles<Element, tile>& tiles) {
    for (int k = 0; k < tile; ++k) {
      each([&](float& sum, int y, int x) { sum += widen(tiles.a[y][k]) * widen(tiles.b[k][x]); });
    }
  }

  __device__ void store(Element* c, Shape shape) {
    each([&](float sum, int y, int x) {
      const op::int64 row = blockIdx.y * tile + y;
      const op::int64 column = blockIdx.x * tile + x;
      if (row < shape.m && column < shape.n) assign(c[row * shape.n + column], sum);
    });
  }

 private:
  static constexpr int span = tile / block_side;

  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < span; ++i) {
#pragma unroll
      for (int j = 0; j < span; ++j) {
        visit(sums_[i][j], i * block_side + threadIdx.y, j * block_side + threadIdx.x);
      }
    }
  }

  float sums_[span][span] = {};
};
