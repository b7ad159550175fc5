#include "code.h"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <cstdio>
#include <cstring>
#include <sstream>
#include <string_view>

namespace test_driver {
namespace {

template <class T>
T at(const char* bytes, std::size_t offset = 0) {
  T value;
  std::memcpy(&value, bytes + offset, sizeof value);
  return value;
}

// Calls visit(attribute, address of its value) for each record of an .nv.info or .nv.compat.
template <class Visit>
void each_record(std::string_view section, const Visit& visit) {
  for (std::size_t offset = 0; offset + 4 <= section.size();) {
    const char* record = &section[offset];
    const bool has_payload = record[0] == 4;
    visit(record[1], record + (has_payload ? 4 : 2));
    offset += 4 + (has_payload ? at<std::uint16_t>(record, 2) : 0);
  }
}

void read_kernel_info(std::string_view section, Entry& entry, Code& code) {
  each_record(section, [&](int attribute, const char* value) {
    if (attribute == 0x17 || attribute == 0x45) {
      const std::size_t ordinal = at<std::uint16_t>(value, 4);
      const auto word = at<std::uint32_t>(value, 8);
      if (ordinal >= entry.parameter_sizes.size()) entry.parameter_sizes.resize(ordinal + 1);
      entry.parameter_sizes[ordinal] = attribute == 0x17 ? word >> 18 : word & 0xffff;
    } else if (attribute == 0x05) {
      entry.max_threads = at<int>(value) * at<int>(value, 4) * at<int>(value, 8);
    } else if (attribute == 0x37) {
      code.release = at<int>(value);
    } else if (attribute == 0x3d) {
      entry.cluster = at<Triple>(value);
    } else if (attribute == 0x3e) {
      entry.needs_cluster = true;
    } else if (attribute == 0x3f) {
      entry.max_cluster = at<int>(value);
    }
  });
}

void read_symbols(std::string_view table, const char* names, Code& code) {
  for (std::size_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = at<Elf64_Sym>(&table[offset]);
    const char* name = names + symbol.st_name;
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_FUNC && (symbol.st_other & 0x10) != 0) code.entries[name] = {};
    if (type == STT_OBJECT) code.add_variable(name, symbol.st_size);
  }
}

std::vector<Code> read_cubin(const char* image) {
  const auto header = at<Elf64_Ehdr>(image);
  if (header.e_machine != EM_CUDA) return {};
  const bool old_layout = header.e_ident[EI_ABIVERSION] < 8;
  Code code;
  code.sm = static_cast<std::uint8_t>(old_layout ? header.e_flags : header.e_flags >> 8);
  code.relocatable = header.e_type == ET_REL;
  if ((header.e_flags & (old_layout ? 0x800 : 0x8)) != 0) code.suffix = 'a';

  const auto section_at = [&](std::size_t index) {
    return at<Elf64_Shdr>(image, header.e_shoff + index * header.e_shentsize);
  };
  const char* names = image + section_at(header.e_shstrndx).sh_offset;
  std::map<std::string, Entry> functions;
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    const std::string name = names + section.sh_name;
    const std::string_view bytes(image + section.sh_offset, section.sh_size);
    if (name == ".nv.compat") {
      each_record(bytes, [&](int attribute, const char* value) {
        if (attribute == 9 && *value == 1) code.suffix = 'a';
      });
    } else if (name.starts_with(".nv.info.")) {
      read_kernel_info(bytes, functions[name.substr(9)], code);
    } else if (name.starts_with(".nv.shared.")) {
      // From sm_90 the section starts with a kilobyte that belongs to the system.
      const int reserved = code.sm >= 90 && section.sh_size >= 1024 ? 1024 : 0;
      functions[name.substr(11)].static_shared = static_cast<int>(section.sh_size) - reserved;
    } else if (section.sh_type == SHT_SYMTAB) {
      read_symbols(bytes, image + section_at(section.sh_link).sh_offset, code);
    }
  }
  for (auto& [kernel, entry] : code.entries) entry = functions[kernel];
  std::vector<Code> one;
  one.push_back(std::move(code));
  return one;
}

// The bytes in a declaration such as ".param .align 8 .b8 name[16]" or ".param .u64 name".
std::size_t declared_size(const std::string& line) {
  std::istringstream words(line);
  std::size_t bits = 0;
  std::size_t count = 1;
  for (std::string word; words >> word;) {
    std::sscanf(word.c_str(), ".%*1[bsuf]%zu", &bits);
    std::sscanf(word.c_str(), "%*[^[][%zu", &count);
  }
  return bits / 8 * count;
}

