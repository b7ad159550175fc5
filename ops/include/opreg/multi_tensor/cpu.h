// The CPU half of <opreg/multi_tensor.h>. The groups are cut into tiles, and the threads share one
// numbering of all tiles, so that many small tensors spread as evenly as one large one. Every
// element goes through the same instructions, so results do not depend on the number of threads.
#pragma once

#include <opreg/multi_tensor/rule.h>
#include <opreg/op.h>
#include <opreg/simd.h>

namespace op::multi_tensor {

constexpr int tile_size = 64;
// Less work than this does not pay for waking a thread.
constexpr int64 tiles_per_grain = 16384 / tile_size;
constexpr int floats_per_line = 16;
constexpr int64 prefetch_distance = 512;  // in elements

// Takes copies, which the compiler knows that no store can change.
template <class Rule, int list_count>
[[gnu::noinline]] void update_tiles(const Rule rule, const Group<list_count> group, int64 first,
                                    int64 last) {
  for (int64 index = first * tile_size; index < last * tile_size; index += tile_size) {
    alignas(64) float values[list_count][tile_size];
    OPREG_UNROLL
    for (int list = 0; list < list_count; ++list) {
      const int bytes = size_of(group.dtypes[list]);
      const char* from = group.data[list] + index * bytes;
      for (int ahead = 0; ahead < tile_size; ahead += floats_per_line) {
        __builtin_prefetch(from + (prefetch_distance + ahead) * bytes);
      }
      simd::load(from, group.dtypes[list], values[list]);
    }
    for (int lane = 0; lane < tile_size; ++lane) apply(rule, values, lane);
    OPREG_UNROLL
    for (int list = 0; list < list_count; ++list) {
      if (!OperandsOf<Rule>::writes(list)) continue;
      const DType dtype = group.dtypes[list];
      simd::store(values[list], dtype, group.data[list] + index * size_of(dtype));
    }
  }
}

// The elements after the last whole tile, by way of a copy that is padded with zeros.
template <class Rule, int list_count>
void update_rest(const Rule& rule, const Group<list_count>& group) {
  const int64 rest = group.size % tile_size;
  const auto rest_of = [&](int list) {
    return group.data[list] + (group.size - rest) * size_of(group.dtypes[list]);
  };
  alignas(64) char copies[list_count][tile_size * sizeof(float)] = {};
  Group<list_count> padded = group;
  for (int list = 0; list < list_count; ++list) {
    padded.data[list] = copies[list];
    __builtin_memcpy(copies[list], rest_of(list), rest * size_of(group.dtypes[list]));
  }
  update_tiles(rule, padded, 0, 1);
  for (int list = 0; list < list_count; ++list) {
    if (!OperandsOf<Rule>::writes(list)) continue;
    __builtin_memcpy(rest_of(list), copies[list], rest * size_of(group.dtypes[list]));
  }
}

template <class Rule, class GroupAt>
void run_on_cpu(Call& call, const Rule& rule, int64 count, GroupAt group_at) {
  auto* first_tiles = call.scratch<int64>(count + 1);
  if (first_tiles == nullptr) return;
  first_tiles[0] = 0;
  for (int64 position = 0; position < count; ++position) {
    first_tiles[position + 1] =
        first_tiles[position] + ceil_div(group_at(position).size, tile_size);
  }

  call.parallel_for(first_tiles[count], tiles_per_grain, [&](int64 begin, int64 end) {
    for (int64 position = last_at_most(first_tiles, count, begin); first_tiles[position] < end;
         ++position) {
      const auto group = group_at(position);
      const auto first = max<int64>(begin - first_tiles[position], 0);
      const int64 last = min(end, first_tiles[position + 1]) - first_tiles[position];
      const int64 whole = group.size / tile_size;
      update_tiles(rule, group, first, min(last, whole));
      if (last > whole) update_rest(rule, group);
    }
  });
}

}  // namespace op::multi_tensor
