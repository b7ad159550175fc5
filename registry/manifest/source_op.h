#pragma once

#include <opreg/opreg.h>

namespace opreg {

// The same checks as for an op.toml.
Manifest manifest_of(const SourceOp& source);

// Tells apart any two that differ, and cannot be the name or path of an op.
std::string identity_of(const SourceOp& source);

}  // namespace opreg
