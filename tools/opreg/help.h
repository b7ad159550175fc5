#pragma once

#include <string>
#include <string_view>

#include "tools/opreg/command.h"

namespace opreg::cli {

// The page for --help. `words` lead to the entry: "opreg cache gc".
std::string help_for(const SubcommandEntry& entry, std::string_view words);

}  // namespace opreg::cli
