#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/opreg/command.h"

namespace opreg::cli {

// Sets the options' variables from the words after a subcommand's name. Bad usage is an Error.
void read_arguments(const std::vector<Option>& options, std::span<const std::string> words);

}  // namespace opreg::cli
