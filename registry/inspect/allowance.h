#pragma once

#include <algorithm>
#include <cstdint>

#include "support/fail.h"

namespace opreg {

// How much one file on disk, with all that is nested in it, may unpack to. Sizes are declared
// before their bytes, so a bomb is refused before it is unpacked.
class Allowance {
 public:
  explicit Allowance(std::uint64_t file_size)
      : limit_(std::clamp(file_size * best_ratio, least, most)) {}

  void spend(std::uint64_t bytes) {
    if (bytes > limit_ - spent_) {
      overdrawn_ = true;
      fail(ErrorKind::failed,
           "would unpack to more than {} MiB, the limit for a file of this size; if you trust it, "
           "unpack it and inspect the parts",
           limit_ >> 20);
    }
    spent_ += bytes;
  }

  bool is_overdrawn() const { return overdrawn_; }

 private:
  static constexpr std::uint64_t best_ratio = 200;
  static constexpr std::uint64_t least = std::uint64_t{256} << 20;
  static constexpr std::uint64_t most = std::uint64_t{64} << 30;

  std::uint64_t limit_;
  std::uint64_t spent_ = 0;
  bool overdrawn_ = false;
};

}  // namespace opreg
