#pragma once

#include <opreg/abi.h>
#include <opreg/machine.h>

#include <optional>

#include "registry/cuda/driver.h"
#include "registry/cuda/remembered.h"

// These start the driver in this process.
namespace opreg::cuda {

// A visible GPU. Opening one makes no context on it.
class OpenGpu {
 public:
  OpenGpu(const Driver& started, int index);

  opreg_gpu_facts facts() const;
  // Retained and never released, as loaded kernels last for the life of the process.
  Context primary_context() const;

  const Driver* driver;
  int handle = 0;
  GpuDevice device;

 private:
  int attribute(DeviceAttribute which) const;

  Remembered<opreg_gpu_facts> facts_;
  Remembered<Context> primary_context_;
};

// Valid until the process ends. Throws, with the reason, where there is no such GPU.
const OpenGpu& open_gpu(int index);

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
