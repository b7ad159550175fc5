#pragma once

#include <opreg/launch.h>

#include <array>
#include <string>
#include <vector>

#include "registry/cuda/devices.h"
#include "registry/run/parameters.h"

namespace opreg {

struct LoadedOp;

struct KernelLimits {
  int threads = 0;
  int shared_bytes = 0;  // of dynamic shared memory
  bool needs_cluster = false;
  std::array<int, 3> own_cluster{};  // from __cluster_dims__, or zeros
};

// Every launch comes through here, from the C++ API and from host code alike.
struct LoadedKernel {
  const LoadedOp* op;
  std::string name;
  cuda::KernelHandle handle;
  std::vector<Parameter> parameters;
  cuda::Remembered<KernelLimits> known_limits;

  // Checks the launch against the limits. The arguments are the caller's to check.
  void launch(const LaunchConfig& config, const void* const* arguments) const;
  Occupancy occupancy(const LaunchConfig& config) const;
  void* native() const;
};

}  // namespace opreg
