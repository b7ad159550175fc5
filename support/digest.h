#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace opreg {

// XXH3-128. It tells contents apart and detects damage; it is no defence against forgery.
struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static Digest of(std::string_view bytes);
  std::string hex() const;

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

// Digests a sequence of fields, so that ("ab", "c") differs from ("a", "bc").
class Hasher {
 public:
  Hasher& add(std::string_view field);
  Digest digest() const { return Digest::of(fields_); }

 private:
  std::string fields_;
};

}  // namespace opreg
