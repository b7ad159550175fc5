#pragma once

#include <string>
#include <vector>

#include "builders/builder.h"
#include "builders/file_log.h"

namespace opreg {

// One object file for each source. Warnings are added to `log`, and errors thrown.
std::vector<std::string> compile_with_clang(const BuildRequest& request, FileLog& files,
                                            std::string& log);

}  // namespace opreg
