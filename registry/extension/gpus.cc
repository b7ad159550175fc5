#include "registry/extension/gpus.h"

#include <opreg/extension.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "registry/build_targets.h"
#include "registry/cuda/devices.h"
#include "registry/image/fit.h"
#include "support/fail.h"
#include "support/messages.h"
#include "support/per_process.h"
#include "support/text.h"

namespace opreg {
namespace {

struct Probes {
  std::mutex mutex;
  std::map<std::string, std::vector<GpuDevice>> by_settings;
};

// A real driver takes far longer to start than a cached load, and a program may load many.
std::vector<GpuDevice> probed_gpus() {
  if (cuda::why_gpus_are_hidden()) return {};
  auto& probes = per_process<Probes>();
  const std::scoped_lock lock(probes.mutex);
  auto& gpus = probes.by_settings[environment("CUDA_VISIBLE_DEVICES") + '\n' +
                                  environment("CUDA_DEVICE_ORDER")];
  if (gpus.empty()) gpus = probe_machine().gpus;
  return gpus;
}

}  // namespace

std::vector<GpuDevice> visible_gpus() {
  const auto current = cuda::current_gpu();
  if (!current) return {};
  std::vector<GpuDevice> devices{cuda::open_gpu(*current).device};
  int count = 0;
  cuda::open_gpu(*current).driver->count_devices(&count);
  for (int index = 0; index < count; ++index) {
    if (index != *current) devices.push_back(cuda::open_gpu(index).device);
  }
  return devices;
}

std::vector<Destination> gpus_without_starting() {
  try {
    const cuda::Driver* driver = cuda::open_driver();
    if (driver == nullptr) return {};
    int count = 0;
    const bool is_started = driver->count_devices.attempt(&count) == 0;
    return destinations_of(is_started ? visible_gpus() : probed_gpus());
  } catch (const Error&) {
    return {};
  }
}

std::vector<Destination> gpus_for(const std::string& extension, const std::vector<Arch>& named) {
  if (named.empty()) return destinations_of(visible_gpus());
  std::vector<Destination> gpus = gpus_without_starting();
  const auto is_left_out = [&](const Destination& gpu) {
    return std::ranges::all_of(
        named, [&](const Arch& arch) { return misfit({arch}, gpu.gpu()).has_value(); });
  };
  if (!gpus.empty()) {
    if (is_left_out(gpus.front())) {
      warn_once("archs " + extension,
                fmt::format("the archs named for {} ({}) leave out {}; adding it", extension,
                            to_string(ArchSet{named}), gpus.front().name));
    }
    gpus.erase(std::remove_if(gpus.begin() + 1, gpus.end(), is_left_out), gpus.end());
  }
  for (const Arch& arch : named) gpus.push_back(Destination::named(arch));
  return gpus;
}

}  // namespace opreg
