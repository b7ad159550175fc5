#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "builders/builder.h"

// A cubin gives the sizes of a kernel's parameters, but not their types. A variable template that
// is instantiated with those types has them in its lowered name.
namespace opreg {

// Goes at the end of each source.
std::string_view signature_templates();

std::string signature_expression(std::string_view kernel);

std::vector<KernelParameter> parameters_in(const std::string& lowered_signature);

}  // namespace opreg
