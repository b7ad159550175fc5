#pragma once

#include <opreg/tensor.h>

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace opreg {

// A value for one of an op's variant parameters: {"tile", 64}. It borrows its text. It only selects
// among what the manifest allows, and never reaches a source itself.
struct Setting {
  Setting(std::string_view parameter, std::string_view text) : name(parameter), value(text) {}
  Setting(std::string_view parameter, DType dtype) : name(parameter), value(dtype) {}
  template <std::integral T>
  Setting(std::string_view parameter, T number)
      : name(parameter), value(static_cast<std::int64_t>(number)) {}

  std::string_view name;
  std::variant<std::string_view, std::int64_t, DType> value;
};

using Settings = std::span<const Setting>;

struct VariantParameter {
  struct Choice {
    std::string name;  // as a caller gives it
    std::string text;  // what the macro becomes
  };

  std::string name;
  std::string summary;
  std::string macro;
  std::vector<Choice> choices;  // none: any integer from min to max
  std::int64_t min = 0;
  std::int64_t max = 0;
  bool is_flag = false;
  std::int64_t value = 0;  // the place of the choice, or the integer; at first the default

  std::string spelling() const {
    return choices.empty() ? std::to_string(value) : choices[value].name;
  }
};

// "32, 64, 128" or "1 to 8"
OPREG_API std::string allowed_values(const VariantParameter& parameter);

}  // namespace opreg
