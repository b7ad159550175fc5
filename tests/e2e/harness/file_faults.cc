// Preloaded, it makes file calls inside one folder fail. faults.py has the other side.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

// In place of an errno.
constexpr int pretend = 0;
constexpr int die = -1;
constexpr int no_fault = -2;

// TEST_FAULTS holds rules of five words: a call, a part of the path, an errno, how many such calls
// to let through first, and how many then fail.
int fault_for(const char* call, const char* path) {
  static std::array<std::atomic<int>, 16> matches;
  const char* rules = std::getenv("TEST_FAULTS");
  const char* folder = std::getenv("TEST_FAULTS_FOLDER");
  if (rules == nullptr || folder == nullptr) return no_fault;
  if (std::strncmp(path, folder, std::strlen(folder)) != 0) return no_fault;
  path += std::strlen(folder);

  for (std::atomic<int>& count : matches) {
    char name[32];
    char part[64];
    int error = 0;
    int after = 0;
    int times = 0;
    int length = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
    if (std::sscanf(rules, "%31s %63s %d %d %d%n", name, part, &error, &after, &times, &length) < 5)
      break;
    rules += length;
    if (std::strcmp(name, "any") != 0 && std::strcmp(name, call) != 0) continue;
    if (std::strstr(path, part) == nullptr) continue;
    if (const int seen = count++ - after; seen >= 0 && seen < times) return error;
  }
  return no_fault;
}

template <class Result, class... Arguments>
Result call(const char* kind, const char* path, const char* symbol, Arguments... arguments) {
  const int fault = fault_for(kind, path);
  if (fault == no_fault) {
    return reinterpret_cast<Result (*)(Arguments...)>(::dlsym(RTLD_NEXT, symbol))(arguments...);
  }
  if (fault == die) ::kill(::getpid(), SIGKILL);
  errno = fault;
  return fault == pretend ? 0 : -1;
}

template <class Result, class... Arguments>
Result call_on(const char* kind, const char* symbol, int file, Arguments... arguments) {
  char source[32];
  char target[1024] = {};
  std::snprintf(source, sizeof source, "/proc/self/fd/%d", file);
  [[maybe_unused]] const ssize_t size = ::readlink(source, target, sizeof target - 1);
  return call<Result>(kind, target, symbol, file, arguments...);
}

}  // namespace

// The C library's own declarations are left aside by giving each function its symbol by name.
#define STAND_IN(result, symbol, ...)                     \
  result stand_in_for_##symbol(__VA_ARGS__) asm(#symbol); \
  result stand_in_for_##symbol(__VA_ARGS__)

STAND_IN(int, open64, const char* path, int flags, unsigned mode) {
  return call<int>((flags & O_CREAT) != 0 ? "create" : "open", path, "open64", path, flags, mode);
}
STAND_IN(void*, opendir, const char* path) {
  if (const int fault = fault_for("list", path); fault > 0) {
    errno = fault;
    return nullptr;
  }
  return reinterpret_cast<void* (*)(const char*)>(::dlsym(RTLD_NEXT, "opendir"))(path);
}
STAND_IN(ssize_t, read, int file, void* bytes, size_t size) {
  return call_on<ssize_t>("read", "read", file, bytes, size);
}
STAND_IN(ssize_t, write, int file, const void* bytes, size_t size) {
  return call_on<ssize_t>("write", "write", file, bytes, size);
}
STAND_IN(ssize_t, pwrite64, int file, const void* bytes, size_t size, off_t at) {
  return call_on<ssize_t>("write", "pwrite64", file, bytes, size, at);
}
STAND_IN(int, fsync, int file) { return call_on<int>("fsync", "fsync", file); }
STAND_IN(int, close, int file) { return call_on<int>("close", "close", file); }
STAND_IN(int, flock, int file, int how) { return call_on<int>("flock", "flock", file, how); }
STAND_IN(int, mkdir, const char* path, unsigned mode) {
  return call<int>("mkdir", path, "mkdir", path, mode);
}
STAND_IN(int, unlink, const char* path) { return call<int>("unlink", path, "unlink", path); }
STAND_IN(int, unlinkat, int folder, const char* name, int flags) {
  return call_on<int>("unlink", "unlinkat", folder, name, flags);
}
STAND_IN(int, utimensat, int folder, const char* path, const void* times, int flags) {
  return call<int>("touch", path, "utimensat", folder, path, times, flags);
}
STAND_IN(int, rename, const char* from, const char* to) {
  return call<int>("rename", to, "rename", from, to);
}
STAND_IN(int, renameat2, int here, const char* from, int there, const char* to, unsigned flags) {
  if (const int fault = fault_for("renameat2", to); fault != no_fault) {
    errno = fault;
    return -1;
  }
  return call<int>("rename", to, "renameat2", here, from, there, to, flags);
}
// A file in memory counts as FOLDER/memory/NAME.
STAND_IN(int, memfd_create, const char* name, unsigned flags) {
  char path[1024];
  std::snprintf(path, sizeof path, "%s/memory/%s", std::getenv("TEST_FAULTS_FOLDER"), name);
  return call<int>("create", path, "memfd_create", name, flags);
}
