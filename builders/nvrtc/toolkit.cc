#include "builders/nvrtc/toolkit.h"

#include <algorithm>

#include "support/codec.h"

namespace opreg {

OPREG_RECORD(Toolkit::Watched, path, stamp)
OPREG_RECORD(Toolkit, library, major, minor, archs, include_dirs, identity, linker, linker_identity,
             problem, watched)
OPREG_RECORD(ToolkitList, toolkits, complete)

bool Toolkit::is_current() const {
  return std::ranges::all_of(watched,
                             [](const Watched& file) { return stamp_of(file.path) == file.stamp; });
}

std::string write_toolkits(const ToolkitList& list) { return encode(list); }

ToolkitList read_toolkits(std::string_view bytes) { return decode<ToolkitList>(bytes); }

Command nvrtc_worker(const std::string& home, const std::string& library,
                     const std::string& spare_folder) {
  return {path_in(home, "opreg-nvrtc"), library, spare_folder};
}

std::string wheel_for(std::string_view component, int major, int minor) {
  return fmt::format("'nvidia-{}{}{}=={}{}.*'", component == "nvjitlink" ? "" : "cuda-", component,
                     major == 12 ? "-cu12" : "", major, minor < 0 ? "" : fmt::format(".{}", minor));
}

}  // namespace opreg
