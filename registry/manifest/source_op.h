#pragma once

#include <opreg/opreg.h>

#include "support/digest.h"

namespace opreg {

// The same checks as for an op.toml.
Manifest manifest_of(const SourceOp& source);
SourceOp source_of(const Manifest& op);

Digest digest_of(const SourceOp& source);

// Tells apart any two that differ, and cannot be the name or path of an op.
std::string identity_of(const SourceOp& source);

}  // namespace opreg
