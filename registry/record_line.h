#pragma once

#include <opreg/manifest.h>

#include <string>
#include <string_view>

// One variant of one op as a JSON object, from which it can be built. docs/bundles.md has the
// format.
namespace opreg {

std::string line_for(const Manifest& op);
Manifest op_in(std::string_view text);

}  // namespace opreg
