#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

// The 16-bit formats from their definition, in double, sharing nothing with <opreg/numeric.h>.
namespace reference {

struct Format {
  int fraction_bits;
  int bias;

  constexpr int infinity() const { return (2 * bias + 1) << fraction_bits; }

  // The distance between the format's numbers near `value`.
  double spacing(double value) const {
    return std::ldexp(1, std::max(std::ilogb(value), 1 - bias) - fraction_bits);
  }

  double decode(int bits) const {
    const int magnitude = bits & 0x7fff;
    const int exponent = std::max(magnitude >> fraction_bits, 1);
    const double number =
        std::ldexp(magnitude - ((exponent - 1) << fraction_bits), exponent - bias - fraction_bits);
    const double special = magnitude == infinity() ? INFINITY : NAN;
    return std::copysign(magnitude < infinity() ? number : special, bits == magnitude ? 1 : -1);
  }

  // To nearest, ties to even.
  std::uint16_t encode(double value) const {
    if (std::isnan(value)) return 0x7fff;
    const int exponent = std::clamp(std::ilogb(value), 1 - bias, bias + 1);
    const double steps = std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
    const double magnitude = steps + ((exponent + bias - 1) << fraction_bits);
    return static_cast<std::uint16_t>(std::min<double>(magnitude, infinity()) +
                                      (std::signbit(value) ? 0x8000 : 0));
  }
};

constexpr Format half{10, 15};
constexpr Format bfloat16{7, 127};
constexpr Format single{23, 127};  // for spacing() alone

inline bool same(double first, double second) {
  return first == second || (std::isnan(first) && std::isnan(second));
}

}  // namespace reference
