#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace opreg {

// libnvrtc, opened by path. Its C interface is declared here, so that opreg builds with no toolkit.
class Nvrtc {
 public:
  struct Compiled {
    bool succeeded = false;
    std::string log;
    std::string cubin;  // empty for a virtual arch
    std::string ptx;
    std::map<std::string, std::string> lowered_names;
  };

  explicit Nvrtc(const std::string& path);

  int major() const { return major_; }
  int minor() const { return minor_; }
  bool is_at_least(int major, int minor) const;
  std::vector<int> archs() const;
  // nvrtcVersion does not tell patch releases apart; the GNU build ID does.
  std::string build_id() const;

  // NVRTC opens its builtins by bare name, which finds another release's copy or none, unless the
  // right one is open already.
  std::string builtins_path() const;
  void open_builtins() const;

  Compiled compile(const std::string& name, const std::string& source,
                   const std::vector<std::string>& options,
                   const std::vector<std::string>& name_expressions) const;

 private:
  template <class... Arguments>
  int call(const char* function, Arguments... arguments) const;
  std::string fetch(void* program, const std::string& what) const;

  std::string path_;
  void* handle_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace opreg
