#include <opreg/arch.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

struct NamedArchs {
  std::string_view name;
  std::string_view archs;
};

// What each name means in TORCH_CUDA_ARCH_LIST.
constexpr auto named_archs = std::to_array<NamedArchs>({
    {"kepler", "3.5+ptx"},
    {"kepler+tesla", "3.7"},
    {"maxwell", "5.0 5.2+ptx"},
    {"maxwell+tegra", "5.3"},
    {"pascal", "6.0 6.1+ptx"},
    {"volta", "7.0+ptx"},
    {"volta+tegra", "7.2"},
    {"turing", "7.5+ptx"},
    {"ampere", "8.0 8.6+ptx"},
    {"ampere+tegra", "8.7"},
    {"ada", "8.9+ptx"},
    {"hopper", "9.0+ptx"},
    {"blackwell", "10.0 10.3 12.0 12.1+ptx"},
    {"blackwell+tegra", "11.0"},
    {"rubin", "10.7+ptx"},
});

constexpr std::string_view separators = ",; \t\r\n";

// Anything lower is a slip: "sm_12" was meant as sm_120.
constexpr Version oldest_capability{3, 0};

bool drop_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

bool drop_suffix(std::string_view& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  if (found) text.remove_suffix(suffix.size());
  return found;
}

std::optional<int> number_of(std::string_view digits, std::size_t most_digits) {
  unsigned value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (digits.size() > most_digits || error != std::errc() || stop != end) return std::nullopt;
  return static_cast<int>(value);
}

std::optional<Version> dotted_version(std::string_view text, std::size_t minor_digits) {
  const auto dot = text.find('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const auto major = number_of(text.substr(0, dot), 2);
  const auto minor = number_of(text.substr(dot + 1), minor_digits);
  if (!major || !minor) return std::nullopt;
  return Version{*major, *minor};
}

// One arch in lower case, without "+ptx".
std::optional<Arch> arch_of(std::string_view word) {
  Arch arch;
  if (drop_suffix(word, "a")) {
    arch.suffix = Arch::Suffix::exact;
  } else if (drop_suffix(word, "f")) {
    arch.suffix = Arch::Suffix::family;
  }
  if (drop_prefix(word, "compute")) arch.kind = Arch::Kind::ptx;
  if (arch.kind == Arch::Kind::ptx || drop_prefix(word, "sm")) {
    drop_prefix(word, "_");
    const int number = number_of(word, 3).value_or(0);
    arch.capability = {number / 10, number % 10};
  } else {
    arch.capability = dotted_version(word, 1).value_or(Version{});
  }
  if (arch.capability < oldest_capability) return std::nullopt;
  return arch;
}

[[noreturn]] void refuse_word(std::string_view typed) {
  constexpr std::size_t longest_shown = 40;
  const std::string_view shown = typed.substr(0, longest_shown);
  std::vector<std::string> names;
  names.reserve(named_archs.size());
  for (const NamedArchs& named : named_archs) names.emplace_back(named.name);
  fail(ErrorKind::invalid,
       "\"{}{}\" is not a GPU arch{}; write one such as sm_90, sm_90a, compute_80, 9.0, 12.0+PTX "
       "or Hopper",
       shown, shown == typed ? "" : "...", suggestion(shown, names));
}

void add_archs(std::string_view typed, std::vector<Arch>& archs) {
  const std::string lower = lowercase(typed);
  std::string_view word = lower;
  const auto named = std::ranges::find(named_archs, word, &NamedArchs::name);
  if (named != named_archs.end()) {
    for (const std::string_view member : split(named->archs, " ")) add_archs(member, archs);
    return;
  }

  const bool with_ptx = drop_suffix(word, "+ptx");
  const auto arch = arch_of(word);
  if (!arch) refuse_word(typed);
  if (arch->suffix == Arch::Suffix::exact && arch->capability.major < 9) {
    fail(ErrorKind::invalid, "\"{}\" is not a GPU arch: the suffix a starts at sm_90a", typed);
  }
  if (arch->suffix == Arch::Suffix::family && arch->capability.major < 10) {
    fail(ErrorKind::invalid, "\"{}\" is not a GPU arch: the suffix f starts at sm_100f", typed);
  }
  archs.push_back(*arch);
  if (with_ptx) archs.push_back({Arch::Kind::ptx, arch->capability, arch->suffix});
}

}  // namespace

std::string to_string(Version version) {
  return fmt::format("{}.{}", version.major, version.minor);
}

std::string to_string(Arch::Kind kind) {
  constexpr std::array names{"cubin", "ptx", "lto"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string to_string(const Arch& arch) {
  constexpr std::array prefixes{"sm", "compute", "lto"};
  constexpr std::array suffixes{"", "f", "a"};
  return fmt::format("{}_{}{}{}", prefixes.at(static_cast<std::size_t>(arch.kind)),
                     arch.capability.major, arch.capability.minor,
                     suffixes.at(static_cast<std::size_t>(arch.suffix)));
}

std::string to_string(CpuLevel level) {
  return level == CpuLevel::v1 ? "x86-64" : fmt::format("x86-64-v{}", static_cast<int>(level));
}

Version parse_version(std::string_view text) {
  const std::string_view word = trim(text);
  if (const auto major = number_of(word, 2)) return {*major, 0};
  if (const auto version = dotted_version(word, 2)) return *version;
  fail(ErrorKind::invalid, "\"{}\" is not a CUDA version; write one such as 12.4 or 13", text);
}

std::vector<Arch> parse_archs(std::string_view list) {
  std::vector<Arch> archs;
  for (const std::string_view word : split(list, separators)) add_archs(word, archs);
  if (archs.empty()) refuse_word(list);
  std::ranges::sort(archs);
  archs.erase(std::ranges::unique(archs).begin(), archs.end());
  return archs;
}

std::optional<CpuLevel> parse_cpu_level(std::string_view text) {
  std::string name = lowercase(trim(text));
  std::ranges::replace(name, '_', '-');
  if (name == "x86-64-v1") return CpuLevel::v1;
  for (const CpuLevel level : {CpuLevel::v1, CpuLevel::v2, CpuLevel::v3, CpuLevel::v4}) {
    if (name == to_string(level)) return level;
  }
  return std::nullopt;
}

}  // namespace opreg
