#pragma once

#include <opreg/manifest.h>

#include <string>

namespace opreg {

// The text that goes before each host source. For a function "step" it holds the struct step_args,
// the declaration `void step(op::Call&, const step_args&)` and the entry opreg_call_step.
std::string host_prelude(const Manifest& manifest);

}  // namespace opreg
