#pragma once

#include <fmt/format.h>
#include <opreg/build.h>

#include <algorithm>
#include <functional>
#include <ranges>
#include <string>
#include <vector>

#include "tools/opreg/arch_choice.h"
#include "tools/opreg/command.h"

namespace opreg::cli {

// "matmul (tile=64)", of a BuildResult or a BundleEntry.
std::string title_of(const auto& built) {
  return built.variant.empty() ? built.op : built.op + " (" + built.variant + ')';
}

// "OP  TARGET", in columns that suit all the rows.
class Columns {
 public:
  explicit Columns(const std::ranges::range auto& rows) {
    for (const auto& row : rows) {
      title_width_ = std::max(title_width_, title_of(row).size());
      target_width_ = std::max(target_width_, row.target.size());
    }
  }

  std::string of(const auto& row) const {
    return fmt::format("{:<{}}  {:<{}}", title_of(row), title_width_, row.target, target_width_);
  }

 private:
  std::size_t title_width_ = 0;
  std::size_t target_width_ = 11;
};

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
