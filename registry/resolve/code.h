#pragma once

#include <opreg/opreg.h>

#include <optional>
#include <string>
#include <vector>

#include "builders/builder.h"
#include "cache/entry.h"
#include "registry/resolve/destination.h"
#include "registry/resolve/part.h"

namespace opreg {

// A part of an op, built for one target.
struct Code {
  std::string target;
  std::string builder;
  std::string compiler;
  bool is_extension = false;
  std::vector<BuiltImage> images;
  std::string log;
  std::vector<Input> inputs;  // as in its entry
  Outcome outcome = Outcome::cached;
  std::string unsaved;  // why it is not in the cache, where it was compiled and could not be kept
};

// Checks a builder's work, and leaves each kernel with the one image that defines it.
Code code_from(BuildOutput output, const Part& part, const Plan& plan);

// An entry's blobs are the log, then for each image its kernels, as MessagePack, and its bytes.
std::vector<std::string> blobs_of(const Code& code);
Code code_from(Entry entry);

// The gate before every load: why this code cannot run there, going by its own bytes. Throws where
// the bytes are not for the target that the code claims.
std::optional<std::string> misfit(const Code& code, const Destination& destination);

// "sm_80 cubin", "compute_80 PTX", "x86-64-v3 code"
std::string describe_target(const std::string& target);

}  // namespace opreg
