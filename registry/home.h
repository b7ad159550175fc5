#pragma once

#include <string>

namespace opreg {

// The folder "opreg" beside libopreg, wherever that has been moved. It holds the workers, the
// shipped ops in ops/, their headers in ops/include/ and their host code in the bundle prebuilt.
const std::string& home();

}  // namespace opreg
