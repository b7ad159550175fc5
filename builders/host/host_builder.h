#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "builders/builder.h"
#include "builders/obstacle.h"

namespace opreg {

// What compiles host code: Clang and LLD where opreg was built with them, else the system's C++
// compiler (CXX). OPREG_HOST_BUILDER=llvm or cxx allows only that one. Nothing where there is none.
// `home` holds the workers. Starts no process.
std::optional<Builder> host_builder(const std::string& home);
Obstacle why_no_host_builder(const std::string& home);

// The worker of this name, among those that link LLVM: in `home` or, for the wheel, in the wheel
// opreg-llvm beside it. Where there is none, `how_to_get_llvm` is the advice.
std::optional<Builder> llvm_builder(const std::string& home, std::string_view name = "opreg-llvm");
std::string how_to_get_llvm(const std::string& home);

}  // namespace opreg
