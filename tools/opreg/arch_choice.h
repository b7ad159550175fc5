#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "tools/opreg/command.h"

namespace opreg::cli {

// --arch, which may be repeated wherever it takes a list.
class ArchChoice {
 public:
  static constexpr const char* usual_help =
      "Archs, such as sm_80,sm_90a or '8.0;9.0+PTX', and CPU levels, such as x86-64-v3 (default: "
      "auto, each visible GPU and this CPU)";

  Option option(const char* help = usual_help, bool required = false) {
    return {"--arch", "LIST", help, &lists_, required};
  }

  bool is_given() const { return !lists_.empty(); }
  std::string list() const { return is_given() ? fmt::to_string(fmt::join(lists_, ",")) : "auto"; }

 private:
  std::vector<std::string> lists_;
};

}  // namespace opreg::cli
