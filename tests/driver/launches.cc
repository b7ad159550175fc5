// Launches and occupancy. A launch is checked and logged, and computes nothing.
#include <algorithm>
#include <climits>
#include <span>

#include "kernels.h"

namespace test_driver {

// CUlaunchAttribute
struct Attribute {
  int id;
  int padding;
  unsigned value[16];
};

// CUlaunchConfig
struct Config {
  Triple grid;
  Triple block;
  unsigned shared;
  void* stream;
  const Attribute* attributes;
  unsigned attribute_count;
};

namespace {

using enum Call::Needs;

// The values of CUlaunchAttributeID.
constexpr int cooperative_id = 2;
constexpr int cluster_id = 4;
constexpr int dependent_id = 6;

// A cluster lies within one group of multiprocessors.
constexpr int groups = 6;

std::int64_t product(const Triple& v) { return std::int64_t{v[0]} * v[1] * v[2]; }
bool is_within(std::int64_t count, std::int64_t limit) { return count >= 1 && count <= limit; }

const Attribute* find(const Config& config, int id) {
  const std::span all(config.attributes, config.attribute_count);
  const auto found = std::ranges::find(all, id, &Attribute::id);
  return found != all.end() && found->value[0] != 0 ? &*found : nullptr;
}

// A kernel on the current GPU.
struct Placed {
  Kernel& kernel;
  const Entry& entry;
  const Gpu& gpu = *current_gpu();

  // Registers are not counted.
  int blocks_per_multiprocessor(std::int64_t threads, std::int64_t shared) const {
    if (!is_within(threads, entry.max_threads)) return 0;
    if (shared > kernel.dynamic_shared_limit(entry, &gpu)) return 0;
    const std::int64_t by_warps = resident_threads / 32 / ((threads + 31) / 32);
    const std::int64_t by_memory =
        (gpu.shared_limit() + 1024) / (entry.static_shared + shared + 1024);
    constexpr std::int64_t by_slots = 32;
    return static_cast<int>(std::min({by_slots, by_warps, by_memory}));
  }

  int largest_cluster() const {
    const bool large = kernel.settings[&gpu].large_clusters && gpu.sm < 110;
    return std::min(large ? 16 : 8, entry.max_cluster);
  }

  // Leaves zeros where there is none.
  Result choose_cluster(const Config& config, Triple& cluster) const {
    cluster = entry.cluster;
    if (const Attribute* given = find(config, cluster_id)) {
      std::copy_n(given->value, 3, cluster.begin());
      if (gpu.sm < 90) return not_supported;
      if (entry.cluster != Triple{} && entry.cluster != cluster) return invalid_cluster_size;
    }
    if (cluster == Triple{}) return entry.needs_cluster ? invalid_cluster_size : success;
    if (!is_within(product(cluster), largest_cluster())) return invalid_cluster_size;
    for (int axis = 0; axis < 3; ++axis) {
      if (config.grid[axis] % cluster[axis] != 0) return invalid_cluster_size;
    }
    return success;
  }

  int resident_units(const Config& config, std::int64_t unit) const {
    const int each = blocks_per_multiprocessor(product(config.block), config.shared);
    return static_cast<int>(multiprocessors / groups * each / unit * groups);
  }

