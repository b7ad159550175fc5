#pragma once

#include <opreg/manifest.h>

#include <optional>
#include <string>
#include <vector>

#include "registry/manifest/field.h"

namespace opreg {

std::vector<FunctionSpec> read_functions(const Field& table,
                                         const std::vector<VariantParameter>& variants);

// "must be at least 1", where the value is outside the argument's range.
std::optional<std::string> range_problem(const ArgumentSpec& spec, double value);

}  // namespace opreg
