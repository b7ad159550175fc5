#pragma once

#include <optional>
#include <string>
#include <vector>

#include "registry/resolve/planner.h"

// What rules a build out whatever is installed, and how a user is told.
namespace opreg {

// "matmul (dtype=float16 tile=64)"
std::string title_of(const Manifest& op);

// The command that builds this variant of the op.
std::string build_line(const Manifest& op, const std::string& arch);

// Lines to put after a compiler's error, or none.
std::string advice_on_error(const Part& part, std::string_view error);

std::optional<Obstacle> why_op_cannot_compile(const Part& part, const Destination& destination);
// That, or OPREG_JIT.
std::optional<Obstacle> why_load_cannot_compile(const Part& part, const Destination& destination);

[[noreturn]] void refuse(const Part& part, const Destination& destination,
                         const std::vector<std::string>& found, const std::string& at_remote,
                         const Obstacle& obstacle);

}  // namespace opreg
