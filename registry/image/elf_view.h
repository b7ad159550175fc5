#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace opreg {

// Whether the bytes start as a little-endian 64-bit ELF file does: the only kind that is read.
bool is_elf(std::string_view bytes);

// An ELF file's tables. It copies no content, so the bytes must outlive it. Drivers and loaders
// take an image without its length, so it refuses a file that points past its own end.
class ElfView {
 public:
  struct Section {
    std::string_view name;
    Elf64_Shdr header;
  };

  explicit ElfView(std::string_view bytes);

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }

  // The first of that name, or null.
  const Section* find(std::string_view name) const;
  // The section that this one refers to, such as a symbol table's names.
  const Section& linked_to(const Section& section) const;

  std::string_view content(const Section& section) const;
  std::string_view content(const Elf64_Phdr& segment) const;

 private:
  void read_sections();
  void read_segments();

  std::string_view bytes_;
  Elf64_Ehdr header_{};
  std::vector<Section> sections_;
  std::vector<Elf64_Phdr> segments_;
};

// The descriptor of the first such note in a run of notes.
std::optional<std::string_view> find_note(std::string_view notes, std::string_view owner,
                                          std::uint32_t type, std::uint64_t alignment = 4);

}  // namespace opreg
