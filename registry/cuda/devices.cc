#include "registry/cuda/devices.h"

#include <map>
#include <mutex>

#include "support/fail.h"
#include "support/per_process.h"

namespace opreg::cuda {
namespace {

// CUdevice_attribute. Each limit in three dimensions has three numbers in a row.
constexpr int max_block_x = 2;
constexpr int max_grid_x = 5;
constexpr int capability_major = 75;
constexpr int capability_minor = 76;
constexpr int max_shared_bytes_opt_in = 97;

int attribute(const Driver& driver, int handle, int which) {
  int value = 0;
  driver.get_device_attribute(&value, which, handle);
  return value;
}

std::optional<int> device_of_current_context(const Driver& driver) {
  int handle = 0;
  if (driver.get_context_device.attempt(&handle) != 0) return std::nullopt;
  return handle;
}

// Retained once and never released, as loaded kernels last for the life of the process.
struct PrimaryContexts {
  std::mutex mutex;
  std::map<int, Context> by_device;
};

Context primary_context(const OpenGpu& gpu) {
  auto& contexts = per_process<PrimaryContexts>();
  const std::scoped_lock lock(contexts.mutex);
  Context& context = contexts.by_device[gpu.handle];
  if (context == nullptr) gpu.driver->retain_primary_context(&context, gpu.handle);
  return context;
}

}  // namespace

LaunchLimits OpenGpu::launch_limits() const {
  LaunchLimits limits{.shared_bytes = attribute(*driver, handle, max_shared_bytes_opt_in)};
  for (int axis = 0; axis < 3; ++axis) {
    limits.grid.at(axis) = attribute(*driver, handle, max_grid_x + axis);
    limits.block.at(axis) = attribute(*driver, handle, max_block_x + axis);
  }
  return limits;
}

OpenGpu open_gpu(int index) {
  std::string absence;
  const Driver* driver = start_driver(&absence);
  if (driver == nullptr) fail(ErrorKind::unfit, "there is no cuda:{}: {}", index, absence);
  int count = 0;
  driver->count_devices(&count);
  if (index < 0 || index >= count) {
    fail(ErrorKind::unfit, "there is no cuda:{}: {} visible", index,
         count == 1 ? "only cuda:0 is" : fmt::format("{} GPUs are", count));
  }

  int handle = 0;
  driver->get_device(&handle, index);
  std::array<char, 256> name{};
  driver->get_device_name(name.data(), name.size() - 1, handle);
  const Version capability = {attribute(*driver, handle, capability_major),
                              attribute(*driver, handle, capability_minor)};
  return {driver, handle, {index, name.data(), {capability, driver->version()}}};
}

std::optional<int> current_gpu() {
  const Driver* driver = start_driver();
  if (driver == nullptr) return std::nullopt;
  return device_of_current_context(*driver).value_or(0);
}

ContextScope::ContextScope(const OpenGpu& gpu) {
  if (device_of_current_context(*gpu.driver) == gpu.handle) return;
  gpu.driver->push_context(primary_context(gpu));
  pushed_on_ = gpu.driver;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_on_ != nullptr) pushed_on_->pop_context.attempt(&popped);
}

}  // namespace opreg::cuda
