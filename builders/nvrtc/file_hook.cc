#include "builders/nvrtc/file_hook.h"

#include <dlfcn.h>
#include <opreg/error.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <string_view>

#include "support/files.h"

namespace opreg {
namespace {

std::atomic<FileLog*> hooked;
std::mutex log_mutex;  // --split-compile starts threads

bool is_source(const std::string& path, std::string_view mode) {
  return (mode == "r" || mode == "rb") && !path.starts_with("/proc/") &&
         !path.starts_with("/sys/") && !path.starts_with("/dev/");
}

FILE* open_hooked(const char* path, const char* mode) {
  FileLog* log = hooked;
  if (log == nullptr || !is_source(path, mode) || !log->tracks(path)) {
    static auto* const real = reinterpret_cast<decltype(&std::fopen)>(::dlsym(RTLD_NEXT, "fopen"));
    return real(path, mode);
  }
  try {
    const std::scoped_lock lock(log_mutex);
    if (const auto text = log->read(path)) {
      return ::fdopen(memory_file("source", *text).release(), "r");
    }
    errno = ENOENT;
  } catch (const Error&) {
    errno = EACCES;
  }
  return nullptr;
}

}  // namespace

FileHook::FileHook(FileLog& log) { hooked = &log; }

FileHook::~FileHook() { hooked = nullptr; }

// Named through labels, because <cstdio> may redirect one of these names to the other.
OPREG_API FILE* hooked_fopen(const char* path, const char* mode) __asm__("fopen");
OPREG_API FILE* hooked_fopen64(const char* path, const char* mode) __asm__("fopen64");

FILE* hooked_fopen(const char* path, const char* mode) { return open_hooked(path, mode); }
FILE* hooked_fopen64(const char* path, const char* mode) { return open_hooked(path, mode); }

}  // namespace opreg
