// Packs the groups of <opreg/multi_tensor.h> into as few launches as their parameters allow.
#pragma once

#include <opreg/multi_tensor/kernel.h>
#include <opreg/op.h>

namespace op::multi_tensor {

constexpr int64 max_grid = INT32_MAX;

template <class Rule, class GroupAt>
void launch_batches(Call& call, const char* kernel, const Rule& rule, int64 count,
                    GroupAt group_at) {
  static_assert(sizeof(Batch<Rule>) <= max_parameter_bytes);
  Batch<Rule> batch{rule, 0, {}, {}};
  int64 blocks = 0;
  const auto flush = [&] {
    call.launch(kernel, {.grid = blocks, .block = block_threads}, batch);
    batch.count = 0;
    blocks = 0;
  };

  for (int64 position = 0; position < count; ++position) {
    const auto group = group_at(position);
    const int64 chunks = ceil_div(group.size, chunk_size);
    if (chunks == 0) continue;
    if (batch.count == batch.capacity || blocks + chunks > max_grid) flush();
    batch.first_blocks[batch.count] = static_cast<uint32>(blocks);
    batch.groups[batch.count++] = group;
    blocks += chunks;
  }
  flush();
}

}  // namespace op::multi_tensor
