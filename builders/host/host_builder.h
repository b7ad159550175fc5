#pragma once

#include <optional>
#include <string>

#include "builders/builder.h"

namespace opreg {

// What compiles host code: Clang and LLD where opreg was built with them, else the system's C++
// compiler (CXX). OPREG_HOST_BUILDER=llvm or cxx allows only that one. Nothing where there is none.
// `home` holds the workers. Starts no process.
std::optional<Builder> host_builder(const std::string& home);

}  // namespace opreg
