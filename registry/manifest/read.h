#pragma once

#include <opreg/manifest.h>

#include <optional>
#include <string>
#include <string_view>

namespace opreg {

inline constexpr std::string_view op_name_rule = "must be 1 to 100 letters, digits, _ and -";
bool is_op_name(std::string_view text);

// Nothing where the folder has no op.toml. With `expected_name`, the op must have that name.
std::optional<Manifest> read_manifest(const std::string& folder,
                                      std::string_view expected_name = {});

// Completes `op`, which says where its files are. Errors name `path`.
Manifest parse_manifest(std::string_view text, const std::string& path,
                        std::string_view expected_name, Manifest op);

}  // namespace opreg
