// Any text is parsed or refused as invalid, and what is parsed reads back the same.
#include <opreg/arch.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/text.h"
#include "tests/fuzz/require.h"

namespace opreg {
namespace {

void try_archs(std::string_view text) {
  const std::vector<Arch> archs = parse_archs(text);
  require(!archs.empty() && std::ranges::is_sorted(archs));
  std::string written;
  for (const Arch& arch : archs) written += to_string(arch) + ";";
  require(!is_refused(ErrorKind::invalid, [&] {
    require(parse_archs(written) == archs);
    require(parse_archs(lowercase(text)) == archs);
  }));
}

void try_version(std::string_view text) {
  const Version version = parse_version(text);
  require(!is_refused(ErrorKind::invalid,
                      [&] { require(parse_version(to_string(version)) == version); }));
}

}  // namespace
}  // namespace opreg

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace opreg;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  is_refused(ErrorKind::invalid, [&] { try_archs(text); });
  is_refused(ErrorKind::invalid, [&] { try_version(text); });
  if (const auto level = parse_cpu_level(text))
    require(parse_cpu_level(to_string(*level)) == level);
  return 0;
}
