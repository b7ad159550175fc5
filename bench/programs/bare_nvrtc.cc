// bare-nvrtc LIBNVRTC SOURCE CUBIN OPTION...: the least that a program can do to make a cubin.
// Each "--" begins the options of one more compile.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "plain.h"

int main(int argc, char** argv) {
  using bench::require;
  require(argc >= 4, "usage: bare-nvrtc LIBNVRTC SOURCE CUBIN OPTION...");
  static std::array<char, 1 << 20> source;
  static std::array<char, 1 << 20> cubin;
  require(::read(::open(argv[2], O_RDONLY), source.data(), source.size() - 1) > 0, argv[2]);

  const bench::Library nvrtc(argv[1]);
  const auto is_separator = [](std::string_view word) { return word == "--"; };
  char** const end = argv + argc;
  for (char** separator = argv + 3; separator != end;) {
    char** const options = separator + 1;
    separator = std::find_if(options, end, is_separator);
    void* program = nullptr;
    std::size_t size = 0;
    nvrtc.call("nvrtcCreateProgram", &program, source.data(), argv[2], 0, nullptr, nullptr);
    nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(separator - options), options);
    nvrtc.call("nvrtcGetCUBINSize", program, &size);
    require(size > 0 && size <= cubin.size(), "a cubin of at most 1 MiB");
    nvrtc.call("nvrtcGetCUBIN", program, cubin.data());
    const auto written = ::write(::creat(argv[3], 0644), cubin.data(), size);
    require(std::cmp_equal(written, size), argv[3]);
  }
}
