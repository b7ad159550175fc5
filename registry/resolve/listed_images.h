#pragma once

#include <string>
#include <vector>

#include "registry/resolve/code.h"

namespace opreg {

struct ListedCode {
  Code code;
  std::string lacks;  // one of the op's kernels that no image of this target has, or empty
};

// The cubins, PTX and fatbins that a manifest lists in place of sources, by target, the best first.
// A fatbin is taken apart, so that the driver gets only an image that was checked.
std::vector<ListedCode> read_listed_images(const Part& part);

}  // namespace opreg
