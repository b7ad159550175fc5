#include "registry/run/kernel_limits.h"

#include <algorithm>
#include <utility>

#include "registry/run/loaded_op.h"
#include "support/fail.h"

namespace opreg {
namespace {

using cuda::KernelAttribute;

// The same on every GPU that CUDA 12 and 13 support.
constexpr Dim3 largest_grid = {INT32_MAX, 65535, 65535};
constexpr Dim3 largest_block = {1024, 1024, 64};
// Far above any GPU's, and low enough that no product overflows.
constexpr std::int64_t widest_cluster = 1024;

constexpr Version first_with_dependent_launch = {9, 0};

std::int64_t volume(const Dim3& extent) { return extent.x * extent.y * extent.z; }
std::string spell(const Dim3& d) { return fmt::format("({}, {}, {})", d.x, d.y, d.z); }

KernelLimits ask_limits(const LoadedKernel& kernel) {
  const cuda::OpenGpu& gpu = *kernel.op->gpu;
  const auto attribute = [&](KernelAttribute which) {
    int value = 0;
    gpu.driver->get_kernel_attribute(&value, which, kernel.handle, gpu.handle);
    return value;
  };
  const GpuFacts facts = gpu.facts();
  KernelLimits limits{
      .threads = attribute(KernelAttribute::max_threads_per_block),
      .shared_bytes = facts.shared_bytes_per_block - attribute(KernelAttribute::shared_size_bytes)};
  gpu.driver->set_kernel_attribute(KernelAttribute::max_dynamic_shared_size_bytes,
                                   limits.shared_bytes, kernel.handle, gpu.handle);
  if (!facts.has_clusters) return limits;

  if (const int width = attribute(KernelAttribute::required_cluster_width); width != 0) {
    limits.own_cluster = {width, attribute(KernelAttribute::required_cluster_height),
                          attribute(KernelAttribute::required_cluster_depth)};
    limits.needs_cluster = true;
  } else {
    limits.needs_cluster = attribute(KernelAttribute::cluster_size_must_be_set) != 0;
  }
  return limits;
}

void check_extent(const LoadedKernel& kernel, std::string_view what, const Dim3& extent,
                  std::int64_t least, const Dim3& most) {
  const auto check = [&](char axis, std::int64_t size, std::int64_t limit) {
    if (size >= least && size <= limit) return;
    fail(ErrorKind::invalid, "{}.{} is {}, and {} takes {} to {}", what, axis, size,
         to_string(kernel.op->device), least, limit);
  };
  check('x', extent.x, most.x);
  check('y', extent.y, most.y);
  check('z', extent.z, most.z);
}

std::optional<Dim3> cluster_of(const LoadedKernel& kernel, const KernelLimits& limits,
                               const Dim3& asked) {
  const Dim3 own = {limits.own_cluster[0], limits.own_cluster[1], limits.own_cluster[2]};
  if (asked == Dim3(0)) {
    if (own.x != 0) return own;
    fail(ErrorKind::invalid, "it has __cluster_dims__ with no size, so the launch must give one");
  }
  if (std::min({asked.x, asked.y, asked.z}) < 1 ||
      std::max({asked.x, asked.y, asked.z}) > widest_cluster) {
    fail(ErrorKind::invalid, "no GPU takes a cluster of {}", spell(asked));
  }
  if (own.x != 0 && asked != own) {
    fail(ErrorKind::invalid, "the cluster is {}, and its __cluster_dims__ are {}", spell(asked),
         spell(own));
  }
  if (volume(asked) == 1 && !limits.needs_cluster) return std::nullopt;
  if (!kernel.op->gpu->facts().has_clusters) {
    fail(ErrorKind::unfit, "clusters need sm_90 or later, and this is {}",
         to_string(kernel.op->gpu->device));
  }
  return asked;
}

// All but the grid.
std::optional<Dim3> check_blocks(const LoadedKernel& kernel, const LaunchConfig& config) {
  const KernelLimits limits = limits_of(kernel);
  check_extent(kernel, "block", config.block, 1, largest_block);
  if (volume(config.block) > limits.threads) {
    fail(ErrorKind::invalid, "the block has {} threads, and this kernel takes {} at most",
         volume(config.block), limits.threads);
  }
  if (std::cmp_greater(config.shared, limits.shared_bytes)) {
    fail(ErrorKind::invalid, "shared is {} bytes, and this kernel has room for {} on {}",
         static_cast<std::int64_t>(config.shared), limits.shared_bytes,
         to_string(kernel.op->device));
  }
  if (config.cluster == Dim3(0) && !limits.needs_cluster) return std::nullopt;
  return cluster_of(kernel, limits, config.cluster);
}

// All that occupancy depends on.
struct Question {
  const LoadedKernel* kernel = nullptr;
  Dim3 block;
  std::size_t shared = 0;
  std::optional<Dim3> cluster;

