#pragma once

#include <opreg/manifest.h>

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opreg {

// A value in a TOML file that knows its file, line and key, and names them when it is refused.
// Each accessor refuses a value of another type.
class Field {
 public:
  // The file's top table.
  static Field parse(std::string_view text, const std::string& path);

  std::string name() const { return std::string(name_); }

  std::optional<Field> find(std::string_view key) const;
  Field require(std::string_view key) const;
  void allow_only(std::initializer_list<std::string_view> keys) const;
  std::vector<Field> members() const;  // of a table, by name
  std::vector<Field> items() const;    // of an array; a lone string counts as an array of one

  bool is_text() const;
  bool is_table() const;
  std::string text() const;
  // For text that goes to a compiler, where a line break would end the option that holds it.
  std::string line_of_text() const;
  bool flag() const;
  double number() const;
  ArgumentSpec::Scalar scalar() const;

  // These give an empty or false value where the key is left out.
  std::vector<Field> items_of(std::string_view key) const;
  std::string text_of(std::string_view key) const;
  bool flag_of(std::string_view key) const;

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  struct Document;

  Field child(const void* node, std::string_view name = {}) const;
  [[noreturn]] void refuse(std::string_view missing_key, std::string_view problem) const;

  std::shared_ptr<const Document> document_;
  const void* node_ = nullptr;  // a toml::node; its header is slow to compile
  std::string_view name_;       // the last part of its key
};

}  // namespace opreg
