#pragma once

#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "machine.h"

// The test driver's own reading of images, and its own rules for what runs where. It shares nothing
// with opreg's, so that one mistake cannot make the two agree.
namespace test_driver {

using Triple = std::array<unsigned, 3>;

struct Entry {
  std::vector<std::size_t> parameter_sizes;
  int max_threads = thread_limit;
  int static_shared = 0;
  bool needs_cluster = false;
  Triple cluster{};  // the size that it requires, or zeros
  int max_cluster = INT_MAX;
};

// One cubin or PTX module.
struct Code {
  bool is_ptx = false;
  int sm = 0;
  char suffix = 0;  // 'a', 'f' or none
  int release = 0;  // major * 10 + minor: of the toolkit for a cubin, of the ISA for PTX
  bool relocatable = false;
  std::map<std::string, Entry> entries;
  // Each is a line break, a name, a blank and a size. A library brings a thousand, and reading them
  // must not weigh on the benchmarks of loads.
  std::string variables;

  std::string arch() const;
  void add_variable(std::string_view name, std::size_t size);
  std::optional<std::size_t> size_of_variable(const std::string& name) const;
};

// Like the real driver, it gets no length, and believes the sizes in the image. Empty where the
// bytes are no image. LTO IR is left out.
std::vector<Code> read_code(const char* image);

Result verdict_on(const Code& code, const Gpu& gpu);

}  // namespace test_driver
