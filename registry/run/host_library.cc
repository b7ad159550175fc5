#include "registry/run/host_library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "cache/store.h"
#include "support/fail.h"
#include "support/files.h"

namespace opreg {
namespace {

void* open_path(const std::string& path) {
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorKind::failed, "{}", ::dlerror());
  return library;
}

// Not /proc/self, which a debugger would take for itself.
std::string own_proc_folder() {
  std::array<char, 32> number{};
  if (::readlink("/proc/self", number.data(), number.size() - 1) < 0) {
    fail_with_errno("read", "/proc/self");
  }
  return std::string("/proc/") + number.data();
}

// The loader hands back an earlier library of the same path, and a descriptor's number comes round
// again once it is closed. So each further use of a number has a spelling of its own: a count in
// binary, whose digits are "/" and "./".
std::string fresh_path_of(const Descriptor& file) {
  static std::atomic<int> highest_used = -1;
  static std::atomic<std::size_t> reuses = 0;
  int highest = highest_used;
  while (highest < file.get() && !highest_used.compare_exchange_weak(highest, file.get())) {
  }
  std::string path = own_proc_folder() + "/fd/";
  for (std::size_t count = highest < file.get() ? 0 : ++reuses; count != 0; count /= 2) {
    path += count % 2 == 0 ? "/" : "./";
  }
  return path + std::to_string(file.get());
}

enum class Path : bool { may_lapse, must_last };

void* open_through(Descriptor file, Path path) {
  // Debuggers and profilers read symbols through the descriptor. But a sweep over variants must not
  // use up the 1,024 that a process often has.
  constexpr std::size_t most_kept = 128;
  static std::atomic<std::size_t> opened = 0;
  void* library = open_path(fresh_path_of(file));
  if (path == Path::must_last || opened++ < most_kept) file.release();
  return library;
}

// Then no other place to load from would help.
bool is_about_linking(std::string_view error) {
  const auto has = [&](const char* words) { return error.find(words) != std::string_view::npos; };
  return has("undefined symbol") || has("version `") ||
         (has("cannot open shared object") && !error.starts_with("/proc/"));
}

void* open_from_cache(std::string_view bytes) {
  // A collection may take the file between the two steps.
  for (int tries_left = 3;; --tries_left) {
    const std::string path = provide_library(bytes);
    try {
      return open_path(path);
    } catch (const Error&) {
      if (tries_left == 0) throw;
    }
  }
}

void* open_from_memory(const std::string& op, std::string_view bytes, Path path) {
  try {
    return open_through(memory_file(op, bytes), path);
  } catch (const Error& from_memory) {
    if (const std::string_view why = from_memory.what(); is_about_linking(why)) {
      fail(ErrorKind::failed, "{} does not load: {}", op,
           why.substr(why.starts_with("/proc/") ? why.find(": ") + 2 : 0));
    }
    try {
      return open_from_cache(bytes);
    } catch (const Error& from_cache) {
      fail(ErrorKind::failed,
           "{}'s host code does not load\n  memory  {}\n  cache   {}\n"
           "  fix     where the system forbids both, set OPREG_CACHE_DIR to a folder that is not "
           "mounted noexec",
           op, from_memory.what(), from_cache.what());
    }
  }
}

}  // namespace

std::string provide_library(std::string_view bytes) {
  const Store cache = Store::cache();
  std::string path = cache.path("loaded/" + Digest::of(bytes).hex() + ".so");
  cache.provide(path, bytes);
  return path;
}

void* open_host_library(const std::string& op, std::string_view bytes) {
  return open_from_memory(op, bytes, Path::may_lapse);
}

void* open_extension_library(const std::string& op, std::string_view bytes,
                             const std::optional<std::string>& path) {
  if (!path) return open_from_memory(op, bytes, Path::must_last);
  // Another process may put its own build in the file's place. Opening by the path is second best,
  // but a library may seek others beside itself.
  for (const bool by_path : {false, true}) {
    try {
      Descriptor file(::open(path->c_str(), O_RDONLY | O_CLOEXEC));
      if (read_file(fmt::format("/proc/self/fd/{}", file.get())) != bytes) break;
      return by_path ? open_path(*path) : open_through(std::move(file), Path::must_last);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the last way says what is wrong
    }
  }
  return open_from_memory(op, bytes, Path::must_last);
}

}  // namespace opreg
