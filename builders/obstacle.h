#pragma once

#include <string>

namespace opreg {

// Why something cannot be built here, and what would mend that.
struct Obstacle {
  std::string reason;
  std::string fix;
};

}  // namespace opreg
