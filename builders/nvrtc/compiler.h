#pragma once

#include <string>
#include <string_view>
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
  std::vector<std::string> remedies_for(std::string_view log) const;  // options to try again with
  std::string advice_on(std::string_view log, const BuildRequest& request) const;

  Nvrtc nvrtc_;
  std::vector<std::string> header_folders_;
  std::string unpacked_headers_;
};

}  // namespace opreg