  friend bool operator==(const Question&, const Question&) = default;
};

Occupancy ask_occupancy(const Question& question) {
  const auto& [kernel, block, shared, cluster] = question;
  const cuda::OpenGpu& gpu = *kernel->op->gpu;
  const cuda::Driver& driver = *gpu.driver;
  // Early CUDA 12 drivers do not promise to take a CUkernel in these calls.
  cuda::FunctionHandle function = nullptr;
  driver.get_kernel_function(&function, kernel->handle);

  Occupancy answer{.largest_cluster = 1};
  int grid = 0;
  driver.suggest_block(&grid, &answer.best_block, function, nullptr, shared, 0);
  driver.count_active_blocks(&answer.blocks_per_multiprocessor, function,
                             static_cast<int>(volume(block)), shared);
  answer.resident_blocks = answer.blocks_per_multiprocessor * gpu.facts().multiprocessors;
  if (!gpu.facts().has_clusters) return answer;

  // A GPU that declines keeps to the portable sizes, and the next answer says so.
  driver.set_kernel_attribute.attempt(KernelAttribute::non_portable_cluster_size_allowed, 1,
                                      kernel->handle, gpu.handle);
  const Dim3 unit = cluster.value_or(Dim3());
  constexpr int plenty = 720720;  // divides into clusters of any size up to 16
  cuda::ExtendedLaunch launch = {narrow({unit.x * plenty, unit.y, unit.z}), narrow(block),
                                 static_cast<unsigned>(shared)};
  driver.find_largest_cluster(&answer.largest_cluster, function, &launch);
  if (!cluster) return answer;

  if (volume(unit) > answer.largest_cluster) {
    fail(ErrorKind::invalid, "the cluster has {} blocks, and this kernel takes {} at most on {}",
         volume(unit), answer.largest_cluster, to_string(kernel->op->device));
  }
  const cuda::LaunchAttribute attribute = cluster_attribute(unit);
  launch.attributes = &attribute;
  launch.attribute_count = 1;
  int clusters = 0;
  driver.count_active_clusters(&clusters, function, &launch);
  answer.resident_blocks = clusters * static_cast<int>(volume(unit));
  return answer;
}

// A step launches the same few shapes over and over, so each thread keeps its latest answers.
Occupancy recall_occupancy(const Question& question) {
  struct Answered {
    Question question;
    Occupancy answer{};
  };
  thread_local std::array<Answered, 16> latest;
  thread_local std::size_t next = 0;
  const auto* known = std::ranges::find(latest, question, &Answered::question);
  if (known != latest.end()) return known->answer;
  const Occupancy answer = ask_occupancy(question);
  latest[next++ % latest.size()] = {question, answer};
  return answer;
}

void check_residence(const LoadedKernel& kernel, const LaunchConfig& config,
                     const std::optional<Dim3>& cluster) {
  const Dim3& grid = config.grid;
  if (config.cooperative && !kernel.op->gpu->facts().has_cooperative_launch) {
    fail(ErrorKind::unfit, "{} has no cooperative launches", to_string(kernel.op->gpu->device));
  }
  const int room =
      recall_occupancy({&kernel, config.block, config.shared, cluster}).resident_blocks;
  if (cluster &&
      (grid.x % cluster->x != 0 || grid.y % cluster->y != 0 || grid.z % cluster->z != 0)) {
    fail(ErrorKind::invalid, "the grid {} does not divide into clusters of {}", spell(grid),
         spell(*cluster));
  }
  if (config.cooperative && volume(grid) > room) {
    fail(ErrorKind::invalid, "the cooperative grid has {} blocks, and {} holds {} of them at once",
         volume(grid), to_string(kernel.op->device), room);
  }
}

}  // namespace

KernelLimits limits_of(const LoadedKernel& kernel) {
  return kernel.known_limits.get([&] { return ask_limits(kernel); });
}

std::optional<Dim3> check_launch(const LoadedKernel& kernel, const LaunchConfig& config) {
  check_extent(kernel, "grid", config.grid, 0, largest_grid);
  const std::optional<Dim3> cluster = check_blocks(kernel, config);
  if (cluster || config.cooperative) check_residence(kernel, config, cluster);
  // It goes by the code and not the GPU: older PTX runs on sm_90, and has no way to wait there.
  if (config.dependent && kernel.op->built_for < first_with_dependent_launch) {
    fail(ErrorKind::unfit, "a dependent launch needs code for sm_90 or later, and this is for {}",
         kernel.op->target);
  }
  return cluster;
}

Occupancy occupancy_of(const LoadedKernel& kernel, const LaunchConfig& config) {
  return recall_occupancy({&kernel, config.block, config.shared, check_blocks(kernel, config)});
}

}  // namespace opreg
