#pragma once

#include <opreg/error.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opreg {

// A compute capability, a CUDA release or a PTX version.
struct Version {
  int major = 0;
  int minor = 0;

  friend auto operator<=>(const Version&, const Version&) = default;
};

// What a piece of GPU code was compiled for.
struct Arch {
  enum class Kind : std::uint8_t { cubin, ptx, lto };
  enum class Suffix : std::uint8_t { none, family, exact };  // "", "f" and "a"

  Kind kind = Kind::cubin;
  Version capability;
  Suffix suffix = Suffix::none;

  friend auto operator<=>(const Arch&, const Arch&) = default;
};

// What GPU code must fit.
struct Gpu {
  Version capability;
  std::optional<Version> driver;  // the CUDA release that the driver supports; nothing: any

  friend auto operator<=>(const Gpu&, const Gpu&) = default;
};

// The x86-64 psABI's micro-architecture levels.
enum class CpuLevel : std::uint8_t { v1 = 1, v2, v3, v4 };

OPREG_API std::string to_string(Version version);   // "12.4"
OPREG_API std::string to_string(Arch::Kind kind);   // "cubin", "ptx", "lto"
OPREG_API std::string to_string(const Arch& arch);  // "sm_90a", "compute_80", "lto_80"
OPREG_API std::string to_string(CpuLevel level);    // "x86-64", "x86-64-v3"

// "12.4" or "13". Throws on anything else.
OPREG_API Version parse_version(std::string_view text);

// Takes our spellings and torch's, in any letter case, separated by commas, semicolons or blanks:
// "sm_90a", "compute_80", "9.0a", "12.0+PTX", "Hopper". Sorted, with no repeats. Throws on junk.
OPREG_API std::vector<Arch> parse_archs(std::string_view list);

// Nothing where the text names no CPU level.
OPREG_API std::optional<CpuLevel> parse_cpu_level(std::string_view text);

}  // namespace opreg
