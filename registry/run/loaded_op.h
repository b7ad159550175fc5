#pragma once

#include <opreg/opreg.h>

#include <memory>
#include <string>
#include <vector>

#include "registry/cuda/devices.h"
#include "registry/run/kernel.h"
#include "registry/run/symbols.h"

// What the public handles point to. None of it changes or goes away once a load has returned.
namespace opreg {

struct LoadedFunction {
  const LoadedOp* op;
  const FunctionSpec* spec;
  opreg_function entry;
};

struct LoadedOp {
  std::shared_ptr<const Manifest> manifest;  // the same on every device
  std::string loaded_as;
  const Manifest* with_defaults = nullptr;
  Device device;
  std::string target;
  Outcome outcome = Outcome::cached;

  const cuda::OpenGpu* gpu = nullptr;
  Version built_for;  // the capability in the target
  std::unique_ptr<Symbols> symbols;
  std::vector<LoadedKernel> kernels;
  std::vector<LoadedFunction> functions;

  const LoadedKernel* find_kernel(std::string_view name) const;
  const LoadedKernel& kernel(std::string_view name) const;
  const LoadedFunction& function(std::string_view name) const;
  // The same op on another device, loaded now if it is not yet.
  const LoadedOp& on(Device other) const;
};

// Does the whole of a load, and remembers nothing.
std::unique_ptr<LoadedOp> load_afresh(std::shared_ptr<const Manifest> manifest, Device device);

}  // namespace opreg
