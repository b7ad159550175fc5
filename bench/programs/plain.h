#pragma once

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

// For the programs that are floors, which must owe nothing to opreg's code.
namespace bench {

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

// A C library whose functions return zero for success. Arguments need the declared types.
class Library {
 public:
  explicit Library(const char* path) : handle_(::dlopen(path, RTLD_NOW)) {
    require(handle_ != nullptr, path);
  }

  template <class... Arguments>
  auto function(const char* name) const {
    void* address = ::dlsym(handle_, name);
    require(address != nullptr, name);
    return reinterpret_cast<int (*)(Arguments...)>(address);
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    require(function<Arguments...>(name)(arguments...) == 0, name);
  }

 private:
  void* handle_;
};

// The driver, started, with GPU 0's primary context current.
inline Library start_driver() {
  const Library cuda("libcuda.so.1");
  void* context = nullptr;
  cuda.call("cuInit", 0U);
  cuda.call("cuDevicePrimaryCtxRetain", &context, 0);
  cuda.call("cuCtxSetCurrent", context);
  return cuda;
}

template <class Work>
void print_seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("%.9f\n", taken.count());
}

}  // namespace bench
