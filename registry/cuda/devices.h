#pragma once

#include <opreg/machine.h>

#include <array>
#include <optional>

#include "registry/cuda/driver.h"

// These start the driver in this process.
namespace opreg::cuda {

struct LaunchLimits {
  std::array<int, 3> grid{};
  std::array<int, 3> block{};
  int shared_bytes = 0;
};

// A visible GPU. Opening one makes no context on it.
struct OpenGpu {
  const Driver* driver;
  int handle;
  GpuDevice device;

  LaunchLimits launch_limits() const;
};

// Throws, with the reason, where there is no such GPU.
OpenGpu open_gpu(int index);

// The GPU of this thread's context, else GPU 0. Nothing where no GPU is visible.
std::optional<int> current_gpu();

// While it lives, this thread has a context on the GPU: its own where it had one there, else the
// primary context, which the CUDA runtime and torch use.
class ContextScope {
 public:
  explicit ContextScope(const OpenGpu& gpu);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const Driver* pushed_on_ = nullptr;
};

}  // namespace opreg::cuda
