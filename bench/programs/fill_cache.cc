// fill-cache COUNT: sees to it that the cache holds that many made-up entries, each under its own
// key. It leaves them out of the index.
#include <string>

#include "cache/store.h"

int main(int argc, char** argv) {
  using namespace opreg;
  if (argc != 2) return 2;
  const Store cache = Store::cache();
  Entry entry{{.op = "filler", .part = "cuda", .target = "sm_90", .builder = "nvrtc"},
              {std::string(3000, 'x')}};
  for (int number = std::stoi(argv[1]); number > 0; --number) {
    entry.label.recipe["number"] = std::to_string(number);
    const std::string file = cache.path_of(entry.label);
    if (!is_file(file)) cache.provide(file, write_entry(entry));
  }
}
