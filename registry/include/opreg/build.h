#pragma once

#include <opreg/opreg.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace opreg {

// One part of one op, for one target.
struct BuildResult {
  std::string op;
  std::string variant;
  std::string target;
  std::string builder;
  Outcome outcome = Outcome::skipped;
  std::string reason;  // why it was skipped or failed
  std::string log;     // the compiler's warnings
  double seconds = 0;
  std::optional<ErrorKind>
      error;  // also set for a skip that leaves an op asked for by name unbuilt
};

struct BuildOptions {
  std::vector<std::string> ops;      // none, and no record: all that have a folder
  std::vector<std::string> records;  // files written by OPREG_RECORD: just what they name
  // GPU archs in any spelling, CPU levels, and "auto" for each distinct visible GPU and this CPU.
  // Host code is built for this CPU unless a level is named.
  std::string archs = "auto";
  // Each op takes the parameters that it has. Others keep their default, unless `all_variants`.
  VariantSet variants;
  bool all_variants = false;
  std::size_t jobs = 0;  // compilers at a time; zero: one for each core

  // Progress, one call at a time, from any thread.
  std::function<void(const BuildResult&)> on_compile;
  std::function<void(const BuildResult&)> on_result;
};

// Fills the cache ahead of time, without starting CUDA in this process. One op's failure is in its
// result and stops no other. Throws on bad archs, and for an op that is named and cannot be read.
OPREG_API std::vector<BuildResult> build_ops(const BuildOptions& options);

}  // namespace opreg
