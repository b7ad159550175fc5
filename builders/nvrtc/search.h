#pragma once

#include <string>
#include <vector>

// Where users install NVRTC. docs/toolkits.md lists the order.
namespace opreg {

// Folders to look under, the most deliberate first; OPREG_NVRTC alone where that is set.
std::vector<std::string> toolkit_places(const std::string& home);

// The NVRTC libraries of a toolkit, conda prefix, virtual environment, site-packages folder or
// library folder, the newest first; or the place itself, where it is a file.
std::vector<std::string> nvrtc_libraries_in(const std::string& place);

// All that `toolkit_places` reads from the environment. Touches no file.
std::string toolkit_search_settings(const std::string& home);

}  // namespace opreg
