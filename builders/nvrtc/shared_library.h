#pragma once

#include <string>

namespace opreg {

// One of NVIDIA's libraries, opened by path for good. Their C interfaces are called by name, so
// that opreg builds with no toolkit.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path);

  const std::string& path() const { return path_; }

  template <class... Arguments>
  int call(const std::string& function, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(find(function))(arguments...);
  }

 private:
  void* find(const std::string& function) const;

  std::string path_;
  void* handle_;
};

// The GNU build ID. It tells patch releases apart, which their version calls do not.
std::string build_id_of(const std::string& library);

}  // namespace opreg
