#pragma once

#include <opreg/machine.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace opreg {

struct Finding {
  enum class Level : std::uint8_t { ok, warning, problem };

  Level level = Level::ok;
  std::string topic;
  std::string text;
  std::string fix;  // for each warning and problem
};

struct Diagnosis {
  using Facts = std::vector<std::pair<std::string, std::string>>;

  Machine machine;
  std::vector<ToolkitInfo> toolkits;
  Facts settings;  // from a fixed list of variables, none of which holds a secret
  Facts limits;
  std::vector<Finding> findings;
};

// Compiles a kernel and, where there is a GPU, runs it, which starts CUDA in this process.
OPREG_API Diagnosis diagnose();

}  // namespace opreg
