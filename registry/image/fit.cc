#include "registry/image/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <tuple>

namespace opreg {
namespace {

using Reason = std::optional<std::string>;

// Jetson and other embedded parts share machine code with no other part.
constexpr auto tegras =
    std::to_array<Version>({{3, 2}, {5, 3}, {6, 2}, {7, 2}, {8, 7}, {8, 8}, {10, 1}, {11, 0}});

bool is_tegra(Version capability) { return std::ranges::find(tegras, capability) != tegras.end(); }

// Thor was 10.1 until CUDA 13 renamed it 11.0.
Version renamed(Version capability) {
  return capability == Version{10, 1} ? Version{11, 0} : capability;
}

// A family has no list here, so that it can gain members.
bool is_in_family(Version device, Version target) {
  if (is_tegra(device) || is_tegra(target)) return device == target;
  return device.major == target.major && device.minor >= target.minor;
}

Reason cubin_arch_misfit(const Arch& arch, Version device) {
  const Version target = arch.capability;
  if (target == device) return std::nullopt;
  if (arch.suffix == Arch::Suffix::exact) {
    return fmt::format("code with the suffix a runs only on exactly {}, not on {}",
                       to_string(target), to_string(device));
  }
  if (is_in_family(device, target)) return std::nullopt;
  if (target.major != device.major) return "a cubin runs only within its major version";
  if (target > device) return "a cubin does not run on a GPU older than its arch";
  return fmt::format("{} is a Tegra part, which shares cubins with no other",
                     to_string(is_tegra(device) ? device : target));
}

Reason ptx_arch_misfit(const Arch& arch, Version device) {
  const Version target = arch.capability;
  switch (arch.suffix) {
    case Arch::Suffix::exact:
      if (renamed(target) == renamed(device)) return std::nullopt;
      return cubin_arch_misfit(arch, device);
    case Arch::Suffix::family:
      if (is_in_family(renamed(device), renamed(target))) return std::nullopt;
      return fmt::format("code with the suffix f runs only in the family of {}, not on {}",
                         to_string(target), to_string(device));
    case Arch::Suffix::none: break;
  }
  if (target <= device) return std::nullopt;
  return "PTX does not run on a GPU older than its arch";
}

// PTX x.y came with CUDA (x+4).y, except that CUDA 12.6 brought no new PTX.
constexpr int release_major_ahead = 4;
constexpr Version oldest_known_isa{7, 0};
constexpr Version newest_known_isa{9, 5};

Version isa_written_by(Version toolkit) {
  const bool lags = toolkit.major == 12 && toolkit.minor >= 6;
  return {toolkit.major - release_major_ahead, toolkit.minor - (lags ? 1 : 0)};
}

Version first_release_with(Version isa) {
  const bool lags = isa.major == 8 && isa.minor >= 6;
  return {isa.major + release_major_ahead, isa.minor + (lags ? 1 : 0)};
}

Reason ptx_driver_misfit(const ImageFacts& image, Version driver) {
  auto isa = image.ptx_isa;
  if (!isa && image.toolkit) isa = isa_written_by(*image.toolkit);
  if (!isa || *isa < oldest_known_isa) return std::nullopt;
  // The pattern may break again, but a driver always knows the PTX of its own release.
  const Version needed =
      *isa > newest_known_isa && image.toolkit ? *image.toolkit : first_release_with(*isa);
  if (driver >= needed) return std::nullopt;
  return fmt::format("PTX {} needs a driver for CUDA {} or later, and this one is for CUDA {}",
                     to_string(*isa), to_string(needed), to_string(driver));
}

Reason cubin_driver_misfit(const ImageFacts& image, Version driver) {
  if (!image.toolkit || image.toolkit->major <= driver.major) return std::nullopt;
  return fmt::format(
      "a cubin from CUDA {} needs a driver for CUDA {}.0 or later, and this one is for CUDA {}",
      to_string(*image.toolkit), image.toolkit->major, to_string(driver));
}

constexpr Version first_driver_for_large_parameters{12, 1};

Reason parameters_misfit(const ImageFacts& image, Version driver) {
  constexpr std::size_t old_limit = 4096;
  for (const KernelLayout& kernel : image.kernels) {
    if (kernel.parameter_bytes <= old_limit) continue;
    return fmt::format(
        "kernel {} takes {} bytes of parameters; over {} needs a driver for CUDA {} or later, and "
        "this one is for CUDA {}",
        kernel.symbol, kernel.parameter_bytes, old_limit,
        to_string(first_driver_for_large_parameters), to_string(driver));
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> misfit(const ImageFacts& image, const Gpu& gpu) {
  if (image.arch.kind == Arch::Kind::lto) return "LTO code must be linked before it can run";
  if (image.relocatable) return "relocatable code must be linked before it can run";

  const bool ptx = image.arch.kind == Arch::Kind::ptx;
  Reason reason = (ptx ? ptx_arch_misfit : cubin_arch_misfit)(image.arch, gpu.capability);
  if (reason || !gpu.driver) return reason;
  reason = (ptx ? ptx_driver_misfit : cubin_driver_misfit)(image, *gpu.driver);
  if (reason || !limits_parameters(gpu)) return reason;
  return parameters_misfit(image, *gpu.driver);
}

bool limits_parameters(const Gpu& gpu) {
  return gpu.driver && *gpu.driver < first_driver_for_large_parameters;
}

std::optional<std::string> misfit(CpuLevel image, CpuLevel cpu) {
  if (image <= cpu) return std::nullopt;
  return fmt::format("code for {} uses instructions that this {} CPU lacks", to_string(image),
                     to_string(cpu));
}

bool is_better(const Arch& first, const Arch& second) {
  if (first.kind != second.kind) return first.kind < second.kind;
  return std::tie(first.capability, first.suffix) > std::tie(second.capability, second.suffix);
}

}  // namespace opreg
