#include "registry/manifest/field.h"

// As a header alone, whatever its package prefers: one more shared library slows every start.
#undef TOML_HEADER_ONLY
#undef TOML_SHARED_LIB
#define TOML_ENABLE_FORMATTERS 0
#define TOML_FLOAT_CHARCONV 1
#include <toml++/toml.h>

#include <algorithm>
#include <ranges>

#include "support/fail.h"
#include "support/text.h"

namespace opreg {
namespace {

// toml++ bounds the nesting of values, but recurses without a bound on the parts of a dotted key.
constexpr std::ptrdiff_t max_dots_in_a_line = 1000;

const toml::node& as_node(const void* node) { return *static_cast<const toml::node*>(node); }

// Adds the parts of the key that leads to `wanted`. Only an error needs it, so no field carries it.
bool find_key(const toml::node& from, const toml::node& wanted, std::vector<std::string>& key) {
  if (&from == &wanted) return true;
  if (const toml::array* array = from.as_array()) {
    const auto leads_there = [&](std::size_t i) { return find_key((*array)[i], wanted, key); };
    return std::ranges::any_of(std::views::iota(std::size_t{0}, array->size()), leads_there);
  }
  if (!from.is_table()) return false;
  for (const auto& [name, value] : *from.as_table()) {
    key.emplace_back(name.str());
    if (find_key(value, wanted, key)) return true;
    key.pop_back();
  }
  return false;
}

void check_text(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorKind::invalid, "{}:1: the file holds a NUL byte; save it as UTF-8", path);
  }
  for (const std::string_view line : split(text, "\n")) {
    if (std::ranges::count(line, '.') <= max_dots_in_a_line) continue;
    fail(ErrorKind::invalid, "{}:{}: a line may hold {} dots at most", path,
         1 + std::count(text.data(), line.data(), '\n'), max_dots_in_a_line);
  }
}

}  // namespace

struct Field::Document {
  std::string path;
  toml::table table;
};

Field Field::parse(std::string_view text, const std::string& path) {
  check_text(text, path);
  Field top;
  try {
    top.document_ = std::make_shared<const Document>(Document{path, toml::parse(text)});
  } catch (const toml::parse_error& error) {
    fail(ErrorKind::invalid, "{}:{}: {}", path, error.source().begin.line, error.description());
  }
  top.node_ = static_cast<const toml::node*>(&top.document_->table);
  return top;
}

Field Field::child(const void* node, std::string_view name) const {
  Field field = *this;
  field.node_ = node;
  field.name_ = name;
  return field;
}

void Field::refuse(std::string_view problem) const { refuse("", problem); }

void Field::refuse(std::string_view missing_key, std::string_view problem) const {
  std::vector<std::string> key;
  find_key(document_->table, as_node(node_), key);
  if (!missing_key.empty()) key.emplace_back(missing_key);
  fail(ErrorKind::invalid, "{}:{}: {}{}{}", document_->path,
       std::max(as_node(node_).source().begin.line, 1U), join(key, "."), key.empty() ? "" : ": ",
       problem);
}

std::optional<Field> Field::find(std::string_view key) const {
  const toml::table* table = as_node(node_).as_table();
  if (table == nullptr) refuse("must be a table");
  const auto found = table->find(key);
  if (found == table->end()) return std::nullopt;
  return child(&found->second, found->first.str());
}

Field Field::require(std::string_view key) const {
  if (auto field = find(key)) return std::move(*field);
  refuse(key, "is missing");
}

std::vector<Field> Field::members() const {
  const toml::table* table = as_node(node_).as_table();
  if (table == nullptr) refuse("must be a table");
  std::vector<Field> fields;
  for (const auto& [key, value] : *table) {
    if (key.empty()) refuse("has an empty key");
    fields.push_back(child(&value, key.str()));
  }
  return fields;
}

void Field::allow_only(std::initializer_list<std::string_view> keys) const {
  const toml::table* table = as_node(node_).as_table();
  if (table == nullptr) refuse("must be a table");
  for (const auto& [key, value] : *table) {
    if (std::ranges::find(keys, key.str()) != keys.end()) continue;
    const std::vector<std::string> known(keys.begin(), keys.end());
    child(&value, key.str())
        .refuse(fmt::format("unknown key{}; the keys here are {}", suggestion(key.str(), known),
                            join(known)));
  }
}

std::vector<Field> Field::items() const {
  if (is_text()) return {*this};
  const toml::array* array = as_node(node_).as_array();
  if (array == nullptr) refuse("must be an array, in square brackets");
  std::vector<Field> fields;
  for (const toml::node& item : *array) fields.push_back(child(&item));
  return fields;
}

bool Field::is_text() const { return as_node(node_).is_string(); }

std::string Field::text() const {
  if (!is_text()) refuse("must be a string, in quotes");
  return as_node(node_).as_string()->get();
}

bool Field::is_table() const { return as_node(node_).is_table(); }

std::string Field::line_of_text() const {
  std::string line = text();
  if (!is_one_line(line)) refuse("must not hold a line break or another control character");
  return line;
}

bool Field::flag() const {
  if (!as_node(node_).is_boolean()) refuse("must be true or false");
  return as_node(node_).as_boolean()->get();
}

double Field::number() const {
  if (!as_node(node_).is_number()) refuse("must be a number");
  return std::visit([](auto value) { return static_cast<double>(value); }, scalar());
}

ArgumentSpec::Scalar Field::scalar() const {
  const toml::node& node = as_node(node_);
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* real = node.as_floating_point()) return real->get();
  if (!node.is_boolean()) refuse("must be a string, a number, true or false");
  return flag();
}

std::vector<Field> Field::items_of(std::string_view key) const {
  const auto field = find(key);
  return field ? field->items() : std::vector<Field>{};
}

std::string Field::text_of(std::string_view key) const {
  const auto field = find(key);
  return field ? field->text() : "";
}

bool Field::flag_of(std::string_view key) const {
  const auto field = find(key);
  return field && field->flag();
}

}  // namespace opreg
