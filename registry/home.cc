#include "registry/home.h"

#include "support/files.h"

namespace opreg {
namespace {

// The loader may know the library by a relative path, which holds only until the program changes
// its working directory.
[[gnu::constructor]] void find_home() { home(); }

}  // namespace

const std::string& home() {
  // Never destroyed, so that it can be used during exit.
  static const auto& folder =
      *new std::string(path_in(folder_of_code(reinterpret_cast<const void*>(&home)), "opreg"));
  return folder;
}

}  // namespace opreg
