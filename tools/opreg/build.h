#pragma once

#include <opreg/build.h>

#include <functional>
#include <string>
#include <vector>

#include "tools/opreg/arch_choice.h"
#include "tools/opreg/command.h"

namespace opreg::cli {

// "matmul (tile=64)", of a BuildResult or a BundleEntry.
std::string title_of(const auto& built) {
  return built.variant.empty() ? built.op : built.op + " (" + built.variant + ')';
}

// The options and the output that `build`, `bundle create` and `remote push` share.
class BuildChoice {
 public:
  using Action = std::function<std::vector<BuildResult>(const BuildOptions&)>;

  // What goes to other machines needs its archs named.
  std::vector<Option> options(bool is_for_others);
  Output run(const Action& action) const;

 private:
  std::vector<BuildResult> build(const Action& action) const;

  std::vector<std::string> ops_;
  std::vector<std::string> records_;
  ArchChoice archs_;
  std::vector<std::string> settings_;
  bool all_variants_ = false;
  unsigned jobs_ = 0;
};

}  // namespace opreg::cli
