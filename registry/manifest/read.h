#pragma once

#include <opreg/manifest.h>

#include <optional>
#include <string>
#include <string_view>

namespace opreg {

// Nothing where the folder has no op.toml. With `expected_name`, the op must have that name.
std::optional<Manifest> read_manifest(const std::string& folder,
                                      std::string_view expected_name = {});

}  // namespace opreg