  Result judge(const Config& config) const {
    const auto& [grid, block, shared, stream, attributes, count] = config;
    const bool is_valid = is_within(grid[0], INT_MAX) && is_within(grid[1], 65535) &&
                          is_within(grid[2], 65535) && is_within(block[0], thread_limit) &&
                          is_within(block[1], thread_limit) && is_within(block[2], 64) &&
                          blocks_per_multiprocessor(product(block), shared) > 0;
    if (!is_valid) return invalid_value;
    Triple cluster{};
    if (const Result result = choose_cluster(config, cluster); result != success) return result;
    const std::int64_t unit = std::max<std::int64_t>(product(cluster), 1);
    const bool is_resident = product(grid) <= resident_units(config, unit) * unit;
    return is_resident || find(config, cooperative_id) == nullptr ? success
                                                                  : cooperative_launch_too_large;
  }
};

template <class Body>
Result on_placed(Call& call, Kernel* kernel, const Body& body) {
  return call.run([&] {
    return on_entry(call, kernel, current_gpu(),
                    [&](const Entry& entry) { return body(Placed{*kernel, entry}); });
  });
}

Result launch(Call& call, Kernel* kernel, const Config& config, const char* const* parameters,
              void** extra) {
  const auto& [grid, block, shared, stream, attributes, count] = config;
  call.note("grid", {grid[0], grid[1], grid[2]}).note("block", {block[0], block[1], block[2]});
  call.note("shared", shared).note("stream", stream);
  for (const auto& [id, padding, value] : std::span(attributes, count)) {
    if (id == cluster_id) call.note("cluster", {value[0], value[1], value[2]});
    if (id == cooperative_id) call.note("cooperative", value[0]);
    if (id == dependent_id) call.note("dependent", value[0]);
  }
  return on_placed(call, kernel, [&](const Placed& placed) {
    const std::vector<std::size_t>& sizes = placed.entry.parameter_sizes;
    if (extra != nullptr || (parameters == nullptr && !sizes.empty())) return invalid_value;
    const Result verdict = placed.judge(config);
    if (verdict == success && call.is_logged()) {
      std::vector<std::string_view> values;
      values.reserve(sizes.size());
      for (const auto size : sizes) values.emplace_back(*parameters++, size);
      call.note_bytes("parameters", values);
    }
    return verdict;
  });
}

}  // namespace

DRIVER_API cuLaunchKernel(Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          void* stream, const char* const* parameters, void** extra) {
  Call call("cuLaunchKernel", context);
  const Config config{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, stream};
  return launch(call, kernel, config, parameters, extra);
}

DRIVER_API cuLaunchKernelEx(const Config* config, Kernel* kernel, const char* const* parameters,
                            void** extra) {
  Call call("cuLaunchKernelEx", context);
  return launch(call, kernel, *config, parameters, extra);
}

DRIVER_API cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel* kernel, int threads,
                                                       std::size_t shared) {
  Call call("cuOccupancyMaxActiveBlocksPerMultiprocessor", context);
  return on_placed(call, kernel, [&](const Placed& placed) {
    if (threads < 1) return invalid_value;
    *blocks = placed.blocks_per_multiprocessor(threads, static_cast<std::int64_t>(shared));
    return success;
  });
}

DRIVER_API cuOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel* kernel,
                                            void* shared_of_block, std::size_t shared, int limit) {
  Call call("cuOccupancyMaxPotentialBlockSize", context);
  return on_placed(call, kernel, [&](const Placed& placed) {
    if (shared_of_block != nullptr || limit != 0) return not_supported;
    *grid = *block = 0;
    for (int threads = thread_limit; threads > 0; threads -= 32) {
      const int blocks = multiprocessors * placed.blocks_per_multiprocessor(
                                               threads, static_cast<std::int64_t>(shared));
      if (blocks * threads <= *grid * *block) continue;
      *grid = blocks;
      *block = threads;
    }
    return success;
  });
}

DRIVER_API cuOccupancyMaxPotentialClusterSize(int* size, Kernel* kernel, const Config* /*config*/) {
  Call call("cuOccupancyMaxPotentialClusterSize", context);
  return on_placed(call, kernel, [&](const Placed& placed) {
    if (placed.gpu.sm < 90) return not_supported;
    const auto required = static_cast<int>(product(placed.entry.cluster));
    *size = required != 0 ? required : placed.largest_cluster();
    return success;
  });
}

DRIVER_API cuOccupancyMaxActiveClusters(int* clusters, Kernel* kernel, const Config* config) {
  Call call("cuOccupancyMaxActiveClusters", context);
  return on_placed(call, kernel, [&](const Placed& placed) {
    Triple cluster{};
    if (const Result result = placed.choose_cluster(*config, cluster); result != success)
      return result;
    if (cluster == Triple{}) return invalid_cluster_size;
    *clusters = placed.resident_units(*config, product(cluster));
    return success;
  });
}

}  // namespace test_driver
