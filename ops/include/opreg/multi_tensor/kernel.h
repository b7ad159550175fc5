// The GPU half of <opreg/multi_tensor.h>. Each block updates one chunk of one group. Dtypes are
// chosen at run time, alike for a whole block, so one small kernel serves every mix and compiles
// quickly. It is plain C++, so that it can also be run on a CPU, one thread at a time.
#pragma once

#include <opreg/multi_tensor/rule.h>

// Four blocks to a multiprocessor allow 64 registers, with which all loads stay ahead of the maths.
#define OPREG_MULTI_TENSOR_KERNEL(name, Rule)                                       \
  extern "C" __global__ void __launch_bounds__(op::multi_tensor::block_threads, 4)  \
      name(const op::multi_tensor::Batch<Rule> batch) {                             \
    op::multi_tensor::run_thread(batch, blockIdx.x, static_cast<int>(threadIdx.x)); \
  }

namespace op::multi_tensor {

constexpr int block_threads = 256;
constexpr int chunk_size = 4096;
// Four floats are the widest load. With eight, neighbouring threads' loads would not be adjacent.
constexpr int pack_size = 4;
constexpr int max_parameter_bytes = 4096;

// The work of one launch. It travels as the kernel's parameter, so nothing is copied or waited for.
template <class Rule>
struct Batch {
  using Member = Group<OperandsOf<Rule>::count>;
  static constexpr int capacity =
      (max_parameter_bytes - sizeof(Rule) - 16) / (sizeof(Member) + sizeof(uint32));

  Rule rule;
  int count;
  uint32 first_blocks[capacity];  // rising from zero
  Member groups[capacity];        // none is empty
};

// Elements as they lie in memory, aligned so that they move in one instruction.
template <class Word, int count>
struct alignas(sizeof(Word) * count) Words {
  Word at[count];
};

template <class Word, int count>
OPREG_INLINE void load_words(const char* from, uint32* words) {
  const auto loaded = *reinterpret_cast<const Words<Word, count>*>(from);
  OPREG_UNROLL
  for (int word = 0; word < count; ++word) words[word] = loaded.at[word];
}

template <class Word, int count>
OPREG_INLINE void store_words(char* to, const uint32* words) {
  Words<Word, count> stored;
  OPREG_UNROLL
  for (int word = 0; word < count; ++word) stored.at[word] = static_cast<Word>(words[word]);
  *reinterpret_cast<Words<Word, count>*>(to) = stored;
}

// `lanes` neighbouring elements of one tensor, as loaded. The two widths have registers of their
// own: a load that is skipped would still wait for an earlier one into the same register.
template <int lanes>
struct Pack {
  uint32 wide[lanes];
  uint32 narrow[(lanes + 1) / 2];  // two elements to a word
};

template <int lanes>
OPREG_INLINE void load(const char* data, DType dtype, int64 index, Pack<lanes>& pack) {
  if (dtype == DType::float32) {
    load_words<uint32, lanes>(data + index * 4, pack.wide);
  } else if constexpr (lanes == 1) {
    load_words<uint16, 1>(data + index * 2, pack.narrow);
  } else {
    load_words<uint32, lanes / 2>(data + index * 2, pack.narrow);
  }
}

template <int lanes>
OPREG_INLINE float element_of(const Pack<lanes>& pack, DType dtype, int lane) {
  const auto bits = static_cast<uint16>(pack.narrow[lane / 2] >> lane % 2 * 16);
  const float narrow = dtype == DType::float16 ? to_float(half{bits}) : to_float(bfloat16{bits});
  return dtype == DType::float32 ? float_from_bits(pack.wide[lane]) : narrow;
}

template <int lanes>
OPREG_INLINE void store(const float (&values)[lanes], char* data, DType dtype, int64 index) {
  uint32 words[lanes];
  if (dtype == DType::float32) {
    OPREG_UNROLL
    for (int lane = 0; lane < lanes; ++lane) words[lane] = bits_of(values[lane]);
    return store_words<uint32, lanes>(data + index * 4, words);
  }
  if (dtype == DType::float16) {
    OPREG_UNROLL
    for (int lane = 0; lane < lanes; ++lane) words[lane] = to_half(values[lane]).bits;
  } else {
    OPREG_UNROLL
    for (int lane = 0; lane < lanes; ++lane) words[lane] = to_bfloat16(values[lane]).bits;
  }
  store_words<uint16, lanes>(data + index * 2, words);
}

template <int lanes, class Rule, int list_count>
OPREG_INLINE void update_pack(const Rule& rule, const Group<list_count>& group, int64 index) {
  // Every load is issued before the first value is looked at, so that they wait together.
  Pack<lanes> packs[list_count] = {};
  OPREG_UNROLL
  for (int list = 0; list < list_count; ++list) {
    load(group.data[list], group.dtypes[list], index, packs[list]);
  }

  float values[list_count][lanes];
  OPREG_UNROLL
  for (int lane = 0; lane < lanes; ++lane) {
    OPREG_UNROLL
    for (int list = 0; list < list_count; ++list) {
      values[list][lane] = element_of(packs[list], group.dtypes[list], lane);
    }
    apply(rule, values, lane);
  }

  OPREG_UNROLL
  for (int list = 0; list < list_count; ++list) {
    if (OperandsOf<Rule>::writes(list))
      store(values[list], group.data[list], group.dtypes[list], index);
  }
}

template <int list_count>
OPREG_INLINE bool is_aligned(const Group<list_count>& group) {
  uint64 excess = 0;
  OPREG_UNROLL
  for (int list = 0; list < list_count; ++list) {
    excess |=
        reinterpret_cast<uint64>(group.data[list]) & (pack_size * size_of(group.dtypes[list]) - 1);
  }
  return excess == 0;
}

template <class Rule>
OPREG_INLINE void run_thread(const Batch<Rule>& batch, uint32 block, int thread) {
  const int position = last_at_most(batch.first_blocks, batch.count, block);
  const auto group = batch.groups[position];
  const int64 start = int64{block - batch.first_blocks[position]} * chunk_size;
  const auto size = static_cast<int>(min<int64>(group.size - start, chunk_size));
  const int packed = is_aligned(group) ? size / pack_size * pack_size : 0;

  OPREG_NO_UNROLL
  for (int at = thread * pack_size; at < packed; at += block_threads * pack_size) {
    update_pack<pack_size>(batch.rule, group, start + at);
  }
  OPREG_NO_UNROLL
  for (int at = packed + thread; at < size; at += block_threads) {
    update_pack<1>(batch.rule, group, start + at);
  }
}

}  // namespace op::multi_tensor
