#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "registry/resolve/destination.h"

namespace opreg {

// What an `--arch` list comes to on this machine.
struct BuildTargets {
  std::vector<Destination> gpus;
  std::vector<Destination> cpus;
  bool names_cpus = false;
  bool is_auto = false;
  // With "auto" and no GPU: why, and whether that is the fault of a driver.
  std::string no_gpu;
  bool driver_failed = false;
};

BuildTargets read_build_targets(std::string_view list);

// One for each distinct kind of GPU.
std::vector<Destination> destinations_of(const std::vector<GpuDevice>& gpus);

}  // namespace opreg