// The last word of a declaration, less any bounds or value.
std::string declared_name(const std::string& line) {
  std::istringstream words(line.substr(0, line.find_first_of("[=;")));
  std::string name;
  for (std::string word; words >> word;) name = word;
  return name;
}

void read_directive(const std::string& line, Entry& entry) {
  auto& [width, height, depth] = entry.cluster;
  int x = 0;
  int y = 1;
  int z = 1;
  if (line.starts_with(".shared")) entry.static_shared += static_cast<int>(declared_size(line));
  if (line.starts_with(".explicitcluster")) entry.needs_cluster = true;
  if (std::sscanf(line.c_str(), ".maxntid %d, %d, %d", &x, &y, &z) >= 1)
    entry.max_threads = x * y * z;
  std::sscanf(line.c_str(), ".reqnctapercluster %u, %u, %u", &width, &height, &depth);
  std::sscanf(line.c_str(), ".maxclusterrank %d", &entry.max_cluster);
}

// It reads PTX as NVIDIA's compilers lay it out, one directive to a line.
std::vector<Code> read_ptx(const char* text) {
  Code code;
  code.is_ptx = true;
  Entry* entry = nullptr;
  bool in_signature = false;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    int x = 0;
    int y = 0;
    if (line.starts_with("//")) continue;
    if (std::sscanf(line.c_str(), ".version %d.%d", &x, &y) == 2) {
      code.release = x * 10 + y;
    } else if (line.starts_with(".target")) {
      std::sscanf(line.c_str(), ".target sm_%d%c", &code.sm, &code.suffix);
      if (code.suffix != 'a' && code.suffix != 'f') code.suffix = 0;
    } else if (const auto word = line.find(".entry "); word != std::string::npos) {
      entry = &code.entries[line.substr(word + 7, line.find('(') - word - 7)];
      in_signature = true;
    } else if (line.find(".func ") != std::string::npos) {
      entry = nullptr;
    } else if (line.starts_with(".global") || line.starts_with(".const")) {
      code.add_variable(declared_name(line), declared_size(line));
    } else if (entry == nullptr) {
      continue;
    } else if (line.starts_with("{")) {
      in_signature = false;
    } else if (in_signature && line.starts_with(".param")) {
      entry->parameter_sizes.push_back(declared_size(line));
    } else {
      read_directive(line, *entry);
    }
  }
  if (code.release == 0 || code.sm == 0) return {};
  return {code};
}

// Empty where it does not unpack.
std::string payload_of(const char* entry) {
  const char* stored = entry + at<std::uint32_t>(entry, 4);
  const auto flags = at<std::uint64_t>(entry, 40);
  if ((flags & 0xa000) == 0) return {stored, at<std::uint64_t>(entry, 8)};

  const int packed = at<int>(entry, 16);
  const int size = at<int>(entry, 56);
  std::string payload(size, '\0');
  const bool whole = (flags & 0x2000) != 0
                         ? LZ4_decompress_safe(stored, payload.data(), packed, size) == size
                         : ZSTD_decompress(payload.data(), size, stored, packed) == payload.size();
  return whole ? payload : "";
}

std::vector<Code> read_single(const char* image) {
  return std::strncmp(image, ELFMAG, SELFMAG) == 0 ? read_cubin(image) : read_ptx(image);
}

std::vector<Code> read_fatbin(const char* image) {
  std::vector<Code> all;
  const char* entry = image + at<std::uint16_t>(image, 6);
  for (const char* end = entry + at<std::uint64_t>(image, 8); entry < end;
       entry += at<std::uint32_t>(entry, 4) + at<std::uint64_t>(entry, 8)) {
    if (at<std::uint16_t>(entry) > 2) continue;
    for (const Code& code : read_single(payload_of(entry).c_str())) all.push_back(code);
  }
  return all;
}

}  // namespace

std::string Code::arch() const {
  std::string name = (is_ptx ? "compute_" : "sm_") + std::to_string(sm);
  if (suffix != 0) name += suffix;
  return name;
}

void Code::add_variable(std::string_view name, std::size_t size) {
  variables.append("\n").append(name).append(" ").append(std::to_string(size));
}

std::optional<std::size_t> Code::size_of_variable(const std::string& name) const {
  const auto found = variables.find('\n' + name + ' ');
  if (found == std::string::npos) return std::nullopt;
  return std::stoul(variables.substr(found + name.size() + 2));
}

std::vector<Code> read_code(const char* image) {
  return std::strncmp(image, "\x50\xed\x55\xba", 4) == 0 ? read_fatbin(image) : read_single(image);
}

}  // namespace test_driver
