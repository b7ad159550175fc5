#include <vector>

#include "registry/run/loaded_op.h"
#include "registry/run/stack_arena.h"
#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

[[noreturn]] void refuse(const LoadedKernel& kernel, const std::string& problem) {
  fail(ErrorKind::invalid, "{}: kernel {}: {}", kernel.op->manifest->name, kernel.name, problem);
}

void check_extent(const LoadedKernel& kernel, std::string_view what, const Dim3& extent,
                  std::int64_t least, const std::array<int, 3>& most) {
  const std::array sizes = {extent.x, extent.y, extent.z};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] >= least && sizes[axis] <= most[axis]) continue;
    refuse(kernel, fmt::format("{}.{} is {}, and {} takes {} to {}", what, "xyz"[axis], sizes[axis],
                               to_string(kernel.op->device), least, most[axis]));
  }
}

void check_limits(const LoadedKernel& kernel, const LaunchConfig& config) {
  check_extent(kernel, "grid", config.grid, 0, kernel.op->limits.grid);
  check_extent(kernel, "block", config.block, 1, kernel.op->limits.block);
  const std::int64_t threads = config.block.x * config.block.y * config.block.z;
  if (threads > kernel.max_threads) {
    refuse(kernel, fmt::format("the block has {} threads, and this kernel takes {} at most",
                               threads, kernel.max_threads));
  }
  if (std::cmp_greater(config.shared, kernel.max_shared_bytes)) {
    refuse(kernel,
           fmt::format("shared is {} bytes, and this kernel has room for {} on {}", config.shared,
                       kernel.max_shared_bytes, to_string(kernel.op->device)));
  }
}

}  // namespace

void LoadedKernel::launch(const LaunchConfig& config, const void* const* arguments) const {
  check_limits(*this, config);
  const auto& [grid, block, shared, stream] = config;
  // No blocks is what an empty tensor comes to.
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;

  const cuda::OpenGpu& gpu = op->gpu.value();
  try {
    const cuda::ContextScope context(gpu);
    gpu.driver->launch(handle, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                       arguments, nullptr);
  } catch (const Error& error) {
    fail(error.kind(), "{}: kernel {} on {}: {}", op->manifest->name, name, to_string(op->device),
         error.what());
  }
}

void Kernel::launch_with(const LaunchConfig& config,
                         std::span<const KernelArgument> arguments) const {
  const std::vector<Parameter>& parameters = loaded_->parameters;
  if (arguments.size() != parameters.size()) {
    std::vector<std::string> types;
    types.reserve(parameters.size());
    for (const Parameter& parameter : parameters) types.push_back(parameter.describe());
    refuse(*loaded_, fmt::format("it takes {} arguments ({}), and got {}", parameters.size(),
                                 join(types), arguments.size()));
  }

  StackArena arena;
  std::pmr::vector<const void*> addresses(arguments.size(), &arena);
  std::pmr::vector<std::uint64_t> spares(arguments.size(), &arena);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    try {
      addresses[i] = parameters[i].bind(arguments[i], loaded_->op->device, spares[i]);
    } catch (const Error& error) {
      refuse(*loaded_,
             fmt::format("argument {} ({}): {}", i + 1, parameters[i].describe(), error.what()));
    }
  }
  loaded_->launch(config, addresses.data());
}

}  // namespace opreg
