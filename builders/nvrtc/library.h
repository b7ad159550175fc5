#pragma once

#include <map>
#include <string>
#include <vector>

#include "builders/nvrtc/shared_library.h"

namespace opreg {

class Nvrtc {
 public:
  struct Job {
    std::string name;
    std::string source;
    std::vector<std::string> options;
    std::vector<std::string> name_expressions;
    std::string product;  // "CUBIN", "PTX" or "LTOIR"
  };

  struct Compiled {
    bool succeeded = false;
    std::string log;
    std::string product;
    std::map<std::string, std::string> lowered_names;
  };

  explicit Nvrtc(const std::string& path);

  const std::string& path() const { return library_.path(); }
  int major() const { return major_; }
  int minor() const { return minor_; }
  bool is_at_least(int major, int minor) const;
  std::vector<int> archs() const;

  // NVRTC opens its builtins by bare name, which finds another release's copy or none, unless the
  // right one is open already.
  std::string builtins_path() const;

  Compiled compile(const Job& job) const;

 private:
  std::string fetch(void* program, const std::string& what) const;

  SharedLibrary library_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace opreg
