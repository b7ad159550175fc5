// load-floor FILE... -- LIBRARY...: prints the seconds that it takes to read and hash the files,
// and to dlopen the libraries.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "plain.h"

namespace {

std::uint64_t hash_of(const char* path) {
  const int file = ::open(path, O_RDONLY);
  struct stat status{};
  bench::require(::fstat(file, &status) == 0, path);
  std::string bytes(status.st_size, '\0');
  bench::require(::read(file, bytes.data(), bytes.size()) == status.st_size, path);
  ::close(file);
  return XXH3_128bits(bytes.data(), bytes.size()).low64;
}

}  // namespace

int main(int argc, char** argv) {
  volatile std::uint64_t hashes = 0;
  bench::print_seconds_of([&] {
    int next = 1;
    for (; next < argc && argv[next] != std::string_view("--"); ++next) {
      hashes = hashes ^ hash_of(argv[next]);
    }
    while (++next < argc) bench::require(::dlopen(argv[next], RTLD_NOW) != nullptr, argv[next]);
  });
}
