// NVIDIA does not specify this layout. It has two versions, told apart by the ELF ABI version:
//
//              ABI 7 (CUDA 12, up to sm_90)   ABI 8
//   SM number  e_flags, bits 0 to 7           e_flags, bits 8 to 15
//   suffix a   e_flags & 0x800                CUDA 12: e_flags & 0x8; later: an attribute
//   suffix f   -                              only in the options that the tool note records
//   toolkit    e_version                      CUDA 12: the tool note; later: the CUDA note
//
// An attribute is a byte of format, a byte of name and a 16-bit value. In one format the value is
// the size of a payload that follows.
#include "registry/image/cubin.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <utility>

#include "registry/image/bytes.h"
#include "registry/image/elf_view.h"

namespace opreg {
namespace {

constexpr std::string_view note_owner = "NVIDIA Corp";
constexpr std::uint32_t cuda_note_type = 1000;
constexpr std::uint32_t tool_note_type = 2000;
constexpr unsigned kernel_symbol_flag = 0x10;

enum class AttributeName : std::uint8_t {
  exact_arch = 0x09,  // in .nv.compat; the others are in .nv.info.KERNEL
  parameter = 0x17,
  parameter_bytes = 0x19,
  large_parameter = 0x45,
};

struct Attribute {
  AttributeName name;
  std::uint16_t value;
  std::string_view payload;
};

Attribute take_attribute(std::string_view& records) {
  constexpr std::string_view what = "a cubin attribute";
  constexpr char format_with_payload = 4;
  const std::string_view head = take(records, 4, what);
  Attribute attribute{static_cast<AttributeName>(head[1]), value_at<std::uint16_t>(head, 2, what)};
  if (head[0] == format_with_payload) attribute.payload = take(records, attribute.value, what);
  return attribute;
}

Version version_of(std::uint32_t tenths) {
  return {static_cast<int>(tenths / 10), static_cast<int>(tenths % 10)};
}

// Some producers leave a small format version where others put their release.
std::optional<Version> release_of(std::uint32_t tenths) {
  if (tenths < 50) return std::nullopt;
  return version_of(tenths);
}

std::optional<std::string_view> note_in(const ElfView& elf, std::string_view section_name,
                                        std::uint32_t type) {
  const auto* section = elf.find(section_name);
  if (section == nullptr) return std::nullopt;
  return find_note(elf.content(*section), note_owner, type);
}

bool has_exact_arch_attribute(const ElfView& elf) {
  const auto* section = elf.find(".nv.compat");
  if (section == nullptr) return false;
  for (auto records = elf.content(*section); !records.empty();) {
    const Attribute attribute = take_attribute(records);
    if (attribute.name == AttributeName::exact_arch) return (attribute.value & 0xff) == 1;
  }
  return false;
}

// The tool note is six words and then strings. The last word locates the tool's options.
bool was_built_for_family(std::string_view tool_note, Version capability) {
  constexpr std::string_view what = "the cubin's tool note";
  const std::string_view words = take(tool_note, 6 * sizeof(std::uint32_t), what);
  const auto options = text_at(tool_note, value_at<std::uint32_t>(words, 20, what), what);
  const Arch family{Arch::Kind::cubin, capability, Arch::Suffix::family};
  return options.find(to_string(family)) != std::string_view::npos;
}

bool has_notes(const Elf64_Ehdr& header) { return header.e_ident[EI_ABIVERSION] == 8; }

ImageFacts read_header(const Elf64_Ehdr& header) {
  if (header.e_machine != EM_CUDA) {
    fail(ErrorKind::failed, "not a cubin: the ELF file is for machine {}, and CUDA's is {}",
         header.e_machine, EM_CUDA);
  }
  const int abi = header.e_ident[EI_ABIVERSION];
  if (abi != 7 && abi != 8) {
    fail(ErrorKind::failed,
         "cannot tell what this cubin runs on: it has ABI version {}, and opreg reads 7 and 8",
         abi);
  }
  const std::uint32_t sm_number = (header.e_flags >> (abi == 7 ? 0 : 8)) & 0xff;
  if (sm_number < 10) fail_damaged("the cubin is for arch number {}", sm_number);
  // Cubins for older archs use that bit for something else.
  const bool exact = sm_number >= 90 && (header.e_flags & (abi == 7 ? 0x800 : 0x8)) != 0;
  return {.arch = {.capability = version_of(sm_number),
                   .suffix = exact ? Arch::Suffix::exact : Arch::Suffix::none},
          .toolkit = abi == 7 ? release_of(header.e_version) : std::nullopt,
          .relocatable = header.e_type == ET_REL};
}

// Finds a note by its type and owner, which stand side by side, and returns all that follows.
std::optional<std::string_view> search_note(std::string_view bytes, std::uint32_t type) {
  std::string mark(reinterpret_cast<const char*>(&type), sizeof type);
  mark.append(note_owner).push_back('\0');
  const auto found = search(bytes, mark);
  if (found == std::string_view::npos) return std::nullopt;
  return bytes.substr(found + mark.size());
}

// CUDA 12 has a note of the CUDA note's type too, with no release in it.
std::optional<Version> toolkit_in(std::optional<std::string_view> cuda_note,
                                  std::optional<std::string_view> tool_note) {
  const auto release_at = [](std::optional<std::string_view> note, std::size_t offset) {
    if (!note || note->size() < offset + sizeof(std::uint16_t)) return std::optional<Version>();
    return release_of(value_at<std::uint16_t>(*note, offset, "a cubin's note"));
  };
  const auto release = release_at(cuda_note, 4);
  return release ? release : release_at(tool_note, 0);
}

void read_notes(const ElfView& elf, ImageFacts& facts) {
  const auto tool_note = note_in(elf, ".note.nv.tkinfo", tool_note_type);
  facts.toolkit = toolkit_in(note_in(elf, ".note.nv.cuinfo", cuda_note_type), tool_note);
  if (has_exact_arch_attribute(elf)) {
    facts.arch.suffix = Arch::Suffix::exact;
  } else if (tool_note && was_built_for_family(*tool_note, facts.arch.capability)) {
    facts.arch.suffix = std::max(facts.arch.suffix, Arch::Suffix::family);
  }
}

KernelLayout read_kernel(std::string_view symbol, std::string_view records) {
  constexpr std::string_view what = "a kernel parameter's record";
  KernelLayout kernel{.symbol = std::string(symbol)};
  std::vector<std::pair<std::size_t, std::size_t>> ordinals_and_sizes;
  while (!records.empty()) {
    const auto [name, value, payload] = take_attribute(records);
    if (name == AttributeName::parameter_bytes) kernel.parameter_bytes = value;
    if (name != AttributeName::parameter && name != AttributeName::large_parameter) continue;
    const auto packed = value_at<std::uint32_t>(payload, 8, what);
    ordinals_and_sizes.emplace_back(
        value_at<std::uint16_t>(payload, 4, what),
        name == AttributeName::parameter ? packed >> 18 : packed & 0xffff);
  }
  std::ranges::sort(ordinals_and_sizes);
  for (const auto& [ordinal, size] : ordinals_and_sizes) {
    if (ordinal != kernel.parameter_sizes.size()) {
      fail_damaged("a kernel's parameters are not numbered in sequence");
    }
    kernel.parameter_sizes.push_back(size);
  }
  return kernel;
}

std::vector<KernelLayout> read_kernels(const ElfView& elf, std::size_t file_size) {
  const auto* symbol_table = elf.find(".symtab");
  if (symbol_table == nullptr) fail_damaged("the cubin has no symbol table");
  const std::string_view symbols = elf.content(*symbol_table);
  const std::string_view names = elf.content(elf.linked_to(*symbol_table));

  constexpr std::string_view prefix = ".nv.info.";
  std::unordered_map<std::string_view, std::string_view> records_of;
  for (const ElfView::Section& section : elf.sections()) {
    if (!section.name.starts_with(prefix)) continue;
    records_of.emplace(section.name.substr(prefix.size()), elf.content(section));
  }

  std::vector<KernelLayout> kernels;
  std::size_t bytes_read = 0;
  for (std::size_t offset = 0; offset < symbols.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = value_at<Elf64_Sym>(symbols, offset, "an ELF symbol");
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || (symbol.st_other & kernel_symbol_flag) == 0 ||
        symbol.st_shndx == SHN_UNDEF) {
      continue;
    }
    const std::string_view name = text_at(names, symbol.st_name, "a kernel's name");
    const std::string_view records = records_of[name];
    // Symbols that all share one huge name or record would take quadratic time and memory.
    bytes_read += name.size() + records.size();
    if (bytes_read > file_size) fail_damaged("the cubin's kernels overlap");
    kernels.push_back(read_kernel(name, records));
  }
  return kernels;
}

}  // namespace

bool is_cubin(std::string_view bytes) {
  constexpr std::size_t machine = offsetof(Elf64_Ehdr, e_machine);
  return is_elf(bytes) && bytes.size() >= machine + sizeof(Elf64_Half) &&
         value_at<Elf64_Half>(bytes, machine, "the ELF header") == EM_CUDA;
}

ImageFacts read_cubin(std::string_view bytes) {
  const ElfView elf(bytes);
  ImageFacts facts = read_header(elf.header());
  if (has_notes(elf.header())) read_notes(elf, facts);
  facts.kernels = read_kernels(elf, bytes.size());
  return facts;
}

ImageFacts peek_cubin(std::string_view start) {
  const auto header = value_at<Elf64_Ehdr>(start, 0, "the ELF header");
  ImageFacts facts = read_header(header);
  if (!has_notes(header)) return facts;
  // The section table, which locates the notes, is at the far end.
  facts.toolkit =
      toolkit_in(search_note(start, cuda_note_type), search_note(start, tool_note_type));
  return facts;
}

}  // namespace opreg
