#pragma once

#include <string>
#include <vector>

#include "builders/builder.h"
#include "builders/nvrtc/library.h"

namespace opreg {

// Turns one source into one cubin, PTX text or object, and joins objects.
class NvrtcCompiler {
 public:
  NvrtcCompiler(const std::string& library, const std::string& spare_folder);

  BuildOutput build(const BuildRequest& request) const;

 private:
  BuildOutput compile(const BuildRequest& request) const;
  bool can_unpack_headers() const;
  std::string advice_on(const std::string& header, const BuildRequest& request) const;

  Nvrtc nvrtc_;
  std::vector<std::string> header_folders_;
  std::string unpacked_headers_;
};

}  // namespace opreg
