#include "builders/nvrtc/library.h"

#include <cstring>
#include <utility>

#include "builders/nvrtc/options.h"
#include "support/fail.h"
#include "support/files.h"

namespace opreg {

Nvrtc::Nvrtc(const std::string& path) : library_(path) {
  library_.call("nvrtcVersion", &major_, &minor_);
}

bool Nvrtc::is_at_least(int major, int minor) const {
  return std::pair(major_, minor_) >= std::pair(major, minor);
}

std::vector<int> Nvrtc::archs() const {
  int count = 0;
  library_.call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> archs(count);
  library_.call("nvrtcGetSupportedArchs", archs.data());
  return archs;
}

std::string Nvrtc::builtins_path() const {
  return fmt::format("{}/libnvrtc-builtins.so.{}.{}", parent_of(real_path(path())), major_, minor_);
}

// NVRTC hands out each result through a pair of functions, nvrtcGetXSize and nvrtcGetX.
std::string Nvrtc::fetch(void* program, const std::string& what) const {
  std::size_t size = 0;
  library_.call("nvrtcGet" + what + "Size", program, &size);
  std::string bytes(size, '\0');
  if (size > 0) library_.call("nvrtcGet" + what, program, bytes.data());
  if (what == "PTX" || what == "ProgramLog") bytes.resize(std::strlen(bytes.c_str()));
  return bytes;
}

Nvrtc::Compiled Nvrtc::compile(const Job& job) const {
  void* program = nullptr;
  if (library_.call("nvrtcCreateProgram", &program, job.source.c_str(), job.name.c_str(), 0,
                    nullptr, nullptr) != 0) {
    fail(ErrorKind::failed, "NVRTC cannot start on {}", job.name);
  }
  for (const std::string& each : job.name_expressions) {
    library_.call("nvrtcAddNameExpression", program, each.c_str());
  }
  const std::vector<const char*> words = c_strings(job.options);
  const int code =
      library_.call("nvrtcCompileProgram", program, static_cast<int>(words.size()), words.data());

  Compiled compiled{.succeeded = code == 0, .log = fetch(program, "ProgramLog")};
  if (compiled.succeeded) {
    compiled.product = fetch(program, job.product);
    for (const std::string& each : job.name_expressions) {
      const char* lowered = "";
      library_.call("nvrtcGetLoweredName", program, each.c_str(), &lowered);
      compiled.lowered_names[each] = lowered;
    }
  } else if (compiled.log.empty()) {
    compiled.log = fmt::format("NVRTC gave error {} for {}", code, job.name);
  }
  library_.call("nvrtcDestroyProgram", &program);
  return compiled;
}

}  // namespace opreg
