#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "builders/builder.h"
#include "support/files.h"

namespace opreg {

// A copy of NVRTC, with the headers that were installed beside it.
struct Toolkit {
  struct Watched {
    std::string path;
    std::optional<Stamp> stamp;

    friend bool operator==(const Watched&, const Watched&) = default;
  };

  std::string library;
  int major = 0;
  int minor = 0;
  std::vector<int> archs;  // 90 for sm_90
  std::vector<std::string> include_dirs;
  std::string identity;  // of the library's and the headers' exact builds
  std::string linker;    // nvJitLink's path, or empty
  std::string linker_identity;
  std::string problem;           // why it cannot be used, or empty
  std::vector<Watched> watched;  // all of the above holds while these are unchanged

  bool is_current() const;

  friend bool operator==(const Toolkit&, const Toolkit&) = default;
};

// A search for toolkits, as far as it went.
struct ToolkitList {
  std::vector<Toolkit> toolkits;
  bool complete = false;
};

std::string write_toolkits(const ToolkitList& list);
ToolkitList read_toolkits(std::string_view bytes);

// The worker for one NVRTC library. It answers an empty request with a list of that one toolkit.
// Where headers come only inside the library, it unpacks them below `spare_folder`.
Command nvrtc_worker(const std::string& home, const std::string& library,
                     const std::string& spare_folder);

// "nvidia-cuda-nvrtc-cu12==12.9.*", for `component` "nvrtc". A negative `minor` is any.
std::string wheel_for(std::string_view component, int major, int minor = -1);

}  // namespace opreg
