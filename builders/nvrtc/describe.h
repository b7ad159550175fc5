#pragma once

#include <string>
#include <vector>

#include "builders/nvrtc/library.h"
#include "builders/nvrtc/toolkit.h"

namespace opreg {

// Where each way of installing CUDA puts the headers that go with this library.
std::vector<std::string> header_places(const std::string& library);

// Those of them that exist, less any that belong to another major release.
std::vector<std::string> header_folders(const std::string& library, int major);

// What in those folders is the toolkit's. In /usr/include or conda's, other libraries lie beside
// it.
std::vector<std::string> own_headers(const std::vector<std::string>& folders);

// Where its nvJitLink would be.
std::string linker_path(const std::string& library, int major);

// A library that cannot be used is described too, with its problem.
Toolkit describe_toolkit(const std::string& library);

}  // namespace opreg
