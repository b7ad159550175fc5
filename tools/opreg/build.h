#pragma once

#include <opreg/build.h>

#include <functional>
#include <string>
#include <vector>

#include "tools/opreg/command.h"

namespace opreg::cli {

// The options and the output that `build` and `bundle create` share.
class BuildChoice {
 public:
  using Action = std::function<std::vector<BuildResult>(const BuildOptions&)>;

  std::vector<Option> options(const char* arch_help, bool needs_arch);
  Output run(const Action& action) const;

 private:
  std::vector<BuildResult> build(const Action& action) const;

  std::vector<std::string> ops_;
  std::vector<std::string> records_;
  std::vector<std::string> archs_;
  std::vector<std::string> settings_;
  bool all_variants_ = false;
  unsigned jobs_ = 0;
};

}  // namespace opreg::cli
