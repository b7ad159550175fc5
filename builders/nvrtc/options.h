#pragma once

#include <string>
#include <vector>

#include "builders/builder.h"

// The command lines of NVRTC and nvJitLink, for release `major`.`minor`.
namespace opreg {

bool is_virtual(const BuildRequest& request);
// Relocatable code cannot be linked into PTX, so there LTO does the joining.
bool makes_lto_ir(const BuildRequest& request);

std::vector<std::string> compile_options(const BuildRequest& request, int major, int minor,
                                         const std::vector<std::string>& toolkit_headers);
std::vector<std::string> link_options(const BuildRequest& request);

std::vector<const char*> c_strings(const std::vector<std::string>& words);

}  // namespace opreg
