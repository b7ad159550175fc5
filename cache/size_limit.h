#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace opreg {

// "500M", "1.5 GiB" or "2GB" in bytes, and nothing for "none". An error names `setting`.
std::optional<std::int64_t> parse_size_limit(std::string_view text, std::string_view setting);

// OPREG_CACHE_SIZE, else 5 GiB.
std::optional<std::int64_t> size_limit();

}  // namespace opreg
