#include "builders/host/host_options.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "support/fail.h"

namespace opreg {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
}

// An image is filed and checked by its level alone, so it must use nothing beyond that level.
void check_option(const std::string& option, const std::string& target) {
  if (starts_with_any(option, {"-m", "--machine"}) &&
      !starts_with_any(option, {"-mno-", "-mtune=", "-mprefer-vector-width=", "-mrecip"})) {
    fail(ErrorKind::failed,
         "the host option {} could make code that a {} CPU cannot run. Remove it: opreg builds for "
         "each CPU's own level, and sources can test OPREG_CPU_LEVEL",
         option, target);
  }
  if (starts_with_any(
          option, {"@", "-Xclang", "-Xpreprocessor", "-Wp,", "-specs", "--specs", "--config"})) {
    fail(ErrorKind::failed,
         "the host option {} passes on options that opreg cannot check. List them in op.toml",
         option);
  }
}

}  // namespace

std::vector<std::string> host_options(const BuildRequest& request,
                                      const std::string& compiler_headers) {
  std::vector<std::string> options{
      "-std=c++20", "-O3", "-march=" + request.target, "-fPIC", "-fvisibility=hidden",
      // No library but libc and libm is there at run time.
      "-ffreestanding", "-nostdinc", "-isystem", compiler_headers, "-fno-exceptions", "-fno-rtti",
      "-fno-threadsafe-statics", "-fno-stack-protector",
      // These change no result, and loops with a square root or a choice need them to vectorise.
      "-fno-math-errno", "-fno-trapping-math",
      // Fused multiply-adds, as in CUDA.
      "-ffp-contract=fast"};
  if (request.target == "x86-64-v4") options.emplace_back("-mprefer-vector-width=512");
  for (const std::string& root : request.roots)
    options.push_back("-ffile-prefix-map=" + root + "=.");
  for (const std::string& folder : request.include_dirs)
    options.insert(options.end(), {"-I", folder});
  for (const std::string& define : request.defines) options.push_back("-D" + define);
  for (const std::string& option : request.options) {
    check_option(option, request.target);
    options.push_back(option);
  }
  return options;
}

void forget_compiler_variables() {
  for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH",
                           "OBJCPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "COMPILER_PATH",
                           "GCC_EXEC_PREFIX", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES",
                           "CCC_OVERRIDE_OPTIONS", "LLD_REPRODUCE", "LLD_VERSION", "PWD"}) {
    ::unsetenv(name);
  }
}

}  // namespace opreg
