// Sets of variants as a command line gives them: "tile=32,64", "dtype=all".

#include <opreg/manifest.h>

#include <algorithm>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

constexpr std::size_t max_variants = 10'000;

[[noreturn]] void fail_too_many(const Manifest& op) {
  fail(ErrorKind::invalid, "{}: that is more than {} variants; name fewer", op.name, max_variants);
}

std::vector<std::string> every_value(const Manifest& op, const VariantParameter& parameter) {
  std::vector<std::string> values;
  values.reserve(parameter.choices.size());
  for (const auto& choice : parameter.choices) values.push_back(choice.name);
  if (!values.empty()) return values;
  for (std::int64_t number = parameter.min;; ++number) {
    if (values.size() == max_variants) fail_too_many(op);
    values.push_back(std::to_string(number));
    if (number == parameter.max) return values;
  }
}

}  // namespace

VariantSet parse_variant_set(std::span<const std::string> assignments) {
  VariantSet set;
  for (const std::string_view assignment : assignments) {
    const auto equals = std::min(assignment.find('='), assignment.size());
    const std::string_view name = trim(assignment.substr(0, equals));
    const auto values = split(assignment.substr(std::min(equals + 1, assignment.size())), ", ");
    if (name.empty() || values.empty()) {
      fail(ErrorKind::invalid, "write a setting as NAME=VALUE, not \"{}\"", assignment);
    }
    std::vector<std::string>& known = set[std::string(name)];
    for (const std::string_view value : values) {
      if (std::ranges::count(known, value) == 0) known.emplace_back(value);
    }
  }
  return set;
}

std::vector<Manifest> choose_variants(const Manifest& op, const VariantSet& set) {
  std::vector<Manifest> variants = {op};
  for (auto [name, values] : set) {
    const auto parameter = std::ranges::find(op.variants, name, &VariantParameter::name);
    if (parameter != op.variants.end() && std::ranges::count(values, "all") != 0) {
      values = every_value(op, *parameter);
    }
    if (variants.size() * values.size() > max_variants) fail_too_many(op);
    std::vector<Manifest> grown;
    for (const Manifest& partial : variants) {
      for (const std::string& value : values) {
        grown.push_back(choose_variant(partial, std::array{Setting(name, value)}));
      }
    }
    variants = std::move(grown);
  }
  return variants;
}

}  // namespace opreg
