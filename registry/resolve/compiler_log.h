#pragma once

#include <opreg/artifacts.h>

#include <string>
#include <string_view>
#include <vector>

#include "registry/resolve/code.h"

// Device code is always assembled verbosely, so its log holds statistics among the warnings.
namespace opreg {

std::string warnings_in(std::string_view log);

// Only what usage_in reads: no path, and no time.
std::string figures_in(std::string_view log);

std::vector<KernelUsage> usage_in(const Code& code);

}  // namespace opreg
