#include "registry/resolve/targets.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "registry/image/fit.h"

namespace opreg {
namespace {

constexpr int oldest_arch = 50;  // of any NVRTC that opreg takes
constexpr Version oldest_in_cuda_13 = {7, 5};
constexpr Version thor_in_cuda_12 = {10, 1};
constexpr Version first_with_families = {12, 9};

int number_of(Version capability) { return capability.major * 10 + capability.minor; }

// Never a reason not to build: an installed toolkit is asked what it knows.
std::optional<Version> first_release_for(const Arch& target) {
  struct Arrival {
    int arch;
    Version release;
  };
  constexpr auto arrivals = std::to_array<Arrival>({{88, {13, 0}},
                                                    {100, {12, 8}},
                                                    {101, {12, 8}},
                                                    {103, {12, 9}},
                                                    {107, {13, 4}},
                                                    {110, {13, 0}},
                                                    {120, {12, 8}},
                                                    {121, {12, 9}}});
  const int number = number_of(target.capability);
  const auto* arrival = std::ranges::find(arrivals, number, &Arrival::arch);
  if (arrival == arrivals.end()) {
    constexpr std::array in_12_0 = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90};
    return std::ranges::count(in_12_0, number) != 0 ? std::optional(Version{12, 0}) : std::nullopt;
  }
  if (target.suffix != Arch::Suffix::family) return arrival->release;
  return std::max(arrival->release, first_with_families);
}

}  // namespace

bool allows(const ArchSet& archs, const Arch& arch) {
  if (archs.is_any()) return true;
  if (archs.from && arch.capability >= *archs.from) return true;
  return std::ranges::any_of(archs.named, [&](const Arch& named) {
    // What is written for a plain arch also compiles with a suffix, which only adds features.
    return named.kind == arch.kind && named.capability == arch.capability &&
           named.suffix <= arch.suffix;
  });
}

std::vector<Arch> targets_for(const ArchSet& archs, Version capability) {
  std::vector<Arch> targets;
  const auto offer = [&](const Arch& arch) {
    if (allows(archs, arch) && !misfit({arch}, {capability})) targets.push_back(arch);
  };
  std::ranges::for_each(archs.named, offer);
  // A GPU that is too old gets its own arch, so that the toolkit is blamed and not the op.
  const int own = number_of(capability);
  for (int number = std::min(oldest_arch, own); number <= own; ++number) {
    const Version older = {number / 10, number % 10};
    if (older.major == capability.major) offer({Arch::Kind::cubin, older});
    offer({Arch::Kind::ptx, older});
  }
  std::ranges::sort(targets, is_better);
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
  // An op names sm_100f for its features, so on a 10.3 GPU that beats plain sm_103.
  std::ranges::stable_partition(targets, [](const Arch& arch) {
    return arch.kind == Arch::Kind::cubin && arch.suffix != Arch::Suffix::none;
  });
  return targets;
}

bool is_released(const Arch& arch) { return first_release_for(arch).has_value(); }

std::optional<Arch> target_named(const ArchSet& archs, const Arch& named) {
  if (named.kind != Arch::Kind::cubin || named.suffix != Arch::Suffix::none) {
    return allows(archs, named) ? std::optional(named) : std::nullopt;
  }
  const std::vector<Arch> targets = targets_for(archs, named.capability);
  return targets.empty() ? std::nullopt : std::optional(targets.front());
}

std::optional<std::string> why_not(const Toolkit& toolkit, const Arch& target, const Gpu& gpu) {
  if (!toolkit.problem.empty()) return toolkit.problem;
  const Version release = {toolkit.major, toolkit.minor};
  const bool lacks_suffix = target.suffix == Arch::Suffix::family && release < first_with_families;
  if (lacks_suffix || std::ranges::count(toolkit.archs, number_of(target.capability)) == 0) {
    return "it cannot compile for " + to_string(target);
  }
  return misfit({.arch = target, .toolkit = release}, gpu);
}

std::string toolkit_advice(const Arch& target, const Gpu& gpu, bool with_linker) {
  if (number_of(target.capability) < oldest_arch) {
    return fmt::format("use a GPU of sm_{} or later: CUDA 12 dropped those before", oldest_arch);
  }
  const auto first = first_release_for(target);
  int major = gpu.driver ? gpu.driver->major : first.value_or(Version{13, 0}).major;
  if (target.capability < oldest_in_cuda_13 || target.capability == thor_in_cuda_12) major = 12;
  // PTX must be no newer than the driver; a cubin may be, within a major release.
  const bool pinned = target.kind == Arch::Kind::ptx && gpu.driver && gpu.driver->major == major;
  if (first && (first->major > major || (pinned && *first > *gpu.driver))) {
    return fmt::format("upgrade the NVIDIA driver: {} needs CUDA {}", to_string(target),
                       to_string(*first));
  }
  const int minor = pinned ? gpu.driver->minor : -1;
  return fmt::format("{}pip install -U {} {} {}{}", first ? "" : "if there is such a GPU, ",
                     wheel_for("nvrtc", major, minor), wheel_for("runtime", major, minor),
                     wheel_for("cccl", major, minor),
                     with_linker ? " " + wheel_for("nvjitlink", major, minor) : "");
}

}  // namespace opreg
