// Preloaded, it tells which files a program reads and which libraries it loads by path, so that a
// floor can use the very same. A library is copied to the working directory: it may be in memory.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#pragma GCC visibility push(default)

// These take the C library's names through `asm`, so as not to clash with its declarations.
int record_open(const char* path, int flags, mode_t mode) asm("open");
int record_open64(const char* path, int flags, mode_t mode) asm("open64");
void* record_dlopen(const char* path, int flags) asm("dlopen");

int record_open(const char* path, int flags, mode_t mode) {
  const int file = ::openat(AT_FDCWD, path, flags, mode);
  struct stat status{};
  if (file >= 0 && (flags & O_ACCMODE) == O_RDONLY && ::fstat(file, &status) == 0 &&
      S_ISREG(status.st_mode) && status.st_size > 0) {
    std::fprintf(stderr, "read %s\n", path);
  }
  return file;
}

int record_open64(const char* path, int flags, mode_t mode) {
  return record_open(path, flags, mode);
}

void* record_dlopen(const char* path, int flags) {
  if (path != nullptr && std::strchr(path, '/') != nullptr) {
    static int count = 0;
    const auto copy = std::filesystem::absolute("library" + std::to_string(++count) + ".so");
    std::ofstream(copy) << std::ifstream(path).rdbuf();
    std::fprintf(stderr, "load %s\n", copy.c_str());
  }
  return reinterpret_cast<decltype(&record_dlopen)>(::dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}
