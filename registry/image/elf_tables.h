#pragma once

#include <string_view>
#include <vector>

#include "registry/image/bytes.h"
#include "registry/image/elf_view.h"

namespace opreg {

inline std::string_view text_at(std::string_view strings, std::size_t start) {
  const std::string_view rest = strings.substr(std::min(start, strings.size()));
  return rest.substr(0, rest.find('\0'));
}

// A symbol or a dynamic entry.
template <class Value>
struct ElfRow {
  Value value;
  std::size_t offset;  // in the file
  std::string_view strings;

  std::string_view text_at(std::size_t start) const { return opreg::text_at(strings, start); }
};

// None where there is no such section.
template <class Value>
std::vector<ElfRow<Value>> rows_of(const ElfView& elf, std::string_view name) {
  std::vector<ElfRow<Value>> rows;
  const ElfView::Section* section = elf.find(name);
  if (section == nullptr) return rows;
  const std::string_view table = elf.content(*section);
  const std::string_view strings = elf.content(elf.linked_to(*section));
  rows.reserve(table.size() / sizeof(Value));
  for (std::size_t at = 0; at + sizeof(Value) <= table.size(); at += sizeof(Value)) {
    rows.push_back(
        {value_at<Value>(table, at, "a table"), section->header.sh_offset + at, strings});
  }
  return rows;
}

}  // namespace opreg
