#pragma once

#include <array>
#include <optional>

#include "registry/run/kernel.h"

// What a kernel and its GPU can take. These need a context on that GPU, and throw the bare reason.
namespace opreg {

// The first call for a kernel also lets it have all the shared memory that a block can.
KernelLimits limits_of(const LoadedKernel& kernel);

// Returns the cluster that the launch runs in, where it has one.
std::optional<Dim3> check_launch(const LoadedKernel& kernel, const LaunchConfig& config);

Occupancy occupancy_of(const LoadedKernel& kernel, const LaunchConfig& config);

// For an extent that has been checked.
inline std::array<unsigned, 3> narrow(const Dim3& extent) {
  return {static_cast<unsigned>(extent.x), static_cast<unsigned>(extent.y),
          static_cast<unsigned>(extent.z)};
}

inline cuda::LaunchAttribute cluster_attribute(const Dim3& cluster) {
  const auto [x, y, z] = narrow(cluster);
  return {cuda::LaunchAttributeId::cluster_dimension, {x, y, z}};
}

}  // namespace opreg
