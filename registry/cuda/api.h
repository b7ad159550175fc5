#pragma once

#include <array>
#include <cstdint>

// The part of cuda.h that opreg uses, so that it builds with no toolkit. Each enumerator is
// cuda.h's without its prefix, and tests/e2e/test_driver_api.py holds all of this against the real
// header.
namespace opreg::cuda {

using Context = struct OpaqueContext*;
using Library = struct OpaqueLibrary*;
using KernelHandle = struct OpaqueKernel*;
using FunctionHandle = struct OpaqueFunction*;  // a kernel in one context

// NOLINTBEGIN(performance-enum-size): the driver's ABI
enum class DeviceAttribute {
  multiprocessor_count = 16,
  l2_cache_size = 38,
  max_threads_per_multiprocessor = 39,
  compute_capability_major = 75,
  compute_capability_minor = 76,
  max_shared_memory_per_multiprocessor = 81,
  cooperative_launch = 95,
  max_shared_memory_per_block_optin = 97,
  cluster_launch = 120,
};

enum class KernelAttribute {
  max_threads_per_block = 0,
  shared_size_bytes = 1,
  max_dynamic_shared_size_bytes = 8,
  cluster_size_must_be_set = 10,
  required_cluster_width = 11,
  required_cluster_height = 12,
  required_cluster_depth = 13,
  non_portable_cluster_size_allowed = 14,
};

enum class LaunchAttributeId {
  cooperative = 2,
  cluster_dimension = 4,
  programmatic_stream_serialization = 6,
};

enum class MapDataType {
  uint8 = 0,
  uint16 = 1,
  uint32 = 2,
  int32 = 3,
  uint64 = 4,
  int64 = 5,
  float16 = 6,
  float32 = 7,
  float64 = 8,
  bfloat16 = 9,
};

enum class MapInterleave { none = 0 };
enum class MapSwizzle { none = 0, of_32b = 1, of_64b = 2, of_128b = 3 };
enum class MapPromotion { none = 0, l2_64b = 1, l2_128b = 2, l2_256b = 3 };
enum class MapFill { none = 0, nan_request_zero_fma = 1 };
// NOLINTEND(performance-enum-size)

struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) std::array<unsigned, 16> value;  // a union, and those used here are made of words
};

struct ExtendedLaunch {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace opreg::cuda
