#include "registry/cuda/devices.h"

#include <map>
#include <mutex>

#include "support/fail.h"
#include "support/per_process.h"

namespace opreg::cuda {
namespace {

struct OpenGpus {
  std::mutex mutex;
  std::map<int, OpenGpu> by_index;
};

std::optional<int> device_of_current_context(const Driver& driver) {
  int handle = 0;
  if (driver.get_context_device.attempt(&handle) != 0) return std::nullopt;
  return handle;
}

}  // namespace

OpenGpu::OpenGpu(const Driver& started, int index) : driver(&started) {
  if (const int code = driver->get_device.attempt(&handle, index); code != 0) {
    int count = 0;
    driver->count_devices(&count);
    if (index >= 0 && index < count) fail_with_code("cuDeviceGet", code);
    fail(ErrorKind::unfit, "there is no cuda:{}: {} visible", index,
         count == 1 ? "only cuda:0 is" : fmt::format("{} GPUs are", count));
  }
  std::array<char, 256> name{};
  driver->get_device_name(name.data(), name.size() - 1, handle);
  const Version capability = {attribute(DeviceAttribute::compute_capability_major),
                              attribute(DeviceAttribute::compute_capability_minor)};
  device = {index, name.data(), {capability, driver->version()}};
}

int OpenGpu::attribute(DeviceAttribute which) const {
  int value = 0;
  driver->get_device_attribute(&value, which, handle);
  return value;
}

opreg_gpu_facts OpenGpu::facts() const {
  return facts_.get([&]() -> opreg_gpu_facts {
    using enum DeviceAttribute;
    return {.capability = device.gpu.capability.major * 10 + device.gpu.capability.minor,
            .multiprocessors = attribute(multiprocessor_count),
            .threads_per_multiprocessor = attribute(max_threads_per_multiprocessor),
            .shared_bytes_per_multiprocessor = attribute(max_shared_memory_per_multiprocessor),
            .shared_bytes_per_block = attribute(max_shared_memory_per_block_optin),
            .l2_bytes = attribute(l2_cache_size),
            .has_clusters = attribute(cluster_launch) != 0,
            .has_cooperative_launch = attribute(cooperative_launch) != 0};
  });
}

Context OpenGpu::primary_context() const {
  return primary_context_.get([&] {
    Context context = nullptr;
    driver->retain_primary_context(&context, handle);
    return context;
  });
}

const OpenGpu& open_gpu(int index) {
  std::string absence;
  const Driver* driver = start_driver(&absence);
  if (driver == nullptr) fail(ErrorKind::unfit, "there is no cuda:{}: {}", index, absence);
  auto& gpus = per_process<OpenGpus>();
  const std::scoped_lock lock(gpus.mutex);
  return gpus.by_index.try_emplace(index, *driver, index).first->second;
}

std::optional<int> current_gpu() {
  const Driver* driver = start_driver();
  if (driver == nullptr) return std::nullopt;
  return device_of_current_context(*driver).value_or(0);
}

ContextScope::ContextScope(const OpenGpu& gpu) {
  if (device_of_current_context(*gpu.driver) == gpu.handle) return;
  gpu.driver->push_context(gpu.primary_context());
  pushed_on_ = gpu.driver;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_on_ != nullptr) pushed_on_->pop_context.attempt(&popped);
}

}  // namespace opreg::cuda
