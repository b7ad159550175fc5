#include "registry/image/elf_view.h"

#include <algorithm>

#include "registry/image/bytes.h"

namespace opreg {
namespace {

template <class Row>
std::string_view table_at(std::string_view bytes, std::uint64_t offset, std::uint64_t count,
                          std::uint64_t row_size, std::string_view what) {
  if (row_size != sizeof(Row) || count > bytes.size()) {
    fail_damaged("{} claims {} rows of {} bytes", what, count, row_size);
  }
  return slice(bytes, offset, count * sizeof(Row), what);
}

// Some of NVIDIA's own section types have a size and no content, so only ELF's are known to.
bool is_in_file(const Elf64_Shdr& section) {
  return section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS &&
         section.sh_type < SHT_LOPROC;
}

}  // namespace

bool is_elf(std::string_view bytes) { return bytes.starts_with(ELFMAG "\2\1"); }

ElfView::ElfView(std::string_view bytes) : bytes_(bytes) {
  if (!is_elf(bytes)) fail(ErrorKind::failed, "not a little-endian 64-bit ELF file");
  header_ = value_at<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (header_.e_shoff != 0) read_sections();
  if (header_.e_phnum != 0) read_segments();
}

void ElfView::read_sections() {
  constexpr std::string_view what = "the ELF section table";
  // Numbers too large for the header stand in the first row.
  const auto first = value_at<Elf64_Shdr>(bytes_, header_.e_shoff, what);
  const std::uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  const std::uint64_t names_row =
      header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link;

  const auto table =
      table_at<Elf64_Shdr>(bytes_, header_.e_shoff, count, header_.e_shentsize, what);
  const auto row = [&](std::uint64_t index) {
    return value_at<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), what);
  };
  const std::string_view names = content(Section{.header = row(names_row)});

  sections_.reserve(count);
  std::uint64_t name_bytes = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    Section section{.header = row(index)};
    if (names_row != SHN_UNDEF) {
      section.name = text_at(names, section.header.sh_name, "an ELF section's name");
    }
    if (is_in_file(section.header)) content(section);
    // Rows that all share one huge name would take quadratic time.
    name_bytes += section.name.size();
    if (name_bytes > 4 * bytes_.size()) fail_damaged("the ELF section names overlap");
    sections_.push_back(section);
  }
}

void ElfView::read_segments() {
  constexpr std::string_view what = "the ELF segment table";
  const auto table =
      table_at<Elf64_Phdr>(bytes_, header_.e_phoff, header_.e_phnum, header_.e_phentsize, what);
  segments_.resize(header_.e_phnum);
  std::memcpy(segments_.data(), table.data(), table.size());
  for (const Elf64_Phdr& segment : segments_) content(segment);
}

const ElfView::Section* ElfView::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

const ElfView::Section& ElfView::linked_to(const Section& section) const {
  const std::size_t index = section.header.sh_link;
  if (index >= sections_.size()) {
    fail_damaged("an ELF section refers to section {} of {}", index, sections_.size());
  }
  return sections_[index];
}

std::string_view ElfView::content(const Section& section) const {
  if (section.header.sh_type == SHT_NOBITS || section.header.sh_size == 0) return {};
  return slice(bytes_, section.header.sh_offset, section.header.sh_size, "an ELF section");
}

std::string_view ElfView::content(const Elf64_Phdr& segment) const {
  if (segment.p_filesz == 0) return {};
  return slice(bytes_, segment.p_offset, segment.p_filesz, "an ELF segment");
}

std::optional<std::string_view> find_note(std::string_view notes, std::string_view owner,
                                          std::uint32_t type, std::uint64_t alignment) {
  constexpr std::string_view what = "an ELF note";
  for (std::uint64_t offset = 0; offset < notes.size();) {
    const auto header = value_at<Elf64_Nhdr>(notes, offset, what);
    const auto name = slice(notes, offset + sizeof header, header.n_namesz, what);
    offset = round_up(offset + sizeof header + name.size(), alignment);
    const auto descriptor = slice(notes, offset, header.n_descsz, what);
    if (header.n_type == type && name.substr(0, name.find('\0')) == owner) return descriptor;
    offset = round_up(offset + descriptor.size(), alignment);
  }
  return std::nullopt;
}

}  // namespace opreg
