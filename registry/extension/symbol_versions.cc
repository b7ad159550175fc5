#include "registry/extension/symbol_versions.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <map>

#include "registry/image/elf_tables.h"

namespace opreg {
namespace {

struct Need {
  std::string file;     // "libc.so.6"
  std::string version;  // "GLIBC_2.34"
};

// By the index that symbols refer to.
std::map<Elf64_Half, Need> needs_in(const ElfView& elf, const ElfView::Section& section) {
  const std::string_view table = elf.content(section);
  const std::string_view strings = elf.content(elf.linked_to(section));
  std::map<Elf64_Half, Need> needs;
  std::size_t at = 0;
  for (std::size_t files_left = section.header.sh_info; files_left > 0; --files_left) {
    const auto file = value_at<Elf64_Verneed>(table, at, "a needed library");
    std::size_t version_at = at + file.vn_aux;
    for (int versions_left = file.vn_cnt; versions_left > 0; --versions_left) {
      const auto version = value_at<Elf64_Vernaux>(table, version_at, "a needed version");
      needs[version.vna_other] = {std::string(text_at(strings, file.vn_file)),
                                  std::string(text_at(strings, version.vna_name))};
      version_at += version.vna_next;
    }
    if (file.vn_next == 0) break;
    at += file.vn_next;
  }
  return needs;
}

bool is_lacking(const Need& need, const std::string& symbol) {
  void* loaded = ::dlopen(need.file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (loaded == nullptr) return false;
  // The loader's own symbols are not found through its handle.
  const bool has_it = ::dlvsym(loaded, symbol.c_str(), need.version.c_str()) != nullptr ||
                      ::dlvsym(RTLD_DEFAULT, symbol.c_str(), need.version.c_str()) != nullptr;
  ::dlclose(loaded);
  return !has_it;
}

}  // namespace

std::optional<std::string> missing_symbol_version(const ElfView& library) {
  const auto* needed = library.find(".gnu.version_r");
  const auto* indices = library.find(".gnu.version");
  if (needed == nullptr || indices == nullptr) return std::nullopt;
  auto needs = needs_in(library, *needed);
  const std::string_view versions = library.content(*indices);
  std::size_t at = 0;
  for (const auto& symbol : rows_of<Elf64_Sym>(library, ".dynsym")) {
    const auto index = value_at<Elf64_Half>(versions, at, "a symbol's version");
    at += sizeof index;
    if (ELF64_ST_BIND(symbol.value.st_info) == STB_WEAK) continue;
    // One symbol stands for its version.
    const auto need = needs.extract(index);
    if (need && is_lacking(need.mapped(), std::string(symbol.text_at(symbol.value.st_name)))) {
      return fmt::format("it needs {}, which the {} of this process lacks", need.mapped().version,
                         need.mapped().file);
    }
  }
  return std::nullopt;
}

}  // namespace opreg
