#include "registry/manifest/variants.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "support/fail.h"
#include "support/text.h"
#include "support/unknown_name.h"

namespace opreg {
namespace {

using Choice = VariantParameter::Choice;

std::int64_t whole_number(const Field& field) {
  const ArgumentSpec::Scalar scalar = field.scalar();
  if (!std::holds_alternative<std::int64_t>(scalar)) field.refuse("must be a whole number");
  return std::get<std::int64_t>(scalar);
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string spelling_in(const Field& field) {
  return field.is_text() ? field.text() : to_string(field.scalar());
}

// A name goes into macro names and command lines.
void check_choice_name(const Field& field, const std::string& name) {
  if (!is_identifier(std::string("_").append(name)) && !integer_in(name)) {
    field.refuse(
        "a value must be a whole number or a word; to give it other text in the source, "
        "write values = { word = \"text\" }");
  }
  if (name.empty() || name == "all") field.refuse("a value cannot be empty, or \"all\"");
}

std::vector<Choice> read_choices(const Field& values) {
  std::vector<Choice> choices;
  std::set<std::string> seen;
  for (const Field& field : values.is_table() ? values.members() : values.items()) {
    const std::string text = field.is_text() ? field.line_of_text() : to_string(field.scalar());
    const Choice& choice =
        choices.emplace_back(Choice{values.is_table() ? field.name() : text, text});
    check_choice_name(field, choice.name);
    if (!seen.insert(uppercase(choice.name)).second) field.refuse(choice.name + " is listed twice");
  }
  if (choices.empty()) values.refuse("must not be empty");
  return choices;
}

std::optional<std::int64_t> value_spelled(const VariantParameter& parameter,
                                          std::string_view text) {
  if (parameter.choices.empty()) {
    const auto number = integer_in(text);
    return number >= parameter.min && number <= parameter.max ? number : std::nullopt;
  }
  if (parameter.is_flag && (text == "0" || text == "1")) return text == "1" ? 1 : 0;
  const auto found = std::ranges::find(parameter.choices, text, &Choice::name);
  if (found == parameter.choices.end()) return std::nullopt;
  return found - parameter.choices.begin();
}

VariantParameter read_parameter(const Field& table) {
  if (!is_identifier(table.name())) table.refuse("must be a C identifier");
  table.allow_only({"default", "values", "min", "max", "macro", "summary"});
  VariantParameter parameter{
      .name = table.name(), .summary = table.text_of("summary"), .macro = uppercase(table.name())};
  if (const auto macro = table.find("macro")) {
    parameter.macro = macro->text();
    if (!is_identifier(parameter.macro)) macro->refuse("must be a C identifier");
  }

  const Field initial = table.require("default");
  const bool has_range = table.find("min") || table.find("max");
  if (const auto values = table.find("values")) {
    if (has_range) values->refuse("has no use beside min and max");
    parameter.choices = read_choices(*values);
  } else if (has_range) {
    parameter.min = whole_number(table.require("min"));
    parameter.max = whole_number(table.require("max"));
  } else if (!initial.is_text() && std::holds_alternative<bool>(initial.scalar())) {
    parameter.is_flag = true;
    parameter.choices = {{"false", "0"}, {"true", "1"}};
  } else {
    table.refuse("needs `values`, or `min` and `max`, or a default of true or false");
  }
  const auto value = value_spelled(parameter, spelling_in(initial));
  if (!value) initial.refuse("must be among the allowed values: " + allowed_values(parameter));
  parameter.value = *value;
  return parameter;
}

std::int64_t value_of(const Manifest& op, const VariantParameter& parameter,
                      const Setting& setting) {
  std::array<char, 24> digits{};
  std::string dtype;  // short enough to need no allocation
  std::string_view text;
  if (const auto* number = std::get_if<std::int64_t>(&setting.value)) {
    text = {digits.data(), std::to_chars(digits.begin(), digits.end(), *number).ptr};
  } else if (const auto* type = std::get_if<DType>(&setting.value)) {
    text = dtype = to_string(*type);
  } else {
    text = std::get<std::string_view>(setting.value);
  }
  if (const auto value = value_spelled(parameter, text)) return *value;
  fail(ErrorKind::invalid, "{}: {} cannot be \"{}\"; it takes {}", op.name, parameter.name, text,
       allowed_values(parameter));
}

}  // namespace

std::vector<VariantParameter> read_variants(const Field& table) {
  std::vector<VariantParameter> parameters;
  for (const Field& member : table.members()) {
    if (parameters.size() == VariantValues().size()) {
      member.refuse(fmt::format("an op has {} parameters at most", parameters.size()));
    }
    VariantParameter parameter = read_parameter(member);
    if (std::ranges::count(parameters, parameter.macro, &VariantParameter::macro) != 0) {
      member.refuse("another parameter has the macro " + parameter.macro);
    }
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

VariantValues values_for(const Manifest& op, Settings settings) {
  VariantValues values{};
  std::ranges::transform(op.variants, values.begin(), &VariantParameter::value);
  for (const Setting& setting : settings) {
    const auto parameter = std::ranges::find(op.variants, setting.name, &VariantParameter::name);
    if (parameter == op.variants.end()) {
      fail_unknown(op.name, "parameter", setting.name, op.variants, &VariantParameter::name);
    }
    if (std::ranges::count(settings, setting.name, &Setting::name) > 1) {
      fail(ErrorKind::invalid, "{}: {} is set twice", op.name, setting.name);
    }
    values.at(parameter - op.variants.begin()) = value_of(op, *parameter, setting);
  }
  return values;
}

Manifest with_values(Manifest op, const VariantValues& values) {
  for (std::size_t i = 0; i < op.variants.size(); ++i) op.variants[i].value = values.at(i);
  for (FunctionSpec& function : op.functions) {
    for (ArgumentSpec& argument : function.arguments) {
      for (const ArgumentSpec::VariantDType& each : argument.variant_dtypes) {
        argument.dtypes[each.place] = each.by_choice[values.at(each.parameter)];
      }
    }
  }
  return op;
}

Manifest choose_variant(const Manifest& op, Settings settings) {
  return with_values(op, values_for(op, settings));
}

std::vector<std::string> variant_defines(const Manifest& op) {
  std::vector<std::string> defines;
  for (const VariantParameter& parameter : op.variants) {
    const std::string chosen = parameter.spelling();
    const auto& choices = parameter.choices;
    defines.push_back(parameter.macro + '=' +
                      (choices.empty() ? chosen : choices[parameter.value].text));
    // The preprocessor compares only numbers.
    for (const Choice& choice : choices) {
      if (parameter.is_flag || integer_in(choice.name)) continue;
      defines.push_back(fmt::format("{}_IS_{}={:d}", parameter.macro, uppercase(choice.name),
                                    choice.name == chosen));
    }
  }
  return defines;
}

std::string variant_name(const Manifest& op) {
  std::vector<std::string> settings;
  settings.reserve(op.variants.size());
  for (const VariantParameter& each : op.variants)
    settings.push_back(each.name + '=' + each.spelling());
  return join(settings, " ");
}

Manifest variant_named(const Manifest& op, std::string_view name) {
  const auto words = split(name, " ");
  const std::vector<std::string> settings(words.begin(), words.end());
  return choose_variants(op, parse_variant_set(settings)).front();
}

std::string allowed_values(const VariantParameter& parameter) {
  if (parameter.choices.empty()) return fmt::format("{} to {}", parameter.min, parameter.max);
  std::vector<std::string> names;
  names.reserve(parameter.choices.size());
  for (const Choice& choice : parameter.choices) names.push_back(choice.name);
  return join(names);
}

}  // namespace opreg
