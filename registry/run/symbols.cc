#include "registry/run/symbols.h"

#include <algorithm>

#include "registry/emu/device.h"
#include "registry/image/elf_tables.h"
#include "registry/run/loaded_op.h"
#include "support/demangle.h"
#include "support/text.h"
#include "support/unknown_name.h"

namespace opreg {
namespace {

std::vector<std::string_view> variables_in_cubin(std::string_view bytes) {
  std::vector<std::string_view> found;
  for (const auto& symbol : rows_of<Elf64_Sym>(ElfView(bytes), ".symtab")) {
    if (ELF64_ST_TYPE(symbol.value.st_info) != STT_OBJECT || symbol.value.st_shndx == SHN_UNDEF)
      continue;
    found.push_back(symbol.text_at(symbol.value.st_name));
  }
  return found;
}

// Compilers give each a line of its own: ".visible .const .align 4 .b8 name[16] = {1};"
std::vector<std::string_view> variables_in_ptx(std::string_view text) {
  std::vector<std::string_view> found;
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with('.') || line.starts_with(".extern")) continue;
    const auto words = split(line.substr(0, line.find_first_of("[=;")), " \t");
    const auto is_space = [](std::string_view word) {
      return word == ".global" || word == ".const";
    };
    if (std::ranges::any_of(words, is_space)) found.push_back(words.back());
  }
  return found;
}

// Without the scopes that the compiler makes up for what is static or in an unnamed namespace.
std::string source_name(const std::string& symbol) {
  std::string name = demangle(symbol).value_or(symbol);
  if (const auto end = name.find("::");
      name.starts_with("_INTERNAL_") && end != std::string::npos) {
    name.erase(0, end + 2);
  }
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  for (auto at = name.find(unnamed); at != std::string::npos; at = name.find(unnamed)) {
    name.erase(at, unnamed.size());
  }
  return without_blanks(name);
}

// String literals and the like, and what the builder adds to learn the kernels' signatures.
bool is_made_up(std::string_view name) {
  return name.starts_with('$') || name.starts_with("__") ||
         name.find("opreg_signature") != std::string_view::npos;
}

}  // namespace

const std::vector<Symbols::Variable>& Symbols::variables() {
  const std::scoped_lock lock(mutex_);
  if (variables_) return *variables_;
  std::vector<Variable> all;
  for (const Image& image : images_) {
    const std::string& bytes = image.bytes;
    for (const auto found : is_elf(bytes) ? variables_in_cubin(bytes) : variables_in_ptx(bytes)) {
      const std::string symbol(found);
      all.push_back({source_name(symbol), symbol, image.library});
    }
  }
  images_.clear();
  return variables_.emplace(std::move(all));
}

Symbol Symbols::find(const LoadedOp& op, std::string_view name) {
  const cuda::ContextScope context(*op.gpu);
  const std::vector<Variable>& all = variables();
  const std::string wanted = without_blanks(std::string(name));
  const auto matches = [&](const Variable& v) { return v.name == wanted || v.symbol == wanted; };
  const auto found = std::ranges::find_if(all, matches);
  if (found == all.end()) {
    std::vector<std::string> names;
    for (const Variable& each : all) {
      if (!is_made_up(each.name)) names.push_back(each.name);
    }
    fail_unknown(op.manifest->name, "symbol", name, names, std::identity());
  }
  if (std::any_of(found + 1, all.end(), matches)) {
    fail(ErrorKind::invalid,
         "{} has {} symbols named \"{}\", as each source has its own; define it in only one",
         op.manifest->name, std::ranges::count_if(all, matches), name);
  }
  void* address = nullptr;
  std::size_t size = 0;
  op.gpu->driver->get_global(&address, &size, found->library, found->symbol.c_str());
  return {found->name, op.device, address, size};
}

Symbol Op::symbol(std::string_view name) const {
  if (loaded_->symbols) return loaded_->symbols->find(*loaded_, name);
  fail(ErrorKind::unfit, "{} is loaded for the CPU, and symbols are only on a GPU",
       loaded_->manifest->name);
}

std::byte* Symbol::part(std::size_t offset, std::size_t size) const {
  if (offset <= size_ && size <= size_ - offset) return static_cast<std::byte*>(address_) + offset;
  fail(ErrorKind::invalid, "the symbol {} has {} bytes, and the copy is of {} at offset {}", *name_,
       size_, size, offset);
}

void Symbol::write(std::span<const std::byte> bytes, void* stream, std::size_t offset) const {
  std::byte* to = part(offset, bytes.size());
  if (bytes.empty()) return;
  const cuda::OpenGpu& gpu = open_device(device_);
  const cuda::ContextScope context(gpu);
  gpu.driver->copy_on_stream(to, bytes.data(), bytes.size(), stream);
}

void Symbol::read(std::span<std::byte> bytes, void* stream, std::size_t offset) const {
  const std::byte* from = part(offset, bytes.size());
  if (bytes.empty()) return;
  const cuda::OpenGpu& gpu = open_device(device_);
  const cuda::ContextScope context(gpu);
  gpu.driver->copy_on_stream(bytes.data(), from, bytes.size(), stream);
  gpu.driver->synchronize(stream);
}

}  // namespace opreg
