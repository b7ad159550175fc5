#pragma once

#include <opreg/arch.h>

#include <optional>
#include <string>
#include <vector>

namespace opreg {

struct GpuDevice {
  int index = 0;
  std::string name;
  Gpu gpu;
};

// "cuda:0 (NVIDIA H100, sm_90, driver 12.4)"
OPREG_API std::string to_string(const GpuDevice& device);

struct Machine {
  std::vector<GpuDevice> gpus;
  std::optional<Version> driver;
  std::string driver_path;
  std::string absence;  // with no GPU and nothing wrong: why there is none
  std::string problem;  // with a driver that does not work: its error, and what to do
  CpuLevel cpu = CpuLevel::v1;
};

// Asks the driver in a worker, so CUDA stays unstarted in this process, which can still fork.
OPREG_API Machine probe_machine();

// This CPU's level, or OPREG_CPU_LEVEL where that is lower.
OPREG_API CpuLevel cpu_level();

struct ToolkitInfo {
  std::string library;
  Version version;
  std::string identity;
  std::vector<Arch> archs;
  std::vector<std::string> include_dirs;
  std::string linker;   // nvJitLink's path, or empty
  std::string problem;  // why it cannot be used, or empty
};

// Every NVRTC that opreg finds, in the order of choice.
OPREG_API std::vector<ToolkitInfo> find_toolkits();

}  // namespace opreg
